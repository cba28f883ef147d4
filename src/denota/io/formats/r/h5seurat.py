"""SeuratDisk's .h5seurat files, as its "h5Seurat File Format Specification" lays them out."""

from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd

from denota.cells.source import UNREADABLE, Layer, Source, named
from denota.errors import DenotaError
from denota.io.formats.r.assays import assay_decision, rna_assay
from denota.io.stores.matrices import DiskDense, DiskRows
from denota.options import ReadOptions

_R_NA = np.iinfo(np.int32).min
_LOGICAL_NA = 2


def read(path: Path, options: ReadOptions) -> Source:
    with h5py.File(path) as file:
        obs, assays = _frame(file.get("meta.data"), _texts(file["cell.names"])), file["assays"]
        if "active.ident" in file and (identities := _column(file["active.ident"], len(obs))) is not None:
            obs["active.ident" if "ident" in obs else "ident"] = identities
        if not len(assays):
            raise DenotaError(f"{path} has no assay.")
        main = rna_assay(list(assays), _names(file.attrs.get("active.assay", [])))
        layers = _assay_layers(path, assays[main], len(obs), automatic=True)
        for assay in [name for name in assays if name != main]:
            others = _assay_layers(path, assays[assay], len(obs), automatic=False)
            layers |= {f"{assay}/{key}" if at else assay: layer for at, (key, layer) in enumerate(others.items())}
        asked = (options.layer or "").partition("/")[0]
        decisions = assay_decision(asked if asked in list(assays) else main, list(assays), options)
    return Source(str(path), obs, layers, assay=main, extras=partial(_extras, path, len(obs)), decisions=decisions)


def _assay_layers(path: Path, assay: h5py.Group, n_cells: int, *, automatic: bool) -> dict[str, Layer]:
    """An assay's matrices, counts first. R's genes by cells are cells by genes when they are read by row."""
    var, layers = _frame(assay.get("meta.features"), _texts(assay["features"])), {}
    for key in ("counts", "data"):
        element = assay.get(key, assay.get(f"layers/{key}"))
        if isinstance(element, h5py.Group):
            height = element["indptr"].shape[0] - 1
            layers[key] = Layer(DiskRows(path.absolute(), element.name, (height, len(var))), var, automatic)
        elif element is not None and element.ndim == 2:
            layers[key] = Layer(DiskDense(path.absolute(), element.name, element.shape), var, automatic)
    return {key: layer for key, layer in layers.items() if layer.matrix.shape[0] == n_cells}


def _extras(path: Path, n_cells: int) -> dict[str, dict[str, Any]]:
    obsm = {}
    with h5py.File(path) as file:
        for name, reduction in file.get("reductions", {}).items():
            embedding = reduction["cell.embeddings"][:].T
            obsm[f"X_{name}"] = embedding if len(embedding) == n_cells else UNREADABLE
    return {"obsm": obsm}


def _frame(element: Any, names: list[str]) -> pd.DataFrame:
    """A data frame, which is a group of columns or one dataset with a field for each."""
    if element is None:
        return named(names)
    if isinstance(element, h5py.Group):
        order = [key for key in _names(element.attrs.get("colnames", list(element))) if key in element]
        given = {key: element[key] for key in order if key not in ("_index", "row.names")}
    else:
        given = {key: element[key] for key in element.dtype.names or ()}
    columns = {key: _column(values, len(names)) for key, values in given.items()}
    for key in columns.keys() & _names(element.attrs.get("logicals", [])):
        columns[key] = pd.arrays.BooleanArray(given[key][:] == 1, given[key][:] == _LOGICAL_NA)
    return named(names, {key: column for key, column in columns.items() if column is not None})


def _column(element: Any, length: int) -> Any:
    """A factor or a vector of `length`, or None for anything else."""
    if isinstance(element, h5py.Group):
        if "levels" not in element or element["values"].shape != (length,):
            return None
        levels = np.array([None, *_texts(element["levels"])], object)
        return pd.Categorical(levels[element["values"][:].clip(min=0)], pd.Index(levels[1:]).unique())
    if element.shape != (length,):
        return None
    values = element[:]
    if values.dtype.kind in "OS":
        return _names(values)
    return pd.arrays.IntegerArray(values, values == _R_NA) if values.dtype == np.int32 and _R_NA in values else values


def _texts(dataset: h5py.Dataset) -> list[str]:
    return _names(dataset[:])


def _names(values: Any) -> list[str]:
    return [name.decode() if isinstance(name, bytes) else str(name) for name in np.ravel(values)]
