"""Cell labels from a column or a file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from os.path import isfile
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from denota.cells.cells import Cells
from denota.cells.groups import as_groups
from denota.errors import DenotaError, listing
from denota.io.labels.barcodes import BEYOND_CHANCE, find_cells
from denota.io.labels.table import LABEL_HEADINGS, heading_rank, read_label_table
from denota.io.read_errors import blaming
from denota.io.streams import is_zip
from denota.io.text import find_encoding

LabelSource: TypeAlias = str | PathLike[str] | pd.Series | Sequence[object]
PLACEHOLDERS = ("unknown", "unassigned", "na")
"""What CELLxGENE, scANVI, R and denota itself write for a cell without a type, in any letter case."""


@dataclass(frozen=True, eq=False)
class Labels:
    """A label for each cell, as text. Unlabelled cells are NaN, and every category occurs."""

    values: pd.Categorical
    decisions: tuple[str, ...] = ()


def read_labels(
    source: LabelSource,
    cells: Cells,
    *,
    column: str | None = None,
    parameter: str = "labels",
    keep_unknown: bool = True,
) -> Labels:
    """Labels from a column of `obs`, a table (its `column`) or a Series joined by barcode, or one value a cell.

    Without `keep_unknown`, as for a reference, the `PLACEHOLDERS` mean unlabelled.
    """
    if isinstance(source, str | PathLike):
        labels = _from_name(source, cells, column, parameter)
    elif isinstance(source, Mapping) or (isinstance(source, pd.Series) and source.index.dtype.kind not in "iu"):
        given = pd.Series(source)
        labels = _joined([str(name) for name in given.index], as_groups(given), cells, "the labels")
    elif (shape := np.asarray(source, object).shape) != (cells.n_cells,):
        raise DenotaError(
            f"Labels of shape {shape} do not fit the {cells.n_cells:,} cells of {cells.name}. "
            "Give one for each cell, or a Series indexed by barcode."
        )
    else:
        labels = Labels(as_groups(source))
    if not keep_unknown:
        labels = _without_placeholders(labels, cells.name)
    if not len(labels.values.categories):
        raise DenotaError(" ".join([f"`{parameter}=` gives no cell of {cells.name} a label.", *labels.decisions[-1:]]))
    return labels


def _without_placeholders(labels: Labels, name: str) -> Labels:
    found = [label for label in labels.values.categories if label.lower() in PLACEHOLDERS]
    if not found:
        return labels
    line = (
        f"{name}: the {labels.values.isin(found).sum():,} cells labelled {listing(found)} are left out as unlabelled. "
        "To learn such a label as a type, pass `keep_unknown=True`."
    )
    return Labels(labels.values.remove_categories(found), (*labels.decisions, line))


def label_files(*sources: str | None) -> list[Path]:
    """Those of a command's label arguments that are files, which no output may replace."""
    return [Path(source) for source in sources if source and isfile(source)]  # noqa: PTH113


def label_candidates(cells: Cells) -> list[str]:
    """The columns of `obs` that could hold cell types, the likeliest first."""
    groups = [
        str(name)
        for name, column in cells.obs.items()
        if 1 < column.nunique() <= max(2, min(1000, cells.n_cells // 2))
        and (column.dtype.kind != "f" or (column.dropna() % 1 == 0).all())
        and (column.dtype.kind not in "iuf" or heading_rank(str(name)) < len(LABEL_HEADINGS) or column.nunique() <= 30)
    ]
    return sorted(groups, key=heading_rank)


def _from_name(source: str | PathLike[str], cells: Cells, column: str | None, parameter: str) -> Labels:
    if column is None and str(source) in cells.obs:
        return Labels(as_groups(cells.obs[str(source)]))
    if isfile(path := Path(source).expanduser()):  # noqa: PTH113 (pathlib's raises on a name too long for a file)
        with blaming(path, "as a table of labels"):
            return _from_table(path, cells, column)
    if str(source) in cells.obs:
        raise DenotaError(f"`label_column=` picks a column of a label file, and {str(source)!r} is a column already.")
    candidates = label_candidates(cells) or list(cells.obs.columns)
    raise DenotaError(
        f"`{parameter}=` is {str(source)!r}, which is neither a file nor a column of {cells.name}. "
        + (f"Columns that could hold labels: {listing(candidates, 30)}." if candidates else "It has no columns.")
    )


def _from_table(path: Path, cells: Cells, column: str | None) -> Labels:
    barcodes, given, column, cells = read_label_table(path, cells, column)
    labels = _joined(barcodes, given, cells, str(path))
    lines = [f"{path}: labels are in the column {column!r} (`label_column=`).", *labels.decisions]
    accented = [name for name in labels.values.categories if not name.isascii()]
    if accented and not is_zip(path) and find_encoding(path) == "cp1252":
        lines.append(
            f"{path}: read as Windows-1252, giving {listing(accented, 3)}. If that is wrong, save it as UTF-8."
        )
    return Labels(labels.values, tuple(lines))


def _joined(barcodes: list[str], given: pd.Categorical, cells: Cells, name: str) -> Labels:
    if barcodes == cells.obs.index.tolist():  # the one case in which repeated barcodes can be told apart
        return Labels(given)
    rows, respelled = find_cells(barcodes, cells)
    found = int((rows >= 0).sum())
    if found <= BEYOND_CHANCE * min(len(barcodes), cells.n_cells):
        if cells.obs.index.duplicated().mean() > BEYOND_CHANCE and cells.obs.index.isin(barcodes).any():
            raise DenotaError(
                f"Barcodes repeat in {cells.name} ({listing(cells.obs.index[cells.obs.index.duplicated()], 3)}), so "
                f"it and {name} both need a column 'sample' or 'plate', with the same names, to tell them apart."
            )
        raise DenotaError(
            f"Only {found:,} of the {cells.n_cells:,} cells of {cells.name} ({listing(cells.obs.index, 3)}) are among "
            f"the {len(barcodes):,} barcodes of {name} ({listing(barcodes, 3)}). Are they of the same sample?"
        )
    pairs = pd.DataFrame({"barcode": barcodes, "code": given.codes}).drop_duplicates()["barcode"]
    torn = pairs[pairs.duplicated() & pairs.isin([barcodes[row] for row in rows[rows >= 0]])]
    if len(torn):
        raise DenotaError(f"In {name}, these barcodes have more than one label: {listing(torn.unique())}.")
    how = f", {respelled:,} of them with another suffix or spelling" if respelled else ""
    line = f"{name}: joined {found:,} of the {cells.n_cells:,} cells by barcode{how}."
    return Labels(given.take(rows, allow_fill=True).remove_unused_categories(), (line,))
