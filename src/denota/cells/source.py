"""What a reader finds in a file, before anything is decided about it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from denota.cells.matrix import StoredMatrix
from denota.errors import DamagedFileError

MAX_UNNAMED = 20_000_000
UNREADABLE: Any = object()
"""Stands among a source's `extras` for an entry that cannot be carried over, so that the user is told of it."""


@dataclass(frozen=True, eq=False)
class Layer:
    """One of a file's matrices. `var` has a row for each of its columns."""

    matrix: StoredMatrix
    var: pd.DataFrame
    automatic: bool = True
    """False for one that is read only when `layer=` asks for it, such as an assay of proteins."""


@dataclass(frozen=True, eq=False)
class Source:
    """The matrices of a file. `obs` has a row for each of their rows, which need not be cells."""

    name: str
    obs: pd.DataFrame
    layers: dict[str, Layer]
    """The main one comes first. They are named as `layer=` names them."""
    rows: Literal["cells", "usually cells", "usually genes", "unknown"] = "cells"
    """What the format says about the rows."""
    corner: str = ""
    """The heading above a table's row names."""
    log_base: float | None = None
    """The base of the logarithm, if the file records one."""
    extras: Callable[[], dict[str, dict[str, Any]]] = field(default=dict)
    """Loads the file's other contents, by AnnData's slots: `obsm`, `obsp`, `varm`, `varp` and `uns`."""
    original: Any = None
    """The AnnData, or the path of the .h5ad or zarr store, that a copy carries over whole."""
    decisions: tuple[str, ...] = ()
    assay: str = ""
    """What the file calls the layers that are read automatically. `layer=` takes that name too."""
    counts: str = ""
    """The layer that holds the original counts, if the file's schema says which."""
    check: Callable[[], None] = lambda: None
    """Raises if the file has changed since it was opened."""

    @property
    def main(self) -> Layer:
        return next(iter(self.layers.values()))

    def transposed(self) -> "Source":
        """Rows for columns. A layer with other columns than the main one has no place in that."""
        main, swap = self.main, {"obsm": "varm", "varm": "obsm", "obsp": "varp", "varp": "obsp", "uns": "uns"}
        layers = {
            name: Layer(layer.matrix.transposed(), self.obs, layer.automatic)
            for name, layer in self.layers.items()
            if layer.var.index.equals(main.var.index)
        }

        def extras() -> dict[str, dict[str, Any]]:
            return {swap[slot]: entries for slot, entries in self.extras().items()}

        return replace(self, obs=main.var, layers=layers, extras=extras, original=None)


def named(names: Iterable[object], columns: dict[str, Any] | None = None) -> pd.DataFrame:
    """An `obs` or a `var` indexed by `names` as text, with `columns` assigned by position."""
    index = pd.Index(np.array(list(map(str, names)), object), dtype=object)
    return pd.DataFrame(columns or {}, index=pd.RangeIndex(len(index))).set_axis(index)


def positions(count: int) -> range:
    """Names for rows or columns that have none. A file can declare any size, so there is a limit."""
    if not 0 <= count <= MAX_UNNAMED:
        raise DamagedFileError(f"it declares {count:,} unnamed rows or columns, past the limit of {MAX_UNNAMED:,}")
    return range(count)
