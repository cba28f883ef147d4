"""Logged data that was cut to fewer genes after it was normalised.

CellTypist takes such values as they are. Scaling the genes that are left to 10,000 again would inflate them all.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix, hstack

from denota.cells.arithmetic import cell_totals
from denota.cells.cells import Cells

TOTAL = 10_000.0
_SURVEYED = 200


@dataclass(frozen=True, eq=False)
class _WithRest:
    """The counts, and a last column with those that each cell had in the genes that were cut."""

    cells: Cells
    shape: tuple[int, int]

    def rows(self, index: np.ndarray) -> csr_matrix:
        counts, kept = self.cells.take(index), _kept_shares(self.cells, index)
        rest = cell_totals(counts) * (1 / kept.clip(1e-9, 1) - 1)
        return hstack([counts, csr_matrix(rest[:, None])], format="csr", dtype=np.float32)


def with_cut_counts(cells: Cells) -> Cells:
    """`cells`, with one more gene for all that was cut if they are log1p of counts per 10,000 that fall short."""
    if cells.restoration is None or cells.restoration.base != math.e:
        return cells
    kept = _kept_shares(cells, cells.sample(_SURVEYED, 0))
    kept = kept[kept > 0]
    if not len(kept) or kept.max() > 1.001 or kept.min() > 0.9999:
        return cells
    if len(kept) > 1 and kept.max() < 0.9 and kept.min() > 0.98 * kept.max():  # whole, and scaled to another total
        return cells
    line = (
        f"{cells.name}: its cells hold {np.median(kept):.0%} of 10,000 counts, so genes were cut after normalising. "
        "The values are used as they are, as CellTypist does."
    )
    var = pd.concat([cells.var, pd.DataFrame(index=["(genes that were cut)"])])
    matrix = _WithRest(replace(cells, obs=cells.obs[[]]), (cells.n_cells, len(var)))
    decisions = (*cells.decisions, line)
    return replace(cells, matrix=matrix, var=var, decisions=decisions, rows=None, columns=None, restoration=None)


def _kept_shares(cells: Cells, index: np.ndarray) -> np.ndarray:
    return cell_totals(cells.checked(index).astype(np.float64).expm1()) / TOTAL
