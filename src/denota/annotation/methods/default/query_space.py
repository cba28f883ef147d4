"""A query's own structure: its principal components, and small neighbourhoods of like cells among them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from denota.annotation.methods.default.arrays import unit_length
from denota.annotation.methods.default.networks.power_transform import MEAN_SQUARE
from denota.cells.arithmetic import group_means, principal_axes

COMPONENTS = 25
MOST_NEIGHBOURHOODS = 200
NEIGHBOURHOOD_CELLS = 15


@dataclass(frozen=True, eq=False)
class QuerySpace:
    axes: np.ndarray
    """(genes, components), for cells of unit length."""
    origin: np.ndarray
    centres: np.ndarray
    """The direction (neighbourhoods, components) of each neighbourhood."""

    @classmethod
    def fit(cls, roots: np.ndarray) -> Self:
        values = unit_length(roots)
        centre = values.mean(axis=0)
        values -= centre
        # Genes are standardised, short of blowing up those that hardly vary.
        scale = (np.square(values).mean(axis=0) + 0.05 / (MEAN_SQUARE * len(centre))) ** -0.5
        values *= scale
        axes = principal_axes(values, min(COMPONENTS, len(roots) // 5))
        # A small query gets smaller ones, or a handful of new cells could never have one of their own.
        count = min(MOST_NEIGHBOURHOODS, max(len(roots) // NEIGHBOURHOOD_CELLS, min(len(roots) // 7, 20)))
        return cls(scale[:, None] * axes, (centre * scale) @ axes, _spherical_means(unit_length(values @ axes), count))

    def locate(self, roots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The position (cells, components) and the neighbourhood of each cell."""
        positions = roots @ self.axes / np.sqrt(np.vecdot(roots, roots)).clip(min=1e-6)[:, None] - self.origin
        return positions, (positions @ self.centres.T).argmax(axis=1)


def _spherical_means(directions: np.ndarray, count: int) -> np.ndarray:
    """k-means by angle. Starts are drawn by their distance from earlier ones, so that a small group gets its own."""
    starts, gaps = [], np.ones(len(directions))
    for draw in np.random.default_rng(0).random(count):
        chances = gaps.clip(min=1e-9).cumsum()
        starts.append(directions[chances.searchsorted(draw * chances[-1])])
        gaps = np.minimum(gaps, 1 - directions @ starts[-1])
    centres = np.stack(starts)
    for _ in range(10):
        centres = unit_length(group_means(directions, (directions @ centres.T).argmax(axis=1), count))
    return centres[np.unique((directions @ centres.T).argmax(axis=1))]
