"""The table of formats. Each is a module whose `read(path, options)` gives a `Source`, imported when it is needed."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path

import h5py

from denota.cells.source import Source
from denota.errors import DenotaError
from denota.io.read_errors import blaming
from denota.io.stores.opening import ZARR_MARKERS, zarr_in_zip
from denota.io.streams import first_bytes, is_zip
from denota.options import ReadOptions


def _hdf5_has(path: Path, *keys: str) -> bool:
    if not h5py.is_hdf5(path):
        return False
    with h5py.File(path) as file:
        return all(key in file for key in keys)


def is_zarr(path: Path) -> bool:
    if path.is_dir():
        return any((path / marker).exists() for marker in ZARR_MARKERS)
    return is_zip(path) and zarr_in_zip(path) is not None


# Formats are told by their content, as names often lie. The first that fits is taken.
FORMATS: dict[str, tuple[str, Callable[[Path], bool]]] = {
    "anndata": ("as AnnData", lambda path: is_zarr(path) or _hdf5_has(path, "obs", "var")),
    "loom": ("as loom", lambda path: _hdf5_has(path, "matrix", "row_attrs")),
    "tenx_h5": ("as a 10x .h5 file", h5py.is_hdf5),
    "matrix_market": ("as Matrix Market", lambda path: first_bytes(path).lower().startswith(b"%%matrixmarket")),
    "r.reader": (
        "as an R object",
        lambda path: first_bytes(path).startswith((b"X\n\0", b"A\n2", b"A\n3", b"RDX", b"RDA")),
    ),
    "table.reader": ("as a table", lambda path: True),
}


def read_source(path: Path, options: ReadOptions) -> Source:
    """What the file or store at `path` holds."""
    if path.is_file() and not path.stat().st_size:
        raise DenotaError(f"{path} is empty.")
    with blaming(path, "at its start"):
        module, what = next((module, what) for module, (what, fits) in FORMATS.items() if fits(path))
    with blaming(path, what):
        return import_module(f"{__name__}.{module}").read(path, options)
