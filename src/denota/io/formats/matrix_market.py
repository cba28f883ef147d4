"""Matrix Market with its two lists of names: Cell Ranger's folders, GEO's triplets and R's `writeMM`."""

import os
import re
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from denota.cells.matrix import MemoryMatrix
from denota.cells.names import GENE_ID, share, spread
from denota.cells.source import Layer, Source, named
from denota.errors import DenotaError, listing
from denota.io.formats.reuse import parsed_once
from denota.io.output.tables import unguard
from denota.io.read_errors import blaming
from denota.io.streams import MAX_EXPANSION, open_bytes
from denota.io.text import read_rows
from denota.options import ReadOptions

_MATRIX = re.compile(r"(?i)(.*?)[_.-]?(?:(?:count_?|sparse_?)?matrix|counts?)?\.mtx(?:\.(?:gz|bz2|xz|zst))?")
_NAMES = re.compile(
    r"(?i)(.*?)[_.-]?(?:(?P<cells>barcodes?|cells|cell_?(?:names|ids|metadata)|colnames|mtx_cols|(?<=quants_mat_)rows)"
    r"|features?|genes?|(?:all_)?genes|gene_?(?:names|ids)|rownames|mtx_rows|(?<=quants_mat_)cols)"
    r"(?:\.(?:tsv|txt|csv))?(?:\.(?:gz|bz2|xz|zst))?"
)
_STATE = re.compile(r"(?<=cells_x_genes)\.\w+$|[_.-]?((un)?spliced|ambiguous)$")
_CELLS_IN_ROWS = re.compile(r"quants_mat|cells_x_genes|DGE\.mtx|all_genes")
"""alevin-fry's, kb's and Parse's names. They settle the orientation of a square matrix."""
_LONGEST_REMARK, _MOST_REMARKS = 2**20, 10_000
_HEADER = re.compile(r"(?i)x|V1|0|index|bc(_wells)?|.*(barcode|cell|gene|feature|name|symbol|id)s?|")
_FURTHER_HEADER = re.compile(r"(?i)sample|orig.ident|species|batch|cell.?type|gene_(name|id|count)|nCount_\w+")


def is_matrix(path: Path) -> bool:
    return _MATRIX.fullmatch(path.name) is not None


def in_triplet(path: Path) -> bool:
    """Whether `path` is a matrix, or a list of names beside one."""
    return is_matrix(path) or (path.is_file() and matrix_beside(path) is not None)


def matrix_beside(path: Path) -> Path | None:
    """The matrix that a list of barcodes or genes belongs to, if `path` is such a list."""
    if names := _NAMES.fullmatch(path.name):
        for other in _siblings(path, names[1]):
            if (matrix := _MATRIX.fullmatch(other)) and matrix[1] == names[1]:
                return path.with_name(other)
    return None


def _siblings(path: Path, prefix: str = "") -> list[str]:
    """The names in the folder of `path` that begin with `prefix`. Making a `Path` of each is slow in a large one."""
    return sorted(name for name in os.listdir(path.parent) if name.startswith(prefix) and name[0] != ".")  # noqa: PTH208


def lone_barcodes(names: list[str]) -> str | None:
    """The one of a folder's `names` that is the barcodes of a 10x triplet with its genes and no matrix in any form."""
    for barcodes in filter(None, (re.fullmatch(r"(.*)barcodes\.tsv(\.gz)?", name) for name in names)):
        others = [name.removeprefix(barcodes[1]) for name in names if name.startswith(barcodes[1])]
        if len(others) == 2 and any(name.startswith(("features.tsv", "genes.tsv")) for name in others):
            return barcodes[0]
    return None


