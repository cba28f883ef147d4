"""The denoised side of a comparison: a layer that the data set holds, or a denoiser fitted to it now."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from denota.analysis.compare.components import DEPTH
from denota.cells.arithmetic import gene_totals, scaled
from denota.cells.cells import Cells
from denota.cells.mapping import map_blocks
from denota.cells.scale import LARGEST_LOG, Restoration
from denota.denoising.evidence.results import Evidence, record_of
from denota.denoising.inputs.cell_calling import CalledCells
from denota.model.runtime import Runtime

BLOCK_CELLS, PROBE_CELLS = 256, 200
LACKS_GENES = "only some of the genes"

OfBlock = Callable[[np.ndarray, csr_matrix], np.ndarray]
"""Takes the positions of some cells, and what was read of them."""


@dataclass(frozen=True, eq=False)
class Denoised:
    """Denoised values have no zeros, so they are only ever held for a block of cells."""

    cells: Cells
    """What is read: the layer, or the counts."""
    restore: OfBlock
    embed: Callable[[np.ndarray], np.ndarray] | None
    """Gives the embedding of the cells at some ascending positions, if there is one."""
    evidence: Evidence | None
    supported: np.ndarray | None
    """`Evidence.supported`, for each gene, if it is known."""
    decisions: tuple[str, ...]
    """First where the values come from."""
    warnings: tuple[str, ...] = ()
    side_by_side: bool = True

    def blocks(self, index: np.ndarray, genes: np.ndarray) -> Iterator[tuple[range, np.ndarray]]:
        """The cells at `index`, for each 10,000 counts over `genes`."""

        def normalised(rows: range, block: csr_matrix) -> np.ndarray:
            values = self.restore(index[rows], block).take(genes, axis=1)
            values *= DEPTH / np.maximum(values.sum(axis=1, keepdims=True), 1e-12)
            return values

        return map_blocks(normalised, self.cells.subset(index), side_by_side=self.side_by_side, size=BLOCK_CELLS)


def find_denoised(called: CalledCells, key: str, method: str | None, *, afresh: bool, runtime: Runtime) -> Denoised:
    """The layer `key`, unless there is none, it is unfit, or other values are asked for."""
    cells, reason = called.cells, ""
    if not afresh and cells.source is not None and key in cells.source.layers:
        extras, stored = cells.source.extras(), cells.source.layers[key]
        layer, rows = replace(cells, matrix=stored.matrix, restoration=None), cells.sample(PROBE_CELLS, seed=0)
        same_genes = stored.var.index.equals(cells.source.layers[cells.layer].var.index)
        fault = _fault(layer.stored(rows), cells.take(rows), cells.var.get(key)) if same_genes else LACKS_GENES
        if fault is None:
            return _from_layer(layer, _is_logged(layer.take(rows), cells.take(rows)), extras, key, called)
        params = record_of(extras.get("uns", {}), key).get("params", {})
        method, reason = params.get("method"), f", because the layer {key!r} holds {fault}"
        if params.get("batch") and params["batch"] in cells.obs:
            called = CalledCells.find(called.barcodes, params["batch"], runtime.seed, empty=called.droplets.empty)
    return _from_model(called, method or "denota", reason, runtime)


def _from_model(called: CalledCells, method: str, reason: str, runtime: Runtime) -> Denoised:
    from denota.denoising.denoiser import Denoiser

    model = Denoiser(method, seed=runtime.seed, device=runtime.device_name, progress=runtime.progress)
    prepared, cells = model.fit(called).prepare(called), called.cells
    counts_only = replace(prepared, embeds=False)

    def embed(index: np.ndarray) -> np.ndarray:
        parts = prepared.over_blocks(lambda rows, block: prepared.embed(index[rows], block), cells.subset(index))
        return np.vstack([part for _, part in parts])

    return Denoised(
        cells,
        lambda index, block: counts_only(index, block).means,
        embed if model.contract.abilities.embeds else None,
        model.evidence_,
        model.evidence_.supported.to_numpy(),
        (f"Counts were denoised by the method {model.method!r}{reason}.", *called.samples.decisions),
        prepared.warnings,
        prepared.side_by_side,
    )


def _from_layer(layer: Cells, logged: bool, extras: dict[str, Any], key: str, called: CalledCells) -> Denoised:
    uns = extras.get("uns", {})
    source, evidence, record = f"Denoised values were read from the layer {key!r}", None, record_of(uns, key)
    if logged:
        layer, source = replace(layer, restoration=Restoration(math.e)), f"{source}, and their log undone"
    if record.get("cells") == called.barcodes.n_cells:
        evidence = Evidence.from_annotations(uns, layer.var, key)
    elif "evidence" in record:
        source += ". Its evidence is left out, as that was measured on other cells. Pass `method=` to measure it anew"
    supported = None
    if "evidence" in record and f"{key}_held_out" in layer.var:
        supported = Evidence.from_annotations(uns, layer.var, key).supported.to_numpy()
    embed = None
    if "params" in record and f"X_{key}" in extras.get("obsm", {}):
        points = np.asarray(extras["obsm"][f"X_{key}"], np.float32)
        embed = (points if layer.rows is None else points[layer.rows]).__getitem__
    return Denoised(layer, lambda _, block: block.toarray(), embed, evidence, supported, (f"{source}.",))


def _fault(values: csr_matrix, counts: csr_matrix, denoised: pd.Series | None) -> str | None:
    """Why a layer cannot be compared. Genes that `genes=` left out would look like lost markers."""
    if not (values.data >= 0).all():
        return "negative or missing values"
    missing = (gene_totals(counts) > 0) & (gene_totals(values) == 0)
    lacks = missing.mean() >= 0.5 if denoised is None else missing[~denoised.to_numpy(bool)].any()
    return LACKS_GENES if lacks else None


def _is_logged(values: csr_matrix, counts: csr_matrix) -> bool:
    """Whether undoing a log brings the layer's mean profile much closer to the observed one."""
    if not values.nnz or values.data.max() > LARGEST_LOG:
        return False
    stored, unlogged, observed = (gene_totals(scaled(part)) for part in (values, values.expm1(), counts))
    return bool(abs(unlogged - observed).sum() < abs(stored - observed).sum() / 2)
