"""AnnData: an .h5ad file of any age, a zarr store, or the object in memory."""

import math
import os
import warnings
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from os.path import samestat
from pathlib import Path
from typing import Any

import anndata
import h5py
import numpy as np
import pandas as pd

from denota.cells.matrix import DaskMatrix, MemoryMatrix, StoredMatrix
from denota.cells.source import UNREADABLE, Layer, Source, named
from denota.errors import DamagedFileError, DenotaError
from denota.io.formats.reuse import contents_of, parsed_once
from denota.io.stores.matrices import disk_matrix
from denota.io.stores.opening import children, is_group, open_store
from denota.options import ReadOptions

SLOTS = ("obsm", "obsp", "varm", "varp", "uns")


def read(path: Path, options: ReadOptions) -> Source:
    with open_store(path) as root, quietly():
        if "obs" not in root or "var" not in root:
            raise DenotaError(f"{path} is a zarr store, but not of an AnnData: it has no obs or no var.")
        if not is_group(root["obs"]):  # before anndata 0.7, whose categories only anndata itself can piece together
            return from_anndata(anndata.read_h5ad(path) if path.is_file() else anndata.read_zarr(path), str(path))
        var = _genes(root["var"])
        layers = {"X": Layer(disk_matrix(path, root["X"]), var)} if _is_matrix(root, "X") else {}
        for name in sorted(root["layers"]) if "layers" in root else []:
            layers[_layer_name(name)] = Layer(disk_matrix(path, root["layers"][name]), var)
        if "raw" in root and is_group(root["raw"]) and _is_matrix(root["raw"], "X"):
            layers["raw"] = Layer(disk_matrix(path, root["raw/X"]), _genes(root["raw/var"]))
        log = read_entry(root["uns/log1p"]) if "uns/log1p" in root else None
        obs, extras = read_frame(root["obs"]), partial(_extras, path.absolute())
        counts = _schema_counts("uns/schema_version" in root, layers)
        return Source(str(path), obs, layers, "usually cells", "", _base(log), extras, path, counts=counts)


def from_anndata(adata: anndata.AnnData, name: str = "the data") -> Source:
    """The source of an object, which is neither copied nor changed."""
    var = _with_text_index(adata.var)
    layers = {} if (main := adata.X) is None else {"X": Layer(_held(main), var)}
    for key in adata.layers:
        if key is not None:  # anndata 0.13 lists X among the layers
            layers[_layer_name(key)] = Layer(_held(adata.layers[key]), var)
    if adata.raw is not None:
        layers["raw"] = Layer(_held(adata.raw.X), _with_text_index(adata.raw.var))
    if adata.isbacked and not adata.is_view and _is_still_there(adata):
        with open_store(Path(adata.filename), "r") as root:
            for key, inner in {"X": "X", "raw": "raw/X"}.items():
                if key in layers and inner in root:
                    layers[key] = replace(layers[key], matrix=disk_matrix(Path(adata.filename), root[inner]))

    def extras() -> dict[str, dict[str, Any]]:
        return {slot: dict(getattr(adata, slot)) for slot in SLOTS}

    obs = _with_text_index(adata.obs)
    base, counts = _base(adata.uns.get("log1p")), _schema_counts("schema_version" in adata.uns, layers)
    return Source(name, obs, layers, "usually cells", "", base, extras, adata, counts=counts)


def _held(values: Any) -> StoredMatrix:
    return DaskMatrix(values) if hasattr(values, "map_blocks") else MemoryMatrix(values)


def _is_still_there(adata: anndata.AnnData) -> bool:
    """Whether a backed AnnData's path still leads to the file that it has open. If not, only its handle can be used."""
    path, file = Path(adata.filename), adata.file["/"].file
    return path.exists() and file.driver == "sec2" and samestat(path.stat(), os.fstat(file.id.get_vfd_handle()))


def _schema_counts(is_cellxgene: bool, layers: dict[str, Layer]) -> str:
    """CELLxGENE's schema puts the counts in `raw` wherever there is one. The layers are whatever the authors added."""
    return "raw" if is_cellxgene and "raw" in layers else ""


def quietly() -> AbstractContextManager[Any]:
    """Without anndata's remarks on old layouts and repeated names, both of which denota takes as they are."""
    return warnings.catch_warnings(action="ignore")


def read_entry(element: Any) -> Any:
    """An element, with `UNREADABLE` for it or for any of its entries that this version of anndata cannot read."""
    if element is None:
        return UNREADABLE
    if is_mapping(element):
        return {key: read_entry(child) for key, child in children(element).items()}
    try:
        with quietly():
            return anndata.io.read_elem(element)
    except Exception:  # anndata raises its own private types as well as numpy's and zarr's
        return UNREADABLE


def is_mapping(element: Any) -> bool:
    return is_group(element) and element.attrs.get("encoding-type", "dict") in ("dict", "raw")


def _extras(path: Path) -> dict[str, dict[str, Any]]:
    with open_store(path) as root, quietly():
        return {slot: read_entry(root[slot]) for slot in SLOTS if slot in root}


def _is_matrix(group: Any, key: str) -> bool:
    return key in group and (is_group(group[key]) or len(group[key].shape or ()) == 2)


def _layer_name(key: str) -> str:
    return f"layers/{key}" if key in ("X", "raw") else key


def _genes(element: Any) -> pd.DataFrame:
    if not isinstance(element, h5py.Group):
        return read_frame(element)
    return parsed_once(contents_of(element), lambda: read_frame(element))


def read_frame(element: Any) -> pd.DataFrame:
    """An `obs` or a `var`. SeuratDisk writes some without the attributes by which anndata knows a table."""
    if not is_group(element) or element.attrs.get("encoding-type") == "dataframe":
        return _with_text_index(pd.DataFrame(anndata.io.read_elem(element)))
    columns, key = read_entry(element), np.ravel(element.attrs.get("_index", "_index"))[0]
    key = key.decode() if isinstance(key, bytes) else key
    if key not in columns:
        raise DamagedFileError(f"its table {element.name} has no names")
    names, categories = columns.pop(key), columns.pop("__categories", {})
    columns = {name: values for name, values in columns.items() if np.shape(values) == np.shape(names)}
    for name in columns.keys() & categories.keys():
        columns[name] = pd.Categorical.from_codes(columns[name].clip(min=-1), categories[name])
    return named(names, columns)


def _with_text_index(frame: Any) -> pd.DataFrame:
    if hasattr(frame, "to_memory"):  # as `anndata.experimental.read_lazy` gives it
        frame = frame.to_memory()
    plain = frame.index.inferred_type == "string" and not frame.index.hasnans
    return frame if plain else frame.set_axis(pd.Index([str(name) for name in frame.index], name=frame.index.name))


def _base(log1p: Any) -> float | None:
    """The base that scanpy's `log1p` recorded."""
    return float(log1p.get("base") or math.e) if isinstance(log1p, dict) else None
