"""Using a query's own structure to improve on the networks' answer for each cell.

Three things are estimated from a sample, in turn with the labels that they depend on: a factor for each gene, by which
the query's platform differs from the reference's; where each type lies among the query's principal components; and how
common each type is. The more a query differs from the reference, the more they count.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_matrix

from denota.annotation.methods.default.arrays import softmax
from denota.annotation.methods.default.networks.power_transform import POWER
from denota.annotation.methods.default.platform_factors import PlatformFactors, ReferenceSummary

Networks = Callable[[np.ndarray], np.ndarray]
"""From roots (cells, genes) to logits (cells, types)."""


@dataclass(frozen=True)
class Round:
    """How much each source counts beside the networks, for a query that differs fully from the reference."""

    location: float
    proportion: float
    smoothing: float
    """How far the networks' logits move towards what the principal components alone predict of them."""
    updates: int


# Proportions and smoothing favour whichever type leads, so they wait until the gene factors have settled.
ROUNDS = (*[Round(0.4, 0.3, 0.0, updates=3)] * 3, Round(0.55, 0.9, 0.6, updates=5))
FREEDOM = 50.0
"""Of the locations' t distributions. Their tails let a cell that is far from every type keep the networks' answer."""


@dataclass(frozen=True, eq=False)
class Locations:
    """A t distribution for each type among the principal components, all with one covariance."""

    precision: np.ndarray
    slopes: np.ndarray
    intercepts: np.ndarray
    support: np.ndarray
    """Near 0 for a type with no cells in the sample: nothing is known of where it lies, so nothing tells against it."""

    @classmethod
    def fit(cls, positions: np.ndarray, membership: np.ndarray) -> Self:
        sizes = membership.sum(axis=0) + 1e-6
        means = membership.T @ positions / sizes[:, None]
        covariance = (positions.T @ positions - (means.T * sizes) @ means) / len(positions)
        precision = np.linalg.inv(covariance + 1e-3 * np.eye(len(covariance), dtype=np.float32))
        slopes = precision @ means.T
        return cls(precision, slopes, -np.vecdot(means, slopes.T) / 2, sizes / (sizes + 1))

    def evidence(self, positions: np.ndarray) -> np.ndarray:
        """Log likelihoods (cells, types)."""
        fit = positions @ self.slopes + self.intercepts
        best = fit.max(axis=1, keepdims=True)
        nearest = (np.vecdot(positions @ self.precision, positions)[:, None] - 2 * best).clip(min=0)
        return -(FREEDOM + positions.shape[1]) / 2 * np.log1p(2 * (best - fit) * self.support / (FREEDOM + nearest))


@dataclass(frozen=True, eq=False)
class Refinement:
    """The fitted state. Applying it to a cell needs no other cell."""

    shift: float
    """From 0, for a query that differs from the reference only by sampling noise, to 1."""
    gene_scale: np.ndarray
    trend: np.ndarray
    """From a position to the logits that are typical there (components, types)."""
    mean_logits: np.ndarray
    locations: Locations
    proportions: np.ndarray
    """The log of how much commoner each type is in the query than it was in training."""
    weights: Round

    def combine(self, logits: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """Refined logits, from those that the networks give for `roots * gene_scale`."""
        weights = self.weights
        smoothing = weights.smoothing * self.shift * (positions @ self.trend + self.mean_logits - logits)
        structure = weights.location * self.locations.evidence(positions) + weights.proportion * self.proportions
        return logits + smoothing + (0.1 + 0.9 * self.shift) * structure


def fit_refinement(
    networks: Networks,
    counts: csr_matrix,
    roots: np.ndarray,
    positions: np.ndarray,
    reference: ReferenceSummary,
    shift: float | None,
) -> tuple[Refinement, np.ndarray]:
    """The state for a sample of a query, and the networks' logits under it. `shift` is measured unless given."""
    platform = PlatformFactors(counts, reference)
    refined = networks(roots)
    for weights in ROUNDS:
        log_factors, measured = platform.estimate(softmax(refined))
        gene_scale = np.exp(-POWER * log_factors)
        logits = networks(roots * gene_scale)
        trend = positions.T @ logits / np.square(positions).sum(axis=0).clip(min=1e-3)[:, None]
        settled = measured if shift is None else shift, gene_scale, trend, logits.mean(axis=0)
        for _ in range(weights.updates):
            membership = softmax(refined)
            # The floor keeps a rare type within reach of its cells.
            proportions = np.log((membership.mean(axis=0) + 0.02) / (reference.prior + 0.02))
            state = Refinement(*settled, Locations.fit(positions, membership), proportions, weights)
            refined = state.combine(logits, positions)
    return state, logits
