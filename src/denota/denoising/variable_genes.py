"""Choosing the genes that vary between cells."""

import numpy as np
from scipy.sparse import csr_matrix

from denota.cells.arithmetic import cell_totals, gene_moments, gene_totals, with_values


def variable_genes(counts: csr_matrix, limit: int) -> np.ndarray:
    """The ascending positions of the genes about which there is most to learn.

    That is a gene's molecules times log(1 + its squared coefficient of variation, net of Poisson noise).
    """
    depths, totals = cell_totals(counts).astype(float), gene_totals(counts)
    pairs = gene_totals(with_values(counts, counts.data * np.maximum(counts.data - 1, 0)))
    expected = (totals / depths.sum()) ** 2 * (depths**2).sum()
    worth = totals * np.log(np.maximum(pairs / np.maximum(expected, 1e-12), 1))
    return np.sort(np.argsort(-worth, kind="stable")[:limit])


def standardised_variances(counts: csr_matrix) -> np.ndarray:
    """Each gene's variance in units of the trend at its mean, with outliers clipped: Seurat's `vst` criterion."""
    n_cells = counts.shape[0]
    means, spreads = gene_moments(counts)
    variances = spreads**2 * n_cells / (n_cells - 1)
    varying = variances > 0
    expected = np.full(len(means), np.inf)
    if varying.any():
        expected[varying] = np.exp(_loess(np.log(means[varying]), np.log(variances[varying])))
    clipped = np.minimum(counts.data, (means + np.sqrt(n_cells * expected))[counts.indices])
    squares = gene_totals(with_values(counts, clipped * (clipped - 2 * means[counts.indices]))) + n_cells * means**2
    return squares / (n_cells - 1) / expected


def _loess(x: np.ndarray, y: np.ndarray, span: float = 0.3) -> np.ndarray:
    """Local quadratic fits with tricube weights, at a hundred knots."""
    knots, fits = np.linspace(x.min(), x.max(), 100), []
    for knot in knots:
        offsets = x - knot
        reach = 1.001 * np.quantile(np.abs(offsets), span) + 1e-9
        roots = np.maximum(1 - np.abs(offsets / reach) ** 3, 0) ** 1.5
        # Around the local mean, so that a knot among genes of one abundance gets their value.
        level = np.average(y, weights=roots**2)
        fits.append(level + np.linalg.lstsq(np.vander(offsets, 3) * roots[:, None], (y - level) * roots)[0][-1])
    return np.interp(x, knots, fits)
