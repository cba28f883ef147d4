"""Copies of one cell, which CELLxGENE marks by `is_primary_data`. Testing a copy of a training cell proves nothing."""

import numpy as np
import pandas as pd

from denota.cells.arithmetic import fingerprints
from denota.cells.cells import Cells

COLUMN = "is_primary_data"


def find_copies(cells: Cells) -> tuple[np.ndarray | None, list[str]]:
    """A number for each cell that its copies share, or -1 for a copy whose original cannot be told, and decisions.

    None where no cell is marked as a copy.
    """
    if COLUMN not in cells.obs:
        return None, []
    is_copy = cells.obs[COLUMN].astype(str).str.lower().isin(["false", "0", "0.0"]).to_numpy()
    if not is_copy.any():
        return None, []
    identities = pd.factorize(np.concatenate([fingerprints(block) for _, block in cells.blocks()]))[0]
    repeated = np.bincount(identities)[identities] > 1
    lines = [f"{cells.name}: {repeated.sum():,} cells have copies ({COLUMN!r}), which stay on one side of a split."]
    lines *= bool(repeated.any())
    # In a file of copies alone, the originals are elsewhere.
    if not is_copy.all() and (untraced := is_copy & ~repeated).any():
        identities[untraced] = -1
        lines.append(
            f"{cells.name}: left out {untraced.sum():,} cells that are not primary ({COLUMN!r}) and whose counts match "
            "no other cell's, as their originals could be on either side of a split."
        )
    return identities, lines
