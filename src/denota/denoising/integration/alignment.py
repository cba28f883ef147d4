"""Moving one sample onto reference cells, by a smooth shift fitted to mutual nearest neighbours.

The pairs are those of Haghverdi et al. 2018. The shift is a Gaussian process over small clusters of the sample, fitted
from coarse to fine. A cluster with no counterpart follows the clusters around it, so it stays apart from the reference.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_matrix
from scipy.special import softmax

from denota.cells.arithmetic import group_means, k_means

FEWEST_CELLS = 20
"""Fewer cannot tell a batch effect from their own noise."""
CELLS_A_CLUSTER, MOST_CLUSTERS = 20, 60
CELLS_A_NEIGHBOUR, FEWEST_NEIGHBOURS, MOST_NEIGHBOURS = 30, 5, 15
"""A neighbourhood has to be smaller than a type, so small samples get fewer neighbours."""
SPACING_NEIGHBOUR, LEAST_SPACING = 10, 0.05
"""A cell's spacing is the squared distance to this neighbour, plus this share of the sample's variance: denoising
can make a type far tighter than any batch effect."""
COMMON_ROUNDS = 3
LOCAL_ROUNDS = (1, 2, 2, 3, 3)
"""How many of the three scales of `_kernels` each later round may use."""
NOISE = 3.0
"""The variance of one well-matched cell's shift, in units of the kernels. Less mixes better, and blurs more types."""
FAR_PAIR = 2.0
"""A pair counts half at this many times the median squared distance of pairs, or at one spacing if that is more."""
MOST_LOCAL_SHIFT = 2.5
"""A cluster's squared shift beyond the common one, in units of its spacing. Distinct types are further apart."""
MOST_COMMON_SHIFT, MOST_WITH_A_CLOSE_FIT = 6.0, 25.0
"""The squared common shift, in units of the variance that the paired cells share. More where they fit closely."""
NO_SHIFT = 0.1
"""A squared common shift that chance explains, in units of the squared distance to that neighbour."""


@dataclass(frozen=True, eq=False)
class Shift:
    """What to add to each cell of one sample."""

    centres: np.ndarray
    """(clusters, dimensions)."""
    moves: np.ndarray
    """Of each cluster."""
    variance: float
    """The mean squared distance of a cell from its cluster's centre."""

    @classmethod
    def none(cls, dimensions: int) -> Self:
        return cls(np.zeros((1, dimensions), np.float32), np.zeros((1, dimensions), np.float32), 1.0)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return points + _memberships(points, self.centres, self.variance) @ self.moves


