"""`Denoiser`: learn what a data set's cells share, then restore the expected counts of any cell."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from denota.cells.arithmetic import fingerprints, gene_totals
from denota.cells.cells import Cells
from denota.denoising.block_denoiser import BlockDenoiser
from denota.denoising.contract import Block, Fitted, Method
from denota.denoising.evidence.assessment import Trial, assess
from denota.denoising.evidence.results import GENE_COLUMNS, Evidence, over_genes
from denota.denoising.inputs.cell_calling import Batch, CalledCells
from denota.denoising.inputs.matching import SOUND_COVER, ModelGenes, find_wanted
from denota.denoising.inputs.sampling import (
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
from denota.denoising.integration.atlas import SAMPLE_CELLS, Atlas
from denota.denoising.integration.samples import TrainingSamples, name_samples
from denota.denoising.methods import METHODS
from denota.denoising.size_limits import check_memory
from denota.errors import DenotaError, listing
from denota.io.reading import Data, open_cells
from denota.io.sheet import Sheet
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
    remove_ambient
        Give expected counts without each cell's share of ambient RNA.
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

    def __init__(self, method: str = "denota", *, remove_ambient: bool = False, **options: Any) -> None:
        super().__init__(method, **options)
        self.remove_ambient = remove_ambient

    def fit(self, data: Data | CalledCells, *, batch: Batch = None, sheet: Sheet | None = None) -> Self:
        """Train on a bounded sample of the cells of `data`, leaving out empty droplets.

        `batch` is the column of samples, whose differences the counts keep and the embedding loses. Without it, denota
        takes the files or a column that plainly names samples. `False` ignores samples. It may be a column of `sheet`,
        a table with a row for each sample.
        """
        called, method = self.call_cells(data, batch, training=True, sheet=sheet), self.contract
        cells, (names, batches) = called.cells, name_samples(called, self.method, method)
        with own_threads(self._side_by_side), pool() as background:
            split = self._training_split(cells, batches, len(names))
            trial = background.submit(Trial.of, split, self.runtime)
            fitted = method.fit(split.sample, self.settings, self.runtime)
            judged = self._on_split(fitted, split)
            evidence = background.submit(assess, judged, trial.result(), cells.var.index, fitted.curves)
            if fitted.complete is not None:
                fitted = fitted.complete(split.whole)
            if not all(np.isfinite(array).all() for array in fitted.arrays.values()):
                raise DenotaError(f"Training of {self.method!r} diverged on {cells.name}. Try another seed or method.")
            integrates = method.add_sample is not None and not called.ignores_samples
            atlas, apart = self._atlas(fitted, split, len(names)) if integrates else (None, [])

        own = np.arange(len(split.genes)) if fitted.genes is None else fitted.genes
        self.genes_ = ModelGenes.of(cells, split.genes[own], gene_totals(split.whole.counts)[own])
        self.arrays_, self.evidence_, self.umis_ = as_stored(fitted.arrays), evidence.result(), split.umis
        column = called.samples.column if names else None
        self.samples_ = TrainingSamples(column, names, atlas, [names[batch] for batch in apart])
        self.trained_on_ = fingerprints(split.whole.counts[:, own[self._telling_genes()]])
        self._gene_evidence = self.evidence_.genes.to_numpy()[self.genes_.columns]
        return self

    def transform(
        self, data: Data, *, genes: Sequence[str] | None = None, batch: Batch = None, client: Any = None
    ) -> np.ndarray:
        """Expected counts (cells, genes) at each cell's own depth, as float32. Empty droplets get zeros.

        `genes` picks columns by name, in the order given. `batch` is the column of samples, if not that of training.
        A dask `client` spreads the blocks over its workers.
        """
        called, wanted = self.call_cells(data, batch, client=client), None
        cells = called.cells
        if genes is not None:
            columns = find_wanted(cells, genes)
            if repeated := [cells.gene_names[found[0]] for found in columns if len(found) > 1]:
                raise DenotaError(f"{cells.name} has several genes named {listing(repeated)}. Make the names unique.")
            wanted = np.concatenate(columns)
        check_memory(called.barcodes.n_cells, cells.n_genes if wanted is None else len(wanted))
        denoiser = self.prepare(called, wanted, embeds=False)
        denoiser.warn()
        return called.over_barcodes(denoiser.collect(cells, client=client, progress=self.runtime.progress).means)

    def embed(self, data: Data, *, batch: Batch = None, integrate: bool = True, client: Any = None) -> np.ndarray:
        """A few numbers for each cell (cells, dimensions), for neighbours, clusters and layouts.

        Batch effects are taken out, unless `integrate` is False, and a new sample is placed among the training cells.
        Empty droplets get zeros.
        """
        if not self.contract.abilities.embeds:
            raise DenotaError(f"Method {self.method!r} gives no embedding of cells. The default method does.")
        called = self.call_cells(data, batch, client=client)
        denoiser = self._for_genes(called.cells)
        if integrate:
            denoiser = self._for_samples(denoiser, called, embeds=True)
        denoiser.warn()
        parts = denoiser.over_blocks(denoiser.embed, called.cells, client=client)
        return called.over_barcodes(np.vstack([part for _, part in parts]))

    def assess(self, data: Data, *, batch: Batch = None) -> Evidence:
        """The evidence on those cells of `data` that training did not see, or `evidence_` if there are too few."""
        called = self.call_cells(data, batch)
        return self.assess_prepared(
            called.cells, self._for_samples(self._for_genes(called.cells), called, embeds=False)
        )

    def assess_prepared(self, cells: Cells, denoiser: BlockDenoiser) -> Evidence:
        """`assess`, with what `prepare` gave for `cells`."""
        index = draw_cells(cells, denoiser.batches, self.settings.max_cells, self.runtime.seed + 1)
        block = read_molecules(cells, index, denoiser.batches, umis=denoiser.umis)
        block = block[~self._recognise(denoiser.over_own_genes(block))]
        if not (self.contract.abilities.new_cells and is_enough(block.counts)):
            found = np.flatnonzero(denoiser.targets >= 0)
            table = pd.DataFrame(self._gene_evidence[denoiser.targets[found]], found, GENE_COLUMNS)
            return replace(self.evidence_, genes=over_genes(table, cells.var.index))
        split = split_cells(block, len(self.samples_.names), self.runtime.seed, umis=denoiser.umis)
        on_split = replace(denoiser, targets=denoiser.targets[split.genes], wanted=None, embeds=False)
        with own_threads(self._side_by_side):
            return assess(on_split, Trial.of(split, self.runtime), cells.var.index, self.evidence_.curves)

    def call_cells(
        self,
        data: Data | CalledCells,
        batch: Batch,
        *,
        training: bool = False,
        sheet: Sheet | None = None,
        client: Any = None,
    ) -> CalledCells:
        """The cells and samples of `data`. A trained model looks first for the column that it was trained with."""
        if not training:
            self.check_fitted()
        if isinstance(data, CalledCells):
            check_scale(data.barcodes)
            return data
        check_scale(cells := open_cells(data, genes=() if training else self.genes_.names))
        if batch is None and not training and self.samples_.column in cells.obs:
            batch = self.samples_.column
        return CalledCells.find(cells, batch, self.runtime.seed, sheet, client=client)

    def prepare(self, called: CalledCells, wanted: np.ndarray | None = None, *, embeds: bool = True) -> BlockDenoiser:
        """The first phase of denoising: the function that gives the columns `wanted` of any block of the cells."""
        denoiser = replace(self._for_samples(self._for_genes(called.cells), called, embeds=embeds), wanted=wanted)
        if not self.remove_ambient:
            return denoiser
        whole = replace(denoiser, wanted=None, embeds=False)
        with own_threads(self._side_by_side):
            ambient = called.ambient(lambda rows, counts: whole(rows, counts).means, self.runtime.seed)
        return replace(
            denoiser.noting(ambient.decisions, ambient.warnings), ambient=ambient, samples=called.sample_codes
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
            "batch": self.samples_.column,
            "batches": self.samples_.names,
            "integrates": self.samples_.atlas is not None,
            "remove_ambient": self.remove_ambient,
            "evidence": self.evidence_.summary(),
        }

    def _state(self) -> tuple[dict[str, Any], Arrays]:
        genes = self.genes_
        samples = self.samples_
        state: dict[str, Any] = {"version": __version__, "umis": self.umis_, "remove_ambient": self.remove_ambient}
        state |= {"batch": samples.column, "batches": samples.names, "unaligned": samples.unaligned}
        state |= {"genes": genes.names, "gene_checksum": genes.checksum, "gene_list": genes.gene_list}
        state |= {"evidence": self.evidence_.summary(), "curves": self.evidence_.curves.to_dict("list")}
        arrays = {"shares": genes.shares, "columns": genes.columns} | (samples.atlas.store() if samples.atlas else {})
        return state, arrays | {"trained_on": self.trained_on_, "gene_evidence": self._gene_evidence}

    def _set_state(self, state: dict[str, Any], arrays: Arrays) -> None:
        names = state["genes"]
        self.genes_ = ModelGenes(names, arrays["shares"], arrays["columns"], state["gene_checksum"], state["gene_list"])
        self.umis_, self.remove_ambient = state["umis"], state["remove_ambient"]
        self.samples_ = TrainingSamples(state["batch"], state["batches"], Atlas.load(arrays), state["unaligned"])
        self.trained_on_, self._gene_evidence = arrays["trained_on"], arrays["gene_evidence"]
        genes = pd.DataFrame(self._gene_evidence, names, GENE_COLUMNS)
        self.evidence_ = Evidence.from_summary(state["evidence"], genes, pd.DataFrame(state["curves"]))

    @property
    def _side_by_side(self) -> bool:
        return self.contract.abilities.side_by_side and self.runtime.on_cpu

    def _training_split(self, cells: Cells, batches: np.ndarray, n_batches: int) -> Split:
        abilities, limit, seed = self.contract.abilities, self.settings.max_cells, self.runtime.seed
        if not abilities.new_cells and cells.n_cells > limit:
            raise DenotaError(
                f"Method {self.method!r} trains on all cells at once, and {cells.name} has {cells.n_cells:,}, over its "
                f"limit of {limit:,}. Use the default method, or raise the setting max_cells."
            )
        if limit < FEWEST_CELLS:
            raise DenotaError(f"Setting 'max_cells' must be at least {FEWEST_CELLS}, not {limit}.")
        index = draw_cells(cells, batches, limit, seed) if abilities.new_cells else np.arange(cells.n_cells)
        umis = has_umis(cells)
        block = read_molecules(cells, index, batches, umis=umis)
        if not is_enough(block.counts):
            raise DenotaError(
                f"{cells.name} is too small to learn from. Denoising needs at least {FEWEST_CELLS} cells and "
                f"{FEWEST_GENES} genes with counts, and {FEWEST_MOLECULES} molecules."
            )
        return split_cells(block, n_batches, seed, umis=umis)

    def _on_split(self, fitted: Fitted, split: Split) -> BlockDenoiser:
        genes = np.arange(len(split.genes))
        own = genes if fitted.genes is None else fitted.genes
        restorer = self.contract.prepare(fitted.arrays, self.settings, np.ones(len(own), bool), self.runtime)
        return BlockDenoiser(restorer, len(own), pd.Index(own).get_indexer(genes), split.whole.batches, split.umis)

    def _atlas(self, fitted: Fitted, split: Split, n_batches: int) -> tuple[Atlas, list[int]]:
        block, seed = split.whole, self.runtime.seed
        if n_batches < 2:  # one sample needs no shift, so its cells are only a reference
            block = block[np.random.default_rng(seed).permutation(len(block))[:SAMPLE_CELLS]]
        return Atlas.of(self._on_split(fitted, split).embed_molecules(block), block.batches, max(n_batches, 1), seed)

    def _for_genes(self, cells: Cells) -> BlockDenoiser:
        """The model over the genes of `cells`, knowing nothing of their samples."""
        targets, decisions, warnings = self.genes_.find(cells)
        cover, found = self.genes_.cover(targets), np.isin(np.arange(len(self.genes_.names)), targets)
        lack = f"{cells.name} lacks genes that held {1 - cover:.0%} of the model's training molecules."
        restorer = self.contract.prepare(self.arrays_, self.settings, found, self.runtime)
        umis = self.umis_ and (cells.values == "whole" if cells.n_cells < PROBE_CELLS // 5 else has_umis(cells))
        denoiser = BlockDenoiser(
            restorer, len(found), targets, np.full(cells.n_cells, -1), umis, side_by_side=self._side_by_side
        )
        return denoiser.noting(decisions, (*warnings, lack) if cover < SOUND_COVER else warnings)

    def _for_samples(self, denoiser: BlockDenoiser, called: CalledCells, *, embeds: bool) -> BlockDenoiser:
        with own_threads(self._side_by_side):
            denoiser = replace(denoiser, embeds=embeds)
            return self.samples_.apply(denoiser, called, self.contract, self._recognise, self.runtime.seed)

    def _recognise(self, own: Block) -> np.ndarray:
        """Whether each of some cells, over the model's genes, was among the training cells."""
        return np.isin(fingerprints(own.counts[:, self._telling_genes()]), self.trained_on_)

    def _telling_genes(self) -> np.ndarray:
        return np.argsort(-self.genes_.shares, kind="stable")[:TELLING_GENES]
