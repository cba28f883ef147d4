"""Using a query's own structure to improve on the networks' answer for each cell.

Three things are estimated from a sample, in turn with the labels that they depend on: a factor for each gene, by which
the query's platform differs from the reference's; where each type lies among the query's principal components; and how
common each type is. The more a query differs from the reference, the more they count.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from denota.nn.classifying_autoencoder import POWER

Networks = Callable[[Tensor], Tensor]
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
TAIL = 40.0
"""A location counts less than linearly against a cell beyond this many nats."""
IGNORED_SPREAD = 0.3
"""Log factors of about this size do not disturb the networks, and are as likely to come from wrong labels."""


@dataclass(frozen=True, eq=False)
class ReferenceSummary:
    profiles: Tensor
    """Each type's mean share of each gene (types, genes), zero for genes that the query lacks."""
    prior: Tensor
    """How often training showed each type."""
    cells: int


@dataclass(frozen=True, eq=False)
class Locations:
    """A Gaussian for each type among the principal components, all with one covariance."""

    slopes: Tensor
    intercepts: Tensor
    support: Tensor
    """Near 0 for a type with no cells in the sample: nothing is known of where it lies, so nothing counts against it."""

    def evidence(self, positions: Tensor) -> Tensor:
        """Log likelihoods (cells, types), with heavy tails so that a distant cell can still belong to a type."""
        fit = positions @ self.slopes + self.intercepts
        return -TAIL * torch.log1p((fit.amax(1, keepdim=True) - fit) * self.support / TAIL)


@dataclass(frozen=True, eq=False)
class Refinement:
    """The fitted state. Applying it to a cell needs no other cell."""

    shift: float
    """From 0, for a query that differs from the reference only by sampling noise, to 1."""
    gene_scale: Tensor
    trend: Tensor
    """From a position to the logits that are typical there (components, types)."""
    mean_logits: Tensor
    locations: Locations
    proportions: Tensor
    """The log of how much commoner each type is in the query than it was in training."""
    weights: Round

    def combine(self, logits: Tensor, positions: Tensor) -> Tensor:
        """Refined logits, from those that the networks give for `roots * gene_scale`."""
        smoothed = logits.lerp(positions @ self.trend + self.mean_logits, self.weights.smoothing * self.shift)
        structure = (
            self.weights.location * self.locations.evidence(positions) + self.weights.proportion * self.proportions
        )
        return smoothed + (0.3 + 0.7 * self.shift) * structure


def fit_refinement(
    networks: Networks,
    counts: Tensor,
    roots: Tensor,
    positions: Tensor,
    reference: ReferenceSummary,
    shift: float | None,
) -> tuple[Refinement, Tensor]:
    """The state for a sample of a query, and the networks' logits under it. `shift` is measured unless given."""
    platform = _Platform(counts, reference)
    refined = networks(roots)
    for weights in ROUNDS:
        log_factors, measured = platform.estimate(refined.softmax(1))
        gene_scale = (-POWER * log_factors).exp()
        logits = networks(roots * gene_scale)
        trend = positions.T @ logits / positions.square().sum(0).clamp_min(1e-3)[:, None]
        settled = measured if shift is None else shift, gene_scale, trend, logits.mean(0)
        for _ in range(weights.updates):
            membership = refined.softmax(1)
            # The floor keeps a rare type within reach of its cells.
            proportions = ((membership.mean(0) + 0.02) / (reference.prior + 0.02)).log()
            state = Refinement(*settled, _locate(positions, membership), proportions, weights)
            refined = state.combine(logits, positions)
    return state, logits


def _locate(positions: Tensor, membership: Tensor) -> Locations:
    sizes = membership.sum(0) + 1e-6
    means = membership.T @ positions / sizes[:, None]
    covariance = (positions.T @ positions - (means.T * sizes) @ means) / len(positions)
    slopes = torch.linalg.solve(covariance + 1e-3 * torch.eye(len(covariance)), means.T)
    return Locations(slopes, -(means.T * slopes).sum(0) / 2, sizes / (sizes + 1))


class _Platform:
    """Compares what a sample holds of each gene with what its types would hold in the reference."""

    PSEUDOCOUNT = 3.0

    def __init__(self, counts: Tensor, reference: ReferenceSummary) -> None:
        totals = counts.sum(1, keepdim=True).clamp_min(1e-6)
        depth = totals.median().clamp(1, 2000)
        self.counts = counts * (depth / totals)
        self.observed, self.squares = self.counts.sum(0), self.counts.square().sum(0)
        self.profiles = reference.profiles * (depth / reference.profiles.sum(1, keepdim=True).clamp_min(1e-12))
        self.measured = reference.profiles.sum(0) > 0
        self.reference_noise = 1 + len(counts) / reference.cells

    def estimate(self, membership: Tensor) -> tuple[Tensor, float]:
        """Each gene's log factor, shrunk by its own uncertainty, and how much of the disagreement is real."""
        profiles, observed = self.profiles, self.observed + self.PSEUDOCOUNT
        expected = membership.sum(0) @ profiles + self.PSEUDOCOUNT
        factors = observed / expected
        crossed = ((membership.T @ self.counts) * profiles).sum(0)
        explained = ((membership.T @ membership @ profiles) * profiles).sum(0)
        residual = self.squares - 2 * factors * crossed + factors**2 * explained
        noise = (residual / observed**2).maximum(1 / (observed + expected)) * self.reference_noise

        weights = self.measured / (noise + 0.05)
        weights /= weights.sum()
        logs = factors.log() - weights @ factors.log()
        spread = (weights @ (logs**2 - noise)).clamp_min(0)
        reliability = spread / (spread + noise)
        return logs * reliability * spread / (spread + IGNORED_SPREAD**2), float(weights @ reliability) ** 2
