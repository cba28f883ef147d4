"""`Cells`: a data set, read as blocks of rows."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from denota.cells.matrix import Matrix
from denota.errors import DenotaError, listing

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

    @property
    def n_cells(self) -> int:
        return len(self.obs)

    @property
    def n_genes(self) -> int:
        return len(self.var)

    def take(self, index: np.ndarray) -> csr_matrix:
        """The cells at `index` (ascending, unique)."""
        block = self.matrix.rows(index if self.rows is None else self.rows[index]).astype(np.float32, copy=False)
        if block.nnz and not (block.data.min() >= 0 and np.isfinite(block.data.max())):
            raise DenotaError(f"{self.name} holds NaN or negative values.")
        return block

    def ranges(self, size: int = BLOCK_ROWS) -> list[range]:
        """The rows of each block."""
        return [range(start, min(start + size, self.n_cells)) for start in range(0, self.n_cells, size)]

    def read(self, rows: range) -> csr_matrix:
        """One block."""
        return self.take(np.arange(rows.start, rows.stop))

    def blocks(self, size: int = BLOCK_ROWS) -> Iterator[tuple[range, csr_matrix]]:
        """Every block in order. The next is read while the caller computes on this one."""
        ranges = self.ranges(size)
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

    def column(self, name: str, flag: str) -> pd.Categorical:
        """A column of `obs` as groups with text names. `flag` is the option that asked for it."""
        if name not in self.obs:
            raise DenotaError(f"{flag}: {self.name} has no column {name!r}. It has: {listing(self.obs.columns, 30)}.")
        return pd.Categorical(self.obs[name].astype(str).where(self.obs[name].notna()))
