"""Matrices that stay in their HDF5 file or zarr store, read in memory that is set by the block.

anndata's `sparse_dataset` reads all of a CSC file again for each block of cells, which more than doubles the time to
annotate 50,000. It also cannot open a 10x file, and passes indices unchecked to scipy, which then writes out of bounds.
"""

import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import IO, Any

import numpy as np
from scipy.sparse import csc_matrix, csr_matrix, hstack

from denota.cells.matrix import DENSE_TILE, as_slice, sparse_rows, stack, summed
from denota.errors import DamagedFileError
from denota.io.read_errors import blaming
from denota.io.stores.opening import is_compressed, is_group, open_store
from denota.io.stores.snapshot import Snapshot

SLAB = 12_000_000
"""The most non-zeros of a column-major matrix that are turned at once."""
_LONGEST_READ = 4_000_000
_CHEAP_GAP = 4096
"""Reading this many unwanted values costs less than starting another read."""


def disk_matrix(path: Path, element: Any) -> "DiskRows | DiskColumns | DiskDense":
    """The matrix that an element of an AnnData store holds."""
    path = path.absolute()
    if not is_group(element):
        return DiskDense(path, element.name, element.shape)
    attributes = element.attrs
    old = "h5sparse_shape" in attributes
    height, width = map(int, attributes["h5sparse_shape" if old else "shape"])
    if "csc" in attributes["h5sparse_format" if old else "encoding-type"]:
        return DiskRows(path, element.name, (width, height)).transposed()
    return DiskRows(path, element.name, (height, width))


@dataclass(frozen=True)
class _Element:
    """A matrix's place in a file, which is opened for each use and must stay as it was."""

    path: Path
    key: str
    shape: tuple[int, int]
    snapshot: Snapshot = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "snapshot", Snapshot.of(self.path, self.key))

    @contextmanager
    def opened(self) -> Iterator[Any]:
        with self.snapshot.unchanged(), blaming(self.path, f"at {self.key}"), open_store(self.path) as root:
            yield root[self.key]


class DiskRows(_Element):
    """CSR: a group with `data`, `indices` and `indptr`."""

    def rows(self, index: np.ndarray) -> csr_matrix:
        with self.opened() as group:
            return summed(_read_rows(group["data"], group["indices"], group["indptr"], index, self.shape[1]))

    def transposed(self) -> "DiskColumns":
        return DiskColumns(self)

    def load(self) -> csr_matrix:
        return self.rows(np.arange(self.shape[0]))


class DiskColumns:
    """CSC. Any row of it is spread over the whole file, so it is turned once, slab by slab, into a scratch file."""

    def __init__(self, columns: DiskRows) -> None:
        self._columns = columns
        self._slabs: list[tuple[Any, Any, Any, int]] | None = None
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[type, tuple[DiskRows]]:
        return DiskColumns, (self._columns,)

    @property
    def shape(self) -> tuple[int, int]:
        return self._columns.shape[::-1]

    def rows(self, index: np.ndarray) -> csr_matrix:
        with self._lock:
            if self._slabs is None:
                self._slabs = self._turn()
            parts = [_read_rows(data, indices, indptr, index, width) for data, indices, indptr, width in self._slabs]
        return parts[0] if len(parts) == 1 else hstack(parts, format="csr")

    def _turn(self) -> list[tuple[Any, Any, Any, int]]:
        columns = self._columns
        with columns.opened() as group:
            starts = group["indptr"][:-1].astype(np.int64)
        groups = _split(np.arange(self.shape[1]), starts // SLAB)
        scratch = None
        if len(groups) > 1:
            scratch = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as the matrix)
            weakref.finalize(self, scratch.close)
        slabs: list[Any] = []
        for genes in groups:
            slab = columns.rows(genes).T.tocsr()
            arrays = (slab.data, slab.indices, slab.indptr)
            slabs.append((*(array if scratch is None else _Spilled(scratch, array) for array in arrays), len(genes)))
        return slabs

    def transposed(self) -> DiskRows:
        return self._columns

    def load(self) -> csc_matrix:
        return self._columns.load().T


class _Spilled:
    """A vector in a scratch file."""

    def __init__(self, file: IO[bytes], array: np.ndarray) -> None:
        self.file, self.offset, self.dtype = file, file.seek(0, 2), array.dtype
        file.write(array.data)

    def __getitem__(self, span: slice) -> np.ndarray:
        values = np.empty(span.stop - span.start, self.dtype)
        self.file.seek(self.offset + span.start * self.dtype.itemsize)
        self.file.readinto(values.data)  # type: ignore[attr-defined]
        return values


