"""Columns of numbers that describe the rows of a count table: IDs, fields of view and positions.

Pipelines put them before the counts or after, under headings of their own choice, so they are told by their values.
"""

import re
from collections.abc import Callable, Sequence
from functools import cache
from itertools import pairwise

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
_COMPARED = 30
"""Columns from the middle, which show what the counts are like."""
_GROUPING = re.compile(r"[\s'\u2019]|[.,](?=\d{3}[.,])")
_AXIS = re.compile(r"(?i)[xyz]|row|col(umn)?")


def descriptor_columns(header: list[str], rows: list[list[str]], values: list[int]) -> set[int]:
    """Those of the columns `values` that hold no counts, judged by the table's first `rows`."""
    reach = min(MOST_AT_AN_EDGE, len(values) // 3)
    if not reach:
        return set()
    middle = values[reach : -reach : max(1, len(values) // _COMPARED)]
    shapes = {_shape(header[column]) for column in middle}
    axes = {header[column].lower() for column in (*values[:reach], *values[-reach:]) if _AXIS.fullmatch(header[column])}

    @cache
    def share_of_counts(test: Callable[[np.ndarray], bool]) -> float:
        return float(np.mean([test(_numbers(rows, column)) for column in middle]))

    def describes(column: int) -> bool:
        # Axes come in pairs. Alone, y, z and row are genes of the fly.
        if header[column].lower() in axes and ({"x", "y"} <= axes or len(axes - set("xyz")) == 2):
            return True
        # Where many counts are deep or smoothed, numbers that never repeat say nothing.
        numbers = _numbers(rows, column)
        return (_is_like_an_id(numbers) and share_of_counts(_is_like_an_id) < 0.2) or (
            not _are_whole(numbers) and share_of_counts(_are_whole) == 1
        )

    found: set[int] = set()
    for edge in (values[:reach], values[: -reach - 1 : -1]):
        end = 0
        # The counts begin at the first name of a gene or a cell. What lies outside a descriptor is one too.
        for at, column in enumerate(edge):
            if at - end > _LONGEST_GAP or _shape(header[column]) in shapes:
                break
            if describes(column):
                if _any_names_gene_or_cell([header[other] for other in edge[end : at + 1]]):
                    break
                end = at + 1
        found.update(edge[:end])
    return found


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


def _any_names_gene_or_cell(headings: list[str]) -> bool:
    if any(GENE_ID.search(heading) or BARCODE.search(heading) for heading in headings):
        return True
    return bool((feature_kinds(named(headings)) != "").any() or are_known(list(map(bare, headings))).any())