def read(path: Path, options: ReadOptions) -> Source:
    from scipy.io import mmread

    height, width = _declared_shape(path)
    cell_file, gene_file = _names_file(path, cells=True), _names_file(path, cells=False)
    with blaming(gene_file, "as a list of names"), open_bytes(gene_file) as file:
        contents = file.read()
    cells, genes = _rows(cell_file), parsed_once(contents, lambda: _rows(gene_file))
    if "quants_mat" in path.name and width == 3 * len(genes):  # alevin-fry may name only the first of its states
        width = len(genes)
    # A list may have a header line. Cell Ranger and R put genes in rows; Python tools often put cells there.
    layouts = {"genes-by-cells": (width, height), "cells-by-genes": (height, width)}
    usual = "cells-by-genes" if _CELLS_IN_ROWS.search(f"{path.name} {gene_file.name}") else "genes-by-cells"
    fitting = [
        (len(cells) + len(genes) - n_cells - n_genes, layout != usual, layout)
        for layout, (n_cells, n_genes) in layouts.items()
        if _fits(cells, n_cells) and _fits(genes, n_genes) and options.orientation in (None, layout)
    ]
    if not fitting:
        raise DenotaError(
            f"{path} declares {height:,} rows and {width:,} columns, but {gene_file.name} has {len(genes):,} lines "
            f"and {cell_file.name} has {len(cells):,}. One of the three is truncated or from another sample."
        )
    layout = min(fitting)[2]
    with open_bytes(path) as file:
        matrix = mmread(_AsReal(file), spmatrix=False)
    values = csr_matrix(matrix.T if layout == "genes-by-cells" else matrix, dtype=np.float32)
    n_cells, n_genes = layouts[layout]
    obs, var = _frame(cells, n_cells), parsed_once((contents, n_genes), lambda: _genes(genes, n_genes))
    # kb writes the genes' symbols, and what tells a pooled run's samples apart, in lists of their own.
    if symbols := _second_list(gene_file, "names", len(var)):
        var = named(symbols, {"gene_ids": var.index.to_numpy()})
    if prefixes := _second_list(cell_file, "prefix", len(obs)):
        obs = named(map(str.__add__, prefixes, obs.index))
    note = f"the matrix is {layout} ({options.spell('orientation')})."
    notes = (note,) if layout != "genes-by-cells" or height == width else ()
    return _with_states_folded(
        Source(str(path), obs, {"X": Layer(MemoryMatrix(values), var)}, decisions=notes), options
    )


def with_states(source: Source, states: dict[str, Source], options: ReadOptions) -> Source:
    """`source` with the sum of the counts in some `states` of splicing for its matrix, and each of them as a layer."""
    aligned = all(
        state.obs.index.equals(source.obs.index) and state.main.var.index.equals(source.main.var.index)
        for state in states.values()
    )
    if not aligned:
        line = f"of {listing(states)}, only the first is read, as they list different cells."
        return replace(source, decisions=(*source.decisions, line))
    first, *others = (state.main.matrix.load() for state in states.values())
    layers = {"X": Layer(MemoryMatrix(sum(others, first)), source.main.var)}
    layers |= {name: replace(state.main, automatic=False) for name, state in states.items()}
    line = f"X is the sum of the counts in {listing(states)} ({options.spell('layer')})."
    return replace(source, layers=layers, decisions=(*source.decisions, line))


def _with_states_folded(source: Source, options: ReadOptions) -> Source:
    """In its USA mode, alevin-fry has three columns for each gene: all the spliced, the unspliced, the ambiguous."""
    names, count = source.main.var.index, source.main.matrix.shape[1] // 3
    suffixed = (name + state for state in ("-U", "-A") for name in names[:count])
    if not count or (
        len(names) != count and not (names[-1].endswith("-A") and names[count:].tolist() == list(suffixed))
    ):
        return source
    values, var = source.main.matrix.load(), source.main.var.iloc[:count]
    states = {
        state: replace(source, layers={"X": Layer(MemoryMatrix(values[:, at * count : (at + 1) * count]), var)})
        for at, state in enumerate(("spliced", "unspliced", "ambiguous"))
    }
    return with_states(states["spliced"], states, options)


class _AsReal:
    """A stream that declares real values. Told of integers, scipy reads R's `1e5` as 1 and `2.5` as 2, in silence."""

    def __init__(self, file: BinaryIO) -> None:
        self._banner, self._file = re.sub(rb"(?i)(unsigned-)?integer", b"real", file.readline()), file

    def read(self, size: int = -1) -> bytes:
        banner, self._banner = self._banner, b""
        return banner or self._file.read(size)


