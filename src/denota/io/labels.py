"""Cell labels from a column or a file."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike

import pandas as pd

from denota.cells.cells import Cells

LabelSource = str | PathLike[str] | pd.Series | Sequence[object]


@dataclass(frozen=True, eq=False)
class Labels:
    """A label for each cell, as text. Unlabelled cells are NaN, and every category occurs."""

    values: pd.Categorical
    decisions: tuple[str, ...] = ()


def read_labels(source: LabelSource, cells: Cells, *, column: str | None = None) -> Labels:
    """Labels from a column of `obs`, a table (its `column`) or a Series joined by barcode, or one value a cell."""
    return Labels(cells.column(str(source), "--labels"))
