"""The denoised side of a comparison: a layer that the data set holds, or a denoiser fitted to it now."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from denota.analysis.components import DEPTH
from denota.annotation.arrays import unit_sum
from denota.cells.arithmetic import gene_totals
from denota.cells.cells import Cells
from denota.cells.deciding import decide
from denota.cells.matrix import spans
from denota.denoising.evidence import KEY, Evidence
from denota.options import ReadOptions

BLOCK_CELLS = 1024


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


def find_denoised(
    cells: Cells, reading: ReadOptions, method: str | None, batch: str | None, seed: int, device: str, progress: bool
) -> Denoised:
    """The stored layer, unless there is none, it lacks genes, or a `method` or `batch` asks for other values."""
    reason = ""
    if not (method or batch) and cells.source is not None and KEY in cells.source.layers:
        layer = decide(cells.source, replace(reading, layer=KEY, scale="counts", log_base=None))
        layer = layer if cells.rows is None else layer.subset(cells.rows)
        uns = cells.source.extras().get("uns", {})
        record = uns.get(KEY, {})
        if _covers(layer, cells):
            evidence = Evidence.from_annotations(uns, layer.var) if "evidence" in record else None
            source = f"Denoised values were read from the layer {KEY!r}."
            return Denoised(lambda index: layer.take(index).toarray(), evidence, source)
        method, batch = (record.get("params", {}).get(name) or None for name in ("method", "batch"))
        reason = f", because the layer {KEY!r} holds only some of the genes"

    from denota.denoising.denoiser import Denoiser

    model = Denoiser(method or "denota", seed=seed, device=device, progress=progress).fit(cells, batch=batch)
    bound = model.bind(cells)

    def rows(index: np.ndarray) -> np.ndarray:
        return replace(bound, batches=bound.batches[index])(range(len(index)), cells.take(index)).means

    return Denoised(rows, model.evidence_, f"Counts were denoised by the method {model.method!r}{reason}.")


def _covers(layer: Cells, cells: Cells) -> bool:
    """Whether each gene was denoised or kept its counts. Those left out by `--genes` would look like lost markers."""
    if not layer.var.index.equals(cells.var.index):
        return False
    rows = cells.sample(200, seed=0)
    missing = (gene_totals(cells.take(rows)) > 0) & (gene_totals(layer.take(rows)) == 0)
    return not missing[~layer.var[KEY].to_numpy(bool)].any() if KEY in layer.var else missing.mean() < 0.5
