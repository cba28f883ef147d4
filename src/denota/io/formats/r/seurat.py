"""Seurat objects, from v3 to v5."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from denota.cells.genes.features import other_type
from denota.cells.matrix import MemoryMatrix, move_columns, stack
from denota.cells.source import UNREADABLE, Layer, Source
from denota.errors import DenotaError, listing
from denota.io.formats.r.assays import assay_decision, rna_assay
from denota.io.formats.r.objects import RValue
from denota.options import ReadOptions

_SPLIT_LAYER = re.compile(r"(counts|data)\.(.+)")
_SMALL_ASSAY = 1000
"""Features. An assay of no more, such as one of antibodies, is carried along as a table."""


@dataclass(frozen=True)
class _Piece:
    """A matrix of some genes by some cells. A v5 layer may be split into several."""

    matrix: Any
    cells: list[str]
    genes: list[str]


def read_seurat(value: RValue, name: str, options: ReadOptions) -> Source:
    obs, assays = value["meta.data"].frame(), value["assays"].entries
    if not assays:
        raise DenotaError(f"{name} has no assay.")
    main = rna_assay(assays, value["active.assay"].texts())
    # Layers go by the names that `layer=` takes: plain for the main assay, and `ADT` or `ADT/data` for another.
    found: dict[str, tuple[str, list[_Piece]]] = {}
    for assay in sorted(assays, key=lambda assay: assay != main):
        for at, (key, pieces) in enumerate(_assay_pieces(assays[assay]).items()):
            found[key if assay == main else f"{assay}/{key}" if at else assay] = assay, pieces
    if options.layer not in found and main not in {assay for assay, _ in found.values()}:
        raise on_disk(name, f"The assay {main}", 'as(LayerData(object, "counts"), "dgCMatrix")')
    read, pieces = found.get((options.layer or "").removeprefix(f"{main}/")) or next(iter(found.values()))
    decisions = assay_decision(read, assays, options)
    if (identities := value["active.ident"])["names"].texts() == obs.index.tolist():
        obs["active.ident" if "ident" in obs else "ident"] = identities.column()
    if not (held := obs.index.isin(_cells_of(pieces))).all():
        decisions += (f"left out the {(~held).sum():,} cells that the assay {read} does not have.",)
        obs = obs[held]
    if aside := [key for key in found if _is_not_rna(key) and key != options.layer]:
        decisions += (f"set aside the layers {listing(aside)} ({options.spell('layer')}).",)
    layers, obsm = {}, {}
    for key, (assay, pieces) in found.items():
        layer = _joined(pieces, obs.index, _features(assays[assay]))
        whole = obs.index.isin(_cells_of(pieces))
        layers[key] = replace(layer, automatic=assay == main and key not in aside and whole.all())
        if key == assay and assay != main and len(layer.var) <= _SMALL_ASSAY:
            values = np.where(whole[:, None], csr_matrix(layer.matrix.load()).toarray(), np.nan)
            obsm[assay] = pd.DataFrame(values, obs.index, layer.var.index)
    for key, reduction in value["reductions"].entries.items():
        obsm[f"X_{key}"] = _embedding(reduction["cell.embeddings"], obs.index)
    return Source(name, obs, layers, assay=main, extras=lambda: {"obsm": obsm}, decisions=decisions)


def on_disk(name: str, what: str, remedy: str) -> DenotaError:
    return DenotaError(
        f"{what} of {name} is empty or kept in another file, as BPCells and HDF5Array do. In R, save {remedy}."
    )


def _assay_pieces(assay: RValue) -> dict[str, list[_Piece]]:
    """An assay's layers, counts first. Scaled data is of no use, and is left out."""
    pieces = defaultdict(list)
    # From v5 the matrices have no names. Two logical tables say which cells and genes each of them holds.
    stored = assay["layers"].entries
    for key, matrix in stored.items():
        split = _SPLIT_LAYER.fullmatch(key)
        is_rna = not _is_not_rna(key)
        if not (split and is_rna and split[1] in stored):
            piece = _Piece(matrix.matrix(), _members(assay["cells"], key), _members(assay["features"], key))
            pieces[split[1] if split and is_rna else key].append(piece)
    for key in () if assay["layers"] else ("counts", "data"):
        pieces[key].append(_Piece(assay[key].matrix(), assay[key].names(1), assay[key].names(0)))
    return {
        key: pieces[key]
        for key in sorted(pieces, key=lambda key: (key != "counts", key != "data"))
        if not key.startswith("scale.data")
        and all(it.matrix is not None and all(it.matrix.shape) for it in pieces[key])
    }


def _is_not_rna(layer: str) -> bool:
    """`Read10X` gives a matrix for each feature type, and they become layers such as `counts.Antibody Capture.1`."""
    split = _SPLIT_LAYER.fullmatch(layer)
    words = re.split(r"[. ]", split[2]) if split else []
    return any(other_type(" ".join(words[:count])) for count in range(2, len(words) + 1)) or words[:1] == ["Peaks"]


def _members(table: RValue, layer: str) -> list[str]:
    held = table.matrix()[:, table.names(1).index(layer)]
    return [name for name, is_held in zip(table.names(0), held, strict=True) if is_held]


def _features(assay: RValue) -> pd.DataFrame:
    genes = (assay["features"] if assay["layers"] else assay["data"]).names(0)
    return (assay["meta.data"] or assay["meta.features"]).frame(genes)


def _cells_of(pieces: list[_Piece]) -> list[str]:
    return [cell for piece in pieces for cell in piece.cells]


def _joined(pieces: list[_Piece], barcodes: pd.Index, var: pd.DataFrame) -> Layer:
    """One matrix of cells by genes. A cell that is in several pieces takes the one with the most genes."""
    pieces = sorted(pieces, key=lambda piece: -len(piece.genes))
    if pieces[0].cells == barcodes.tolist():
        genes = pieces[0].genes
        return Layer(MemoryMatrix(pieces[0].matrix.T), var if genes == var.index.tolist() else var.reindex(genes))
    held = pd.Index(_cells_of(pieces))
    first = np.flatnonzero(~held.duplicated())
    used = np.unique(np.repeat(np.arange(len(pieces)), [len(piece.cells) for piece in pieces])[first])
    var = var[var.index.isin([gene for at in used for gene in pieces[at].genes])]
    blocks = [move_columns(csr_matrix(it.matrix.T), var.index.get_indexer(it.genes), len(var)) for it in pieces]
    # A cell that no piece holds gets the empty row at the end. Such a layer is not read for counts.
    rows = np.append(first, len(held))[held[first].get_indexer(barcodes)]
    return Layer(MemoryMatrix(stack([*blocks, csr_matrix((1, len(var)))])[rows]), var)


def _embedding(value: RValue, barcodes: pd.Index) -> Any:
    """A row for each cell, with NaN for those that the reduction lacks."""
    matrix, cells = value.matrix(), value.names(0)
    if not isinstance(matrix, np.ndarray) or len(set(cells)) != len(matrix):
        return UNREADABLE
    return matrix if cells == barcodes.tolist() else pd.DataFrame(matrix, cells).reindex(barcodes).to_numpy()
