"""The model file: safetensors arrays, with one JSON document as metadata."""

import json
import re
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from denota.errors import DenotaError
from denota.io.output.atomic import staging
from denota.model.migrations import MIGRATIONS

FORMAT_VERSION = max(MIGRATIONS) + 1
_OF_METHOD = "method."

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class SavedModel:
    """The schema of a model file. The method's arrays are stored as `method.<name>`."""

    kind: str
    """`annotator` or `denoiser`."""
    method: str
    settings: dict[str, Any]
    seed: int
    method_arrays: Arrays
    state: dict[str, Any]
    """With `state_arrays`, what the estimator itself learned, such as its genes and types."""
    state_arrays: Arrays = field(default_factory=dict)

    def write(self, path: Path) -> None:
        document = {name: value for name, value in vars(self).items() if not name.endswith("_arrays")}
        of_method = {_OF_METHOD + name: array for name, array in self.method_arrays.items()}
        write_model(path, document, self.state_arrays | of_method)

    @classmethod
    def read(cls, path: Path) -> Self:
        document, arrays = read_model(path)
        if "state" not in document:
            raise DenotaError(f"{path} is the checkpoint of a training run, not a model. Let `denota train` finish.")
        names = [name for name in arrays if name.startswith(_OF_METHOD)]
        of_method = {name.removeprefix(_OF_METHOD): arrays.pop(name) for name in names}
        return cls(**document, method_arrays=of_method, state_arrays=arrays)


def model_format(path: Path) -> Literal["denota", "celltypist"] | None:
    """What kind of model file `path` is by its first bytes, or None if it is none: safetensors, or a pickle."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        head = file.read(16)
    if head[5:10] == b'\0\0\0{"':
        return "denota"
    return "celltypist" if re.match(rb"\x80[\x02-\x05]|\(dp\d", head) else None


def as_stored(arrays: Arrays) -> Arrays:
    """Laid out as a file gives them back. A matrix product rounds differently for another layout."""
    return {name: np.asarray(array, order="C") for name, array in arrays.items()}


def write_model(path: Path, document: dict[str, Any], arrays: Arrays) -> None:
    """Write a document and its arrays, with the format's version and a checksum."""
    arrays = as_stored(arrays)
    document = {"format_version": FORMAT_VERSION, "checksum": _checksum(arrays), **document}
    with staging(path.parent) as stage:
        (stage / path.name).write_bytes(save(arrays, {"denota": json.dumps(document)}))


def read_model(path: Path) -> tuple[dict[str, Any], Arrays]:
    """The document and the arrays of a model file, in the current format."""
    if not path.is_file():
        raise DenotaError(f"There is no model file {path}.")
    try:
        with safe_open(path, "numpy") as file:
            document = json.loads((file.metadata() or {})["denota"])
            version = document.pop("format_version")
            if version > FORMAT_VERSION:
                raise DenotaError(
                    f"{path} has model format {version}, and this denota reads up to {FORMAT_VERSION}. Upgrade denota."
                )
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
            checksum = document.pop("checksum")
    except (SafetensorError, KeyError, TypeError, json.JSONDecodeError):
        raise DenotaError(f"{path} is not a denota model, or it is truncated. Make one with `denota train`.") from None
    if checksum != _checksum(arrays):
        raise DenotaError(f"{path} is damaged: its contents do not match their checksum. Copy or train it again.")
    for older in range(version, FORMAT_VERSION):
        document, arrays = MIGRATIONS[older](document, arrays)
    return document, arrays


def _checksum(arrays: Arrays) -> int:
    checksum = 0
    for name in sorted(arrays):
        checksum = zlib.crc32(arrays[name].tobytes(), checksum)
    return checksum
