"""Adaptive shrinkage (Stephens 2017) of noisy log ratios."""

import numpy as np

PRIOR_VARIANCES = np.array([0, 0.03, 0.25, 2], np.float32)[:, None, None]
"""A ratio is truly 1, or off by about a fifth, a half or fourfold. How often each holds is learned."""
EM_STEPS = 12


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
