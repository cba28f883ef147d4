"""The two phases of the default method's prediction."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.sparse import csr_matrix

from denota.annotation.contract import Block, Query, Replay, Scores
from denota.annotation.methods.default.arrays import chunks_of, softmax
from denota.annotation.methods.default.classifier import Classifier
from denota.annotation.methods.default.held_out import replay
from denota.annotation.methods.default.networks.missing_genes import Imputation, measured_genes
from denota.annotation.methods.default.networks.power_transform import roots_of
from denota.annotation.methods.default.query.adaptation import Adaptation, adapt, without_factors
from denota.annotation.methods.default.query.novelty import (
    ATYPICAL,
    CELL_STANDS_OUT,
    FEWEST_TO_REFUSE,
    NOVEL,
    CellNovelty,
    novelty_of,
    reliability_of,
)
from denota.annotation.methods.default.query.silent_genes import ANOTHER_STATE, foreign_expression, silent_counts
from denota.annotation.methods.default.query.space import without_copies
from denota.cells.arithmetic import cell_totals, detected, group_sums
from denota.model.file import Arrays
from denota.model.runtime import Runtime

FEWEST_TO_ADAPT = 30
FEWEST_GENES_SHARE, FEWEST_GENES_CAP = 0.25, 10
"""A cell is too shallow with under this share of the genes in shallow reference cells, but never with this many."""
SAME_PLATFORM = 0.25
"""The largest mean log gene factor at which held-out reference cells still stand for a query's."""
MOST_SHORTFALL = 0.1
"""Nor do they if the query's mean confidence is further than this below their accuracy."""


@dataclass(frozen=True, eq=False)
class EnsembleScorer:
    classifier: Classifier
    imputation: Imputation
    embedding: tuple[np.ndarray, np.ndarray]
    """The centre and the axes that shorten the networks' codes."""
    cell_novelty: CellNovelty
    fewest_genes: np.ndarray
    """For each sample, the least that a cell must have detected."""
    reliability: float
    """How far misfit shows a new type."""
    refuses: np.ndarray
    """Whether each type is known well enough for cells that are unlike it to be novel."""
    adaptation: Adaptation | None = None
    replay: Replay | None = None

    @property
    def found(self) -> np.ndarray:
        """The model's genes that any of the query's samples has measured."""
        return self.imputation.measured.max(axis=0)

    def __call__(self, block: Block) -> Scores:
        counts, samples = block.counts, self.samples_of(block)
        chunks = [self._score(counts[rows], samples[rows]) for rows in chunks_of(counts.shape)]
        probabilities, embedding, odds, foreign = (np.concatenate(parts) for parts in zip(*chunks, strict=True))
        novelty = novelty_of(odds, self.reliability).astype(np.float32)
        shallow = self.too_shallow(counts, samples)
        novel = (novelty > NOVEL) & self.refuses[probabilities.argmax(axis=1)]
        atypical = (novelty > ATYPICAL) | (foreign > ANOTHER_STATE)
        return Scores(probabilities.astype(np.float32, copy=False), embedding, novelty, novel, shallow, atypical)

    def samples_of(self, block: Block) -> np.ndarray:
        return block.sample_codes if len(self.fewest_genes) > 1 else np.zeros(block.counts.shape[0], int)

    def too_shallow(self, counts: csr_matrix, samples: np.ndarray) -> np.ndarray:
        return cell_totals(detected(counts)) < self.fewest_genes[samples]

    def _score(self, counts: csr_matrix, samples: np.ndarray) -> tuple[np.ndarray, ...]:
        """The probabilities, the embedding, the log odds of a new type, and the expression of silent genes."""
        roots, depths = self.imputation(roots_of(counts), samples), cell_totals(counts)
        if self.adaptation is None:
            logits, codes = self.classifier(roots, depths)
            probabilities = softmax(logits)
        else:
            cells, mixture = self.adaptation.place(roots, samples), self.adaptation.mixture
            logits, codes = self.classifier(without_factors(roots, mixture.factors, cells.samples), depths)
            probabilities = mixture.probabilities(mixture(logits, cells))
        odds = self.cell_novelty(roots, counts @ self.cell_novelty.size_weights, probabilities.argmax(axis=1))
        foreign = np.zeros(len(odds))
        if self.adaptation is not None:
            foreign = cells.kernel @ self.adaptation.foreign
            odds = np.maximum(cells.kernel @ self.adaptation.novelty, odds - CELL_STANDS_OUT)
        centre, axes = self.embedding
        return probabilities, codes @ axes - centre @ axes, odds, foreign


def prepare_scorer(arrays: Arrays, settings: object, query: Query, runtime: Runtime) -> EnsembleScorer:
    """Fit all that depends on the query."""
    measured, rng, any_depth = _measured(arrays, query), np.random.default_rng(runtime.seed), np.array([np.inf])
    genes = measured.max(axis=0).sum()
    fewest_genes = arrays["fewest_genes"] * measured.mean(axis=1) * FEWEST_GENES_SHARE
    scorer = EnsembleScorer(
        Classifier.load(arrays),
        Imputation.of(arrays, measured),
        (arrays["embedding.centre"], arrays["embedding.axes"]),
        CellNovelty.of(arrays, measured.max(axis=0)),
        fewest_genes.clip(1, FEWEST_GENES_CAP),
        reliability_of(_accuracy(replay(arrays, any_depth, arrays["prior"], rng)), genes),
        arrays["type_cells"] >= FEWEST_TO_REFUSE,
    )
    if query.sample is None:
        return scorer
    samples = scorer.samples_of(query.sample)
    deep = without_copies(query.sample.counts, ~scorer.too_shallow(query.sample.counts, samples))
    if len(deep) < FEWEST_TO_ADAPT:
        return scorer
    counts, samples = query.sample.counts[deep], samples[deep]
    roots = scorer.imputation(roots_of(counts), samples)
    foreign = partial(
        foreign_expression, silent_counts(arrays, query.sample, query.find)[deep], query.sample.totals[deep]
    )
    adaptation, probabilities = adapt(arrays, scorer.classifier, counts, roots, samples, measured, foreign)

    depths = cell_totals(counts) if query.has_depth else any_depth
    held_out = replay(arrays, depths, probabilities.mean(axis=0), rng)
    return replace(
        scorer,
        cell_novelty=CellNovelty.of(arrays, scorer.found, adaptation.shared_factors),
        reliability=reliability_of(_accuracy(held_out), genes),
        adaptation=adaptation,
        replay=held_out if held_out and _stands_for(held_out, adaptation, probabilities) else None,
    )


def _measured(arrays: Arrays, query: Query) -> np.ndarray:
    """Whether each sample has measured each of the model's genes (samples, genes)."""
    if query.sample is None:
        return query.found[None]
    totals = group_sums(query.sample.counts, query.sample.sample_codes, query.n_samples)
    return np.array([measured_genes(own, arrays["type_means"], query.found) for own in totals])


def _accuracy(held_out: Replay | None) -> float:
    return 1.0 if held_out is None else float(np.average(held_out.truth == held_out.called, weights=held_out.weights))


def _stands_for(held_out: Replay, adaptation: Adaptation, probabilities: np.ndarray) -> bool:
    """Whether the query is enough like the reference for the accuracy of held-out reference cells to hold."""
    shortfall = _accuracy(held_out) - probabilities.max(axis=1).mean()
    platform = np.average(adaptation.misfit.platform, weights=adaptation.space.sizes)
    return bool(platform <= SAME_PLATFORM and shortfall <= MOST_SHORTFALL)
