"""Where the names and the numbers are in a count table, judged by its first lines."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from denota.cells.names import BARCODE, CELL_HEADING, GENE_HEADING, share
from denota.errors import DenotaError, listing
from denota.io.formats.table.descriptors import descriptor_columns
from denota.io.text import find_delimiter, split

TOTAL = re.compile(r"(?i)(grand |row |column )?(totals?|sum):?")
REMARK = ("#", "!", "```", "sep=")
_NUMBER = re.compile(r"[-+]?(\d[\d.,'\u2019\s]*|[.,]\d+)([eE][-+]?\d+)?")
_MISSING = {"", "NA", "NaN", "nan", "N/A", "n/a", "#N/A"}
# Numbers that describe a gene, as featureCounts writes them, or a cell, as Seurat and scanpy do.
_DESCRIPTION = re.compile(
    rf"{TOTAL.pattern}|id|index|Unnamed: 0|start|end|(gene.?)?length|chr(om(osome)?)?|strand"
    r"|labels?|cell.?types?|class|batch|(\w+[_.])?clusters?|leiden|louvain|orig.ident"
    r"|n(Count|Feature)_\w+|nUMI|nGene|n_(counts|genes)\w*|total_counts\w*|percent[._]\w+|pct_counts\w+"
    r"|\w+_snn_res\.[\d.]+|(X_)?(umap|t.?sne)_?\d+|(X_)?pca?_\d+|(S|G2M)[._]score|age|donor|patient|replicate"
    r"|n_cells\w*|(base)?means?(_counts)?"
)
_POSITION = re.compile(
    r"(?i)fov|slide(.?id)?|(cell.|nucleus.)?(area|volume)|(array|pxl)_(row|col)\w*|in_tissue"
    r"|(cent(er|re|roid)|global|local|min|max|spatial|pos)[_. ]?[xyz](_\w+)?"
    r"|[xyz][_.](cent(er|re|roid)|global|local|coord|pos|location|slide|um|px)\w*"
)
_MOST_FIELDS = 100_000
HEAD_LINES = 16
"""The fewest lines that the layout is judged by, however long they are."""


@dataclass(frozen=True)
class Layout:
    delimiter: str
    start: int
    """The number of lines before the first row of values."""
    header: list[str]
    """A heading for each column; positions if the table has none."""
    values: list[int]
    """The columns that hold the values. The others describe the rows."""
    descriptions: list[list[str]]
    """Further rows of text beside the header, which describe the columns."""
    sample: list[str]
    """Some of the values."""
    descriptors: list[int]
    """The columns of numbers that were told from counts by their values."""


def find_layout(lines: list[str], path: Path) -> Layout:
    delimiter = find_delimiter(lines)
    rows = _first_rows(lines, delimiter)
    numeric = [at for at, row in rows.items() if _is_numeric(row)]
    if not numeric:
        found = f"Its first line is {listing(next(iter(rows.values())), 4)}" if rows else "It is empty"
        raise DenotaError(f"{path} is not a table of counts: no row near its top holds numbers. {found}.")
    width = Counter(len(rows[at]) for at in numeric[::-1]).most_common(1)[0][0]
    start = next(at for at in numeric if len(rows[at]) >= width - 1 or len(rows[at]) > 3)
    above = [row for at, row in rows.items() if at < start and sum(map(bool, row)) >= max(1, (width - 1) / 2)]
    if not above and _is_numbered_header(rows[start], width):
        above, start = [rows[start]], start + 1
    data = [row for at, row in rows.items() if at >= start and len(row) == width and not row[0].startswith(REMARK)]
    if not data:
        raise DenotaError(f"{path} has a header on line {start:,} and no values below it.")
    names = max(above, key=lambda row: (len(set(row)), share(BARCODE, row[:50])), default=None)
    header = [str(column) for column in range(width)] if names is None else _header(names, data, path)
    values = [column for column, name in enumerate(header) if _holds_values(column, name, data)]
    descriptors = set() if names is None else descriptor_columns(header, data, values)
    values = [column for column in values if column not in descriptors]
    if not values:
        raise DenotaError(f"{path} is not a table of counts: none of its columns ({listing(header)}) holds them.")
    if len(values) == 1 and len(header) == 3 and any(len({row[at] for row in data}) < len(data) / 2 for at in (0, 1)):
        raise DenotaError(f"{path} has a row for each pair of cell and gene. Save it with a column for each cell.")
    pad = [""] * (names is not None and header[1:] == _trimmed(names))
    descriptions = [row if len(row) >= len(header) else pad + row for row in above if row is not names]
    descriptions = [row for row in descriptions if len(row) >= len(header)]
    return Layout(
        delimiter, start, header, values, descriptions, [data[-1][column] for column in values], sorted(descriptors)
    )


def _first_rows(lines: list[str], delimiter: str) -> dict[int, list[str]]:
    rows: dict[int, list[str]] = {}
    for at, line in enumerate(lines):
        # A header may begin with a remark's sign, as in `#gene`, but then it is followed by values.
        if line.startswith(REMARK) and (lines[at + 1 : at + 2] or [""])[0].startswith(REMARK):
            continue
        if any(row := split(line, delimiter)):
            rows[at] = row
        if len(rows) >= 60 or (len(rows) >= HEAD_LINES and len(rows) * len(row) > _MOST_FIELDS):
            break
    return rows


def _is_numeric(row: list[str]) -> bool:
    given = [field for field in row[1:200] if field not in _MISSING]
    return bool(given) and 2 * sum(_NUMBER.fullmatch(field) is not None for field in given) >= len(given)


def is_position(heading: str) -> bool:
    """Whether a column that holds no counts says where a cell lay. R heads its row names with a capital X."""
    return heading in ("x", "y", "z", "Y", "Z") or _POSITION.fullmatch(heading) is not None


def _is_heading(name: str) -> bool:
    return not name or any(pattern.fullmatch(name) for pattern in (GENE_HEADING, CELL_HEADING, _DESCRIPTION, _POSITION))


def _is_numbered_header(row: list[str], width: int) -> bool:
    """Whether a row of numbers names the columns. Counts are never all different."""
    distinct = len(set(row)) == len(row) and all(field.isdecimal() for field in row[1:])
    return len(row) == width - 1 or _is_heading(row[0]) or (distinct and width > 20)


def _trimmed(row: list[str]) -> list[str]:
    return row[: max((column + 1 for column, field in enumerate(row) if field), default=0)]


def _header(names: list[str], data: list[list[str]], path: Path) -> list[str]:
    header, used = _trimmed(names), max(len(_trimmed(row)) for row in data)
    if len(header) == used - 1:
        if len(names) >= used and not _NUMBER.fullmatch(data[0][used - 1]):
            return names[:used]  # the last column is text, and has no heading
        if not _is_heading(header[0]):
            return ["", *header]  # R gives the row names no heading
    if not used <= len(header) <= len(data[0]):
        raise DenotaError(f"{path} is ragged: its header has {len(header):,} fields and its first rows have {used:,}.")
    return header


def _holds_values(column: int, name: str, data: list[list[str]]) -> bool:
    if not name or ((column < 8 or not name[-1].isdigit() or "_" in name) and _is_heading(name)):
        return False
    fields = [row[column] for row in data[:12] if row[column] not in _MISSING]
    numbers = sum(field == "0" or _NUMBER.fullmatch(field) is not None for field in fields)
    return 2 * numbers >= len(fields) and not (column == 0 and numbers < len(fields))
