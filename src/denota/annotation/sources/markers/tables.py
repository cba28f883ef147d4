"""Marker lists as tables: long, wide or a matrix, the results of differential expression, and databases' exports."""

import re
from collections import Counter

import numpy as np
import pandas as pd

from denota.annotation.sources.markers.lists import MarkerLists, words
from denota.annotation.sources.markers.nested import NEGATIVE, POSITIVE
from denota.annotation.sources.markers.ranked import HOUSEKEEPING, MOST_MARKERS, numbers, strongest
from denota.cells.genes.table import are_known
from denota.cells.names import heading_key
from denota.errors import DenotaError, listing

Rows = list[list[str]]

# Each is tried in order: CellMarker has `cell_type` (normal or cancer) beside `cell_name`, and `marker` by `Symbol`.
_TYPE = ("cellname", "celltypes?(name)?", "(cell)?(type|label|annotation|class|identity|population)s?|cells?")
_GROUP = ("(seurat|leiden|louvain)?(cluster|group|ident)s?(id|name)?|leiden|louvain", "name|term|signature|geneset")
_GENE = (
    "(official|hgnc|mgi)?(gene)?symbols?",
    "(marker|gene|feature|markergene|cellmarker)(name|list)?s?",
    "names",
    "(gene|ensembl)(gene)?ids?",
)
_SIGN = ("sign|direction|polarity|regulation|markertype|weights?|expression",)
_TISSUE = re.compile("tissue(type|class)?|organ")
_NUMBERED = re.compile(r"(marker|gene)\d+")
_NEGATIVE_VALUE = re.compile(r"(?i)[-\u2212].*|neg.*|down.*|low|absent|no|false")
_HEADER_ROWS = 20
"""A title and notes may stand above the header."""


def read_table(rows: Rows, source: str, tissue: str | None) -> MarkerLists:
    rows = [row for row in rows if any(row) and not row[0].startswith(("# ", "sep="))]
    start = next((at for at, row in enumerate(rows[:_HEADER_ROWS]) if _is_header(row)), None)
    if start is None:
        _refuse_tissue(tissue, source)
        return _read_wide(rows, source)
    header, body = rows[start], rows[start + 1 :]
    # R leaves out the heading of the row names.
    if body and all(len(row) == len(header) + 1 for row in body) and len(header) > 2:
        header = ["", *header]
    table = _grid(body, len(header))
    keys = pd.Index([heading_key(name) for name in header]).append(pd.Index([""] * (table.shape[1] - len(header))))
    return _read_long(table.set_axis(keys, axis=1), source, tissue)


def _refuse_tissue(tissue: str | None, source: str) -> None:
    if tissue is not None:
        raise DenotaError(f"{source} has no column of tissues, so it takes no `tissue=`.")


def _grid(rows: Rows, width: int = 0) -> pd.DataFrame:
    width = max([width, *map(len, rows)])
    return pd.DataFrame([row + [""] * (width - len(row)) for row in rows], columns=range(width), dtype=object)


def _find(keys: list[str], patterns: tuple[str, ...]) -> str | None:
    return next((key for pattern in patterns for key in keys if re.fullmatch(pattern, key)), None)


def _is_header(row: list[str]) -> bool:
    keys = [heading_key(field) for field in row]
    has_genes = _find(keys, (*_GENE, POSITIVE.pattern, _NUMBERED.pattern, r"avglog2?fc|pvals?(adj)?"))
    return bool(has_genes and (_find(keys, _TYPE + _GROUP) or _find(keys, (r"pvals?(adj)?",))))


def _read_long(table: pd.DataFrame, source: str, tissue: str | None) -> MarkerLists:
    lists, keys = MarkerLists(), list(table.columns)
    type_key, gene_key = _find(keys, _TYPE + _GROUP), _find(keys, _GENE)
    if type_key is None:
        raise DenotaError(
            f"{source} ranks genes but does not say for which types. It needs a column such as `cluster` or `group`, "
            "as Seurat's FindAllMarkers and scanpy's rank_genes_groups_df(adata, None) give."
        )
    sides = [(at, -1 if NEGATIVE.fullmatch(key) else 1) for at, key in enumerate(keys) if _is_side(key, gene_key)]
    if gene_key is not None or all(sign < 0 for _, sign in sides):
        sides.insert(0, (0 if gene_key is None else keys.index(gene_key), 1))
    # A list whose commas lack their quotes runs on into columns that have no heading.
    if sides[-1][0] == max(at for at, key in enumerate(keys) if key):
        sides += [(at, sides[-1][1]) for at in range(sides[-1][0] + 1, len(keys))]
    # In a spreadsheet, a type's name is often written only in its first row.
    names = table.iloc[:, keys.index(type_key)]
    columns = table.loc[:, ~table.columns.duplicated()].assign(_type=names.astype("string").replace("", pd.NA).ffill())
    columns = columns.assign(_gene=table.iloc[:, sides[0][0]], _sign=1).dropna(subset="_type")
    if (sign_key := _find(keys, _SIGN)) is not None:
        columns["_sign"] = np.where(columns[sign_key].str.fullmatch(_NEGATIVE_VALUE), -1, 1)
    chosen, lines = strongest(_of_tissue(columns, tissue, source, lists))
    lists.decisions += [f"{source}: {line}" for line in lines]
    for name, row_sign, row in zip(chosen["_type"], chosen["_sign"], table.to_numpy()[chosen.index], strict=True):
        for at, sign in sides:
            lists.add(name, row[at], min(sign, row_sign))
    return lists


