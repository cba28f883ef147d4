"""Finding two batches in a query that names none, such as studies that were merged into one file."""

import numpy as np

from denota.annotation.methods.default.arrays import unit_length
from denota.annotation.methods.default.query.neighbourhoods import Pooled
from denota.cells.arithmetic import principal_axes

FEWEST_GENES = 300
"""A targeted panel has too few genes that all types share."""
FEWEST_TYPES, FEWEST_CELLS = 2, 10
"""So many types must have so many cells in both batches."""
AGREEMENT = 0.6
"""The least mean cosine between those types' differences. A batch effect moves every type the same way."""


def find_hidden_batches(pooled: Pooled, membership: np.ndarray, profiles: np.ndarray) -> np.ndarray | None:
    """Each neighbourhood's batch, 0 or 1, or None if there is only one. `membership` is (neighbourhoods, types)."""
    if (pooled.size_weights > 0).sum() < FEWEST_GENES:
        return None
    called, levels = membership.argmax(axis=1), pooled.in_units(profiles)
    in_all_types = np.quantile(pooled.log(levels), 0.25, axis=0) / np.sqrt(pooled.log(levels).max(axis=0) + 1e-3)
    residuals = (pooled.log(pooled.levels) - pooled.log(membership @ levels)) * in_all_types
    residuals -= np.average(residuals, axis=0, weights=pooled.sizes)
    direction = principal_axes(residuals * np.sqrt(pooled.sizes)[:, None], 1)[:, 0]
    # The first direction also holds differences between types. Those within types do not.
    for _ in range(2):
        batches = _two_means(residuals @ direction, pooled.sizes)
        differences = _differences(residuals, pooled.sizes, called, batches)
        if len(differences) < FEWEST_TYPES:
            return None
        direction = differences.sum(axis=0)
    agreement = (direction @ direction - len(differences)) / (len(differences) * (len(differences) - 1))
    return batches if agreement >= AGREEMENT else None


def _two_means(scores: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Which side of the best cut each of the centred `scores` is on (Otsu's method)."""
    order = np.argsort(scores)
    below, sums = np.cumsum(sizes[order])[:-1], np.cumsum((sizes * scores)[order])[:-1]
    return (scores > scores[order[np.argmax(sums**2 / (below * (sizes.sum() - below)))]]).astype(int)


def _differences(residuals: np.ndarray, sizes: np.ndarray, called: np.ndarray, batches: np.ndarray) -> np.ndarray:
    """The direction from one batch to the other, for each type that is in both."""
    of_types = (called == np.unique(called)[:, None]) * sizes
    first, second = of_types * (batches == 0), of_types * (batches == 1)
    both = np.minimum(first.sum(axis=1), second.sum(axis=1)) >= FEWEST_CELLS
    first, second = (side[both] / side[both].sum(axis=1, keepdims=True) for side in (first, second))
    return unit_length((second - first) @ residuals)
