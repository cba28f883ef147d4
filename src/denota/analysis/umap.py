"""UMAP (McInnes et al. 2018), with all edges of an epoch moved at once.

umap-learn compiles for longer than a whole report may take. Places are complex numbers here, which makes each step one
array operation.
"""

import numpy as np
from scipy.sparse import csr_matrix

from denota.analysis.neighbours import nearest

NEIGHBOURS = 15
EPOCHS = 200
REPULSIONS = 5
"""Random cells that push a cell away, for each neighbour that pulls it. These three are UMAP's usual settings."""
STEP = 0.4
"""Lower than UMAP's 1, since the pulls on a cell add up before it moves."""
START_RADIUS = 5.0
LONGEST_PUSH = 4.0
REGION_CELLS, REGION_LANDMARKS = 100, 600
"""A new cell's neighbours are sought among this many landmarks around its region's centre, and not among all."""
PLACED_BETWEEN = 5


def optimise(points: np.ndarray, start: np.ndarray, seed: int) -> np.ndarray:
    """The places (cells, 2) of `points`, from the rough ones `start`."""
    rng, cells = np.random.default_rng(seed), len(points)
    heads, tails, strengths = _fuzzy_graph(points)
    start = START_RADIUS * start / (start.std(axis=0).max() or 1) + rng.normal(0, 0.01, start.shape)
    places = (start[:, 0] + 1j * start[:, 1]).astype(np.complex64)
    for epoch in range(EPOCHS):
        due = np.flatnonzero(rng.random(len(strengths), np.float32) < strengths)
        pulled = heads[due]
        own = places[pulled]
        gaps = places[tails[due]] - own
        # The graph is symmetric, so a cell is pulled once as an edge's head and once as its tail.
        forces = gaps * (4 / (1 + _squared(gaps)))
        strangers = places[rng.integers(cells, size=len(due) + REPULSIONS)]
        for shift in range(REPULSIONS):
            gaps = own - strangers[shift : shift + len(due)]
            squares = _squared(gaps) + np.float32(1e-3)
            forces += gaps * np.minimum(2 / (squares * (1 + squares)), LONGEST_PUSH / np.sqrt(squares))
        step = STEP * (1 - epoch / EPOCHS) ** 2
        places += step * (np.bincount(pulled, forces.real, cells) + 1j * np.bincount(pulled, forces.imag, cells))
    return np.column_stack([places.real, places.imag])


def _squared(gaps: np.ndarray) -> np.ndarray:
    return gaps.real**2 + gaps.imag**2


def _fuzzy_graph(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The heads, tails and strengths of the edges. Each cell's own add up alike, however dense its surroundings."""
    distances, neighbours = nearest(points, NEIGHBOURS - 1)
    beyond = distances - distances[:, :1]
    beyond /= beyond.mean(axis=1, keepdims=True) + 1e-12
    low, high = np.zeros((len(points), 1)), np.full((len(points), 1), 16.0)
    for _ in range(16):
        width = (low + high) / 2
        strengths = np.exp(-beyond / width)
        is_wide = strengths.sum(axis=1, keepdims=True) > np.log2(NEIGHBOURS)
        low, high = np.where(is_wide, low, width), np.where(is_wide, width, high)
    starts = np.arange(len(points) + 1) * neighbours.shape[1]
    directed = csr_matrix((strengths.ravel(), neighbours.ravel(), starts), (len(points),) * 2)
    graph = (directed + directed.T - directed.multiply(directed.T)).tocoo()
    return graph.row.astype(np.intp), graph.col.astype(np.intp), graph.data.astype(np.float32)


def place_among(points: np.ndarray, landmarks: np.ndarray, places: np.ndarray) -> np.ndarray:
    """A place for each of `points`, between its nearest `landmarks`, which have `places`."""
    centres = _spread_out(landmarks, max(1, len(landmarks) // REGION_CELLS))
    regions = nearest(centres, 1, points)[1][:, 0]
    result = np.empty((len(points), 2), np.float32)
    for region, around in enumerate(nearest(landmarks, REGION_LANDMARKS, centres)[1]):
        if len(rows := np.flatnonzero(regions == region)):
            distances, found = nearest(landmarks[around], PLACED_BETWEEN, points[rows])
            near = places[around[found]]
            # A neighbour on another island would put the cell in the empty space between.
            apart = np.square(near - near[:, :1]).sum(axis=2)
            weights = 1 / ((distances + 1e-9) ** 2 * (1 + apart) ** 2)
            result[rows] = (weights[:, :, None] * near).sum(axis=1) / weights.sum(axis=1, keepdims=True)
    return result


def _spread_out(points: np.ndarray, count: int) -> np.ndarray:
    """The centres of k-means, started so that a small distant group gets one of its own."""
    from sklearn.cluster import KMeans

    distinct = np.unique(points, axis=0)
    return KMeans(min(count, len(distinct)), n_init=1, max_iter=5, random_state=0).fit(distinct).cluster_centers_
