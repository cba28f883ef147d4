"""From each cell's evidence to its type, with the default method's neighbourhoods and locations of types.

The evidence is pooled over neighbourhoods. Types that no group of cells clearly prefers are taken to be absent. The
others' locations in each sample, fitted by expectation-maximisation with the evidence as the prior, then draw the
boundaries by all variable genes.
"""

from dataclasses import dataclass

import numpy as np

from denota.annotation.contract import Block, Scores
from denota.annotation.methods.default.arrays import softmax, unit_length
from denota.annotation.methods.default.query.locations import Locations
from denota.annotation.sources.query.evidence import Evidence
from denota.annotation.sources.query.sample import Placement, QuerySample, pool, too_shallow

ROUNDS = 5
SHARPENING = 2
"""Memberships are raised to this power in fitting, so that doubtful cells do not drag a type's location."""
MOST_LOCATION = 0.7
"""Locations are fitted to the evidence's own calls, so they add at most these log-odds to a call's confidence."""
CLEAR_AGREEMENT, DOUBT = 0.9, 2.5
"""Where the types are distinct, about this share of cells would get their call from their own evidence too. Below
that, log-odds shrink by this power of the ratio. Both were chosen on the `wide` benchmark."""
NOVEL, ATYPICAL = 0.15, 0.5
"""The least fit of a cell that keeps its label, and of one that is `ok`."""
FAINTEST = 0.65
"""In a shallow query all evidence is weak, and what is typical falls with it, down to this share."""
BORROWED_CELLS = 5
"""A type's offset in a sample is estimated as if this many more cells had none."""


@dataclass(frozen=True)
class EvidenceScale:
    """How to read a kind of evidence."""

    prior: float
    """The log-odds that one unit of it is worth against the locations."""
    confidence: float
    """The log-odds that it is worth against the truth, which is less: a wrong call is wrong in all its neighbours."""
    present: float
    """A type is present if its cells prefer it to every other present type by this much, on average."""
    typical: float
    """What a type's cells usually reach."""


@dataclass(frozen=True, eq=False)
class _Whereabouts:
    locations: Locations
    log_sizes: np.ndarray

    def __call__(self, directions: np.ndarray, samples: np.ndarray) -> np.ndarray:
        return np.log(self.locations(directions, samples) + 1e-12) + self.log_sizes


@dataclass(frozen=True, eq=False)
class AdaptedScorer:
    evidence: Evidence
    placement: Placement
    around: np.ndarray
    """The mean evidence (neighbourhoods, types)."""
    present: np.ndarray
    prior: float
    confidence: np.ndarray
    """The log-odds (present types, types) that a unit of evidence gives one type over another."""
    whereabouts: _Whereabouts
    fit: np.ndarray
    """How well each present type fits each neighbourhood."""
    offsets: np.ndarray
    """How far each present type lies in each sample from its place in the study (samples, types, components)."""

    def __call__(self, block: Block) -> Scores:
        assert block.all_genes is not None
        directions, samples = self.placement(block.all_genes), block.sample_codes
        kernel = self.placement.space.kernel(directions)
        evidence, location = pool(self.evidence(block), kernel @ self.around), self.whereabouts(directions, samples)
        called = (self.prior * evidence[:, self.present] + location).argmax(axis=1)
        rows, best = np.arange(len(called)), np.flatnonzero(self.present)[called]
        logits = self.confidence[called] * (evidence - evidence[rows, best, None])
        logits[:, self.present] += (location - location[rows, called, None]).clip(min=-MOST_LOCATION)
        # An absent type's claim fades twice as fast, but stays: of two types with the same markers, neither is sure.
        logits[:, ~self.present] = 2 * logits[:, ~self.present] - MOST_LOCATION
        logits = logits.clip(max=-1e-3)
        logits[rows, best] = 0
        embedding = directions - self.offsets[samples, called]
        return judged(block, softmax(logits), embedding, np.vecdot(kernel, self.fit.T[called]))


def judged(block: Block, probabilities: np.ndarray, embedding: np.ndarray, fit: np.ndarray) -> Scores:
    """`fit` is 1 for a cell that is typical of its type, and 0 for one that has nothing of it."""
    flags = {"novel": fit < NOVEL, "atypical": fit < ATYPICAL, "shallow": too_shallow(block)}
    novelty = 1 / (1 + np.exp(4 * (fit.clip(-5, 5) - ATYPICAL)))
    return Scores(probabilities.astype(np.float32), embedding, novelty.astype(np.float32), **flags)


