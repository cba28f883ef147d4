"""The table of formats. Each is a module whose `read(path, options)` gives a `Source`, imported when it is needed."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any

import h5py

from denota.cells.source import Source
from denota.errors import DenotaError
from denota.io.read_errors import blaming
from denota.io.stores.opening import ZARR_MARKERS, zarr_in_zip
from denota.io.stores.snapshot import Snapshot
from denota.io.streams import first_bytes, is_zip
from denota.options import ReadOptions


def is_zarr(path: Path) -> bool:
    if path.is_dir():
        return any((path / marker).exists() for marker in ZARR_MARKERS)
    return is_zip(path) and zarr_in_zip(path) is not None


@dataclass(frozen=True)
class _Look:
    """What shows a format: the top-level names of an HDF5 file or zarr store, or else a file's first bytes."""

    keys: frozenset[str] | None
    head: bytes = b""

    @classmethod
    def at(cls, path: Path) -> "_Look":
        if is_zarr(path):
            return cls(frozenset(["obs", "var"]))  # the only kind of store that is read
        if not h5py.is_hdf5(path):
            return cls(None, first_bytes(path))
        with h5py.File(path) as file:
            return cls(frozenset(file))

    def has(self, *keys: str) -> bool:
        return self.keys is not None and self.keys.issuperset(keys)


# Formats are told by their content, as names often lie. The first that fits is taken.
FORMATS: dict[str, tuple[str, Callable[[_Look], bool]]] = {
    "anndata": ("as AnnData", lambda look: look.has("obs", "var")),
    "loom": ("as loom", lambda look: look.has("matrix", "row_attrs")),
    "r.h5seurat": ("as h5Seurat", lambda look: look.has("assays", "cell.names")),
    "tenx_h5": ("as a 10x .h5 file", lambda look: look.has()),
    "matrix_market": ("as Matrix Market", lambda look: look.head.lower().startswith(b"%%matrixmarket")),
    "r.reader": ("as an R object", lambda look: look.head.startswith((b"X\n\0", b"A\n2", b"A\n3", b"RDX", b"RDA"))),
    "table.reader": ("as a table", lambda look: True),
}


def read_source(path: Path, options: ReadOptions) -> Source:
    """What the file or store at `path` holds."""
    if path.is_file() and not path.stat().st_size:
        raise DenotaError(f"{path} is empty.")
    snapshot = Snapshot.of(path.absolute())
    with snapshot.unchanged():
        with blaming(path, "at its start"):
            look = _Look.at(path)
        module, what = next((module, what) for module, (what, fits) in FORMATS.items() if fits(look))
        with blaming(path, what):
            source = import_module(f"{__name__}.{module}").read(path, options)
    if look.keys is None:  # it is all in memory
        return source

    load = source.extras

    def extras() -> dict[str, dict[str, Any]]:
        with snapshot.unchanged(), blaming(path, what):
            return load()

    return replace(source, extras=extras, check=snapshot.check)
