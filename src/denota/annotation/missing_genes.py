"""Estimating the model's genes that a query lacks from those that it has, by how they go together in the reference."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from denota.annotation.arrays import unit_length
from denota.cells.arithmetic import principal_axes
from denota.io.model_file import Arrays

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
