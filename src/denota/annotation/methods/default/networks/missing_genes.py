"""Estimating the model's genes that a query lacks from those that it has, by how they go together in the reference."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_matrix

from denota.annotation.methods.default.arrays import unit_length, unit_sum
from denota.cells.arithmetic import gene_totals, principal_axes
from denota.model.file import Arrays

FACTORS = 48
PLATFORM_NOISE = 0.3
"""The variance that another platform adds to a gene, as a share of its mean square."""


def fit_factors(roots: np.ndarray) -> Arrays:
    """A factor model of reference cells. It has no intercept, so it holds at any depth."""
    values = unit_length(roots)
    squares = np.square(values).mean(axis=0)
    scale = np.sqrt(squares + 0.2 * squares.mean())
    values = values / scale
    axes = principal_axes(values, FACTORS)
    loadings = axes * np.sqrt(np.square(values @ axes).mean(axis=0))
    unexplained = (squares / scale**2 - np.vecdot(loadings, loadings)).clip(min=0)
    return {"factors.loadings": loadings * scale[:, None], "factors.noise": (unexplained + PLATFORM_NOISE) * scale**2}


def measured_genes(sample: csr_matrix, type_means: np.ndarray, found: np.ndarray) -> np.ndarray:
    """`found`, less the genes that are zero throughout if those were filled in, as an outer join or a probe set does.

    That shows in the genes that every type has: several are wholly absent. In another tissue more would be faint, and
    most types would lose far more of their markers.
    """
    totals, profiles = gene_totals(sample), unit_sum(type_means * found)
    least = totals.sum() * profiles.min(axis=0)
    shares = totals[least >= 20] / least[least >= 20]
    if (shares == 0).sum() < 3 * max(1, ((shares > 0) & (shares < 0.1)).sum()):
        return found
    markers_left = unit_sum(np.square(profiles - profiles.min(axis=0)) / (profiles + 1e-12)) @ (totals > 0)
    return found & (totals > 0) if np.median(markers_left) >= (shares > 0).mean() / 2 else found


@dataclass(frozen=True, eq=False)
class Filling:
    to_factors: np.ndarray
    """(genes, factors), zero for the genes that are missing."""
    to_genes: np.ndarray
    """(factors, genes), zero for the others."""

    @classmethod
    def of(cls, arrays: Arrays, found: np.ndarray) -> Self:
        loadings = arrays["factors.loadings"]
        weighted = loadings * (found / arrays["factors.noise"])[:, None]
        precision = np.eye(loadings.shape[1], dtype=np.float32) + loadings.T @ weighted
        return cls(np.linalg.solve(precision, weighted.T).T, loadings.T * ~found)

    def __call__(self, roots: np.ndarray) -> np.ndarray:
        filled = roots @ self.to_factors @ self.to_genes
        return np.maximum(filled, roots, out=filled)