def adapt(
    evidence: Evidence,
    scale: EvidenceScale,
    sample: QuerySample,
    sharpness: np.ndarray | float = 1.0,
    kin: np.ndarray | None = None,
) -> AdaptedScorer:
    """`sharpness` multiplies the confidence that evidence gives one type over another (types, types).

    `kin` numbers groups of types that are expected to overlap. By default each type is its own.
    """
    own = evidence(sample.block)
    around, pooled = sample.means(own), sample.pooled(evidence)
    present = _present_types(pooled, scale.present)
    whereabouts, membership = _locate(sample, scale.prior * pooled[:, present])
    typical = np.clip(np.quantile(pooled.max(axis=1), 0.75), FAINTEST * scale.typical, scale.typical)
    reliability = _reliability(own[:, present], membership, np.flatnonzero(present) if kin is None else kin[present])
    confidence = np.broadcast_to(scale.confidence * reliability * sharpness, (len(present),) * 2)
    confidence = confidence[present].astype(np.float32)
    fit, offsets = _fit(around[:, present] / typical, membership, sample), _offsets(sample, membership)
    return AdaptedScorer(
        evidence, sample.placement, around, present, scale.prior, confidence, whereabouts, fit, offsets
    )


def leads(evidence: np.ndarray, kin: np.ndarray) -> np.ndarray:
    """For each type, how far it is ahead of all that are not its `kin`, on average over the cells that prefer it."""
    called = evidence.argmax(axis=1)
    rival = np.where(kin == kin[called][:, None], evidence.min(), evidence).max(axis=1)
    # One cell more, with no lead, keeps a single odd cell from being a type.
    cells = np.bincount(called, minlength=len(kin)) + 1
    return np.bincount(called, evidence.max(axis=1) - rival, len(kin)) / cells


def _reliability(own: np.ndarray, membership: np.ndarray, kin: np.ndarray) -> float:
    """Temperature scaling without labels. Pooling makes noisy evidence look as sure as any, but where cells' own
    evidence often contradicts their neighbours', the boundaries between types are in doubt too."""
    agreement = np.mean(kin[own.argmax(axis=1)] == kin[membership.argmax(axis=1)])
    return min(1.0, float(agreement) / CLEAR_AGREEMENT) ** DOUBT


def _present_types(evidence: np.ndarray, least_lead: float) -> np.ndarray:
    """Backward elimination: an absent type only ever wins narrowly, in cells that are of a type like it."""
    present = np.unique(evidence.argmax(axis=1))
    while len(present) > 1:
        lead = leads(evidence[:, present], present)
        if lead.min() >= least_lead:
            break
        present = np.delete(present, lead.argmin())
    return np.isin(np.arange(evidence.shape[1]), present)


def _locate(sample: QuerySample, prior: np.ndarray) -> tuple[_Whereabouts, np.ndarray]:
    """Also gives the cells' memberships."""
    samples, membership = sample.block.sample_codes, softmax(SHARPENING * prior)
    for _ in range(ROUNDS):
        locations = Locations.fit(sample.directions, samples, sample.n_samples, membership)
        whereabouts = _Whereabouts(locations, np.log(membership.sum(axis=0) + 1e-6))
        membership = softmax(SHARPENING * (prior + whereabouts(sample.directions, samples)))
    return whereabouts, membership


def _fit(support: np.ndarray, membership: np.ndarray, sample: QuerySample) -> np.ndarray:
    """Evidence as a share of what is typical, less as far as a neighbourhood lies from those that have most of it.

    An unlisted type shares some markers with a listed one, but it is a population of its own.
    """
    weights = membership * support[sample.groups].clip(min=1e-3) ** 6
    directions = sample.directions - _offsets(sample, membership)[sample.block.sample_codes, membership.argmax(axis=1)]
    cores = weights.T @ directions / weights.sum(axis=0).clip(min=1e-30)[:, None]
    distance = (1 - unit_length(sample.means(directions)) @ unit_length(cores).T) / 2
    # A type that is the whole query lies at its centre, and has no direction to be far from.
    return support * (1 - distance * (2 * np.linalg.norm(cores, axis=1)).clip(max=1) ** 2)


def _offsets(sample: QuerySample, membership: np.ndarray) -> np.ndarray:
    members = (sample.block.sample_codes == number for number in range(sample.n_samples))
    parts = [(membership[rows].T @ sample.directions[rows], membership[rows].sum(axis=0)) for rows in members]
    sums, sizes = (np.stack(arrays) for arrays in zip(*parts, strict=True))
    means = sums.sum(axis=0) / (sizes.sum(axis=0)[:, None] + 1e-6)
    return (sums - sizes[..., None] * means) / (sizes[..., None] + BORROWED_CELLS)
