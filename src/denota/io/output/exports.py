"""A dense result in the forms that R reads at once: a 10x-style folder, or a table."""

import gzip
import io
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from denota.cells.cells import Cells
from denota.errors import DenotaError, listing
from denota.io.output.tables import cell_names, with_sample, write_table

TENX_FILES = ("matrix.mtx.gz", "features.tsv.gz", "barcodes.tsv.gz")
MOST_ENTRIES_IN_R = 2**31 - 1
_ROWS_AT_ONCE = 64


def write_cell_table(path: Path, cells: Cells, columns: np.ndarray, values: np.ndarray) -> None:
    """A CSV with a row for each cell: `barcode`, `sample` if barcodes repeat, then the genes at `columns`."""
    table = pd.DataFrame(values, cells.obs.index.rename("barcode"), cells.gene_names[columns], copy=False)
    write_table(with_sample(table, cells), path, index=True)


def check_tenx(cells: Cells, columns: np.ndarray) -> None:
    """Refuse what the format, or R, cannot hold."""
    if cells.n_cells * len(columns) > MOST_ENTRIES_IN_R:
        raise DenotaError(
            f"{cells.n_cells:,} cells by {len(columns):,} genes are more than the {MOST_ENTRIES_IN_R:,} values of a "
            "sparse matrix in R. Choose some genes with `genes=`, and keep the model for others with `save_model=`."
        )
    names = pd.Index([*cell_names(cells), *cells.var.index[columns], *cells.gene_names[columns]]).astype(str)
    if len(broken := names[names.str.contains(r"[\t\r\n]")]):
        raise DenotaError(f"A 10x folder cannot hold a name with a tab or a line break: {listing(broken)}.")


def write_tenx(folder: Path, cells: Cells, columns: np.ndarray, blocks: Iterable[tuple[range, np.ndarray]]) -> None:
    """The files that Seurat's `Read10X` reads, from `blocks` of cells over the genes at `columns`."""
    matrix, features, barcodes = (folder / name for name in TENX_FILES)
    genes = zip(cells.var.index[columns], cells.gene_names[columns], strict=True)
    features.write_bytes(_packed("".join(f"{name}\t{symbol}\tGene Expression\n" for name, symbol in genes)))
    barcodes.write_bytes(_packed("".join(f"{name}\n" for name in cell_names(cells))))
    entries = 0
    with matrix.open("wb") as file:
        file.write(_header(len(columns), cells.n_cells, entries))
        for rows, values in blocks:
            entries += int(np.count_nonzero(values))
            for start in range(0, len(rows), _ROWS_AT_ONCE):
                lines = _entry_lines(values[start : start + _ROWS_AT_ONCE], rows[start])
                file.write(gzip.compress(lines, compresslevel=1, mtime=0))
        file.seek(0)
        file.write(_header(len(columns), cells.n_cells, entries))


def _packed(text: str) -> bytes:
    return gzip.compress(text.encode(), mtime=0)


def _header(n_genes: int, n_cells: int, entries: int) -> bytes:
    """A gzip member of one length whatever the sizes, since the number of entries is known only at the end."""
    sizes = f"{n_genes} {n_cells} {entries}"
    text = f"%%MatrixMarket matrix coordinate real general\n%{' ' * (64 - len(sizes))}\n{sizes}\n"
    return gzip.compress(text.encode(), compresslevel=0, mtime=0)


def _entry_lines(values: np.ndarray, first_cell: int) -> bytes:
    import pyarrow as pa
    from pyarrow import csv

    cell, gene = np.nonzero(values)
    table, lines = pa.table([gene + 1, cell + first_cell + 1, values[cell, gene]], names=list("ijx")), io.BytesIO()
    csv.write_csv(table, lines, csv.WriteOptions(include_header=False, delimiter=" "))
    return lines.getvalue()
