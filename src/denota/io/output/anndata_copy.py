"""A copy of any input as .h5ad or zarr, to which results are added."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import anndata
import h5py
import numpy as np
import pandas as pd
from anndata import AnnData

from denota.cells.cells import BLOCK_ROWS, Cells
from denota.errors import listing
from denota.io.assembling import other_layers, surroundings
from denota.io.formats.anndata import SLOTS, quietly
from denota.io.output.joined_copy import write_joined
from denota.io.output.placement import Placement, new_columns, original_of
from denota.io.stores.elements import copy_element, create_array, create_group, mark, write_blocks, write_element
from denota.io.stores.opening import open_store


@dataclass(frozen=True, eq=False)
class LayerWriter:
    """A layer to fill by rows. It can be pickled, and in zarr many processes may write their own blocks at once."""

    path: Path
    key: str
    placement: Placement
    sparse: bool

    def write(self, rows: range, values: np.ndarray) -> None:
        with open_store(self.path, "r+") as root:
            if not self.sparse:
                root[self.key][rows.start : rows.stop] = self.placement.spread(values)
                return
            columns = self.placement.columns
            span = slice(rows.start * len(columns), rows.stop * len(columns))
            root[self.key]["data"][span] = self.placement.select(values).ravel()
            root[self.key]["indices"][span] = np.tile(columns.astype(np.int32), len(rows))


@dataclass(frozen=True, eq=False)
class Copy:
    """A written copy of `cells`, which results can be added to."""

    path: Path
    cells: Cells
    warnings: tuple[str, ...] = ()

    def add(
        self,
        *,
        obs: pd.DataFrame | None = None,
        var: pd.DataFrame | None = None,
        obsm: Mapping[str, Any] | None = None,
        uns: Mapping[str, Any] | None = None,
        stale: Sequence[str] = (),
    ) -> None:
        """Add or replace entries, and remove those that are None and the columns of `obs` that are `stale`."""
        with open_store(self.path, "r+") as root, quietly():
            for slot, columns in new_columns(self.cells, obs, var).items():
                table = anndata.io.read_elem(root[slot]).drop(columns=list(stale), errors="ignore")
                write_element(root, slot, table.assign(**columns))
            for slot, entries in {"obsm": obsm, "uns": uns}.items():
                for key, value in (entries or {}).items():
                    if value is not None:
                        write_element(_slot(root, slot), key, value)
                    elif key in _slot(root, slot):
                        del root[slot][key]

    def layer(
        self,
        name: str,
        *,
        genes: np.ndarray | None = None,
        block_rows: int = BLOCK_ROWS,
        filled: np.ndarray | None = None,
    ) -> LayerWriter:
        """An empty float32 layer for results over `genes` (positions in `cells.var`), or over all of them.

        It is dense unless `genes` are a small part of X. Concurrent writers must keep to `cells.ranges(block_rows)`.
        If only some cells are `filled`, it is sparse, and the writer's rows count those cells alone.
        """
        placement, height = Placement.of(self.cells, genes), self.cells.n_cells
        count = len(placement.columns)
        sparse = filled is not None or (genes is not None and count < placement.width / 4)
        with open_store(self.path, "r+") as root:
            layers = _slot(root, "layers")
            if name in layers:
                del layers[name]
            # Expected counts hardly compress, and trying would take longer than computing them.
            if sparse:
                starts = count * np.r_[0, np.cumsum(np.ones(height, np.int64) if filled is None else filled)]
                group = create_group(layers, name, "csr_matrix", shape=[height, placement.width])
                create_array(group, "data", (int(starts[-1]),), "f4", block_rows * count, compressors=None)
                create_array(group, "indices", (int(starts[-1]),), "i4", block_rows * count)
                create_array(group, "indptr", (height + 1,), "i8", height + 1)[:] = starts
            else:
                chunks = (min(height, block_rows), math.ceil(placement.width / math.ceil(placement.width / 2048)))
                shape = (height, placement.width)
                mark(create_array(layers, name, shape, "f4", block_rows, chunks=chunks, compressors=None), "array")
        return LayerWriter(self.path.absolute(), f"layers/{name}", placement, sparse)


def write_copy(cells: Cells, path: Path) -> Copy:
    """Write `cells` to a new .h5ad file, or a zarr store if `path` ends in .zarr, in memory set by the block.

    An AnnData, .h5ad or zarr input is carried over whole. Any other is written as `denota.read` would give it,
    and several files as `write_joined` does.
    """
    _create(path)
    original, lost = original_of(cells), []
    with open_store(path, "r+") as root, quietly():
        mark(root, "anndata")
        if cells.joined and cells.rows is None:
            return Copy(path, cells, tuple(write_joined(cells, root)))
        if isinstance(original, Path) and cells.source is not None:
            lost = _copy_store(original, cells.source.check, root)
        elif isinstance(original, AnnData):
            _write_anndata(original.to_memory() if original.isbacked else original, root)
        else:
            lost = _write_counts(cells, root)
    warning = f"The copy lacks {listing(lost, 20)} of {cells.name}, which cannot be read."
    return Copy(path, cells, (warning,) if lost else ())


def _create(path: Path) -> None:
    if path.suffix == ".zarr":
        import zarr

        zarr.open_group(path, mode="w-", zarr_format=2)  # which R and every anndata can read
    else:
        h5py.File(path, "w").close()


def _slot(root: Any, slot: str) -> Any:
    return root[slot] if slot in root else create_group(root, slot, "dict")


def _copy_store(path: Path, check_unchanged: Callable[[], None], root: Any) -> list[str]:
    """Gives the parts that could not be read."""
    try:
        with open_store(path) as given:
            keys = sorted({"X", "obs", "var", "layers", "raw", *SLOTS}.intersection(given))
            return [lost for key in keys for lost in copy_element(given[key], root, key)]
    finally:
        check_unchanged()  # also after a failure, of which a changed input would be the cause


def _write_anndata(adata: AnnData, root: Any) -> None:
    adata = adata.copy() if adata.is_view else adata
    parts = {"X": adata.X, "obs": adata.obs, "var": adata.var} | {slot: getattr(adata, slot) for slot in SLOTS}
    parts["layers"] = {key: adata.layers[key] for key in adata.layers if key is not None}
    for key, value in parts.items():
        if value is not None:
            write_element(root, key, value)
    if adata.raw is not None:
        write_element(root, "raw", {"X": adata.raw.X, "var": adata.raw.var, "varm": dict(adata.raw.varm)})
        mark(root["raw"], "raw")


def _write_counts(cells: Cells, root: Any) -> list[str]:
    shape, (parts, lost) = (cells.n_cells, cells.n_genes), surroundings(cells)
    for key, value in parts.items():
        write_element(root, key, value)
    write_blocks(root, "X", (block for _, block in cells.blocks()), shape)
    for name, matrix in other_layers(cells).items():
        layer = Cells(cells.name, matrix, cells.obs, cells.var, columns=cells.columns)
        write_blocks(root["layers"], name, (layer.stored(np.array(rows)) for rows in cells.ranges()), shape)
    return lost
