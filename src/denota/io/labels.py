"""Cell labels from a column or a file."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from os.path import isfile
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from denota.cells.barcodes import join_barcodes
from denota.cells.cells import Cells
from denota.cells.groups import as_groups, as_text
from denota.cells.names import BARCODE, CELL_HEADING
from denota.errors import DenotaError, listing
from denota.io.damage import blaming
from denota.io.streams import is_zip
from denota.io.tables import unguard
from denota.io.text import find_encoding, read_rows

LabelSource: TypeAlias = str | PathLike[str] | pd.Series | Sequence[object]

_LABEL_HEADINGS = (
    re.compile(r"(cell)?(type|label|annotation)s?"),
    re.compile(r".*(celltype|label|annot|ontologyclass).*"),
    re.compile(r".*(cluster|class|ident|group).*(?<!origident)"),
)
_SAMPLE_HEADING = re.compile(r"sample(id|name)?|origident")
_NUMBER = re.compile(r"-?\d+([.,]\d+)?([eE][-+]?\d+)?")


@dataclass(frozen=True, eq=False)
class Labels:
    """A label for each cell, as text. Unlabelled cells are NaN, and every category occurs."""

    values: pd.Categorical
    decisions: tuple[str, ...] = ()


def read_labels(source: LabelSource, cells: Cells, *, column: str | None = None) -> Labels:
    """Labels from a column of `obs`, a table (its `column`) or a Series joined by barcode, or one value a cell."""
    if isinstance(source, str | PathLike):
        labels = _from_name(source, cells, column)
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
    if not len(labels.values.categories):
        raise DenotaError(f"--labels: no cell of {cells.name} has a label.")
    if "NA" in labels.values.categories:
        count = (labels.values == "NA").sum()
        line = f"The label 'NA' is taken as a type, with {count:,} cells. An unlabelled cell has an empty label."
        return Labels(labels.values, (*labels.decisions, line))
    return labels


def label_candidates(cells: Cells) -> list[str]:
    """The columns of `obs` that could hold cell types, the likeliest first."""
    groups = [
        str(name)
        for name, column in cells.obs.items()
        if 1 < column.nunique() <= max(2, min(1000, cells.n_cells // 2))
        and (column.dtype.kind != "f" or (column.dropna() % 1 == 0).all())
        and (column.dtype.kind not in "iuf" or _rank(str(name)) < len(_LABEL_HEADINGS) or column.nunique() <= 30)
    ]
    return sorted(groups, key=_rank)


def _from_name(source: str | PathLike[str], cells: Cells, column: str | None) -> Labels:
    if column is None and str(source) in cells.obs:
        return Labels(as_groups(cells.obs[str(source)]))
    if isfile(path := Path(source).expanduser()):  # noqa: PTH113 (pathlib's raises on a name too long for a file)
        with blaming(path, "as a table of labels"):
            return _from_table(path, cells, column)
    candidates = label_candidates(cells) or list(cells.obs.columns)
    raise DenotaError(
        f"--labels: {str(source)!r} is neither a file nor a column of {cells.name}. "
        + (f"Columns that could hold labels: {listing(candidates, 30)}." if candidates else "It has no columns.")
    )


def _from_table(path: Path, cells: Cells, column: str | None) -> Labels:
    rows = read_rows(path)
    if not rows:
        raise DenotaError(f"{path} is empty.")
    table, key = _table(rows, path, cells)
    barcodes = unguard(table.pop(key))
    samples = next((name for name in table if _SAMPLE_HEADING.fullmatch(_key(name)) and name != column), None)
    column = _label_column(table, column, path)
    if samples is not None and "sample" in cells.obs and table[samples].isin(cells.obs["sample"].unique()).any():
        barcodes = [f"{sample}_{barcode}" for sample, barcode in zip(unguard(table[samples]), barcodes, strict=True)]
    labels = _joined(barcodes, _typed(unguard(table[column])), cells, str(path))
    lines = [f"{path}: labels are in the column {column!r} (--label-column).", *labels.decisions]
    accented = [name for name in labels.values.categories if not name.isascii()]
    if accented and not is_zip(path) and find_encoding(path) == "cp1252":
        lines.append(
            f"{path}: read as Windows-1252, giving {listing(accented, 3)}. If that is wrong, save it as UTF-8."
        )
    return Labels(labels.values, tuple(lines))


def _table(rows: list[list[str]], path: Path, cells: Cells) -> tuple[pd.DataFrame, str]:
    """The rows below the header, by column name, and the name of the column that holds the barcodes."""
    width = Counter(map(len, rows[::-1])).most_common(1)[0][0]
    grid = pd.DataFrame([row[:width] + [""] * (width - len(row)) for row in rows])
    # By the cells found in each column. Repeated barcodes count too, as a sample column may yet tell them apart.
    varied = [column for column in grid if grid[column].nunique() > len(grid) / 50]
    hits = {column: _rows_with_cells(unguard(grid[column]), cells) for column in varied}
    key = max(hits, key=lambda column: len(hits[column]), default=None)
    if key is None or not len(hits[key]):
        raise DenotaError(
            f"No column of {path} holds the barcodes of {cells.name} ({listing(cells.obs.index, 3)}). Its last row is "
            f"{listing(rows[-1])}. Labels are joined by barcode, never by position."
        )
    header, start = _header(rows[: min(hits[key][0], 50)], key, width)
    for row in rows[start:]:
        if any(row[width:]) or (key < len(row) < width and row is rows[-1] and BARCODE.search(row[key])):
            raise DenotaError(
                f"{path} is ragged: the row that begins {row[0]!r} has {len(row)} fields, and the others have {width}. "
                "The file may be truncated, or a label with a separator in it may lack its quotes."
            )
    names = [name if name and name not in header[:at] else f"column {at + 1}" for at, name in enumerate(header)]
    return grid.iloc[start:].set_axis(names, axis=1), names[key]


def _rows_with_cells(texts: list[str], cells: Cells) -> np.ndarray:
    rows = _find(texts, cells)[0]
    return np.union1d(rows[rows >= 0], np.flatnonzero(pd.Index(texts).isin(cells.obs.index)))


def _header(above: list[list[str]], key: int, width: int) -> tuple[list[str], int]:
    """The column names among the rows above the first known barcode, and where the data starts."""
    # R leaves out the heading of the row names.
    padded = [[""] * (len(row) == width - 1) + row[:width] for row in above]
    full = [at for at, row in enumerate(padded) if len(row) == width and not BARCODE.search(row[key])]
    headed = [at for at in full if CELL_HEADING.fullmatch(padded[at][key])]
    filled = sorted(full, key=lambda at: padded[at].count(""))
    unheaded = [at for at in full if not padded[at][key] and all(padded[at][key + 1 : -1])]
    for candidates in (headed, unheaded[::-1], filled):
        if candidates:
            return unguard(padded[candidates[0]]), candidates[0] + 1
    return [""] * width, 0


def _label_column(table: pd.DataFrame, chosen: str | None, path: Path) -> str:
    if chosen is not None:
        for name in [chosen, *table]:
            if name in table and _key(name) == _key(chosen):
                return name
        raise DenotaError(f"--label-column: {path} has no column {chosen!r}. It has: {listing(table.columns, 30)}.")
    row_numbers = [[str(number + first) for number in range(len(table))] for first in (0, 1)]
    names = [name for name in table if table[name].any() and table[name].tolist() not in row_numbers]
    likeliest = [name for name in names if _rank(name) == min(map(_rank, names))]
    if not names:
        raise DenotaError(f"{path} has barcodes, but no column of labels.")
    if len(likeliest) > 1:
        raise DenotaError(
            f"Several columns of {path} could hold the labels: {listing(names, 30)}. Pass --label-column."
        )
    return likeliest[0]


def _key(heading: str) -> str:
    return re.sub(r"[\W_]", "", as_text(heading).lower())


def _rank(heading: str) -> int:
    ranks = (rank for rank, pattern in enumerate(_LABEL_HEADINGS) if pattern.fullmatch(_key(heading)))
    return next(ranks, len(_LABEL_HEADINGS))


def _typed(texts: list[str]) -> pd.Categorical:
    """Labels from text. Among whole numbers, `3.0` is `3` and NA is missing."""
    numbers = {text: float(text.replace(",", ".")) for text in set(texts) if _NUMBER.fullmatch(text)}
    if numbers and set(texts) - numbers.keys() <= {"", "NA"} and all(map(float.is_integer, numbers.values())):
        return as_groups([numbers.get(text, np.nan) for text in texts])
    return as_groups(texts)


def _find(barcodes: list[str], cells: Cells) -> tuple[np.ndarray, int]:
    """Each cell's first row among `barcodes`, which may have the cell's sample before or after them."""
    first = np.flatnonzero(~pd.Index(barcodes).duplicated())
    distinct, own = [barcodes[row] for row in first], cells.obs.index.tolist()
    found, respelled = join_barcodes(own, distinct)
    if "sample" in cells.obs and (found < 0).any():
        for form in ("{0}_{1}", "{1}_{0}"):
            other = join_barcodes(list(map(form.format, cells.obs["sample"], own)), distinct)
            found, respelled = max((found, respelled), other, key=lambda join: (join[0] >= 0).sum())
    return np.append(first, -1)[found], respelled


def _joined(barcodes: list[str], given: pd.Categorical, cells: Cells, name: str) -> Labels:
    if barcodes == cells.obs.index.tolist():  # the one case in which repeated barcodes can be told apart
        return Labels(given)
    rows, respelled = _find(barcodes, cells)
    found = int((rows >= 0).sum())
    # Any two 10x runs share a few barcodes by chance.
    if found <= 0.2 * min(len(barcodes), cells.n_cells):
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
