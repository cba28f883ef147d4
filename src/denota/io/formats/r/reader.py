"""R's .rds and .rda files: Seurat objects from v3 to v5, SingleCellExperiments, matrices and data frames."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from denota.cells.matrix import MemoryMatrix, move_columns, stack
from denota.cells.source import UNREADABLE, Layer, Source, named, positions
from denota.errors import DenotaError, listing
from denota.io.formats.r.objects import RValue
from denota.options import ReadOptions

_RNA_ASSAYS = ("RNA", "originalexp", "Spatial")
_SPLIT_LAYER = re.compile(r"(counts|data)\..+")
_SMALL_ASSAY = 1000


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
    if options.layer not in readers:
        raise DenotaError(f"{path} holds the objects {listing(readers, 20)}. Choose one with {options.spell('layer')}.")
    source = readers[options.layer](objects[options.layer], str(path), options)
    return replace(source, layers={options.layer: source.main})


def _reader(value: RValue) -> Any:
    if value["assays"]:
        return _seurat if value["meta.data"] else _experiment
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


def _seurat(value: RValue, name: str, options: ReadOptions) -> Source:
    obs, assays = value["meta.data"].frame(), value["assays"].entries
    main = next(assay for assay in (*_RNA_ASSAYS, *value["active.assay"].texts(), *assays) if assay in assays)
    own = _assay_layers(assays[main], obs.index)
    if not own:
        raise _on_disk(name, f"The assay {main}", 'as(LayerData(object, "counts"), "dgCMatrix")')
    layers, obsm, decisions = dict(own), {}, []
    for assay in [assay for assay in assays if assay != main]:
        others = _assay_layers(assays[assay], obs.index)
        for position, (key, layer) in enumerate(others.items()):
            layers[f"{assay}/{key}" if position else assay] = replace(layer, automatic=False)
        if others and len((first := layers[assay]).var) <= _SMALL_ASSAY:
            obsm[assay] = pd.DataFrame(csr_matrix(first.matrix.load()).toarray(), obs.index, first.var.index)
    if len(assays) > 1:
        aside = ", ".join(f"{assay} ({len(layers[assay].var):,} features)" for assay in assays if assay in layers)
        decisions.append(f"reading the assay {main}; the others are set aside: {aside} ({options.spell('layer')}).")
    identities = value["active.ident"]
    if identities["names"].texts() == obs.index.tolist():
        obs["active.ident" if "ident" in obs else "ident"] = identities.column()
    for key, reduction in value["reductions"].entries.items():
        embedding = reduction["cell.embeddings"]
        obsm[f"X_{key}"] = embedding.matrix() if embedding.names(0) == obs.index.tolist() else UNREADABLE
    return Source(name, obs, layers, assay=main, extras=lambda: {"obsm": obsm}, decisions=tuple(decisions))


def _assay_layers(assay: RValue, barcodes: pd.Index) -> dict[str, Layer]:
    """An assay's matrices, counts first. Scaled data is of no use, and is left out."""
    pieces = defaultdict(list)
    if assay["layers"]:
        # From v5 the matrices have no names. Two logical tables say which cells and genes each of them holds.
        genes = assay["features"].names(0)
        for key, matrix in assay["layers"].entries.items():
            joined = split[1] if (split := _SPLIT_LAYER.fullmatch(key)) else key
            if joined == key or joined not in assay["layers"].entries:
                pieces[joined].append(
                    (matrix.matrix(), _members(assay["cells"], key), _members(assay["features"], key))
                )
    else:
        genes = assay["data"].names(0)
        pieces.update(
            {key: [(assay[key].matrix(), assay[key].names(1), assay[key].names(0))] for key in ("counts", "data")}
        )
    var = (assay["meta.data"] or assay["meta.features"]).frame(genes)
    return {
        key: _joined(pieces[key], barcodes, var)
        for key in sorted(pieces, key=lambda key: key != "counts")
        if not key.startswith("scale.data")
        and all(matrix is not None and all(matrix.shape) for matrix, _, _ in pieces[key])
    }


def _members(table: RValue, layer: str) -> list[str]:
    held = table.matrix()[:, table.names(1).index(layer)]
    return [name for name, is_held in zip(table.names(0), held, strict=True) if is_held]


def _joined(pieces: list[tuple[Any, list[str], list[str]]], barcodes: pd.Index, var: pd.DataFrame) -> Layer:
    """Matrices of genes by cells, which each hold some of the cells, as one of all cells by genes."""
    matrix, cells, genes = pieces[0]
    if len(pieces) == 1 and cells == barcodes.tolist():
        return Layer(MemoryMatrix(matrix.T), var if genes == var.index.tolist() else var.reindex(genes))
    blocks = [move_columns(csr_matrix(matrix.T), var.index.get_indexer(genes), len(var)) for matrix, _, genes in pieces]
    held = pd.Index([cell for _, cells, _ in pieces for cell in cells])
    first = np.flatnonzero(~held.duplicated())
    # A cell that no piece holds gets the empty row at the end.
    rows = np.append(first, len(held))[held[first].get_indexer(barcodes)]
    return Layer(MemoryMatrix(stack([*blocks, csr_matrix((1, len(var)))])[rows]), var)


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
        raise _on_disk(name, "Each assay", 'as(counts(object), "dgCMatrix")')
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


def _on_disk(name: str, what: str, remedy: str) -> DenotaError:
    return DenotaError(
        f"{what} of {name} is empty or kept in another file, as BPCells and HDF5Array do. In R, save {remedy}."
    )
