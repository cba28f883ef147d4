"""The mixture of types that is fitted to a query, by expectation-maximisation.

A cell's log odds of a type are what the classifier says of it once its sample's gene factors are divided out, plus,
as far as the query differs from the reference, what the query's own structure says: where the type lies, how common
it is, what the cell's neighbours are, and whether they have its markers.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from denota.annotation.methods.default.arrays import softmax
from denota.annotation.methods.default.query.gene_factors import FactorEstimator, GeneFactors
from denota.annotation.methods.default.query.locations import BORROWED_CELLS, Locations
from denota.annotation.methods.default.query.neighbourhoods import Pooled
from denota.cells.arithmetic import group_means

ROUNDS, UPDATES = 3, 3
"""The gene factors are estimated so many times, and after each the rest of the mixture so many."""
SHARPNESS = 1.5
"""Memberships are sharpened by this power in fitting, or a type's location would drift towards its larger sister's."""
PROPORTION_WEIGHT, NEIGHBOUR_WEIGHT, MARKER_WEIGHT = 0.6, 0.9, 5.0
"""Chosen for accuracy on the development suites. Location has the weight 1."""
EARLY = 0.5
"""Proportions and neighbours favour whichever type leads, so they count this much until the gene factors settle."""
OUTLIERS = 0.05
"""The share of cells that lie, or have neighbours, unlike their type. It bounds what either can hold against a call."""
RAREST = 0.02
"""Added to each proportion, which keeps a rare type within reach of its cells."""
OVERCOUNTING = 1.1
"""The log odds count some evidence several times over, so the temperature rises by up to this much."""
STRAYS = 0.8
"""A query's structure can make a doubtful call look sure. This times the square of the doubt goes to all types."""


@dataclass(frozen=True, eq=False)
class Placed:
    """Cells in a query's space."""

    positions: np.ndarray
    kernel: np.ndarray
    """How much each belongs to each neighbourhood."""
    samples: np.ndarray


@dataclass(frozen=True, eq=False)
class Structure:
    """What a query's other cells say of a cell's type. Applying it needs only the cell."""

    locations: Locations
    neighbours: np.ndarray
    """The mean membership (neighbourhoods, types) around each neighbourhood."""
    proportions: np.ndarray
    """(samples, types)."""
    prior: np.ndarray
    """The proportions that the classifier assumes."""

    @classmethod
    def fit(cls, cells: Placed, n_samples: int, logits: np.ndarray, prior: np.ndarray) -> Self:
        membership = softmax(SHARPNESS * logits)
        locations = Locations.fit(cells.positions, cells.samples, n_samples, membership)
        neighbours = cells.kernel.T @ membership / cells.kernel.sum(axis=0).clip(min=1e-6)[:, None]
        sizes = np.bincount(cells.samples, minlength=n_samples).astype(np.float32)[:, None]
        own = group_means(membership, cells.samples, n_samples)
        proportions = (sizes * own + BORROWED_CELLS * membership.mean(axis=0)) / (sizes + BORROWED_CELLS)
        return cls(locations, neighbours, proportions, prior)

    def __call__(self, cells: Placed, trust: float = 1.0) -> np.ndarray:
        """Log odds (cells, types)."""
        location = np.log(self.locations(cells.positions, cells.samples) + OUTLIERS)
        neighbours = np.log(cells.kernel @ self.neighbours + OUTLIERS)
        label_shift = np.log((self.proportions + RAREST) / (self.prior + RAREST))[cells.samples]
        return location + trust * (NEIGHBOUR_WEIGHT * neighbours + PROPORTION_WEIGHT * label_shift)


@dataclass(frozen=True, eq=False)
class Mixture:
    factors: GeneFactors
    structure: Structure
    markers: np.ndarray
    """Each neighbourhood's score for each type's markers."""
    doubt: float
    """How far the classifier's mean confidence in the query falls short of 1."""

    def __call__(self, logits: np.ndarray, cells: Placed, trust: float = 1.0) -> np.ndarray:
        """Log odds (cells, types), from the classifier's `logits` for the cells without their gene factors."""
        context = self.structure(cells, trust) + MARKER_WEIGHT * cells.kernel @ self.markers
        return logits + self.factors.shift * context

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        """Calibrated, from the log odds."""
        stray = STRAYS * self.factors.shift * self.doubt**2
        return (1 - stray) * softmax(logits / (1 + OVERCOUNTING * self.factors.shift)) + stray / logits.shape[1]


def fit_mixture(
    classify: Callable[[GeneFactors], np.ndarray],
    estimator: FactorEstimator,
    cells: Placed,
    pooled: Pooled,
    profiles: np.ndarray,
    prior: np.ndarray,
) -> tuple[Mixture, np.ndarray]:
    """The mixture, and the log odds of the cells that it was fitted to."""
    # Starting from the reference's composition takes out whatever all cells share, such as ambient haemoglobin.
    # Starting from the classifier's calls would take that for their type, and never leave it.
    logits = classify(estimator.estimate(np.tile(prior, (len(cells.samples), 1))))
    for number in range(ROUNDS):
        factors = estimator.estimate(softmax(logits))
        alone = classify(factors)
        doubt = 1 - float(softmax(alone).max(axis=1).mean())
        markers = pooled.marker_scores(profiles, factors.logs.mean(axis=0)) * (number > 0)
        for _ in range(UPDATES):
            mixture = Mixture(factors, Structure.fit(cells, len(factors.logs), logits, prior), markers, doubt)
            logits = mixture(alone, cells, 1.0 if number == ROUNDS - 1 else EARLY)
    return mixture, logits
