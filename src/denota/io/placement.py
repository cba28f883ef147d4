"""Where results go in the AnnData that a data set came from.


Results come by the genes of `Cells`, and those need not be the columns of X: antibodies are set aside, and raw often
has more genes. X is never changed, so each result is moved to its gene's column of X. Other columns get zero.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from denota.cells.cells import Cells
from denota.cells.matrix import as_slice
from denota.cells.samples import numbered
from denota.errors import DenotaError


@dataclass(frozen=True, eq=False)
class Placement:
    """Where the columns of a result go among the columns of X."""

    kept: np.ndarray
    """The result's columns that X has."""
    columns: np.ndarray
    """Their columns in X, ascending."""
    width: int

    @classmethod
    def of(cls, cells: Cells, genes: np.ndarray | None = None) -> "Placement":
        """For a result over `genes` (distinct positions in `cells.var`), or over all of them."""
        columns, width = np.arange(cells.n_genes), cells.n_genes
        if original_of(cells) is not None and cells.source is not None:
            own = cells.source.layers[cells.layer].var.index
            main = cells.source.main.var.index
            columns = np.arange(len(own)) if own.equals(main) else numbered(main).get_indexer(numbered(own))
            columns, width = columns if cells.columns is None else columns[cells.columns], len(main)
        columns = columns if genes is None else columns[genes]
        kept = np.argsort(columns)[(columns < 0).sum() :]
        if not len(kept):
            raise DenotaError(f"None of these genes is among the columns of X in {cells.name}, where results belong.")
        return cls(kept, columns[kept], width)

    def select(self, values: np.ndarray) -> np.ndarray:
        """The columns of `values` that X has, in its order."""
        in_order = len(self.kept) == values.shape[1] and (np.diff(self.kept) > 0).all()
        return np.asarray(values if in_order else values[:, self.kept], np.float32)

    def spread(self, values: np.ndarray) -> np.ndarray:
        """`values` as wide as X."""
        if len(self.columns) == self.width:
            return self.select(values)
        wide = np.zeros((len(values), self.width), np.float32)
        wide[:, as_slice(self.columns)] = self.select(values)
        return wide

    def spread_column(self, column: pd.Series) -> Any:
        """A value for each gene of X. Genes without a result get False or a missing value."""
        placed = column.iloc[self.kept].set_axis(self.columns)
        return placed.reindex(range(self.width), fill_value=False if column.dtype == bool else np.nan).values


def add_in_place(
    adata: AnnData,
    cells: Cells,
    *,
    obs: pd.DataFrame | None = None,
    var: pd.DataFrame | None = None,
    layers: Mapping[str, np.ndarray] | None = None,
    genes: np.ndarray | None = None,
) -> None:
    """Add results to the AnnData that `cells` was opened from. The columns of `layers` are `genes`, or all."""
    if original_of(cells) is not adata:
        raise DenotaError("This AnnData has genes for rows and cells for columns. Pass `adata.T` in its place.")
    for slot, columns in new_columns(cells, obs, var).items():
        for name, values in columns.items():
            getattr(adata, slot)[name] = values
    for name, values in (layers or {}).items():
        adata.layers[name] = Placement.of(cells, genes).spread(values)


def original_of(cells: Cells) -> Any:
    """The AnnData or the store that `cells` is the whole of, or None."""
    return None if cells.source is None or cells.rows is not None else cells.source.original


def new_columns(cells: Cells, obs: pd.DataFrame | None, var: pd.DataFrame | None) -> dict[str, dict[str, Any]]:
    """New columns as bare arrays, which are assigned by position: names may repeat."""
    columns = {} if obs is None else {"obs": {name: obs[name].values for name in obs}}
    if var is not None:
        placement = Placement.of(cells)
        columns["var"] = {name: placement.spread_column(var[name]) for name in var}
    return columns
