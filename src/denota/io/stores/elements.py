"""Writing and copying the elements of an AnnData store, so that every version of anndata, and anndataR, reads them."""

from collections.abc import Iterable, Mapping
from typing import Any

import anndata
import h5py
import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from denota.cells.matrix import DENSE_TILE
from denota.cells.source import UNREADABLE
from denota.io.formats.anndata import is_mapping, quietly, read_entry, read_frame
from denota.io.stores.opening import children, is_group

_CHUNK = 2**18


def write_element(group: Any, key: str, value: Any) -> None:
    """Write or replace one element."""
    with quietly():
        anndata.io.write_elem(group, key, _plain(value))


def _plain(value: Any) -> Any:
    """Without pandas' own string types, which older readers refuse, or slashes in keys, which newer ones do."""
    if isinstance(value, Mapping):
        return {str(key).replace("/", "_"): _plain(entry) for key, entry in value.items()}
    if isinstance(value, pd.DataFrame):
        # anndata keeps the index under its name, which a column must therefore not have.
        name = None if value.index.name in value.columns or "/" in str(value.index.name) else value.index.name
        given = _plain(dict(value.rename(columns={"_index": "index_"}).items()))  # a name that anndata reserves
        columns = {key: _column(column) for key, column in given.items()}
        frame = pd.DataFrame(columns, index=pd.RangeIndex(len(value)))
        return frame.set_axis(pd.Index(_texts(value.index), dtype=object, name=name))
    if isinstance(value, pd.api.extensions.ExtensionArray) and pd.api.types.is_string_dtype(value.dtype):
        return _column(pd.Series(value)).values
    return value


def _texts(names: pd.Index) -> np.ndarray:
    return (names if names.inferred_type == "string" else names.map(str)).to_numpy(object)


def _column(column: pd.Series) -> pd.Series:
    column = column.reset_index(drop=True)
    if column.dtype.kind in "biuf":
        return column
    if not isinstance(column.dtype, pd.CategoricalDtype):
        if pd.api.types.infer_dtype(column, skipna=False) == "string" and not column.hasnans:
            return column.astype(object)
        if pd.api.types.infer_dtype(column) == "boolean":
            return column.astype("boolean")
        column = column.map(str, na_action="ignore").astype("category")
    categories = column.cat.categories
    if categories.dtype.kind not in "biuf":
        categories = pd.Index(_texts(categories), dtype=object)
    return pd.Series(pd.Categorical.from_codes(column.cat.codes, categories, column.cat.ordered))


def copy_element(element: Any, group: Any, key: str) -> list[str]:
    """Copy an element between stores of either kind, matrices in pieces. Gives the parts that could not be read."""
    if element is None:
        return [key]
    encoding = element.attrs.get("encoding-type")
    if element.name in ("/obs", "/var", "/raw/var") and encoding != "dataframe":
        write_element(group, key, read_frame(element))
        return []
    if is_mapping(element):
        copy = create_group(group, key, encoding or ("raw" if element.name == "/raw" else "dict"))
        return [
            f"{key}/{lost}" for name, child in children(element).items() for lost in copy_element(child, copy, name)
        ]
    if encoding in ("csr_matrix", "csc_matrix"):
        copy = create_group(group, key, encoding, shape=[int(size) for size in element.attrs["shape"]])
        for name in ("data", "indices", "indptr"):
            _copy_array(element[name], copy, name)
    elif not is_group(element) and element.shape and getattr(element.dtype, "kind", "O") in "biuf":
        mark(_copy_array(element, group, key), "array")
    elif (value := read_entry(element)) is UNREADABLE:
        return [key]
    else:
        write_element(group, key, value)
    return []


def _copy_array(array: Any, group: Any, key: str) -> Any:
    if isinstance(array, h5py.Dataset) and isinstance(group, h5py.Group):
        group.copy(array, key)  # chunks move as they are, still compressed
        return group[key]
    width = max(1, int(np.prod(array.shape[1:])))
    height = max(1, _CHUNK // width)
    copy = create_array(group, key, array.shape, array.dtype, height)
    step = max(height * max(1, DENSE_TILE // (height * width)), min((array.chunks or (1,))[0], 8 * DENSE_TILE // width))
    for start in range(0, array.shape[0], step):
        copy[start : start + step] = array[start : start + step]
    return copy


def write_blocks(group: Any, key: str, blocks: Iterable[csr_matrix], shape: tuple[int, int]) -> None:
    """Write a float32 CSR matrix from its blocks of rows. Its offsets have 64 bits, so it can be of any size."""
    matrix = create_group(group, key, "csr_matrix", shape=list(shape))
    vectors = {
        name: create_array(matrix, name, (0,), kind, _CHUNK) for name, kind in [("data", "f4"), ("indices", "i4")]
    }
    lengths = [np.zeros(1, np.int64)]
    for block in blocks:
        block.sort_indices()
        lengths.append(np.diff(block.indptr))
        for name, vector in vectors.items():
            start = vector.shape[0]
            vector.resize((start + block.nnz,))
            vector[start:] = getattr(block, name)
    create_array(matrix, "indptr", (shape[0] + 1,), np.int64, _CHUNK)[:] = np.cumsum(np.concatenate(lengths))


def create_group(parent: Any, key: str, encoding: str, **attributes: Any) -> Any:
    group = parent.create_group(key)
    mark(group, encoding, **attributes)
    return group


def create_array(group: Any, key: str, shape: tuple[int, ...], dtype: Any, chunk_rows: int, **zarr_options: Any) -> Any:
    """An array to fill. One that starts as an empty vector can grow."""
    if not isinstance(group, h5py.Group):
        chunks = tuple(max(1, size) for size in (min(chunk_rows, shape[0] or chunk_rows), *shape[1:]))
        return group.create_array(key, shape=shape, dtype=dtype, **({"chunks": chunks} | zarr_options))
    growing = {"maxshape": (None,), "chunks": (chunk_rows // 8,)} if shape == (0,) else {}
    return group.create_dataset(key, shape, dtype, **growing)


def mark(element: Any, encoding: str, **attributes: Any) -> None:
    """Give an element the attributes by which anndata knows it."""
    version = "0.2.0" if encoding == "array" else "0.1.0"
    element.attrs.update({"encoding-type": encoding, "encoding-version": version, **attributes})
