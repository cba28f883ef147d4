"""Putting `Cells`, and all that their file holds besides, together as an AnnData."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from denota.cells.cells import Cells
from denota.cells.genes.features import feature_kinds
from denota.cells.matrix import StoredMatrix, stack
from denota.cells.source import UNREADABLE
from denota.errors import DenotaWarning, listing
from denota.io.formats.anndata import quietly


def to_anndata(cells: Cells) -> AnnData:
    """The counts in `X`, with the rest of the file around them."""
    counts = stack([block for _, block in cells.blocks()])
    counts.sort_indices()
    parts, lost = surroundings(cells)
    if lost:
        warnings.warn(f"Left out {listing(lost, 20)} of {cells.name}, which cannot be read.", DenotaWarning, 3)
    for name, matrix in other_layers(cells).items():
        values = matrix.load()
        parts["layers"][name] = values.copy() if cells.columns is None else values[:, cells.columns]
    with quietly():
        adata = AnnData(counts, **parts)
        if cells.source is not None and (raw := cells.source.layers.get("raw")) and cells.rows is None:
            adata.raw = AnnData(raw.matrix.load(), obs=cells.obs[[]], var=raw.var.copy())
    return adata


def other_layers(cells: Cells) -> dict[str, StoredMatrix]:
    """The file's matrices that have the same features as the counts, but for a main one that is the counts."""
    if cells.source is None or cells.rows is not None:
        return {}
    layers, main = cells.source.layers, next(iter(cells.source.layers))
    features = layers[cells.layer].var.index
    return {
        "stored" if name == main else name.replace("/", "_"): layer.matrix
        for name, layer in layers.items()
        if name != "raw" and layer.var.index.equals(features)
        if not (name == main == cells.layer and cells.scale == "counts")
    }


def surroundings(cells: Cells) -> tuple[dict[str, Any], list[str]]:
    """AnnData's arguments but for the matrices: copies of the metadata, embeddings and graphs. And what is lost."""
    lost: list[str] = []
    parts: dict[str, Any] = {"obs": cells.obs.copy(), "var": cells.var.copy(), "layers": {}, "obsm": {}, "uns": {}}
    if cells.source is not None and cells.rows is None:
        extras, main = _readable(cells.source.extras(), lost), cells.source.main.var
        slots = ["obsm", "obsp", "uns", *(("varm", "varp") if cells.var.index.equals(main.index) else ())]
        parts |= {slot: extras.get(slot, {}) for slot in slots}
        if main.index.is_unique:  # raw has its own, poorer, table of genes
            for name in main.columns.difference(cells.var.columns, sort=False):
                blank = False if main[name].dtype == bool else np.nan
                parts["var"][name] = main[name].reindex(cells.var.index, fill_value=blank).values
        for kind, values, names in _set_aside(cells):
            parts["obsm"].setdefault(kind, values)
            parts["uns"].setdefault(f"{kind}_names", names)
    parts["uns"].pop("log1p", None)  # scanpy would take it to mean that X is still logged
    parts["uns"]["denota_read"] = np.array(cells.decisions, object)
    return parts, lost


def _readable(entries: dict[str, Any], lost: list[str], place: str = "") -> dict[str, Any]:
    """A copy of nested `entries`, without the unreadable ones, whose places are added to `lost`."""
    lost += [f"{place}{key}" for key, value in entries.items() if value is UNREADABLE]
    kept = {key: value for key, value in entries.items() if value is not UNREADABLE}
    return {key: _readable(it, lost, f"{place}{key}/") if isinstance(it, dict) else it for key, it in kept.items()}


def _set_aside(cells: Cells) -> list[tuple[str, Any, np.ndarray]]:
    """Each kind of feature that is not RNA, with its values and names. A few are a table; peaks stay sparse."""
    if cells.columns is None or cells.source is None:
        return []
    var = cells.source.layers[cells.layer].var
    aside = np.setdiff1d(np.arange(len(var)), cells.columns)
    values = stack([cells.matrix.rows(np.array(rows))[:, aside] for rows in cells.ranges()])
    kinds = np.array([kind.replace("-", "_") or "other_genome" for kind in feature_kinds(var.iloc[aside])])
    found = []
    for kind in np.unique(kinds).tolist():
        part, names = values[:, kinds == kind], var.index[aside[kinds == kind]]
        if len(names) <= 1000 and names.is_unique and not names.str.contains("/").any():
            part = pd.DataFrame(part.toarray(), cells.obs.index, names)
        found.append((kind, part, names.to_numpy(object)))
    return found
