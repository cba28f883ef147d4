"""`Denoiser`: learn what a data set's cells share, then restore the expected counts of any cell."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from denota.cells.mapping import map_blocks
from denota.denoising.contract import Block, Sample
from denota.denoising.methods import get_method
from denota.denoising.restoration import Restoration
from denota.denoising.split import are_umis, as_molecules, split_molecules
from denota.io.reading import Data, open_cells
from denota.nn.runtime import Runtime
from denota.settings import make_settings


class Denoiser:
    def __init__(
        self, method: str = "denota", *, seed: int = 0, device: str = "auto", progress: bool = False, **settings: Any
    ) -> None:
        self.method = method
        self.settings = make_settings(get_method(method).settings, settings, method)
        self.runtime = Runtime(seed, device, progress)

    def fit(self, data: Data, *, batch: str | None = None) -> Self:
        from denota.denoising.assessment import assess

        cells, method = open_cells(data), get_method(self.method)
        index = cells.sample(self.settings.max_cells, self.runtime.seed)
        counts, rng = cells.take(index), np.random.default_rng(self.runtime.seed)
        self.umis_ = are_umis(counts)
        seen, test = split_molecules(counts if self.umis_ else as_molecules(counts), 0.9, rng)
        training, tuning = split_molecules(seen, 0.9, rng)
        sample = Sample(Block(training, np.zeros(len(index), int), index), tuning, 1)
        self.fitted_ = method.fit(sample, self.settings, self.runtime)
        self.evidence_ = assess(self._bind(cells), sample, test, cells.var.index, self.fitted_.curves, self.runtime)
        return self

    def _bind(self, cells: Any) -> Restoration:
        genes = self.fitted_.genes
        restorer = get_method(self.method).prepare(self.fitted_.arrays, self.settings, genes >= 0, self.runtime)
        return Restoration(restorer, genes, cells.n_genes, np.zeros(cells.n_cells, int), self.umis_)

    def transform(self, data: Data, *, genes: Sequence[str] | None = None, client: Any = None) -> np.ndarray:
        cells = open_cells(data)
        wanted = None if genes is None else cells.var.index.get_indexer_for(genes)
        return np.vstack([part.means for _, part in map_blocks(replace(self._bind(cells), wanted=wanted), cells)])

    def embed(self, data: Data) -> np.ndarray:
        cells = open_cells(data)
        return np.vstack([part for _, part in map_blocks(self._bind(cells).embed, cells)])
