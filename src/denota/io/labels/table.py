"""Finding the barcodes and the labels in a table."""

import re
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from denota.cells.cells import Cells
from denota.cells.groups import as_number_name, groups_from_text
from denota.cells.names import BARCODE, CELL_HEADING, fov_key, heading_key
from denota.errors import DenotaError, listing
from denota.io.labels.barcodes import find_cells
from denota.io.labels.samples import SAMPLE_HEADING, with_samples
from denota.io.output.tables import unguard
from denota.io.text import read_rows

LABEL_HEADINGS = (
    re.compile(r"(cell)?(type|label|annotation)s?"),
    re.compile(r".*(celltype|label|annot|ontologyclass).*"),
    re.compile(r".*(cluster|class|ident|group).*(?<!origident)"),
)


def read_label_table(path: Path, cells: Cells, column: str | None) -> tuple[list[str], pd.Categorical, str, Cells]:
    """The rows' names, their labels, the column that those came from, and the cells to look the names up in."""
    rows = read_rows(path)
    if not rows:
        raise DenotaError(f"{path} is empty.")
    if (pair := fov_key(cells.obs.columns.tolist())) and cells.obs.index[0] == "_".join(
        str(cells.obs[name].iloc[0]) for name in pair
    ):
        rows = _with_fov_names(rows)
    table, key = _table(rows, path, cells)
    barcodes = unguard(table.pop(key))
    column = _label_column(table, column, path)
    labels = groups_from_text(unguard(table.pop(column)))
    barcodes, cells = with_samples(barcodes, table, cells, path)
    return barcodes, labels, column, cells


def _with_fov_names(rows: list[list[str]]) -> list[list[str]]:
    """With the name that a CosMx cell was given in reading, in place of its two numbers."""
    for at, header in enumerate(rows[:10]):
        if key := fov_key(header):
            fov, number = map(header.index, key)
            body = [row for row in rows[at + 1 :] if len(row) > max(fov, number)]
            named = [
                ["barcode", *header],
                *(["_".join(as_number_name(row[at]) for at in (fov, number)), *row] for row in body),
            ]
            return [[field for column, field in enumerate(row, -1) if column not in (fov, number)] for row in named]
    return rows


def _table(rows: list[list[str]], path: Path, cells: Cells) -> tuple[pd.DataFrame, str]:
    """The rows below the header, by column name, and the name of the column that holds the barcodes."""
    width = Counter(map(len, rows[::-1])).most_common(1)[0][0]
    grid = pd.DataFrame([row[:width] + [""] * (width - len(row)) for row in rows])
    # By the cells found in each column. Repeated barcodes count too, as a sample column may yet tell them apart.
    varied = [column for column in grid if grid[column].nunique() > min(len(grid) / 50, 90)]
    # Trying other spellings is slow, and needless in other columns once one has most of the barcodes as they are.
    varied = [column for column in varied if cells.obs.index.isin(grid[column]).mean() > 0.5] or varied
    hits = {column: _rows_with_cells(unguard(grid[column]), cells) for column in varied}
    if not any(map(len, hits.values())) and (samples := [at for at in grid if _is_sample_column(grid[at])]):
        hits = {column: _rows_with_cells(list(grid[samples[0]] + "_" + grid[column]), cells) for column in varied}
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
    names = [name or f"column {at + 1}" for at, name in enumerate(header)]
    names = [f"{name} (column {at + 1})" if names.count(name) > 1 else name for at, name in enumerate(names)]
    table = grid.iloc[start:].set_axis(names, axis=1)
    # A join in R or SQL repeats the columns that it joined by. Such a copy keeps the plain heading.
    for heading in {name for name in header if name and header.count(name) > 1}:
        first, *others = (name for name, given in zip(names, header, strict=True) if given == heading)
        if all(table[first].equals(table[other]) for other in others):
            table = table.drop(columns=others).rename(columns={first: heading})
            names = [heading if name in (first, *others) else name for name in names]
    return table, names[key]


def _is_sample_column(fields: pd.Series) -> bool:
    return any(SAMPLE_HEADING.fullmatch(heading_key(field)) for field in fields.head(10))


def _rows_with_cells(texts: list[str], cells: Cells) -> np.ndarray:
    exact = np.flatnonzero(pd.Index(texts).isin(cells.obs.index))
    if cells.obs.index.isin(texts).all():
        return exact
    rows = find_cells(texts, cells)[0]
    return np.union1d(rows[rows >= 0], exact)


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
            if name in table and heading_key(name) == heading_key(chosen):
                return name
        if repeated := [name for name in table if name.startswith(f"{chosen} (column ")]:
            raise DenotaError(
                f"{path} has several columns {chosen!r}. Give `label_column=` one of {listing(repeated)}."
            )
        raise DenotaError(f"{path} has no column {chosen!r} for `label_column=`. It has: {listing(table, 30)}.")
    row_numbers = [[str(number + first) for number in range(len(table))] for first in (0, 1)]
    names = [name for name in table if table[name].any() and table[name].tolist() not in row_numbers]
    names = [name for name in names if not SAMPLE_HEADING.fullmatch(heading_key(name))]
    likeliest = [name for name in names if heading_rank(name) == min(map(heading_rank, names))]
    if not names:
        raise DenotaError(f"{path} has barcodes, but no column of labels.")
    if len(likeliest) > 1:
        raise DenotaError(
            f"Several columns of {path} could hold the labels: {listing(names, 30)}. Pass `label_column=`."
        )
    return likeliest[0]


def heading_rank(heading: str) -> int:
    """0 for a heading that surely names types, and more for one that is less likely to."""
    key = heading_key(re.sub(r" \(column \d+\)$", "", heading))
    ranks = (rank for rank, pattern in enumerate(LABEL_HEADINGS) if pattern.fullmatch(key))
    return next(ranks, len(LABEL_HEADINGS))
