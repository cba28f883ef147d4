"""A query's own structure: its principal components, and small neighbourhoods of like cells among them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_matrix

from denota.annotation.methods.default.arrays import softmax, unit_length
from denota.cells.arithmetic import group_means, principal_axes

COMPONENTS = 25
CELLS_PER_COMPONENT = 5
VARIANCE_FLOOR = 0.2
"""Added to each gene's variance, as a share of the mean square, so that standardising does not blow up rare genes."""
MOST_NEIGHBOURHOODS = 200
NEIGHBOURHOOD_CELLS = 15
SMALL_QUERY_NEIGHBOURHOODS = 20
"""A small query gets up to this many of half the size, or a handful of new cells could never have one of their own."""
CONCENTRATION = 15
"""Of the von Mises-Fisher kernel by which a cell belongs to the neighbourhoods in nearly its direction."""


@dataclass(frozen=True, eq=False)
class QuerySpace:
    axes: np.ndarray
    """(genes, components), for cells of unit length."""
    origin: np.ndarray
    centres: np.ndarray
    """The direction (neighbourhoods, components) of each neighbourhood."""
    sizes: np.ndarray

    @classmethod
    def fit(cls, roots: np.ndarray) -> Self:
        values = unit_length(roots)
        centre = values.mean(axis=0)
        values -= centre
        scale = (np.square(values).mean(axis=0) + VARIANCE_FLOOR / len(centre)) ** -0.5
        values *= scale
        axes = principal_axes(values, min(COMPONENTS, len(roots) // CELLS_PER_COMPONENT))
        count = len(roots) // NEIGHBOURHOOD_CELLS
        count = min(max(count, min(2 * count, SMALL_QUERY_NEIGHBOURHOODS)), MOST_NEIGHBOURHOODS)
        directions = unit_length(values @ axes)
        centres = spherical_means(directions, count)
        sizes = np.bincount((directions @ centres.T).argmax(axis=1), minlength=len(centres)).astype(np.float32)
        return cls(scale[:, None] * axes, (centre * scale) @ axes, centres, sizes)

    def locate(self, roots: np.ndarray) -> np.ndarray:
        """Each cell's position (cells, components)."""
        return roots @ self.axes / np.sqrt(np.vecdot(roots, roots)).clip(min=1e-6)[:, None] - self.origin

    def nearest(self, positions: np.ndarray) -> np.ndarray:
        """Each cell's neighbourhood."""
        return (positions @ self.centres.T).argmax(axis=1)

    def kernel(self, positions: np.ndarray) -> np.ndarray:
        """How much each cell belongs to each neighbourhood (cells, neighbourhoods). Each row adds up to 1."""
        return softmax(unit_length(positions) @ (CONCENTRATION * self.centres.T) + np.log(self.sizes))


def without_copies(counts: csr_matrix, usable: np.ndarray) -> np.ndarray:
    """The rows that are `usable`. Where most are copies, whose structure would be rounding error, one of each."""
    rows = np.flatnonzero(usable)
    fingerprints = counts @ np.random.default_rng(0).random(counts.shape[1])
    firsts = np.unique(fingerprints[rows], return_index=True)[1]
    return rows[np.sort(firsts)] if 2 * len(firsts) < len(rows) else rows


def spherical_means(directions: np.ndarray, count: int) -> np.ndarray:
    """The centres of k-means by angle, none of them empty, from k-means++ starts so that a small group gets its own.

    Importing scikit-learn's k-means would add about half to the time of `denota annotate`.
    """
    starts, gaps = [], np.ones(len(directions))
    for draw in np.random.default_rng(0).random(count):
        chances = gaps.clip(min=1e-9).cumsum()
        starts.append(directions[chances.searchsorted(draw * chances[-1])])
        gaps = np.minimum(gaps, 1 - directions @ starts[-1])
    centres = np.stack(starts)
    for _ in range(10):
        centres = unit_length(group_means(directions, (directions @ centres.T).argmax(axis=1), count))
    return centres[np.unique((directions @ centres.T).argmax(axis=1))]
