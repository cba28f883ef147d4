"""HDF5 files and zarr stores, opened alike."""

import os
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import Any, Literal

import h5py
import hdf5plugin  # noqa: F401 (it gives HDF5 zstd, Blosc and LZ4, which anndata offers for .h5ad)

ZARR_MARKERS = ("zarr.json", ".zgroup")


@contextmanager
def open_store(path: Path, mode: Literal["r", "r+"] = "r") -> Iterator[Any]:
    """The root group. It is opened for each use, so that nothing holds a file or has a handle to pickle."""
    if h5py.is_hdf5(path):
        # With a chunk cache, HDF5 would read a whole chunk for the sake of one row in it.
        try:
            with h5py.File(path, rdcc_nbytes=0) if mode == "r" else _unbuffered(path) as file:
                yield file
        except RuntimeError as error:
            # h5py reports a full disk this way, and names the cause only in its message.
            if mode == "r" or not (cause := re.search(r"errno = (\d+)", str(error))):
                raise
            raise OSError(int(cause[1]), os.strerror(int(cause[1])), path.name) from None
        return
    import zarr

    if path.is_dir():
        yield zarr.open_group(path, mode=mode, use_consolidated=False)
    else:
        with zarr.storage.ZipStore(path, mode="r") as store:
            yield zarr.open_group(store, mode="r", path=zarr_in_zip(path), use_consolidated=False)


def _unbuffered(path: Path) -> h5py.File:
    """Open for writing. If the disk fills while HDF5 empties a buffer of a dataset that it is closing, it crashes."""
    access = h5py.h5p.create(h5py.h5p.FILE_ACCESS)
    access.set_sieve_buf_size(0)
    access.set_cache(0, 0, 0, 1.0)
    access.set_libver_bounds(h5py.h5f.LIBVER_EARLIEST, h5py.h5f.LIBVER_LATEST)  # as h5py does, for older readers
    return h5py.File(h5py.h5f.open(os.fsencode(path), h5py.h5f.ACC_RDWR, access))


def zarr_in_zip(path: Path) -> str | None:
    """The folder of a zip file that is a zarr store ("" for its root), if there is one."""
    with zipfile.ZipFile(path) as archive:
        markers = [PurePosixPath(name) for name in archive.namelist() if name.endswith(ZARR_MARKERS)]
    return "/".join(min((marker.parts for marker in markers), key=len)[:-1]) if markers else None


def children(group: Any) -> dict[str, Any]:
    """A group's elements by name, with None for one that zarr cannot open. Its own listing stops at such a one."""
    if isinstance(group, h5py.Group):
        return dict(group.items())
    store = group.store
    folder = (
        store.root / group.path if hasattr(store, "root") else zipfile.Path(store.path, f"{group.path}/".lstrip("/"))
    )
    found: dict[str, Any] = {}
    for name in sorted({entry.name for entry in folder.iterdir() if entry.is_dir()}):
        found[name] = None
        with suppress(KeyError, ValueError):
            found[name] = group[name]
    return found


def is_group(element: Any) -> bool:
    return not hasattr(element, "dtype")


def is_compressed(array: Any) -> bool:
    """Whether reading any part of a chunk costs as much as reading all of it."""
    return not isinstance(array, h5py.Dataset) or array.id.get_create_plist().get_nfilters() > 0
