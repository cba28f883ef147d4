"""R's .rds and .rda files: Seurat objects from v3 to v5, SingleCellExperiments, matrices and data frames."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from denota.cells.matrix import MemoryMatrix
from denota.cells.source import UNREADABLE, Layer, Source, named, positions
from denota.errors import DenotaError, listing
from denota.io.formats.r.objects import RValue
from denota.io.formats.r.seurat import on_disk, read_seurat
from denota.options import ReadOptions


def read(path: Path, options: ReadOptions) -> Source:
    objects = RValue.read(path)
    if len(objects) == 1 and (only := next(iter(objects.values()))).kind == "list" and only.matrix() is None:
        objects = only.entries
    readers = {name: reader for name, value in objects.items() if (reader := _reader(value))}
    # A data frame beside a matrix is its metadata.
    readers = {name: reader for name, reader in readers.items() if reader is not _data_frame} or readers
    if not readers:
        raise DenotaError(
            f"{path} holds R objects of class {listing({value.kind for value in objects.values()})}. denota reads "
            "Seurat objects (v3 or later), SingleCellExperiments, matrices and data frames of counts."
        )
    if len(readers) == 1:
        name, reader = readers.popitem()
        return reader(objects[name], str(path), options)
    if options.layer is None and "Gene Expression" in readers:  # as `Read10X` gives several feature types
        source = readers.pop("Gene Expression")(objects["Gene Expression"], str(path), options)
        return replace(source, decisions=(f"set aside {listing(readers)} ({options.spell('layer')}).",))
    if options.layer not in readers:
        raise DenotaError(f"{path} holds the objects {listing(readers, 20)}. Choose one with {options.spell('layer')}.")
    source = readers[options.layer](objects[options.layer], str(path), options)
    return replace(source, layers={options.layer: source.main})


def _reader(value: RValue) -> Any:
    if value["assays"]:
        return read_seurat if value["meta.data"] else _experiment
    if value["Dim"] or value["dim"]:
        return _matrix if value.matrix() is not None else None
    is_table = "data.frame" in value["class"].texts()
    return (
        _data_frame
        if is_table and all(item.numbers().size and not item["levels"] for item in value.items[1:])
        else None
    )


def _matrix(value: RValue, name: str, options: ReadOptions) -> Source:
    matrix = value.matrix()
    rows, columns = (named(value.names(axis) or positions(matrix.shape[axis])) for axis in (0, 1))
    return Source(name, rows, {"X": Layer(MemoryMatrix(matrix), columns)}, "usually genes")


def _data_frame(value: RValue, name: str, options: ReadOptions) -> Source:
    frame = value.frame()
    if frame.dtypes.iloc[0].kind not in "iuf":
        frame = frame.set_index(frame.columns[0])
    matrix = MemoryMatrix(frame.to_numpy(np.float32, na_value=np.nan))
    return Source(name, named(frame.index), {"X": Layer(matrix, named(frame.columns))}, "usually genes")


def _experiment_layers(value: RValue) -> dict[str, Layer]:
    """The matrices of an experiment, counts first."""
    assays = (value["assays"]["data"] or value["assays"].entries.get("data", RValue())).entries
    matrices = {key: assays[key].matrix() for key in sorted(assays, key=lambda key: key != "counts")}
    matrices = {key: matrix for key, matrix in matrices.items() if matrix is not None}
    if not matrices:
        return {}
    first, ranges = next(iter(matrices)), value["rowRanges"]
    genes = value["NAMES"].texts() or (ranges["partitioning"] or ranges["ranges"])["NAMES"].texts()
    unnamed = assays[first].names(0) or positions(matrices[first].shape[0])
    var = (ranges if ranges else value)["elementMetadata"].frame(genes or unnamed)
    return {key: Layer(MemoryMatrix(matrix.T), var) for key, matrix in matrices.items()}


def _experiment(value: RValue, name: str, options: ReadOptions) -> Source:
    if not (layers := _experiment_layers(value)):
        raise on_disk(name, "Each assay", 'as(counts(object), "dgCMatrix")')
    barcodes = value["colData"]["rownames"].texts()
    obs = value["colData"].frame(barcodes or positions(next(iter(layers.values())).matrix.shape[0]))
    if not barcodes and "Barcode" in obs:  # as DropletUtils leaves it
        obs = obs.set_axis(named(obs["Barcode"]).index)
    inner = value["int_colData"].entries
    embeddings = (value["reducedDims"] or inner.get("reducedDims", RValue())).entries
    obsm = {f"X_{key.lower()}": UNREADABLE if it.matrix() is None else it.matrix() for key, it in embeddings.items()}
    alternatives = {key: _experiment_layers(it["se"]) for key, it in inner.get("altExps", RValue()).entries.items()}
    others = {key: next(iter(found.values())) for key, found in alternatives.items() if found}
    if "RNA" in others:  # converted from Seurat while another assay, such as SCT, was the default
        layers, others = {"RNA": others.pop("RNA")}, layers | others
    layers |= {key: replace(layer, automatic=False) for key, layer in others.items() if key not in layers}
    decisions = (f"set aside {listing(others)} ({options.spell('layer')}).",) if others else ()
    return Source(name, obs, layers, extras=lambda: {"obsm": obsm}, decisions=decisions)
