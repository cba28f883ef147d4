"""The denoised side of a comparison: a layer that the data set holds, or a denoiser fitted to it now."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from denota.analysis.components import per_depth
from denota.cells.cells import Cells
from denota.denoising.evidence import Evidence
from denota.errors import DenotaError
from denota.io.reading import Data, open_cells
from denota.options import ReadOptions

LAYER = "denoised"
BLOCK_CELLS = 2048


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
        for start in range(0, len(index), BLOCK_CELLS):
            block = slice(start, start + BLOCK_CELLS)
            values[block] = per_depth(self.rows(index[block]).take(genes, axis=1))
        return values


def stored_layer(data: Data, cells: Cells, reading: ReadOptions) -> Denoised | None:
    """The data set's denoised layer, if it has one."""
    layers, uns = _peek(data)
    if LAYER not in layers:
        return None
    layer = open_cells(data, replace(reading, layer=LAYER, scale="counts"))
    if not layer.var.index.equals(cells.var.index):
        raise DenotaError(
            f"The denoised layer of {cells.name} has {layer.n_genes:,} genes that are not the {cells.n_genes:,} of its "
            "counts. Pass --layer to name counts of the same genes, or --method to denoise afresh."
        )
    evidence = Evidence.from_annotations(uns, layer.var) if "evidence" in uns.get(LAYER, {}) else None
    return Denoised(lambda index: layer.take(index).toarray(), evidence, f"Denoised values are the layer {LAYER!r}.")


def denoise_now(cells: Cells, method: str, batch: str | None, seed: int, device: str, progress: bool) -> Denoised:
    from denota.denoising.denoiser import Denoiser

    model = Denoiser(method, seed=seed, device=device, progress=progress).fit(cells, batch=batch)
    source = f"Counts were denoised by the method {method!r}."
    return Denoised(lambda index: model.transform(cells.subset(index)), model.evidence_, source)


def _peek(data: Data) -> tuple[list[str], dict]:
    import anndata

    if isinstance(data, anndata.AnnData):
        return list(data.layers), data.uns
    return [], {}
