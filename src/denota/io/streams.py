"""A file's bytes, compressed or not, within a limit on how far they expand."""

import bz2
import gzip
import io
import lzma
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from denota.errors import DenotaError

MAX_EXPANSION = 800
"""Real count tables shrink 10 to 100 times."""
ALWAYS_ALLOWED = 128 * 2**20


def _open_zstd(file: io.BufferedReader) -> Any:
    import pyarrow as pa

    return pa.CompressedInputStream(file, "zstd")


_DECOMPRESSORS: dict[bytes, Any] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": _open_zstd,
}


def check_expansion(path: Path, packed: int, unpacked: int) -> None:
    if unpacked > max(ALWAYS_ALLOWED, MAX_EXPANSION * packed):
        raise DenotaError(
            f"{path} expands to more than {MAX_EXPANSION} times its size, which is past denota's limit. "
            "If it is real data, decompress it first."
        )


class _Limited(io.RawIOBase):
    def __init__(self, path: Path, packed: io.BufferedReader, unpacked: Any) -> None:
        self.path, self.packed, self.unpacked, self.given = path, packed, unpacked, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self.unpacked.readinto(memoryview(buffer)[: 2**22])
        self.given += count
        check_expansion(self.path, self.packed.tell(), self.given)
        return count


@contextmanager
def open_bytes(path: Path) -> Iterator[io.BufferedReader]:
    """The contents of a plain, gzip, bzip2, xz or zstd file, whatever its name says."""
    with ExitStack() as stack:
        file = packed = stack.enter_context(path.open("rb"))
        for _ in range(2):  # GEO gzips .rds files, which R has gzipped already
            head = file.peek(8)
            if decompress := next((it for magic, it in _DECOMPRESSORS.items() if head.startswith(magic)), None):
                file = io.BufferedReader(_Limited(path, packed, stack.enter_context(decompress(file))), 2**16)
        yield file


def probe_expansion(path: Path) -> None:
    """Find out now, by decompressing alone, what a slow parser would take minutes to run into."""
    with open_bytes(path) as file:
        stream = file.raw
        while isinstance(stream, _Limited) and file.read(2**22):
            if not 30 * stream.packed.tell() < stream.given < 2 * ALWAYS_ALLOWED:
                break


def first_bytes(path: Path, count: int = 512) -> bytes:
    with open_bytes(path) as file:
        return file.read(count)


def is_zip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"PK\x03\x04"


def zip_members(path: Path) -> list[str]:
    """The names in a zip file or a workbook, once it is known not to expand past the limit."""
    with zipfile.ZipFile(path) as archive:
        check_expansion(path, path.stat().st_size, sum(member.file_size for member in archive.infolist()))
        return archive.namelist()
