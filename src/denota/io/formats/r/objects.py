"""R's objects, as `rdata` parses them, converted only as far as they are asked for. No R code is run."""

import warnings
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from rdata.parser import CharFlags, RObjectType
from scipy.sparse import coo_matrix, csc_matrix, csr_matrix

from denota.cells.source import named, positions
from denota.errors import DamagedFileError
from denota.io.formats.r.parser import parse
from denota.io.streams import open_bytes

_NUMBERS = (RObjectType.INT, RObjectType.REAL, RObjectType.LGL)


class RValue:
    """One object. An attribute, slot or entry that it lacks is an empty `RValue`, which is false."""

    def __init__(self, node: Any = None) -> None:
        self.node = node if node is None or node.referenced_object is None else node.referenced_object
        self.type = RObjectType.NILVALUE if node is None else self.node.info.type

    @classmethod
    def read(cls, path: Path) -> dict[str, "RValue"]:
        """The objects of an .rda file by name, or the one object of an .rds file."""
        with open_bytes(path) as file, warnings.catch_warnings(action="ignore"):
            contents = file.read()
            parsed = cls(parse(contents))
        return parsed.entries if contents.startswith(b"RD") else {"": parsed}

    def __bool__(self) -> bool:
        return self.type not in (RObjectType.NILVALUE, RObjectType.SYM)  # a slot that is NULL holds a symbol

    def __getitem__(self, name: str) -> "RValue":
        """An attribute or a slot."""
        return self._attributes.get(name, RValue())

    @cached_property
    def _attributes(self) -> dict[str, "RValue"]:
        return dict(RValue(self.node.attributes)._pairs()) if self else {}

    def _pairs(self) -> Iterator[tuple[str, "RValue"]]:
        link = self
        while link.type == RObjectType.LIST:
            yield _text(RValue(link.node.tag).node.value), RValue(link.node.value[0])
            link = RValue(link.node.value[1])

    @property
    def kind(self) -> str:
        """Its class, or else its basic type."""
        return (self["class"].texts() or [{"VEC": "list", "STR": "character"}.get(self.type.name, "vector")])[0]

    @property
    def items(self) -> list["RValue"]:
        return [RValue(node) for node in self.node.value] if self.type == RObjectType.VEC else []

    @property
    def entries(self) -> dict[str, "RValue"]:
        """What a list, an environment or Bioconductor's lists and tables hold, by name."""
        if self.type == RObjectType.S4:
            return (self["listData"] or self[".xData"]).entries
        if self.type == RObjectType.ENV:
            chains = [RValue(self.node.value.frame), *RValue(self.node.value.hash_table).items]
            return {name: value for chain in chains for name, value in chain._pairs()}
        if self.type == RObjectType.LIST:
            return dict(self._pairs())
        items = self.items
        return dict(zip(self["names"].texts() or map(str, range(1, len(items) + 1)), items, strict=False))

    def texts(self) -> list[Any]:
        """A character vector, with None for NA."""
        if self.type != RObjectType.STR:
            return []
        return [None if char.value is None else _text(char) for char in self.node.value]

    def column(self) -> Any:
        """A vector or a factor as pandas holds it, or None for anything else."""
        if self.type == RObjectType.STR:
            return pd.Series(self.texts(), dtype=object)
        if self.type not in _NUMBERS or self["dim"].numbers().size > 1:
            return None
        values, classes = self.node.value, set(self["class"].texts())
        if classes & {"Date", "POSIXct"}:  # as text, since .h5ad has no type for times
            unit, spelling = ("D", "%Y-%m-%d") if "Date" in classes else ("s", "%Y-%m-%dT%H:%M:%SZ")
            return pd.Categorical(pd.to_datetime(self.numbers(), unit=unit, errors="coerce").strftime(spelling))
        if "integer64" in classes:  # kept in the bytes of doubles, with the least one for NA
            whole = np.asarray(values, np.float64).view(np.int64)
            return pd.arrays.IntegerArray(whole, whole == np.iinfo(np.int64).min)
        if self["levels"]:
            levels = np.array([None, *self["levels"].texts()], object)
            return pd.Categorical(levels[np.ma.filled(values, 0)], pd.Index(levels).dropna().unique())
        if np.ma.is_masked(values):
            nullable = pd.arrays.BooleanArray if self.type == RObjectType.LGL else pd.arrays.IntegerArray
            return nullable(values.data, values.mask)
        return np.asarray(values)

    def numbers(self) -> np.ndarray:
        """A numeric vector, with NaN for NA."""
        values = self.node.value if self.type in _NUMBERS else np.zeros(0, int)
        return np.ma.filled(values.astype(float), np.nan) if np.ma.is_masked(values) else np.asarray(values)

    def frame(self, names: Any = None) -> pd.DataFrame:
        """The simple columns of a data frame, indexed by `names` or else by its own row names."""
        if names is None:
            numbers = self["row.names"].node.value if self["row.names"].type == RObjectType.INT else []
            # R abbreviates the row names 1 to n as NA, -n.
            compact = len(numbers) == 2 and np.ma.is_masked(numbers)
            names = self["row.names"].texts() or (np.add(positions(abs(numbers[1])), 1) if compact else numbers)
        columns = {name: entry.column() for name, entry in self.entries.items()}
        return named(names, {name: it for name, it in columns.items() if it is not None and len(it) == len(names)})

    def matrix(self) -> Any:
        """A dense or sparse matrix, or None for anything else."""
        shape = tuple(int(size) for size in (self["Dim"] or self["dim"]).numbers())
        if len(shape) != 2:
            return None
        if self.type in _NUMBERS or self.kind == "dgeMatrix":
            return (self["x"] or self).numbers().reshape(shape, order="F")
        if self.kind not in ("dgCMatrix", "dgRMatrix", "dgTMatrix"):
            return None
        values, rows, columns, starts = (self[slot].numbers() for slot in "xijp")
        if self.kind == "dgTMatrix":
            return coo_matrix((values, (rows, columns)), shape)
        by_column = self.kind == "dgCMatrix"
        matrix = (csc_matrix if by_column else csr_matrix)((values, rows if by_column else columns, starts), shape)
        matrix.check_format(full_check=True)
        return matrix

    def names(self, axis: int) -> list[str]:
        """A matrix's row names (0) or column names (1)."""
        both = (self["Dimnames"] or self["dimnames"]).items
        return both[axis].texts() if both else []


def _text(char: Any) -> str:
    """R marks some strings as Latin-1. Others that `read.csv` took from such a file are just bytes, with no mark."""
    if not isinstance(char.value, bytes):
        raise DamagedFileError("it has something else where a string should be")
    if not char.info.gp & CharFlags.LATIN1:
        try:
            return char.value.decode()
        except UnicodeDecodeError:
            pass
    return char.value.decode("cp1252", "replace")
