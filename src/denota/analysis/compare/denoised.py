"""The denoised side of a comparison: a layer that the data set holds, or a denoiser fitted to it now."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from denota.analysis.compare.components import DEPTH
from denota.annotation.methods.default.arrays import unit_sum
from denota.cells.arithmetic import gene_totals, scaled
from denota.cells.cells import Cells
from denota.cells.matrix import spans
from denota.cells.scale import LARGEST_LOG, Restoration
from denota.denoising.evidence.results import Evidence, record_of
from denota.model.runtime import Runtime
from denota.threads import own_threads

BLOCK_CELLS, PROBE_CELLS = 1024, 200
LACKS_GENES = "only some of the genes"


@dataclass(frozen=True, eq=False)
class Denoised:
    rows: Callable[[np.ndarray], np.ndarray]
    """The cells at some ascending positions, over the genes of the observed counts."""
    evidence: Evidence | None
    source: str
    """Where the values come from, in a sentence."""

    def normalised(self, index: np.ndarray, genes: np.ndarray) -> np.ndarray:
        """Some cells and genes, for each 10,000 counts over those genes."""
        values = np.empty((len(index), len(genes)), np.float32)
        for block in spans(len(index), BLOCK_CELLS):
            values[block] = DEPTH * unit_sum(self.rows(index[block]).take(genes, axis=1))
        return values


def find_denoised(cells: Cells, key: str, method: str | None, batch: str | None, runtime: Runtime) -> Denoised:
    """The layer `key`, unless there is none, it is unfit, or a `method` or `batch` asks for other values."""
    reason = ""
    if not (method or batch) and cells.source is not None and key in cells.source.layers:
        uns, stored = cells.source.extras().get("uns", {}), cells.source.layers[key]
        layer, rows = replace(cells, matrix=stored.matrix, restoration=None), cells.sample(PROBE_CELLS, seed=0)
        same_genes = stored.var.index.equals(cells.source.layers[cells.layer].var.index)
        fault = _fault(layer.stored(rows), cells.take(rows), cells.var.get(key)) if same_genes else LACKS_GENES
        if fault is None:
            return _from_layer(layer, _is_logged(layer.take(rows), cells.take(rows)), uns, key)
        method, batch = (record_of(uns, key).get("params", {}).get(name) or None for name in ("method", "batch"))
        reason = f", because the layer {key!r} holds {fault}"

    from denota.denoising.denoiser import Denoiser

    model = Denoiser(method or "denota", seed=runtime.seed, device=runtime.device_name, progress=runtime.progress)
    denoiser = model.fit(cells, batch=batch).prepare(cells)

    def restore(index: np.ndarray) -> np.ndarray:
        with own_threads(denoiser.side_by_side):
            return replace(denoiser, batches=denoiser.batches[index])(range(len(index)), cells.take(index)).means

    return Denoised(restore, model.evidence_, f"Counts were denoised by the method {model.method!r}{reason}.")


def _from_layer(layer: Cells, logged: bool, uns: Any, key: str) -> Denoised:
    source, evidence, record = f"Denoised values were read from the layer {key!r}", None, record_of(uns, key)
    if logged:
        layer, source = replace(layer, restoration=Restoration(math.e)), f"{source}, and their log undone"
    if record.get("cells") == layer.n_cells:
        evidence = Evidence.from_annotations(uns, layer.var, key)
    elif "evidence" in record:
        source += ". Its evidence is left out, as that was measured on other cells. Pass `method=` to measure it anew"
    return Denoised(lambda index: layer.take(index).toarray(), evidence, f"{source}.")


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