@dataclass(frozen=True, eq=False)
class _Pairs:
    """Mutual nearest neighbours between a sample and the reference."""

    own: np.ndarray
    other: np.ndarray
    weights: np.ndarray
    """They sum to about 1 for a cell whose neighbours are all mutual."""

    @classmethod
    def find(cls, points: np.ndarray, reference: np.ndarray, spacing: np.ndarray) -> Self:
        count = np.clip(min(len(points), len(reference)) // CELLS_A_NEIGHBOUR, FEWEST_NEIGHBOURS, MOST_NEIGHBOURS)
        distances = _squared_distances(points, reference)
        reach = np.minimum(_kth_smallest(distances, count)[:, None], _kth_smallest(distances.T.copy(), count))
        own, other = np.divmod(np.flatnonzero(distances <= reach), len(reference))
        lengths = distances[own, other] / spacing[own] + 1e-6
        return cls(own, other, 1 / (1 + (lengths / (max(FAR_PAIR * np.median(lengths), 1))) ** 4) / count)

    def pulls(self, points: np.ndarray, reference: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each cell, the weight of its pairs and the mean way to its partners."""
        links = csr_matrix((self.weights, (self.own, self.other)), shape=(len(points), len(reference)))
        weights = np.bincount(self.own, self.weights, len(points))
        return weights, links @ reference / np.maximum(weights, 1e-12)[:, None] - points

    def explain(self, shift: np.ndarray, moved: np.ndarray, reference: np.ndarray) -> bool:
        """Whether `shift` is a batch effect. Any two sorted populations can be laid over each other, so a long shift
        needs the support of structure that both sides have."""
        own, other = moved[self.own], reference[self.other]
        misfit = np.average(np.square(own - other).sum(axis=1), weights=self.weights)
        own, other = (side - np.average(side, axis=0, weights=self.weights) for side in (own, other))
        shared = np.average((own * other).sum(axis=1), weights=self.weights)
        return bool(shift @ shift < shared * (MOST_WITH_A_CLOSE_FIT if shared > misfit else MOST_COMMON_SHIFT))


def align(points: np.ndarray, reference: np.ndarray, seed: int, *, unless_mixed: bool = False) -> Shift | None:
    """The shift that brings `points` onto `reference`, or None if they have too few cells or no population in common.

    With `unless_mixed`, cells that may be a further draw from the reference stay where they are.
    """
    if min(len(points), len(reference)) < FEWEST_CELLS:
        return None
    gaps = _kth_smallest(_squared_distances(points, points), SPACING_NEIGHBOUR)
    spacing = gaps + LEAST_SPACING * points.var(axis=0).sum() + 1e-9
    common = np.zeros(points.shape[1], np.float32)
    for _ in range(COMMON_ROUNDS):
        weights, ways = _Pairs.find(points + common, reference, spacing).pulls(points, reference)
        common = np.average(ways, axis=0, weights=weights).astype(np.float32)
    if unless_mixed and common @ common < NO_SHIFT * np.median(gaps):
        return Shift.none(points.shape[1])
    pairs = _Pairs.find(points + common, reference, spacing)
    if not pairs.explain(common, points + common, reference):
        return None

    centres, variance = _k_means(points, min(len(points) // CELLS_A_CLUSTER, MOST_CLUSTERS), seed)
    members, kernels = _memberships(points, centres, variance), _kernels(points, centres, variance)
    averaging = (members / np.maximum(members.sum(axis=0), 1e-9)).T
    limits = MOST_LOCAL_SHIFT * averaging @ spacing + common @ common
    matched, local = np.ones(len(points), bool), np.zeros_like(centres)
    for step, scales in enumerate(LOCAL_ROUNDS):
        if step:
            pairs = _Pairs.find(points + common + members @ local, reference, spacing)
        weights, ways = pairs.pulls(points + common, reference)
        weights *= _overlap(members @ (averaging @ weights))
        local = _regress(members, weights * matched, ways, kernels[scales - 1])
        too_far = (averaging @ np.square(members @ local).sum(axis=1) > limits)[members.argmax(axis=1)]
        if (too_far & matched).any():
            matched &= ~too_far
            local = _regress(members, weights * matched, ways, kernels[scales - 1])
    return Shift(centres, common + local, variance)


def _overlap(paired: np.ndarray) -> np.ndarray:
    """From 0 to 1. Different types that lie side by side pair only along their edge, and that is no match."""
    return paired**2 / (paired**2 + np.quantile(paired, 0.8) ** 2 / 4 + 1e-12)


def _kernels(points: np.ndarray, centres: np.ndarray, variance: float) -> np.ndarray:
    """The prior covariances of the clusters' moves: shared by a lineage, then also by a type, then also their own."""
    distances = _squared_distances(centres, centres).astype(float)
    lineage, cell_type = np.exp(-distances / (points.var(axis=0).sum() + 1e-9)), np.exp(-distances / (3 * variance))
    return 1000 + np.cumsum([lineage, cell_type, 0.3 * np.eye(len(centres))], axis=0)  # the common shift stays free


def _regress(members: np.ndarray, weights: np.ndarray, ways: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """The posterior mean of the clusters' moves."""
    weighted = members.T * weights
    system = weighted @ members @ kernel + NOISE * np.eye(len(kernel))
    return (kernel @ np.linalg.solve(system, weighted @ ways)).astype(np.float32)


def _k_means(points: np.ndarray, count: int, seed: int) -> tuple[np.ndarray, float]:
    """The centres after three steps, and the mean squared distance left."""
    nearest = k_means(points, count, np.random.default_rng(seed), rounds=3)
    centres = group_means(points, nearest, nearest.max() + 1)
    return centres, float(_squared_distances(points, centres).min(axis=1).mean()) + 1e-9


def _memberships(points: np.ndarray, centres: np.ndarray, variance: float) -> np.ndarray:
    closeness = -2 * _squared_distances(points, centres) / variance
    # The floor keeps the weights normal numbers. Subnormal ones slow a matrix product a hundredfold.
    return softmax(np.maximum(closeness - closeness.max(axis=1, keepdims=True), -25), axis=1)


def _squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    distances = first @ (-2 * second.T)
    distances += np.square(first).sum(axis=1)[:, None]
    distances += np.square(second).sum(axis=1)
    return np.maximum(distances, 0, out=distances)


def _kth_smallest(distances: np.ndarray, k: int) -> np.ndarray:
    return np.partition(distances, k, axis=1)[:, k]
