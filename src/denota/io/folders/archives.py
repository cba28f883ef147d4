"""Unpacking what can only be read from a file of its own."""

import shutil
import tarfile
import tempfile
import zipfile
from contextlib import ExitStack
from pathlib import Path
from typing import IO

from denota.errors import DamagedFileError
from denota.io.streams import first_bytes, is_zip, open_bytes, zip_members


def unpack(path: Path, stack: ExitStack) -> Path | None:
    """The contents of a tar, a zip or a compressed HDF5 file in a scratch folder. None for any other file."""
    head = first_bytes(path)
    is_tar, is_archive = head[257:262] == b"ustar", is_zip(path) and "[Content_Types].xml" not in zip_members(path)
    with path.open("rb") as file:
        is_packed_hdf5 = head.startswith(b"\x89HDF") and file.read(4) != b"\x89HDF"
    if not (is_tar or is_archive or is_packed_hdf5):
        return None
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="denota-")))
    if is_archive:
        with zipfile.ZipFile(path) as archive:
            archive.extractall(folder)
        return folder
    with open_bytes(path) as contents:
        if is_tar:
            _untar(contents, folder.resolve())
            return folder
        with (folder / "unpacked.h5").open("wb") as copy:
            shutil.copyfileobj(contents, copy)
    return folder / "unpacked.h5"


def _untar(contents: IO[bytes], folder: Path) -> None:
    """Only files, and copies for links. `extractall` has no safe mode before Python 3.11.4."""
    links = {}
    with tarfile.open(fileobj=contents, mode="r|") as tar:
        for member in tar:
            target = (folder / member.name).resolve()
            linked = ((target.parent if member.issym() else folder) / member.linkname).resolve()
            if not (target.is_relative_to(folder) and linked.is_relative_to(folder)):
                raise DamagedFileError(f"its entry {member.name!r} points outside the archive")
            target.parent.mkdir(parents=True, exist_ok=True)
            if member.linkname:
                links[target] = linked
            elif member.isfile():
                tar.makefile(member, str(target))
    for target, linked in links.items():
        if linked.is_file():
            shutil.copyfile(linked, target)
