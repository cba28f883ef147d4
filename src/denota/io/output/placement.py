"""Where results go in the AnnData that a data set came from.

Results come by the genes of `Cells`, and those need not be the columns of X: antibodies are set aside, and raw often
has more genes. X is never changed, so each result is moved to its gene's column of X. Other columns get zero.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from denota.cells.cells import Cells
from denota.cells.genes.features import feature_kinds
from denota.cells.matrix import as_slice
from denota.errors import DenotaError, listing


@dataclass(frozen=True, eq=False)
class Placement:
    """Where the columns of a result go among the columns of X."""

    kept: np.ndarray
    """The result's columns that X has."""
    columns: np.ndarray
    """Their columns in X, ascending."""
    width: int
    warnings: tuple[str, ...] = ()

    @classmethod
    def of(cls, cells: Cells, genes: np.ndarray | None = None) -> "Placement":
        """For a result over `genes` (distinct positions in `cells.var`), or over all of them."""
        columns, width, unmatched = np.arange(cells.n_genes), cells.n_genes, pd.Index([])
        if original_of(cells) is not None and cells.source is not None:
            main = cells.source.main.var
            columns, width = _find_columns(cells.source.layers[cells.layer].var, main), len(main)
            unmatched = main.index[~np.isin(np.arange(width), columns) & (feature_kinds(main) == "")]
            columns = columns if cells.columns is None else columns[cells.columns]
        wanted = np.arange(len(columns)) if genes is None else genes
        columns = columns[wanted]
        kept = np.argsort(columns)[(columns < 0).sum() :]
        if len(kept) < (1 if genes is None else len(genes)):
            lacking = listing(cells.gene_names[wanted[columns < 0]])
            raise DenotaError(
                f"Results belong beside X, and in {cells.name} X lacks {lacking}. Denoise what `denota.read` gives, "
                f"which has the genes of {cells.layer!r}, or write a .csv file."
            )
        warning = (
            f"The counts are in {cells.layer!r}, where these genes of X have no match, or several: "
            f"{listing(unmatched)}. They are zero in the result."
        )
        return cls(kept, columns[kept], width, (warning,) if genes is None and len(unmatched) else ())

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


def _find_columns(own: pd.DataFrame, main: pd.DataFrame) -> np.ndarray:
    """The column of X for each gene of another matrix, or -1. IDs outlast renaming, and tell repeated symbols apart."""
    if own.index.equals(main.index):
        return np.arange(len(own))
    texts = [name for name in own.select_dtypes(exclude=["number", "bool"]) if name in main]
    pairs = [(own.index, main.index), *((pd.Index(own[name]), pd.Index(main[name])) for name in texts)]
    return max((_find_names(*pair) for pair in pairs), key=lambda columns: (columns >= 0).sum())


def _find_names(own: pd.Index, main: pd.Index) -> np.ndarray:
    places = pd.Series(np.arange(len(main)), main.astype(str))[~main.duplicated(keep=False)]
    return np.where(own.duplicated(keep=False), -1, places.reindex(own.astype(str), fill_value=-1))


def check_writable(adata: object, function: str) -> None:
    if not isinstance(adata, AnnData):
        raise DenotaError(f"denota.{function} writes into an AnnData. For a file, call denota.read first.")
    if adata.isbacked and adata.is_view:
        raise DenotaError(f"denota.{function} cannot write into a view of a backed AnnData. Call .to_memory() first.")


def add_in_place(
    adata: AnnData,
    cells: Cells,
    *,
    obs: pd.DataFrame | None = None,
    var: pd.DataFrame | None = None,
    obsm: Mapping[str, Any] | None = None,
    uns: Mapping[str, Any] | None = None,
    stale: Sequence[str] = (),
) -> None:
    """As `Copy.add`, for the AnnData that `cells` was opened from."""
    if original_of(cells) is not adata:
        raise DenotaError("This AnnData has genes for rows and cells for columns. Pass `adata.T` in its place.")
    for slot, columns in new_columns(cells, obs, var).items():
        for name, values in columns.items():
            getattr(adata, slot)[name] = values
    for name in adata.obs.columns.intersection(stale):
        del adata.obs[name]
    for slot, entries in {"obsm": obsm, "uns": uns}.items():
        for key, value in (entries or {}).items():
            if value is not None:
                getattr(adata, slot)[key] = value
            elif key in getattr(adata, slot):
                del getattr(adata, slot)[key]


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