def _declared_shape(path: Path) -> tuple[int, int]:
    """The size line, checked before any memory is set aside on its word."""
    with open_bytes(path) as file:
        lines = islice(iter(partial(file.readline, _LONGEST_REMARK), b""), _MOST_REMARKS)
        numbers = next((line.split() for line in lines if line.strip() and not line.startswith(b"%")), [])
    if len(numbers) not in (2, 3) or not all(number.isdigit() for number in numbers):
        raise DenotaError(f"{path} has no size line (rows, columns, entries) after its header.")
    height, width = int(numbers[0]), int(numbers[1])
    entries = int(numbers[2]) if len(numbers) == 3 else height * width
    # An entry takes two bytes at the very least, and they do not compress as well as a table's zeros.
    if entries > height * width or entries > path.stat().st_size * MAX_EXPANSION // 20:
        raise DenotaError(
            f"{path} declares {entries:,} entries in {height:,} rows and {width:,} columns, "
            "more than such a matrix or a file of this size can hold. It is truncated or damaged."
        )
    return height, width


def _names_file(path: Path, *, cells: bool) -> Path:
    """The list with the matrix's own prefix, or else one that its states or all samples in the folder share."""
    prefix = match[1] if (match := _MATRIX.fullmatch(path.name)) else path.stem

    def lists(start: str) -> list[tuple[Path, str]]:
        matches = filter(None, map(_NAMES.fullmatch, _siblings(path, start)))
        return [(path.with_name(names[0]), names[1]) for names in matches if bool(names["cells"]) == cells]

    for wanted in (prefix, _STATE.sub("", prefix)):
        if own := [other for other, start in lists(wanted) if start == wanted]:
            return own[0]
    every = lists("")
    if shared := [other for other, start in every if (not start or len(every) == 1) and matrix_beside(other) is None]:
        return shared[0]
    needed = "barcodes.tsv" if cells else "features.tsv or genes.tsv"
    raise DenotaError(f"{path} needs a {needed} beside it, with the same prefix, gzipped or not.")


def _rows(path: Path) -> list[list[str]]:
    with blaming(path, "as a list of names"):
        return read_rows(path, delimiters="\t,")


def _second_list(first: Path, word: str, count: int) -> list[str]:
    path = first.with_name(first.name.replace(".txt", f".{word}.txt"))
    rows = _rows(path) if path != first and path.is_file() else []
    return [row[0] for row in rows] if len(rows) == count else []


def _fits(rows: list[list[str]], count: int) -> bool:
    """Whether there is a line for each of `count` names, below at most a line that reads as a header."""
    if len(rows) != count + 1:
        return len(rows) == count
    return bool(_HEADER.fullmatch(rows[0][0])) or any(map(_FURTHER_HEADER.fullmatch, rows[0][1:]))


def _frame(rows: list[list[str]], count: int) -> pd.DataFrame:
    header, table = rows[: len(rows) - count], pd.DataFrame(rows[len(rows) - count :], dtype=object)
    if header and len(header[0]) == table.shape[1]:
        table.columns = header[0]
    first = table.iloc[:, 0].tolist() if table.shape[1] > 1 else [""]
    if first[0] in ("0", "1") and first == [str(number + int(first[0])) for number in range(count)]:
        table = table.iloc[:, 1:]  # the row numbers that R and pandas write unasked
    return named(
        unguard(table.iloc[:, 0].tolist()) if count else [],
        {str(key): table[key].to_numpy() for key in table.columns[1:]},
    )


def _genes(rows: list[list[str]], count: int) -> pd.DataFrame:
    var = _frame(rows, count)
    if "1" not in var:
        return var
    ids, symbols = var.index.to_numpy(), var["1"].to_numpy()
    if share(GENE_ID, spread(symbols)) > share(GENE_ID, spread(ids)) or "Gene Expression" in symbols:
        ids, symbols = symbols, ids
    if "Gene Expression" in ids:
        return named(symbols, {"feature_types": ids})
    return named(symbols, {"gene_ids": ids} | ({"feature_types": var["2"].to_numpy()} if "2" in var else {}))
