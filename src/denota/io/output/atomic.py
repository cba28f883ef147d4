"""Outputs that appear whole or not at all, and never in place of an input."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from denota.errors import DenotaError
from denota.io.formats import is_zarr
from denota.io.formats.matrix_market import in_triplet


def recorded_outputs(record: Path) -> list[str]:
    """The names of the results that a run.json describes."""
    try:
        return list(json.loads(record.read_text())["outputs"])
    except (OSError, ValueError, KeyError, TypeError):
        return []


def is_result(path: Path) -> bool:
    """Whether the record of a run says that denota wrote this."""
    records = list(filter(recorded_outputs, path.parent.glob("*run.json")))
    if path.name.endswith(("run.json", "report.html", "report_figures")):
        return bool(records)
    return any(path.name in recorded_outputs(record) for record in records)


def check_output(path: Path, *, inputs: Iterable[Path], force: bool) -> None:
    """Refuse, before any slow work, an output that would replace an input or an earlier result unasked."""
    for source in inputs:
        if _would_harm(path.resolve(), source.resolve()):
            raise DenotaError(f"Writing {path} would replace the input {source}, or part of it. Choose another output.")
    if not path.exists():
        return
    if path.is_dir() and not path.name.endswith((".zarr", "report_figures")):
        raise DenotaError(f"{path} is a folder, where a file is to be written. Choose another output.")
    if not force:
        raise DenotaError(f"{path} exists. Pass `force=True` to replace it.")


def _would_harm(path: Path, source: Path) -> bool:
    # A triplet may be named by its folder, by any of its files or by their prefix.
    of_triplet = source.is_dir() or not source.exists() or in_triplet(source)
    if of_triplet and in_triplet(path) and path.parent == (source if source.is_dir() else source.parent):
        return True
    if not path.exists():
        return path.is_relative_to(source) and is_zarr(source)
    if source.is_relative_to(path) or (source.exists() and path.samefile(source)):
        return True
    # An earlier result in an input folder is not read, unless the folder is named for the sake of that copy.
    is_copy = path.parent == source and path.suffix in (".h5ad", ".zarr")
    return path.is_relative_to(source) and (is_copy or not is_result(path))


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
