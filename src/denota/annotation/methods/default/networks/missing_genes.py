"""Estimating the model's genes that a sample lacks from those that it has, by how they go together in the reference."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from denota.annotation.methods.default.arrays import unit_length, unit_sum
from denota.cells.arithmetic import principal_axes
from denota.model.file import Arrays

FACTORS = 48
CELLS_PER_FACTOR = 5
"""With nearly as many factors as cells, the factors would be the cells."""
PLATFORM_NOISE = 0.3
"""The variance that another platform adds to a gene, as a share of its mean square."""
SURELY_SEEN = 20
"""A gene of which every type should give this many molecules is not zero by chance."""


def fit_factors(roots: np.ndarray) -> Arrays:
    """A factor model of reference cells. It has no intercept, so it holds at any depth."""
    values = unit_length(roots)
    squares = np.square(values).mean(axis=0)
    scale = np.sqrt(squares + 0.2 * squares.mean())  # short of blowing up the genes that hardly any cell has
    values = values / scale
    axes = principal_axes(values, min(FACTORS, len(roots) // CELLS_PER_FACTOR))
    loadings = axes * np.sqrt(np.square(values @ axes).mean(axis=0))
    unexplained = (squares / scale**2 - np.vecdot(loadings, loadings)).clip(min=0)
    return {"factors.loadings": loadings * scale[:, None], "factors.noise": (unexplained + PLATFORM_NOISE) * scale**2}


def measured_genes(totals: np.ndarray, profiles: np.ndarray, found: np.ndarray) -> np.ndarray:
    """`found`, less the genes whose `totals` are zero if those were filled in, as an outer join or a probe set does.

    That shows in the genes that every type has: several are wholly absent. In another tissue more would be faint, and
    most types would lose far more of their markers.
    """
    profiles = unit_sum(profiles * found)
    least = totals.sum() * profiles.min(axis=0)
    shares = totals[least >= SURELY_SEEN] / least[least >= SURELY_SEEN]
    if (shares == 0).sum() < 3 * max(1, ((shares > 0) & (shares < 0.1)).sum()):
        return found
    markers_left = unit_sum(np.square(profiles - profiles.min(axis=0)) / (profiles + 1e-12)) @ (totals > 0)
    return found & (totals > 0) if np.median(markers_left) >= (shares > 0).mean() / 2 else found


@dataclass(frozen=True, eq=False)
class Imputation:
    measured: np.ndarray
    """The distinct lists of genes (lists, genes) that the query's samples have."""
    of_sample: np.ndarray
    """Each sample's list."""
    to_factors: np.ndarray
    """(lists, genes, factors), zero for the genes that are missing."""
    loadings: np.ndarray

    @classmethod
    def of(cls, arrays: Arrays, measured: np.ndarray) -> Self:
        """`measured` is (samples, genes)."""
        loadings = arrays["factors.loadings"]
        _, first, of_sample = np.unique([row.tobytes() for row in measured], return_index=True, return_inverse=True)
        weighted = loadings.T * (measured[first] / arrays["factors.noise"])[:, None]
        precision = np.eye(loadings.shape[1], dtype=np.float32) + weighted @ loadings
        return cls(measured[first], of_sample, np.linalg.solve(precision, weighted).mT, loadings)

    def __call__(self, roots: np.ndarray, samples: np.ndarray) -> np.ndarray:
        if self.measured.all():
            return roots
        lists, filled = self.of_sample[samples], roots.copy()
        for number in np.unique(lists):
            rows = slice(None) if len(self.measured) == 1 else lists == number
            estimates = roots[rows] @ self.to_factors[number] @ (self.loadings.T * ~self.measured[number])
            filled[rows] += estimates.clip(min=0, out=estimates)
        return filled
