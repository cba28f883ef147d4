"""From each cell's evidence to its type, with the help of the cells that are like it.

The evidence is averaged over neighbours. Types that no group of cells clearly prefers are taken to be absent. A
Gaussian for each of the others, fitted by expectation-maximisation among the query's principal components with the
evidence as its prior, then draws the boundaries by all variable genes.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_matrix

from denota.annotation.contract import Block, Scores
from denota.annotation.sources.query.evidence import Evidence
from denota.annotation.sources.query.space import QuerySpace, averaging, nearest, neighbours, unit_rows
from denota.cells.arithmetic import cell_totals, detected

FEWEST_CELLS, MOST_CELLS = 20, 6000
"""A smaller query has no structure to learn from. The search for neighbours grows with the square of the sample."""
FEWEST_GENES = 3
"""A cell with fewer says too little of itself, whatever its neighbours are."""
OWN_SHARE = 0.2
"""A cell's own evidence counts this much, and its neighbours' the rest."""
ROUNDS = 5
CLEAR_CALLS = 4
"""A cell shapes a type's Gaussian by its probability to this power, so that doubtful cells do not drag it."""
MOST_SHAPE = 0.7
"""The Gaussians are fitted to the evidence's own calls, so they add at most these log-odds to a call's confidence."""
NOVEL, ATYPICAL = 0.15, 0.5
"""The least fit of a cell that keeps its label, and of one that is `ok`."""
_RIDGE = 1e-3


@dataclass(frozen=True)
class EvidenceScale:
    """How to read a kind of evidence."""

    prior: float
    """The log-odds that one unit of it is worth against the Gaussians."""
    confidence: float
    """The log-odds that it is worth against the truth, which is less: a wrong call is wrong in all its neighbours."""
    present: float
    """A type is present if its cells prefer it to every other present type by this much, on average."""
    typical: float
    """What a type's cells usually reach."""


@dataclass(frozen=True, eq=False)
class QuerySample:
    """The cells from which a query's structure is learned."""

    block: Block
    space: QuerySpace
    directions: np.ndarray
    smoothing: csr_matrix

    @classmethod
    def of(cls, block: Block | None) -> Self | None:
        """None if too few of the cells have counts."""
        if block is None or block.all_genes is None or len(usable := np.flatnonzero(~_shallow(block))) < FEWEST_CELLS:
            return None
        usable = usable[:: math.ceil(len(usable) / MOST_CELLS)]
        counts, totals = block.all_genes[usable], block.totals[usable]
        space = QuerySpace.fit(counts, totals)
        directions = space.locate(counts, totals)
        return cls(Block(block.counts[usable], totals), space, directions, averaging(neighbours(directions)))

    def pooled(self, evidence: Evidence) -> np.ndarray:
        own = evidence(self.block)
        return OWN_SHARE * own + (1 - OWN_SHARE) * (self.smoothing @ own)


@dataclass(frozen=True, eq=False)
class AdaptedScorer:
    evidence: Evidence
    scale: EvidenceScale
    space: QuerySpace
    directions: np.ndarray
    """Of the sample's cells. Any other cell takes the neighbours of the one most like it."""
    around: np.ndarray
    """The mean evidence (sample cells, types) of their neighbours."""
    present: np.ndarray
    confidence: np.ndarray
    """The log-odds (present types, types) that a unit of evidence gives one type over another."""
    discriminant: tuple[np.ndarray, np.ndarray]
    """The slopes (components, present types) and intercepts of the Gaussians' log densities."""
    fit: np.ndarray
    """How well each present type fits the neighbours of each of the sample's cells."""

    def __call__(self, block: Block) -> Scores:
        assert block.all_genes is not None
        directions = self.space.locate(block.all_genes, block.totals)
        like = nearest(directions, self.directions)
        evidence = OWN_SHARE * self.evidence(block) + (1 - OWN_SHARE) * self.around[like]
        shape = directions @ self.discriminant[0] + self.discriminant[1]
        called = (self.scale.prior * evidence[:, self.present] + shape).argmax(axis=1)
        rows, best = np.arange(len(called)), np.flatnonzero(self.present)[called]
        # An absent type's claim fades twice as fast, but stays: of two types with the same markers, neither is sure.
        logits = self.confidence[called] * (evidence - evidence[rows, best, None])
        logits[:, self.present] += (shape - shape[rows, called, None]).clip(min=-MOST_SHAPE)
        logits[:, ~self.present] = 2 * logits[:, ~self.present] - MOST_SHAPE
        logits = logits.clip(max=-1e-3)
        logits[rows, best] = 0
        return judged(block, softmax(logits), directions, self.fit[like, called])


