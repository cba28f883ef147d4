"""What may be replaced: never an input or another command's result, and nothing else unasked."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from denota.errors import DenotaError
from denota.io.formats import is_zarr
from denota.io.formats.matrix_market import in_triplet

RECORD, REPORT, FIGURES = "run.json", "report.html", "report_figures"


@dataclass(frozen=True)
class EarlierRun:
    """What a run.json says that its command wrote."""

    command: str
    outputs: list[str]

    @classmethod
    def read(cls, record: Path) -> "EarlierRun | None":
        """None if there is no such file, or it is not denota's."""
        try:
            document = json.loads(record.read_bytes())
            return cls(document["command"], list(document["outputs"]))
        except (OSError, ValueError, KeyError, TypeError):
            return None


def written_by(path: Path) -> str | None:
    """The command that wrote `path`, by the records beside it."""
    for record in path.parent.glob(f"*{RECORD}"):
        prefix = record.name.removesuffix(RECORD)
        run = EarlierRun.read(record)
        if run and path.name in (*run.outputs, record.name, prefix + REPORT, prefix + FIGURES):
            return run.command
    return None


def is_result(path: Path) -> bool:
    return written_by(path) is not None


def check_output(path: Path, command: str, *, inputs: Iterable[Path], force: bool) -> None:
    """Refuse an output of `command` that would replace what it must not. `inputs` are resolved paths."""
    target = path.resolve()
    for source in inputs:
        if _would_harm(target, source):
            raise DenotaError(f"Writing {path} would replace the input {source}, or part of it. Choose another output.")
    if not path.exists():
        return
    if path.is_dir() and not path.name.endswith((".zarr", FIGURES)):
        raise DenotaError(f"{path} is a folder, where a file is to be written. Choose another output.")
    if (writer := written_by(path)) not in (None, command):
        raise DenotaError(
            f"{path} is a result of `denota {writer}`, which no other command replaces. Choose another output."
        )
    if not force:
        raise DenotaError(f"{path} exists. Pass `force=True` to replace it.")


def _would_harm(path: Path, source: Path) -> bool:
    # A triplet may be named by its folder, by any of its files or by their prefix.
    beside = in_triplet(path) and path.parent == (source if source.is_dir() else source.parent)
    if beside and (source.is_dir() or not source.exists() or in_triplet(source)):
        return True
    if not path.exists():
        return path.is_relative_to(source) and is_zarr(source)
    if source.is_relative_to(path) or (source.exists() and path.samefile(source)):
        return True
    # An earlier result in an input folder is not read, unless the folder is named for the sake of that copy.
    is_copy = path.parent == source and path.suffix in (".h5ad", ".zarr")
    return path.is_relative_to(source) and (is_copy or not is_result(path))
