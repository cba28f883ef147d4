"""Exact nearest neighbours. Importing scikit-learn's would add over a tenth to `annotate` with its report."""

import numpy as np

CHUNK_VALUES = 2**20
"""The distances that are held at once, so that they stay in the processor's cache."""
BUNDLE = 16
"""The nearest k points lie in the k bundles of points with the nearest members, so only those need sorting."""


def nearest(points: np.ndarray, count: int, queries: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Distances to, and positions of, the points nearest to each query, or without queries to each other point."""
    count, centre = min(count, len(points) - (queries is None)), np.mean(points, axis=0)
    known = np.asarray(points - centre, np.float32)
    bundles = -(-len(known) // BUNDLE)
    # With a 1 after each query, one product gives the squared distances, less the query's own squared length.
    targets = np.zeros((known.shape[1] + 1, BUNDLE * bundles), np.float32)
    targets[-1] = np.finfo(np.float32).max / 2
    targets[:, : len(known)] = np.vstack([-2 * known.T, np.square(known).sum(axis=1)])
    asking = points if queries is None else queries
    distances, positions = np.empty((len(asking), count), np.float32), np.empty((len(asking), count), np.intp)
    step = max(1, CHUNK_VALUES // targets.shape[1])
    for start in range(0, len(asking), step):
        chunk = np.asarray(asking[start : start + step] - centre, np.float32)
        rows = np.arange(len(chunk))[:, None]
        scores = np.column_stack([chunk, np.ones(len(chunk), np.float32)]) @ targets
        if queries is None:
            scores[rows, start + rows] = np.inf
        best = _least(scores.reshape(len(chunk), BUNDLE, bundles).min(axis=1), count)
        candidates = (best[:, None] + bundles * np.arange(BUNDLE)[:, None]).reshape(len(chunk), -1)
        found = candidates[rows, _least(scores[rows, candidates], count)]
        lengths = np.linalg.norm(known[found] - chunk[:, None], axis=2)
        order = np.argsort(lengths, axis=1)
        distances[start : start + step], positions[start : start + step] = lengths[rows, order], found[rows, order]
    return distances, positions


def _least(values: np.ndarray, count: int) -> np.ndarray:
    """The columns of each row's `count` least values, in no order."""
    return np.argpartition(values, min(count, values.shape[1]) - 1, axis=1)[:, :count]
