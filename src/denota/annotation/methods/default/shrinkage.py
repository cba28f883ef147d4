"""How noisy groups' mean counts are, and adaptive shrinkage (Stephens 2017) of their log ratios."""

import numpy as np
from scipy.sparse import csr_matrix

from denota.cells.arithmetic import cell_totals, gene_totals, scaled, with_values

DISPERSIONS = (0.05, 10)
"""Bounds on a gene's dispersion, which a few cells estimate badly."""
PRIOR_VARIANCES = np.array([0, 0.03, 0.25, 2], np.float32)[:, None, None]
"""A ratio is truly 1, or off by about a fifth, a half or fourfold. How often each holds is learned."""
EM_STEPS = 12


def dispersions(counts: csr_matrix, groups: np.ndarray, means: np.ndarray) -> np.ndarray:
    """Each gene's negative binomial dispersion within groups, by moments. `means` are the groups' mean shares."""
    sizes, shares = np.bincount(groups), scaled(counts)
    molecule = np.bincount(groups, 1 / cell_totals(counts).clip(min=1)) / sizes  # as a share of a cell
    squares = gene_totals(with_values(shares, shares.data**2)) - sizes @ means**2
    beyond_poisson = squares - ((sizes - 1) * molecule) @ means
    return (beyond_poisson / ((sizes - 1) @ means**2).clip(min=1e-20)).clip(*DISPERSIONS).astype(np.float32)


def shrink(ratios: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """The posterior means of log ratios (groups, genes) whose sampling variances are `noise`.

    Each group gets a prior of its own, so one that differs in a few genes keeps those, and loses the noise in the rest.
    """
    variances = noise + PRIOR_VARIANCES
    squares = np.square(ratios) / variances
    likelihoods = np.exp((squares.min(axis=0) - squares) / 2) / np.sqrt(variances)
    weights = np.ones((len(PRIOR_VARIANCES), len(ratios), 1), np.float32)
    for _ in range(EM_STEPS):
        posterior = likelihoods * weights
        posterior /= posterior.sum(axis=0)
        weights = posterior.mean(axis=2, keepdims=True) + 1 / ratios.shape[1] ** 2
    return (ratios * (posterior * PRIOR_VARIANCES / variances).sum(axis=0)).astype(np.float32)
