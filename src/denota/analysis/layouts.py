"""Two-dimensional pictures of an embedding, and the cells that go into them."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from denota.analysis.neighbours import nearest
from denota.analysis.umap import optimise
from denota.annotation.sampling import queue_places
from denota.cells.arithmetic import principal_axes
from denota.errors import DenotaError, listing

FEWEST_CELLS = 10
MOST_DIMENSIONS = 64
LEAST_OF_A_GROUP = 15
"""Cells. Fewer than UMAP has neighbours would not form an island."""


def sample_keeping_rare(groups: ArrayLike, limit: int, seed: int, least: int = LEAST_OF_A_GROUP) -> np.ndarray:
    """The ascending positions of at most `limit` random cells, with `least` of each group where they fit."""
    codes = pd.factorize(pd.Series(groups))[0]
    if len(codes) <= limit:
        return np.arange(len(codes))
    rng = np.random.default_rng(seed)
    return np.sort(np.argsort(np.minimum(queue_places(codes, rng), least) + rng.random(len(codes)))[:limit])


def leading_components(points: np.ndarray, count: int = 50) -> np.ndarray:
    """The scores of the first principal components."""
    centred = np.asarray(points, np.float64) - np.mean(points, axis=0)
    return centred @ principal_axes(centred, count)


def pca(points: np.ndarray, seed: int) -> np.ndarray:
    """The first two principal components."""
    scores = leading_components(points, 2)
    return np.pad(scores, [(0, 0), (0, 2 - scores.shape[1])])


def tsne(points: np.ndarray, seed: int) -> np.ndarray:
    """t-SNE at perplexity 20, started from the principal components."""
    from openTSNE import TSNE, affinity, nearest_neighbors

    points = leading_components(points)
    # Left to find neighbours itself, openTSNE imports pynndescent, which compiles for longer than the layout takes.
    distances, neighbours = nearest(points, 60)
    affinities = affinity.PerplexityBasedNN(
        knn_index=nearest_neighbors.PrecomputedNeighbors(neighbours, distances / (distances.mean() or 1)),
        perplexity=distances.shape[1] / 3,
    )
    start = pca(points, seed)
    start = 1e-4 * start / (start[:, 0].std() or 1) + np.random.default_rng(seed).normal(0, 1e-6, start.shape)
    method = TSNE(early_exaggeration_iter=80, n_iter=220, theta=0.8, negative_gradient_method="bh", random_state=seed)
    return np.asarray(method.fit(affinities=affinities, initialization=start))


def umap(points: np.ndarray, seed: int) -> np.ndarray:
    """UMAP with 15 neighbours, started from the principal components."""
    points = leading_components(points) if points.shape[1] > MOST_DIMENSIONS else np.asarray(points)
    return optimise(points, pca(points, seed), seed)


LAYOUTS: dict[str, tuple[str, Callable[[np.ndarray, int], np.ndarray]]] = {
    "tsne": ("t-SNE", tsne),
    "umap": ("UMAP", umap),
    "pca": ("PCA", pca),
}


def check_layout(layout: str) -> str:
    if layout not in LAYOUTS:
        raise DenotaError(f"There is no layout {layout!r}. There are: {listing(LAYOUTS)}.")
    return layout


def lay_out(points: np.ndarray, layout: str, seed: int) -> tuple[str, np.ndarray]:
    """The name of the layout used, and each cell's place in it. A handful of cells gets PCA."""
    name, method = LAYOUTS[check_layout(layout) if len(points) >= FEWEST_CELLS else "pca"]
    return name, method(points, seed)