def judged(block: Block, probabilities: np.ndarray, embedding: np.ndarray, fit: np.ndarray) -> Scores:
    """`fit` is 1 for a cell that is typical of its type, and 0 for one that has nothing of it."""
    flags = {"novel": fit < NOVEL, "atypical": fit < ATYPICAL, "shallow": _shallow(block)}
    novelty = 1 / (1 + np.exp(4 * (fit.clip(-5, 5) - ATYPICAL)))
    return Scores(probabilities.astype(np.float32), embedding, novelty.astype(np.float32), **flags)


def adapt(
    evidence: Evidence, scale: EvidenceScale, sample: QuerySample, sharpness: np.ndarray | float = 1.0
) -> AdaptedScorer:
    """`sharpness` multiplies the confidence that evidence gives one type over another (types, types)."""
    pooled = sample.pooled(evidence)
    present = _present_types(pooled, scale.present)
    discriminant, probabilities = _fit_gaussians(sample.directions, scale.prior * pooled[:, present])
    around = sample.smoothing @ evidence(sample.block)
    fit = _fit(around[:, present] / scale.typical, probabilities, sample)
    confidence = np.broadcast_to(scale.confidence * sharpness, (len(present),) * 2)
    state = (around, present, confidence[present].astype(np.float32), discriminant, fit)
    return AdaptedScorer(evidence, scale, sample.space, sample.directions, *state)


def leads(evidence: np.ndarray, kin: np.ndarray) -> np.ndarray:
    """For each type, how far it is ahead of all that are not its `kin`, on average over the cells that prefer it."""
    called = evidence.argmax(axis=1)
    rival = np.where(kin == kin[called][:, None], evidence.min(), evidence).max(axis=1)
    # One cell more, with no lead, keeps a single odd cell from being a type.
    cells = np.bincount(called, minlength=len(kin)) + 1
    return np.bincount(called, evidence.max(axis=1) - rival, len(kin)) / cells


def _present_types(evidence: np.ndarray, least_lead: float) -> np.ndarray:
    """Backward elimination: an absent type only ever wins narrowly, in cells that are of a type like it."""
    present = np.unique(evidence.argmax(axis=1))
    while len(present) > 1:
        lead = leads(evidence[:, present], present)
        if lead.min() >= least_lead:
            break
        present = np.delete(present, lead.argmin())
    return np.isin(np.arange(evidence.shape[1]), present)


def _fit_gaussians(directions: np.ndarray, prior: np.ndarray) -> tuple[tuple[np.ndarray, np.ndarray], np.ndarray]:
    """Linear discriminant analysis without labels. Gives its slopes and intercepts, and the cells' probabilities."""
    probabilities = softmax(prior)
    for _ in range(ROUNDS):
        weights = probabilities**CLEAR_CALLS
        sizes = weights.sum(axis=0) + 1e-6
        means = weights.T @ directions / sizes[:, None]
        spread = directions - means[probabilities.argmax(axis=1)]
        covariance = spread.T @ spread / len(spread) + _RIDGE * np.eye(spread.shape[1], dtype=np.float32)
        slopes = np.linalg.solve(covariance, means.T)
        intercepts = (np.log(sizes) - (means * slopes.T).sum(axis=1)) / 2
        probabilities = softmax(prior + directions @ slopes + intercepts)
    return (slopes, intercepts), probabilities


def _fit(support: np.ndarray, probabilities: np.ndarray, sample: QuerySample) -> np.ndarray:
    """Evidence as a share of what is typical, less as far as a cell lies from those that have the most of it.

    An unlisted type shares some markers with a listed one, but it is a population of its own.
    """
    weights = probabilities * support.clip(min=1e-3) ** 6
    cores = weights.T @ sample.directions / weights.sum(axis=0).clip(min=1e-30)[:, None]
    distance = (1 - unit_rows(sample.smoothing @ sample.directions) @ unit_rows(cores).T) / 2
    # A type that is the whole query lies at its centre, and has no direction to be far from.
    return support * (1 - distance * (2 * np.linalg.norm(cores, axis=1)).clip(max=1) ** 2)


def _shallow(block: Block) -> np.ndarray:
    return cell_totals(detected(block.counts if block.all_genes is None else block.all_genes)) < FEWEST_GENES


def softmax(logits: np.ndarray) -> np.ndarray:
    shares = np.exp(logits - logits.max(axis=1, keepdims=True))
    return shares / shares.sum(axis=1, keepdims=True)
