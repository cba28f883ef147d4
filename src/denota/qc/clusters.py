"""Coarse clusters of a sample of cells, whose mean profiles stand in for its cell types."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_matrix

from denota.cells.arithmetic import (
    cell_totals,
    gene_totals,
    k_means,
    principal_axes,
    with_values,
)

GENES = 700
COMPONENTS = 30
RANKING_VALUES = 1_000_000
"""Genes are ranked on enough cells to hold this many counts, since more change the choice little."""
PRIOR_COUNTS = 100
"""Molecules of the pooled profile that each cluster's profile gets."""


def variable_genes(counts: csr_matrix, limit: int = GENES) -> np.ndarray:
    """The ascending positions of the genes of highest Poisson deviance."""
    if counts.shape[1] <= limit:
        return np.arange(counts.shape[1])
    counts = counts[:: 1 + counts.nnz // RANKING_VALUES]
    totals = gene_totals(counts)
    shares = counts.data / np.repeat(np.maximum(cell_totals(counts), 1e-9), np.diff(counts.indptr))
    own = gene_totals(with_values(counts, counts.data * np.log(np.maximum(shares, 1e-12))))
    deviance = own - totals * np.log(np.maximum(totals, 1e-9) / max(totals.sum(), 1e-9))
    return np.sort(np.argsort(-deviance, kind="stable")[:limit])


@dataclass(frozen=True, eq=False)
class Components:
    """Principal components of the square roots of a cell's shares of its library size."""

    axes: np.ndarray
    centre: np.ndarray

    @classmethod
    def fit(cls, counts: np.ndarray, depths: np.ndarray) -> Self:
        roots = np.sqrt(counts / depths[:, None])
        mean = roots.mean(axis=0)
        roots -= mean
        axes = principal_axes(roots, COMPONENTS, rounds=2)
        return cls(axes, mean @ axes)

    def __call__(self, roots: np.ndarray, depths: np.ndarray) -> np.ndarray:
        """Of the square roots of counts."""
        return roots @ self.axes / np.sqrt(depths)[:, None] - self.centre


def cluster_cells(counts: csr_matrix, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The variable genes, and a cluster for each cell."""
    genes, depths = variable_genes(counts), np.maximum(cell_totals(counts), 1)
    dense = counts[:, genes].toarray()
    return genes, k_means(Components.fit(dense, depths)(np.sqrt(dense), depths), count, rng)


def smoothed(sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The profile of each row of summed counts, and the pooled profile. No gene is impossible in either."""
    pooled = sums.sum(axis=0) + 1 / PRIOR_COUNTS
    pooled /= pooled.sum()
    profiles = sums + PRIOR_COUNTS * pooled
    return profiles / profiles.sum(axis=1, keepdims=True), pooled
