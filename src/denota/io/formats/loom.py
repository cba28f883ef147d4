"""Loom: a dense matrix of genes by cells in HDF5, with attributes of its rows and columns."""

import html
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd

from denota.cells.source import UNREADABLE, Layer, Source, named, positions
from denota.io.stores.matrices import DiskDense
from denota.options import ReadOptions

_GENE_NAMES = ("Gene", "var_names", "gene_names", "gene_name", "GeneName", "Accession", "ensembl_ids", "rownames")
_CELL_NAMES = ("CellID", "obs_names", "cell_names", "cell_id", "Barcode", "barcode", "colnames")


def read(path: Path, options: ReadOptions) -> Source:
    with h5py.File(path) as file:
        n_genes, n_cells = file["matrix"].shape
        genes, by_gene = _attributes(file["row_attrs"], _GENE_NAMES, n_genes)
        cells, by_cell = _attributes(file.get("col_attrs", {}), _CELL_NAMES, n_cells)
        matrices = {"X": file["matrix"], **file.get("layers", {})}
        layers = {
            name: Layer(DiskDense(path.absolute(), matrix.name, matrix.shape), cells)
            for name, matrix in matrices.items()
        }
    return Source(str(path), genes, layers, "usually genes", extras=lambda: {"obsm": by_gene, "varm": by_cell})


def _attributes(group: Any, name_keys: tuple[str, ...], count: int) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    """The attributes that are columns, by name, and those that are matrices."""
    columns, matrices = {}, {}
    for key, dataset in group.items():
        if not isinstance(dataset, h5py.Dataset) or dataset.dtype.names:
            matrices[key] = UNREADABLE
        elif dataset.size != dataset.shape[0]:
            matrices[key] = dataset[:]
        elif h5py.check_string_dtype(dataset.dtype):
            # Loom writes what is not ASCII as XML entities.
            columns[key] = [html.unescape(text) for text in dataset.asstr("utf-8")[:].ravel()]
        else:
            columns[key] = dataset[:].ravel()
    key = next((key for key in name_keys if key in columns), None)
    return named(positions(count) if key is None else columns.pop(key), columns), matrices