def _is_side(key: str, gene_key: str | None) -> bool:
    """Whether a further column holds genes: negative ones, or one of several."""
    if _find([key], _GENE):
        return False
    return bool(NEGATIVE.fullmatch(key) or (gene_key is None and (POSITIVE.fullmatch(key) or _NUMBERED.fullmatch(key))))


def _of_tissue(table: pd.DataFrame, tissue: str | None, source: str, lists: MarkerLists) -> pd.DataFrame:
    columns = table[[key for key in table.columns if _TISSUE.fullmatch(key)]]
    if columns.columns.empty:
        _refuse_tissue(tissue, source)
        return table
    known = sorted(set(columns.to_numpy().ravel()) - {"", "NA"})
    if tissue is None:
        if columns.iloc[:, 0].nunique() > 1:
            lists.decisions.append(f"{source}: used every tissue ({listing(known)}). Choose some with `tissue=`.")
        return table
    wanted = {heading_key(name) for name in tissue.split(",")}
    if not wanted <= {heading_key(name) for name in known}:
        raise DenotaError(f"`tissue=`: {source} does not have {tissue!r}. It has {listing(known, 40)}.")
    return table[columns.isin([name for name in known if heading_key(name) in wanted]).any(axis=1)]


def _read_wide(rows: Rows, source: str) -> MarkerLists:
    """Types across the top or down the side, with genes or with a matrix of signs."""
    filled = [len(row) - row.count("") for row in rows]
    start = next((at for at, count in enumerate(filled) if count > 1), None)
    if start is None:
        raise DenotaError(f"{source} needs a name and at least one gene for each type, in columns or in rows.")
    rows = rows[start:]
    if len(rows) > 1 and all(len(row) == len(rows[0]) + 1 for row in rows[1:]) and rows[1][0] == "1":
        rows = [["", *rows[0]], *rows[1:]]
    grid = _grid(rows)
    grid = grid.loc[:, (grid != "").any()]
    lists, body = MarkerLists(), grid.iloc[1:, 1:]
    values = body.where(body != "", "0").replace({"TRUE": "1", "True": "1", "FALSE": "0", "False": "0"}).apply(numbers)
    if body.size and values.notna().all(axis=None):
        return _read_matrix(values.set_axis(grid.iloc[1:, 0]).set_axis(grid.iloc[0, 1:], axis=1), source)
    if not grid.iloc[0, 0] and grid.iloc[1:, 0].str.isdecimal().all():  # the rows' numbers
        grid = grid.iloc[:, 1:]
    elif not grid.iloc[0, 0] and grid.iloc[0, 1:].str.isdecimal().all():
        grid = grid.iloc[1:]
    if _types_are_rows(grid):
        grid = grid.T
    # scanpy's tutorial saves `0_n` for a group's names beside `0_p` for its p-values.
    columns = [column for _, column in grid.items() if numbers(column.iloc[1:]).notna().mean() < 0.9]
    suffix = "_n" if all(column.iloc[0].endswith("_n") for column in columns) else "_names"
    ranked = len(grid) > 50 and (grid != "").all(axis=None)
    for name, *genes in columns:
        if not name:
            raise DenotaError(f"{source} has genes ({listing(words(genes), 3)}) that stand under no type's name.")
        if ranked:
            genes = [gene for gene in genes if not HOUSEKEEPING.fullmatch(gene)][:MOST_MARKERS]
        lists.add(name.removesuffix(suffix), genes)
    if ranked:
        lists.decisions.append(
            f"{source}: its lists are equally long, as rankings are, so the top {MOST_MARKERS} of each were kept."
        )
    return lists


def _types_are_rows(grid: pd.DataFrame) -> bool:
    """The types' names are on whichever edge is less like the genes inside."""
    top, side, inside = list(grid.iloc[0, 1:]), list(grid.iloc[1:, 0]), words(grid.iloc[1:, 1:].to_numpy().ravel())
    if not inside or "" in top or "" in side:
        return "" in top or not side
    shapes = Counter(map(_shape, inside))

    def likeness(fields: list[str]) -> float:
        names = words(fields) or [""]
        return are_known(names).mean() + float(np.mean([shapes[_shape(name)] > 0 for name in names]))

    return likeness(top) > likeness(side)


def _shape(name: str) -> str:
    """`CD79A` and `MS4A1` are both capitals and digits; `Mono` and `T cell` are not."""
    return "".join(mark for mark, pattern in [("A", "[A-Z]"), ("a", "[a-z]"), ("0", r"\d")] if re.search(pattern, name))


def _read_matrix(values: pd.DataFrame, source: str) -> MarkerLists:
    if not values.isin([-1, 0, 1]).all(axis=None):
        raise DenotaError(f"{source} holds levels of expression, not markers. Give it to `fit_profiles`.")
    known = [are_known(list(names)).mean() for names in (values.index, values.columns)]
    if (known[0], len(values.index)) < (known[1], len(values.columns)):
        values = values.T
    lists = MarkerLists()
    for name, column in values.items():
        lists.add(name, column.index[column > 0])
        lists.add(name, column.index[column < 0], -1)
    return lists
