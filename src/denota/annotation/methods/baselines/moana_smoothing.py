"""Moana's smoothing: each cell becomes the sum of its own raw counts and those of its nearest neighbours."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix
from scipy.spatial.distance import cdist

from denota.cells.arithmetic import cell_totals, fingerprints
from denota.cells.matrix import spans

CHUNK_ROWS = 256
"""The sum of many cells is nearly dense, so few are held at a time."""


@dataclass(frozen=True, eq=False)
class Round:
    embed: Callable[[csr_matrix], np.ndarray]
    positions: np.ndarray
    """The pool's cells in the embedding, as the earlier rounds left them."""
    size: int


class Smoother:
    """Finds neighbours in a fixed pool, so that a cell's result does not depend on the block that it comes in."""

    def __init__(self, pool: csr_matrix) -> None:
        self.pool = pool
        self.rounds: list[Round] = []
        self._row_of = {key: row for row, key in enumerate(fingerprints(pool))}
        self._neighbours = np.empty((pool.shape[0], 0), int)

    @property
    def size(self) -> int:
        """How many cells make up a smoothed one."""
        return self._neighbours.shape[1] + 1

    @property
    def depths(self) -> np.ndarray:
        """The counts in each smoothed cell of the pool."""
        raw = cell_totals(self.pool)
        return raw + raw[self._neighbours].sum(axis=1)

    def grow(self, embed: Callable[[csr_matrix], np.ndarray], size: int) -> None:
        """Add a round, which finds neighbourhoods of `size` among the smoothed cells as `embed` places them."""
        positions = np.concatenate([embed(part) for part in self.smoothed_pool()])
        self.rounds.append(Round(embed, positions, size))
        rows = np.arange(len(positions))
        found = [_nearest(positions[chunk], rows[chunk], self.rounds[-1]) for chunk in spans(len(rows), CHUNK_ROWS)]
        self._neighbours = np.concatenate(found)

    def smoothed_pool(self) -> Iterator[csr_matrix]:
        for chunk in spans(self.pool.shape[0], CHUNK_ROWS):
            yield self.pool[chunk] + self._sums(self._neighbours[chunk])

    def smooth(self, counts: csr_matrix) -> Iterator[csr_matrix]:
        """Any cells after every round, a few at a time."""
        for chunk in spans(counts.shape[0], CHUNK_ROWS):
            smoothed = raw = counts[chunk]
            own_rows = np.array([self._row_of.get(key, -1) for key in fingerprints(raw)])
            for step in self.rounds:
                smoothed = raw + self._sums(_nearest(step.embed(smoothed), own_rows, step))
            yield smoothed

    def _sums(self, neighbours: np.ndarray) -> csr_matrix:
        n_cells, size = neighbours.shape
        entries = (np.ones(neighbours.size, np.float32), neighbours.ravel(), np.arange(n_cells + 1) * size)
        return csr_matrix(entries, shape=(n_cells, self.pool.shape[0])) @ self.pool


def _nearest(positions: np.ndarray, own_rows: np.ndarray, step: Round) -> np.ndarray:
    """Each cell's neighbours in the pool (cells, size - 1), without the cell itself where the pool holds it."""
    distances = cdist(positions, step.positions, "sqeuclidean")
    pooled = np.flatnonzero(own_rows >= 0)
    distances[pooled, own_rows[pooled]] = np.inf
    return np.argpartition(distances, step.size - 2, axis=1)[:, : step.size - 1]
