"""From each released format of the model file to the next. Every change of format has its one function here."""

from collections.abc import Callable
from typing import Any

import numpy as np

Contents = tuple[dict[str, Any], dict[str, np.ndarray]]


def _from_format_1(document: dict[str, Any], arrays: dict[str, np.ndarray]) -> Contents:
    """Each kind of model had a layout of its own."""
    if document["kind"] not in ("annotator", "denoiser"):  # a training checkpoint, which has not changed
        return document, arrays
    header = {name: document.pop(name) for name in ("kind", "method", "settings", "seed")}
    if header["kind"] == "annotator":
        arrays = {f"method.{name}": array for name, array in arrays.items()}
    else:
        document |= {"remove_ambient": False, "unaligned": []}
        # The gain over the pooled profile was not measured.
        arrays["gene_evidence"] = np.pad(arrays["gene_evidence"], [(0, 0), (0, 1)], constant_values=np.nan)
    return header | {"state": document}, arrays


MIGRATIONS: dict[int, Callable[..., Contents]] = {1: _from_format_1}
"""By the format that each reads."""
