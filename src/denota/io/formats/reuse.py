"""A study's files have one list of genes, and parsing it takes longer than reading a small sample's counts."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, TypeVar

import h5py
import numpy as np

T = TypeVar("T")


@dataclass(frozen=True)
class _Task:
    contents: Hashable
    parse: Callable[[], Any] = field(compare=False)


@lru_cache(maxsize=4)
def _result(task: _Task) -> Any:
    return task.parse()


def parsed_once(contents: Hashable, parse: Callable[[], T]) -> T:
    """`parse()`, or what it gave for the same `contents` just before. The result is shared, so it must not change."""
    return _result(_Task(contents, parse))


def contents_of(element: h5py.Group | h5py.Dataset) -> Hashable:
    """All that an HDF5 element holds, without decoding its text."""
    if isinstance(element, h5py.Group):
        attributes = tuple((key, str(np.asarray(value).tolist())) for key, value in element.attrs.items())
        return attributes, tuple((key, contents_of(child)) for key, child in element.items())
    values = np.asarray(element[()])
    if h5py.check_string_dtype(values.dtype) and values.dtype == object:
        return b"\0".join(values.ravel().tolist())
    return values.dtype.str, values.tobytes()
