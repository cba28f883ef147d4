"""Matrix Market with its two lists of names: Cell Ranger's folders, GEO's triplets and R's `writeMM`."""

import re
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from denota.cells.matrix import MemoryMatrix
from denota.cells.names import GENE_ID, share, spread
from denota.cells.source import Layer, Source, named
from denota.errors import DenotaError
from denota.io.output.tables import unguard
from denota.io.read_errors import blaming
from denota.io.streams import MAX_EXPANSION, first_bytes, open_bytes
from denota.io.text import read_rows
from denota.options import ReadOptions

_MATRIX = re.compile(r"(?i)(.*?)[_.-]?(?:(?:count_?|sparse_?)?matrix|counts?)?\.mtx(?:\.(?:gz|bz2|xz))?")
_NAMES = re.compile(
    r"(?i)(.*?)[_.-]?(?:(?P<cells>barcodes?|cells|cell_?(?:names|ids|metadata)|colnames|mtx_cols)"
    r"|features?|genes?|(?:all_)?genes|gene_?(?:names|ids)|rownames|mtx_rows)(?:\.(?:tsv|txt|csv))?(?:\.(?:gz|bz2|xz))?"
)


def is_matrix(path: Path) -> bool:
    return _MATRIX.fullmatch(path.name) is not None


def in_triplet(path: Path) -> bool:
    """Whether `path` is a matrix, or a list of names beside one."""
    return is_matrix(path) or (path.is_file() and matrix_beside(path) is not None)


def matrix_beside(path: Path) -> Path | None:
    """The matrix that a list of barcodes or genes belongs to, if `path` is such a list."""
    if names := _NAMES.fullmatch(path.name):
        for other in sorted(path.parent.iterdir()):
            if (matrix := _MATRIX.fullmatch(other.name)) and matrix[1] == names[1]:
                return other
    return None


def lacks_matrix(path: Path) -> bool:
    """Whether `path` is the barcodes of a 10x triplet that has its genes and no matrix in any form."""
    if not (names := re.fullmatch(r"(.*)barcodes\.tsv(\.gz)?", path.name)):
        return False
    others = [other.name.removeprefix(names[1]) for other in path.parent.iterdir() if other.name.startswith(names[1])]
    return len(others) == 2 and any(name.startswith(("features.tsv", "genes.tsv")) for name in others)


def read(path: Path, options: ReadOptions) -> Source:
    from scipy.io import mmread

    height, width = _declared_shape(path)
    cell_file, gene_file = _names_file(path, cells=True), _names_file(path, cells=False)
    cells, genes = _rows(cell_file), _rows(gene_file)
    # A list may have a header line. Cell Ranger and R put genes in rows; Python tools often put cells there.
    layouts = {"genes-by-cells": (width, height), "cells-by-genes": (height, width)}
    fitting = [
        (len(cells) + len(genes) - n_cells - n_genes, layout != "genes-by-cells", layout)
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
    obs, var = _frame(cells, layouts[layout][0]), _genes(genes, layouts[layout][1])
    note = f"the matrix is {layout} ({options.spell('orientation')})."
    notes = (note,) if layout != "genes-by-cells" or height == width else ()
    return Source(str(path), obs, {"X": Layer(MemoryMatrix(values), var)}, decisions=notes)


class _AsReal:
    """A stream that declares real values. Told of integers, scipy reads R's `1e5` as 1 and `2.5` as 2, in silence."""

    def __init__(self, file: BinaryIO) -> None:
        self._banner, self._file = re.sub(rb"(?i)(unsigned-)?integer", b"real", file.readline()), file

    def read(self, size: int = -1) -> bytes:
        banner, self._banner = self._banner, b""
        return banner or self._file.read(size)


def _declared_shape(path: Path) -> tuple[int, int]:
    """The size line, checked before any memory is set aside on its word."""
    lines = [line for line in first_bytes(path, 2**20).splitlines() if line.strip() and not line.startswith(b"%")]
    numbers = lines[0].split() if lines else []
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
    """The list with the matrix's own prefix, or else one that all samples in the folder share."""
    prefix = match[1] if (match := _MATRIX.fullmatch(path.name)) else path.stem
    lists = [
        (other, names[1])
        for other in sorted(path.parent.iterdir())
        if (names := _NAMES.fullmatch(other.name)) and bool(names["cells"]) == cells and other.name[0] != "."
    ]
    own = [other for other, start in lists if start == prefix]
    shared = [other for other, start in lists if matrix_beside(other) is None and (not start or len(lists) == 1)]
    if not own and not shared:
        wanted = "barcodes.tsv" if cells else "features.tsv or genes.tsv"
        raise DenotaError(f"{path} needs a {wanted} beside it, with the same prefix, gzipped or not.")
    return (own or shared)[0]


def _rows(path: Path) -> list[list[str]]:
    with blaming(path, "as a list of names"):
        return read_rows(path, delimiters="\t,")


def _fits(rows: list[list[str]], count: int) -> bool:
    """Whether there is a line for each of `count` names, below at most a line that reads as a header."""
    header = re.compile(r"(?i)x|V1|0|index|.*(barcode|cell|gene|feature|name|symbol|id)s?|")
    return len(rows) == count or (len(rows) == count + 1 and header.fullmatch(rows[0][0]) is not None)


def _frame(rows: list[list[str]], count: int) -> pd.DataFrame:
    header, table = rows[: len(rows) - count], pd.DataFrame(rows[len(rows) - count :])
    if header and len(header[0]) == table.shape[1]:
        table.columns = header[0]
    if table.shape[1] > 1 and table.iloc[:, 0].tolist() in ([str(n + first) for n in range(count)] for first in (0, 1)):
        table = table.iloc[:, 1:]  # the row numbers that R and pandas write unasked
    return named(
        unguard(table.iloc[:, 0]) if count else [], {str(key): table[key].to_numpy() for key in table.columns[1:]}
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
