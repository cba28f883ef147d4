"""Outputs that appear whole or not at all, and never in place of an input."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from denota.errors import DenotaError


def check_output(path: Path, *, inputs: Iterable[Path], force: bool) -> None:
    """Refuse, before any slow work, an output that would replace an input or an earlier result unasked."""
    if not path.exists():
        return
    for source in filter(Path.exists, inputs):
        holds = source.resolve().is_relative_to(path.resolve()) or path.samefile(source)
        # Results may be kept in a folder of their own inside an input folder, but not among its files.
        is_part = path.resolve().is_relative_to(source.resolve()) and (
            path.parent.samefile(source) or not any(path.parent.glob("*run.json"))
        )
        if holds or is_part:
            raise DenotaError(f"Writing {path} would replace the input {source}, or part of it. Choose another output.")
    if path.is_dir() and not path.name.endswith((".zarr", "report_figures")):
        raise DenotaError(f"{path} is a folder, where a file is to be written. Choose another output.")
    if not force:
        raise DenotaError(f"{path} exists. Pass --force to replace it.")


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """A hidden folder whose entries move into `folder` once the block has finished without error."""
    missing = [parent for parent in (folder, *folder.parents) if not parent.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        stage = Path(tempfile.mkdtemp(prefix=".denota-partial-", dir=folder))
    except OSError as error:
        raise DenotaError(f"Cannot write to {folder}: {error.strerror}.") from None
    try:
        yield stage
        # run.json goes last: where it stands, the files that it describes are complete.
        for entry in sorted(stage.iterdir(), key=lambda entry: entry.name.endswith("run.json")):
            if entry.is_dir() and (folder / entry.name).is_dir():
                (folder / entry.name).replace(stage / f"{entry.name}.replaced")
            entry.replace(folder / entry.name)
    finally:
        shutil.rmtree(stage, ignore_errors=True)
        for parent in missing:
            if not os.listdir(parent):  # noqa: PTH208
                parent.rmdir()
