"""The stored values of a data set, behind one small interface."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from scipy.sparse import csr_matrix, issparse, vstack

DENSE_TILE = 4_000_000
"""The most values of a dense matrix that are held at once on their way to being sparse."""


class Matrix(Protocol):
    """Cells by features, in memory or on disk. It can be pickled; one on disk then reopens its file."""

    @property
    def shape(self) -> tuple[int, int]: ...

    def rows(self, index: np.ndarray) -> csr_matrix:
        """A copy of the rows at `index` (ascending, unique, not empty), as stored."""


class StoredMatrix(Matrix, Protocol):
    """A matrix as a reader finds it, before it is known whether its rows are cells."""

    def transposed(self) -> "StoredMatrix": ...

    def load(self) -> Any:
        """All of it in memory, dense or sparse as it is stored."""


@dataclass(frozen=True, eq=False)
class MemoryMatrix:
    """A dense or sparse array."""

    values: Any

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape

    @cached_property
    def _by_row(self) -> Any:
        return csr_matrix(self.values) if issparse(self.values) else self.values

    def rows(self, index: np.ndarray) -> csr_matrix:
        if issparse(self.values):
            return summed(self._by_row[index])
        height = max(1, DENSE_TILE // max(1, self.shape[1]))
        return stack([sparse_rows(self.values[as_slice(index[band])]) for band in spans(len(index), height)])

    def transposed(self) -> "MemoryMatrix":
        return MemoryMatrix(self.values.T)

    def load(self) -> Any:
        return self.values


@dataclass(frozen=True, eq=False)
class KeptMatrix:
    """A small matrix that is read whole when it is first used, and then stays in memory."""

    stored: StoredMatrix

    @property
    def shape(self) -> tuple[int, int]:
        return self.stored.shape

    @cached_property
    def _all(self) -> csr_matrix:
        return self.stored.rows(np.arange(self.shape[0]))

    def rows(self, index: np.ndarray) -> csr_matrix:
        return self._all.copy() if len(index) == self.shape[0] else self._all[index]

    def transposed(self) -> StoredMatrix:
        return self.stored.transposed()

    def load(self) -> Any:
        return self.stored.load()


@dataclass(frozen=True, eq=False)
class DaskMatrix:
    """A dask array of dense or sparse chunks, which is computed by the block."""

    values: Any

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape

    def rows(self, index: np.ndarray) -> csr_matrix:
        chunks = self.values[as_slice(index)].map_blocks(sparse_rows, meta=csr_matrix((0, 0)))
        # Not on a cluster that the caller may have open: this may itself be running on one of its workers.
        return csr_matrix(chunks.compute(scheduler="synchronous"), copy=True)

    def transposed(self) -> "DaskMatrix":
        return DaskMatrix(self.values.T)

    def load(self) -> Any:
        return self.values.compute()


def spans(length: int, size: int) -> list[slice]:
    """Consecutive slices of `size` that cover `length`."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def as_slice(index: np.ndarray) -> slice | np.ndarray:
    """Ascending positions as a slice if they leave no gap, which any array reads much faster."""
    return slice(int(index[0]), int(index[-1]) + 1) if index[-1] - index[0] + 1 == len(index) else index


def sparse_rows(block: Any) -> csr_matrix:
    """A dense block as float32 CSR, several times faster than scipy's way through coordinates."""
    if issparse(block):  # as the slices of a backed AnnData are
        return summed(csr_matrix(block))
    block = np.ascontiguousarray(block)
    height, width = block.shape
    flat = np.flatnonzero(block != 0)
    indptr = np.searchsorted(flat, np.arange(height + 1) * width)
    columns = flat - np.repeat(np.arange(height) * width, np.diff(indptr))
    return csr_matrix((block.ravel()[flat].astype(np.float32, copy=False), columns, indptr), shape=block.shape)


def summed(block: csr_matrix) -> csr_matrix:
    """`block` with one entry for each cell and gene. Several stand for their sum, which a logarithm would not give."""
    # Adding nothing finds them without sorting, which takes several times as long and many files would need.
    if block.has_canonical_format or (block + csr_matrix(block.shape, dtype=block.dtype)).nnz == block.nnz:
        return block
    block = block.astype(np.result_type(block.dtype, np.float32))
    block.sum_duplicates()
    return block


def stack(blocks: list[csr_matrix]) -> csr_matrix:
    """Blocks of rows, one below the other."""
    return blocks[0] if len(blocks) == 1 else vstack(blocks, format="csr")


def take_columns(block: csr_matrix, columns: np.ndarray) -> csr_matrix:
    """`block[:, columns]`, for distinct columns, in half the time."""
    target = np.full(block.shape[1], -1, np.int32)
    target[columns] = np.arange(len(columns))
    return move_columns(block, target, len(columns))


def move_columns(block: csr_matrix, target: np.ndarray, width: int) -> csr_matrix:
    """`block` with column `i` moved to `target[i]`, or dropped where that is -1. Repeated targets stay unsummed."""
    kept = np.flatnonzero((target >= 0).take(block.indices))
    columns = target.astype(np.int32, copy=False).take(block.indices.take(kept))
    indptr = np.searchsorted(kept, block.indptr)
    return csr_matrix((block.data.take(kept), columns, indptr), shape=(block.shape[0], width))