@dataclass(frozen=True)
class DiskDense(_Element):
    """A dense array, read in tiles that follow its chunks. If `turned`, the rows are its columns, as in loom."""

    turned: bool = False

    def rows(self, index: np.ndarray) -> csr_matrix:
        with self.opened() as array:
            chunk = (array.chunks or (1, array.shape[1]))[:: -1 if self.turned else 1]
            if array.chunks is None and self.turned:
                chunk = (len(index), 1)
            height = chunk[0] * max(1, DENSE_TILE // (chunk[0] * self.shape[1]))
            width = chunk[1] * max(1, DENSE_TILE // (chunk[1] * height))
            # Scattered rows are read one chunk at a time, so that the chunks between them are skipped.
            scattered = len(index) * chunk[0] < index[-1] - index[0] and (array.chunks or self.turned)
            bands = _split(index, index // (chunk[0] if scattered else height))
            return stack([self._band(array, band, width) for band in bands])

    def _band(self, array: Any, band: np.ndarray, width: int) -> csr_matrix:
        if array.chunks is None and not self.turned:
            return sparse_rows(array[as_slice(band)])
        span, tiles = slice(int(band[0]), int(band[-1]) + 1), []
        for start in range(0, self.shape[1], width):
            columns = slice(start, start + width)
            tile = array[columns, span].T if self.turned else array[span, columns]
            tiles.append(sparse_rows(tile[as_slice(band - band[0])]))
        return tiles[0] if len(tiles) == 1 else hstack(tiles, format="csr")

    def transposed(self) -> "DiskDense":
        self.snapshot.check()  # as the new one takes its own
        return replace(self, shape=self.shape[::-1], turned=not self.turned)

    def load(self) -> np.ndarray:
        with self.opened() as array:
            return array[:].T if self.turned else array[:]


def _read_rows(data: Any, indices: Any, indptr: Any, index: np.ndarray, width: int) -> csr_matrix:
    # In 64 bits whatever the file has, as positions may be past 2**31.
    bounds = indptr[int(index[0]) : int(index[-1]) + 2].astype(np.int64)
    starts, stops = bounds[index - index[0]], bounds[index - index[0] + 1]
    if bounds[0] < 0 or (np.diff(bounds) < 0).any():
        raise DamagedFileError("its row offsets do not ascend")
    firsts = np.flatnonzero(np.r_[True, starts[1:] != stops[:-1]])
    runs = starts[firsts], stops[np.r_[firsts[1:], len(index)] - 1]
    values, columns = _gather(data, *runs), _gather(indices, *runs)
    # scipy does not check, and would write outside its arrays.
    if len(columns) and not 0 <= columns.min() <= columns.max() < width:
        raise DamagedFileError("it has entries outside the matrix")
    if values.dtype.kind not in "iu" and values.dtype != np.float64:
        values = values.astype(np.float32, copy=False)
    offsets = np.r_[0, np.cumsum(stops - starts)]
    return csr_matrix((values, columns.astype(np.int32, copy=False), offsets), shape=(len(index), width))


def _gather(array: Any, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """The spans of a vector, joined. Spans that lie close, or in one compressed chunk, share a read."""
    if len(starts) == 1:
        span = array[int(starts[0]) : int(stops[0])]
        return span.copy() if isinstance(array, np.ndarray) else span
    chunk = array.chunks[0] if getattr(array, "chunks", None) and is_compressed(array) else 1
    apart = (starts[1:] - stops[:-1] > _CHEAP_GAP) & (starts[1:] // chunk > stops[:-1] // chunk)
    longest = chunk * max(1, _LONGEST_READ // chunk)
    cuts = np.flatnonzero(apart | (starts[1:] // longest > starts[:-1] // longest)) + 1
    joined, filled = np.empty((stops - starts).sum(), array.dtype), 0
    spans = list(zip(starts.tolist(), stops.tolist(), strict=True))
    for first, last in pairwise([0, *cuts.tolist(), len(spans)]):
        offset = spans[first][0]
        read = array[offset : spans[last - 1][1]]
        for start, stop in spans[first:last]:
            joined[filled : filled + stop - start] = read[start - offset : stop - offset]
            filled += stop - start
    return joined


def _split(values: np.ndarray, keys: np.ndarray) -> list[np.ndarray]:
    """`values`, cut wherever `keys` changes."""
    return np.split(values, np.flatnonzero(np.diff(keys)) + 1)
