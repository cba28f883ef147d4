"""The model file: safetensors arrays, with one JSON document as metadata."""

import json
import re
import zlib
from pathlib import Path
from typing import Any, Literal

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from denota.errors import DenotaError
from denota.io.output.atomic import staging

FORMAT_VERSION = 1

Arrays = dict[str, np.ndarray]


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
    """Write a model. `document["kind"]` is `annotator` or `denoiser`."""
    arrays = as_stored(arrays)
    document = {"format_version": FORMAT_VERSION, "checksum": _checksum(arrays), **document}
    with staging(path.parent) as stage:
        (stage / path.name).write_bytes(save(arrays, {"denota": json.dumps(document)}))


def read_model(path: Path) -> tuple[dict[str, Any], Arrays]:
    """The document and the arrays of a model file."""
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
    return document, arrays


def _checksum(arrays: Arrays) -> int:
    checksum = 0
    for name in sorted(arrays):
        checksum = zlib.crc32(arrays[name].tobytes(), checksum)
    return checksum
