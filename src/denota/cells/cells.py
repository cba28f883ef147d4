"""`Cells`: a data set, read as blocks of rows."""

from collections.abc import Hashable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from denota.cells.groups import as_groups
from denota.cells.matrix import Matrix, spans, take_columns
from denota.cells.scale import Restoration
from denota.cells.source import Source
from denota.errors import DenotaError, listing
from denota.options import ReadOptions

BLOCK_ROWS = 4096


@dataclass(frozen=True, eq=False)
class Cells:
    """Cells by RNA features. Values come out as float32 CSR: finite, never negative and never logged."""

    name: str
    """What messages call the data set."""
    matrix: Matrix
    obs: pd.DataFrame
    """A row for each cell, indexed by barcode exactly as given."""
    var: pd.DataFrame
    """A row for each RNA feature, indexed by name exactly as given."""
    scale: Literal["counts", "normalised", "logged"] = "counts"
    """How the values are stored."""
    values: Literal["whole", "fractional", "normalised"] = "whole"
    """What comes out: whole counts (stored or recovered), fractional counts, or values whose depth is lost."""
    decisions: tuple[str, ...] = ()
    """One line for each choice made in reading."""
    rows: np.ndarray | None = None
    """The rows of `matrix` that this data set consists of, if not all."""
    columns: np.ndarray | None = None
    """The columns of `matrix` that are RNA features, if not all."""
    restoration: Restoration | None = None
    """The way back from the stored values to counts, if they are not counts."""
    gene_column: str | None = None
    """The column of `var` whose names are matched first, if not the index."""
    layer: str = "X"
    """Which of the source's layers `matrix` is."""
    source: Source | None = None
    """All that the file holds, for writing a copy. It is left behind in pickling."""
    options: ReadOptions = field(default_factory=ReadOptions)
    parts: tuple["Cells", ...] = ()
    """If it is several files, which the column `sample` names, the data set of each. They are left behind too."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"source": None, "parts": ()}

    @property
    def joined(self) -> bool:
        return bool(self.parts)

    @property
    def n_cells(self) -> int:
        return len(self.obs)

    @property
    def n_genes(self) -> int:
        return len(self.var)

    @cached_property
    def gene_names(self) -> pd.Index:
        """The name that each gene goes by: its symbol where the index holds IDs and a column holds symbols."""
        if self.gene_column is None:
            return self.var.index
        names = self.var[self.gene_column].to_numpy(object)
        names = np.where(pd.isna(names), "", names).astype(str)
        return pd.Index(np.where(names == "", self.var.index, names), dtype=object)

    def stored(self, index: np.ndarray) -> csr_matrix:
        """The cells at `index` (ascending, unique), on the scale and in the type of the file."""
        if not len(index):
            return csr_matrix((0, self.n_genes), dtype=np.float32)
        block = self.matrix.rows(np.asarray(index) if self.rows is None else self.rows[index])
        return block if self.columns is None else take_columns(block, self.columns)

    def checked(self, index: np.ndarray) -> csr_matrix:
        """As `stored`, but a NaN or a negative value is an error. The sample that was judged may have had none."""
        block = self.stored(index)
        ceiling = (self.restoration or Restoration()).ceiling
        if block.nnz and not (block.data.min() >= 0 and float(block.data.max()) <= ceiling):
            self._refuse(block, index, ceiling)
        return block

    def take(self, index: np.ndarray) -> csr_matrix:
        """The cells at `index` (ascending, unique)."""
        block = self.checked(index)
        block.data = block.data.astype(np.float32, copy=False)
        if block.nnz and self.restoration is not None:
            self.restoration.apply(block)
        return block

    def _refuse(self, block: csr_matrix, index: np.ndarray, ceiling: float) -> None:
        entry = np.flatnonzero(~((block.data >= 0) & (block.data <= ceiling)))[0]
        value, row = block.data[entry], index[np.searchsorted(block.indptr, entry, side="right") - 1]
        place = f"cell {str(self.obs.index[row])!r}, gene {str(self.var.index[block.indices[entry]])!r}"
        if 0 < value < np.inf:
            scale = self.options.spell("scale")
            raise DenotaError(f"{self.name} was taken as logged, yet holds {value:g} at {place}. Check {scale}.")
        raise DenotaError(
            f"{self.name} holds NaN, infinite or negative values, such as {value:g} at {place}. Give the raw counts."
        )

    def ranges(self, size: int = BLOCK_ROWS) -> list[range]:
        """The rows of each block."""
        return [range(self.n_cells)[span] for span in spans(self.n_cells, size)]

    def read(self, rows: range) -> csr_matrix:
        """One block."""
        return self.take(np.arange(rows.start, rows.stop))

    def blocks(self, size: int = BLOCK_ROWS) -> Iterator[tuple[range, csr_matrix]]:
        """Every block in order. The next is read while the caller computes on this one."""
        ranges = self.ranges(size)
        if len(ranges) <= 1:
            yield from ((rows, self.read(rows)) for rows in ranges)
            return
        with ThreadPoolExecutor(1) as reader:
            pending = reader.submit(self.read, ranges[0])
            for position, rows in enumerate(ranges, 1):
                block = pending.result()
                if position < len(ranges):
                    pending = reader.submit(self.read, ranges[position])
                yield rows, block

    def sample(self, limit: int, seed: int) -> np.ndarray:
        """The ascending positions of at most `limit` cells. They depend only on the seed and the number of cells."""
        if self.n_cells <= limit:
            return np.arange(self.n_cells)
        return np.sort(np.random.default_rng(seed).choice(self.n_cells, limit, replace=False))

    def subset(self, index: np.ndarray) -> "Cells":
        """A view of the cells at `index` (ascending, unique). Nothing is read."""
        return replace(self, obs=self.obs.iloc[index], rows=index if self.rows is None else self.rows[index])

    def column(self, name: str, parameter: str) -> pd.Categorical:
        """A column of `obs` as groups with text names. `parameter` is the one that gave its name."""
        if not isinstance(name, Hashable):
            raise DenotaError(f"`{parameter}=` takes the name of one column, not a {type(name).__name__}.")
        if name not in self.obs:
            columns = listing(self.obs.columns, 30)
            raise DenotaError(f"{self.name} has no column {name!r} for `{parameter}=`. It has: {columns}.")
        return as_groups(self.obs[name])
