"""Several samples as one data set."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from denota.cells.cells import Cells
from denota.cells.matrix import move_columns, stack
from denota.errors import DenotaError, listing


@dataclass(frozen=True, eq=False)
class _Stacked:
    """The samples' counts one below the other, over the union of their genes."""

    parts: list[Cells]
    targets: list[np.ndarray]
    shape: tuple[int, int]

    def rows(self, index: np.ndarray) -> csr_matrix:
        starts = np.cumsum([0, *(part.n_cells for part in self.parts)])
        pieces = np.split(index, np.searchsorted(index, starts[1:-1]))
        return stack(
            [
                move_columns(part.take(piece - start), target, self.shape[1])
                for part, target, piece, start in zip(self.parts, self.targets, pieces, starts, strict=False)
                if len(piece)
            ]
        )


def concatenate(samples: dict[str, Cells], name: str) -> Cells:
    """One data set with a `sample` column. Barcodes stay as they are, so two samples may share one."""
    parts = list(samples.values())
    if len(parts) == 1:
        return parts[0]
    keys = [numbered(part.var.index) for part in parts]
    every = keys[0].append(keys[1:])
    union, var = every.unique(), pd.concat([part.var for part in parts])[~every.duplicated()]
    for sample, key in zip(samples, keys, strict=True):
        if key.isin(keys[0]).sum() < 0.2 * min(len(key), len(keys[0])):
            raise DenotaError(
                f"The samples in {name} share few gene names: {next(iter(samples))} has {listing(parts[0].var.index, 3)}; "
                f"{sample} has {listing(samples[sample].var.index, 3)}. Give them one at a time."
            )
    obs = pd.concat([part.obs for part in parts]).rename(columns={"sample": "sample_in_file"})
    sizes = [part.n_cells for part in parts]
    obs.insert(0, "sample", pd.Categorical.from_codes(np.repeat(np.arange(len(parts)), sizes), list(samples)))
    bare = [replace(part, obs=part.obs[[]]) for part in parts]
    matrix = _Stacked(bare, [union.get_indexer(key) for key in keys], (len(obs), len(var)))
    least = max(
        parts, key=lambda part: (("whole", "fractional", "normalised").index(part.values), part.scale != "counts")
    )
    line = f"{name}: joined {len(parts)} samples ({listing(samples)}), named in the column 'sample'."
    decisions = (*(line for part in parts for line in part.decisions), line)
    return Cells(name, matrix, obs, var, least.scale, least.values, decisions, gene_column=parts[0].gene_column)


def numbered(names: pd.Index) -> pd.MultiIndex:
    """Each name with the number of times that it came before, so that repeated symbols pair up in order."""
    return pd.MultiIndex.from_arrays([names, pd.Series(names).groupby(names.to_numpy()).cumcount()])
