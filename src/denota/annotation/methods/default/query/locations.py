"""Where each type lies among a query's principal components: linear discriminant analysis within each sample."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from denota.annotation.methods.default.arrays import softmax

BORROWED_CELLS = 100
"""A sample's covariance and proportions are estimated as if it also held this many cells of the whole study."""
RIDGE = 1e-3


@dataclass(frozen=True, eq=False)
class Locations:
    """A Gaussian for each type in each sample. The types of a sample share its covariance."""

    slopes: np.ndarray
    """(samples, components, types)."""
    intercepts: np.ndarray
    support: np.ndarray
    """Near 0 for a type with no cells: nothing is known of where it lies, so nothing tells against it."""

    @classmethod
    def fit(cls, positions: np.ndarray, samples: np.ndarray, n_samples: int, membership: np.ndarray) -> Self:
        sizes = membership.sum(axis=0) + 1e-6
        means = membership.T @ positions / sizes[:, None]
        covariance = _scatter(positions, membership, means) / len(positions)
        covariance += RIDGE * np.eye(len(covariance), dtype=np.float32)
        parts = [(means, covariance)]
        if n_samples > 1:
            members = (samples == sample for sample in range(n_samples))
            parts = [_of_sample(positions[rows], membership[rows], means, covariance) for rows in members]
        means, covariances = (np.stack(arrays) for arrays in zip(*parts, strict=True))
        slopes = np.linalg.solve(covariances, means.mT)
        return cls(slopes, -np.vecdot(means, slopes.mT) / 2, sizes / (sizes + 1))

    def __call__(self, positions: np.ndarray, samples: np.ndarray) -> np.ndarray:
        """The probability of each type (cells, types), by position alone."""
        fit = self.intercepts[samples]
        for sample in np.unique(samples):
            rows = samples == sample
            fit[rows] += positions[rows] @ self.slopes[sample]
        return softmax((fit - fit.max(axis=1, keepdims=True)) * self.support)


def _of_sample(
    positions: np.ndarray, membership: np.ndarray, means: np.ndarray, covariance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The study's means and covariance, moved towards a sample's own: first all its types together, then each."""
    sizes, sums, precision = membership.sum(axis=0), membership.T @ positions, np.linalg.inv(covariance)
    means = means + _offsets(sums.sum(axis=0) - sizes @ means, sizes.sum(), precision)
    means = means + _offsets(sums - sizes[:, None] * means, sizes, precision)
    scatter = _scatter(positions, membership, means) + BORROWED_CELLS * covariance
    return means, scatter / (len(positions) + BORROWED_CELLS)


def _offsets(residuals: np.ndarray, sizes: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """The James-Stein estimates of groups' mean offsets, from the sums of their cells' `residuals`."""
    excess = np.vecdot(residuals @ precision, residuals) / (sizes + 1) / len(precision)
    return residuals * ((1 - 1 / excess.clip(min=1)) / (sizes + 1))[..., None]


def _scatter(positions: np.ndarray, membership: np.ndarray, means: np.ndarray) -> np.ndarray:
    """The sums of squares and products of cells about their types' `means`."""
    crossed = positions.T @ membership @ means
    return positions.T @ positions - crossed - crossed.T + (means.T * membership.sum(axis=0)) @ means
