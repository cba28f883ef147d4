"""`Denoiser`: learn what a data set's cells share, then restore the expected counts of any cell."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from denota.cells.arithmetic import fingerprints, gene_totals
from denota.cells.cells import Cells
from denota.denoising.block_denoiser import BlockDenoiser
from denota.denoising.contract import Fitted, Method
from denota.denoising.evidence.assessment import Trial, assess
from denota.denoising.evidence.results import GENE_COLUMNS, Evidence, over_genes
from denota.denoising.matching import SOUND_COVER, ModelGenes, find_batches, find_wanted, read_batches
from denota.denoising.methods import METHODS
from denota.denoising.sampling import (
    FEWEST_CELLS,
    FEWEST_GENES,
    FEWEST_MOLECULES,
    PROBE_CELLS,
    Split,
    check_scale,
    draw_cells,
    has_umis,
    is_enough,
    read_molecules,
    split_cells,
)
from denota.errors import DenotaError, listing
from denota.io.reading import Data, open_cells
from denota.model.estimator import Estimator
from denota.model.file import Arrays, as_stored
from denota.threads import own_threads, pool
from denota.version import __version__

# A training cell is recognised by its counts of this many abundant genes, which no filter for rare genes removes.
TELLING_GENES = 200


class Denoiser(Estimator[Method]):
    """Restores expected counts, and measures on held-out molecules whether that helps.

    Parameters
    ----------
    method
        `denota`, `poisson-ae` or `dca`.
    seed
        The same seed gives the same result.
    device
        `auto` (CUDA where there is one), `cpu`, `cuda`, `cuda:N` or `mps`.
    progress
        Show progress bars.
    **settings
        The method's own.

    Attributes
    ----------
    evidence_
        The `Evidence` on the training data.
    """

    kind, methods = "denoiser", METHODS

    def fit(self, data: Data, *, batch: str | None = None) -> Self:
        """Train on a bounded sample of `data`. The differences between the samples in the column `batch` are kept."""
        cells, method = open_cells(data), self.contract
        samples = None if batch is None else read_batches(cells, batch)
        batches = [] if samples is None else list(samples.categories)
        with own_threads(self._side_by_side), pool() as background:
            split = self._training_split(cells, batch, batches)
            trial = background.submit(Trial.of, split, self.runtime)
            fitted = method.fit(split.sample, self.settings, self.runtime)
            judged = self._on_split(fitted, split)
            evidence = background.submit(assess, judged, trial.result(), cells.var.index, fitted.curves)
            if fitted.complete is not None:
                fitted = fitted.complete(split.whole)
        if not all(np.isfinite(array).all() for array in fitted.arrays.values()):
            raise DenotaError(f"Training of {self.method!r} diverged on {cells.name}. Try another seed or method.")

        own = np.arange(len(split.genes)) if fitted.genes is None else fitted.genes
        self.genes_ = ModelGenes.of(cells, split.genes[own], gene_totals(split.whole.counts)[own])
        self.arrays_, self.evidence_, self.umis_ = as_stored(fitted.arrays), evidence.result(), split.umis
        self.batch_, self.batches_ = batch, batches
        self.trained_on_ = fingerprints(split.whole.counts[:, own[self._telling_genes()]])
        self._gene_evidence = self.evidence_.genes.to_numpy()[self.genes_.columns]
        return self

    def transform(self, data: Data, *, genes: Sequence[str] | None = None, client: Any = None) -> np.ndarray:
        """Expected counts (cells, genes) at each cell's own depth, as float32.

        `genes` picks columns by name, in the order given. A dask `client` spreads the blocks over its workers.
        """
        cells, wanted = self._open(data), None
        if genes is not None:
            columns = find_wanted(cells, genes)
            if repeated := [cells.gene_names[found[0]] for found in columns if len(found) > 1]:
                raise DenotaError(f"{cells.name} has several genes named {listing(repeated)}. Make the names unique.")
            wanted = np.concatenate(columns)
        denoiser = self.prepare(cells, wanted)
        denoiser.warn()
        return denoiser.collect(cells, client=client, progress=self.runtime.progress).means

    def embed(self, data: Data, *, client: Any = None) -> np.ndarray:
        """A few numbers for each cell (cells, dimensions), for neighbours and layouts."""
        if not self.contract.abilities.embeds:
            raise DenotaError(f"Method {self.method!r} gives no embedding of cells. The default method does.")
        cells = self._open(data)
        denoiser = self.prepare(cells)
        return np.vstack([part for _, part in denoiser.over_blocks(denoiser.embed, cells, client=client)])

    def assess(self, data: Data) -> Evidence:
        """The evidence on those cells of `data` that training did not see, or `evidence_` if there are too few."""
        cells = self._open(data)
        denoiser, seed = self.prepare(cells), self.runtime.seed
        index = draw_cells(cells, self.settings.max_cells, seed + 1)
        block = read_molecules(cells, index, denoiser.batches, umis=denoiser.umis)
        marks = fingerprints(denoiser.over_own_genes(block).counts[:, self._telling_genes()])
        block = block[~np.isin(marks, self.trained_on_)]
        if not (self.contract.abilities.new_cells and is_enough(block.counts)):
            found = np.flatnonzero(denoiser.targets >= 0)
            table = pd.DataFrame(self._gene_evidence[denoiser.targets[found]], found, GENE_COLUMNS)
            return replace(self.evidence_, genes=over_genes(table, cells.var.index))
        split = split_cells(block, len(self.batches_), seed, umis=denoiser.umis)
        on_split = replace(denoiser, targets=denoiser.targets[split.genes])
        with own_threads(self._side_by_side):
            return assess(on_split, Trial.of(split, self.runtime), cells.var.index, self.evidence_.curves)

    def prepare(self, cells: Cells, wanted: np.ndarray | None = None) -> BlockDenoiser:
        """The first phase of denoising: the function that gives the columns `wanted` of any block of `cells`."""
        self.check_fitted()
        check_scale(cells)
        targets, decisions = self.genes_.find(cells)
        batches, warnings = find_batches(cells, self.batch_, self.batches_)
        if (cover := self.genes_.cover(targets)) < SOUND_COVER:
            warnings += (f"{cells.name} lacks genes that held {1 - cover:.0%} of the model's training molecules.",)
        found = np.isin(np.arange(len(self.genes_.names)), targets)
        restorer = self.contract.prepare(self.arrays_, self.settings, found, self.runtime)
        umis = self.umis_ and (cells.values == "whole" if cells.n_cells < PROBE_CELLS // 5 else has_umis(cells))
        return BlockDenoiser(
            restorer, len(found), targets, batches, umis, wanted, decisions, warnings, self._side_by_side
        )

    def describe(self) -> dict[str, Any]:
        """What the model is and how it did, as plain values."""
        self.check_fitted()
        return {
            "kind": self.kind,
            "method": self.method,
            "summary": self.contract.summary,
            "settings": asdict(self.settings),
            "seed": self.runtime.seed,
            "genes": len(self.genes_.names),
            "cells": len(self.trained_on_),
            "umis": self.umis_,
            "batch": self.batch_,
            "batches": self.batches_,
            "evidence": self.evidence_.summary(),
        }

    def _state(self) -> tuple[dict[str, Any], Arrays]:
        genes = self.genes_
        state: dict[str, Any] = {
            "version": __version__,
            "umis": self.umis_,
            "batch": self.batch_,
            "batches": self.batches_,
        }
        state |= {"genes": genes.names, "gene_checksum": genes.checksum, "gene_list": genes.gene_list}
        state |= {"evidence": self.evidence_.summary(), "curves": self.evidence_.curves.to_dict("list")}
        arrays = {"shares": genes.shares, "columns": genes.columns}
        return state, arrays | {"trained_on": self.trained_on_, "gene_evidence": self._gene_evidence}

    def _set_state(self, state: dict[str, Any], arrays: Arrays) -> None:
        names = state["genes"]
        self.genes_ = ModelGenes(names, arrays["shares"], arrays["columns"], state["gene_checksum"], state["gene_list"])
        self.umis_, self.batch_, self.batches_ = state["umis"], state["batch"], state["batches"]
        self.trained_on_, self._gene_evidence = arrays["trained_on"], arrays["gene_evidence"]
        genes = pd.DataFrame(self._gene_evidence, names, GENE_COLUMNS)
        self.evidence_ = Evidence.from_summary(state["evidence"], genes, pd.DataFrame(state["curves"]))

    @property
    def _side_by_side(self) -> bool:
        return self.contract.abilities.side_by_side and self.runtime.accelerator is None

    def _training_split(self, cells: Cells, batch: str | None, batches: list[str]) -> Split:
        abilities, limit, seed = self.contract.abilities, self.settings.max_cells, self.runtime.seed
        check_scale(cells)
        if batch is not None and not abilities.batches:
            raise DenotaError(f"Method {self.method!r} cannot use `batch=`. The default method can.")
        if not abilities.new_cells and cells.n_cells > limit:
            raise DenotaError(
                f"Method {self.method!r} trains on all cells at once, and {cells.name} has {cells.n_cells:,}, over its "
                f"limit of {limit:,}. Use the default method, or raise the setting max_cells."
            )
        if limit < FEWEST_CELLS:
            raise DenotaError(f"Setting 'max_cells' must be at least {FEWEST_CELLS}, not {limit}.")
        index = draw_cells(cells, limit, seed) if abilities.new_cells else np.arange(cells.n_cells)
        umis = has_umis(cells)
        block = read_molecules(cells, index, find_batches(cells, batch, batches)[0], umis=umis)
        if not is_enough(block.counts):
            raise DenotaError(
                f"{cells.name} is too small to learn from. Denoising needs at least {FEWEST_CELLS} cells and "
                f"{FEWEST_GENES} genes with counts, and {FEWEST_MOLECULES} molecules."
            )
        return split_cells(block, len(batches), seed, umis=umis)

    def _on_split(self, fitted: Fitted, split: Split) -> BlockDenoiser:
        genes = np.arange(len(split.genes))
        own = genes if fitted.genes is None else fitted.genes
        restorer = self.contract.prepare(fitted.arrays, self.settings, np.ones(len(own), bool), self.runtime)
        return BlockDenoiser(restorer, len(own), pd.Index(own).get_indexer(genes), split.whole.batches, split.umis)

    def _telling_genes(self) -> np.ndarray:
        return np.argsort(-self.genes_.shares, kind="stable")[:TELLING_GENES]

    def _open(self, data: Data) -> Cells:
        self.check_fitted()
        return open_cells(data, genes=self.genes_.names)
