"""Noticing that a file was replaced, changed or deleted while its matrix was still being read from it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from denota.errors import DenotaError

# A zarr store can have a million chunks. Rewriting an array shows in its folder or its metadata.
_ZARR_PARTS = ("", "data", "indices", "indptr", "obs", "var", "X")
_ZARR_SIGNS = ("", "c", "zarr.json", ".zarray", ".zattrs")


@dataclass(frozen=True)
class Snapshot:
    """The size and times of a file or store when it was opened. It can be pickled, and checked on another machine."""

    path: Path
    key: str
    state: tuple[tuple[int, int, int] | None, ...]

    @classmethod
    def of(cls, path: Path, key: str = "") -> "Snapshot":
        """`key` is the element that matters in a zarr store."""
        watched = [path]
        if path.is_dir():
            watched = [path.joinpath(key.strip("/"), *place) for place in product(_ZARR_PARTS, _ZARR_SIGNS)]
        return cls(path, key, tuple(map(_state, watched)))

    def check(self) -> None:
        if Snapshot.of(self.path, self.key) != self:
            what = "replaced or changed" if self.path.exists() else "moved or deleted"
            raise DenotaError(
                f"{self.path} was {what} while denota was reading it, so its counts may no longer be those of its "
                "cells. Run again, and leave the file alone until the run has ended."
            )

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        """Check once the block has ended: a change is also the true cause of any error in it."""
        try:
            yield
        finally:
            self.check()


def _state(path: Path) -> tuple[int, int, int] | None:
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    # A copy can keep the time of modification, but not the time at which its entry last changed.
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns
