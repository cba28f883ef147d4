"""Columns of numbers that describe the rows of a count table: IDs, fields of view and positions.

Pipelines put them before the counts or after, under headings of their own choice, so they are told by their values.
"""

import re
from collections.abc import Sequence
from itertools import pairwise, takewhile

import numpy as np

from denota.cells.genes.features import feature_kinds
from denota.cells.genes.spelling import bare
from denota.cells.genes.table import are_known
from denota.cells.names import BARCODE, GENE_ID
from denota.cells.source import named

MOST_AT_AN_EDGE = 24
"""Columns. MERSCOPE's and Xenium's tables of cells, joined to the counts, have about a dozen."""
FEWEST_ROWS = 8
"""In fewer rows, counts too can be all different or in order."""
_LONGEST_GAP = 2
"""Columns between two descriptors that look like counts, as a slide's number or a count of nuclei does."""
_COMPARED = 60
"""Columns from the middle, which show what the counts are like."""
_GROUPING = re.compile(r"[\s'\u2019]|[.,](?=\d{3}[.,])")
_AXIS = re.compile(r"(?i)[xyz]|row|col(umn)?")


def descriptor_columns(header: list[str], rows: list[list[str]], values: list[int]) -> set[int]:
    """Those of the columns `values` that hold no counts, judged by the table's first `rows`."""
    reach = min(MOST_AT_AN_EDGE, len(values) // 3)
    if not reach:
        return set()
    middle = values[reach : -reach : max(1, len(values) // _COMPARED)]
    counts = [_numbers(rows, column) for column in middle]
    # Where most counts are deep or smoothed, never being zero and never repeating says nothing.
    telling = len(rows) >= FEWEST_ROWS and np.mean([_is_like_an_id(column) for column in counts]) < 0.2
    whole = all(_are_whole(column) for column in counts)
    shapes = {_shape(header[column]) for column in middle}
    axes = {header[column].lower() for column in (*values[:reach], *values[-reach:]) if _AXIS.fullmatch(header[column])}

    def describes(column: int) -> bool:
        numbers = _numbers(rows, column)
        # Axes come in pairs. Alone, y, z and row are genes of the fly.
        is_axis = header[column].lower() in axes and ({"x", "y"} <= axes or len(axes - set("xyz")) == 2)
        return is_axis or (telling and _is_like_an_id(numbers)) or (whole and not _are_whole(numbers))

    found: set[int] = set()
    for edge in (values[:reach], values[: -reach - 1 : -1]):
        # The counts begin at the first name of a gene or a cell. What lies outside a descriptor is one too.
        unnamed = list(takewhile(lambda column: _shape(header[column]) not in shapes, edge))
        if any(map(describes, unnamed)):
            unnamed = list(takewhile(lambda column: not _names_gene_or_cell(header[column]), unnamed))
            found.update(_outside([describes(column) for column in unnamed], unnamed))
    return found


def _outside(marks: list[bool], columns: list[int]) -> list[int]:
    """The columns up to the last marked one that is near the one before it. One further in is a gene of high counts."""
    end = 0
    for at in np.flatnonzero(marks):
        if at - end <= _LONGEST_GAP:
            end = int(at) + 1
    return columns[:end]


def _numbers(rows: Sequence[list[str]], column: int) -> np.ndarray:
    texts = (_GROUPING.sub("", row[column]).replace(",", ".") for row in rows)
    return np.array([float(text) for text in texts if re.fullmatch(r"[-+]?\d+\.?\d*([eE][-+]?\d\d?)?", text)])


def _are_whole(numbers: np.ndarray) -> bool:
    return bool(((numbers >= 0) & (numbers % 1 == 0)).all())


def _is_like_an_id(numbers: np.ndarray) -> bool:
    """Whether the numbers hardly ever repeat, or count up, or are never zero and in order, as no gene's counts are."""
    if len(numbers) < FEWEST_ROWS:
        return False
    steps = [after - before for before, after in pairwise(numbers)]
    in_order = numbers.min() > 0 and min(steps) >= 0
    return in_order or len(set(numbers)) >= 0.9 * len(numbers) or steps.count(1) > 0.7 * len(steps)


def _shape(heading: str) -> str:
    """What the names of a series share: `cell_0` for `cell_12`."""
    return re.sub(r"\d+", "0", heading)


def _names_gene_or_cell(heading: str) -> bool:
    is_feature = GENE_ID.search(heading) or feature_kinds(named([heading]))[0] or are_known([bare(heading)])[0]
    return bool(is_feature or BARCODE.search(heading))
