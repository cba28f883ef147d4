"""Nearest neighbours, the graph that they make, and its Leiden clusters."""

import random

import igraph
import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix, triu
from sklearn.neighbors import NearestNeighbors


def nearest(points: np.ndarray, count: int, queries: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Distances to, and positions of, the points nearest to each query, or without queries to each other point.

    The search is exact: on a bounded sample, that costs less than compiling an approximate one.
    """
    count = min(count, len(points) - (queries is None))
    return NearestNeighbors(n_neighbors=count, algorithm="brute").fit(points).kneighbors(queries)


def neighbour_graph(points: np.ndarray, neighbours: int = 20) -> igraph.Graph:
    """Cells joined to their nearest neighbours, each edge weighted by the share of neighbours that its ends share."""
    cells = len(points)
    near = np.column_stack([np.arange(cells), nearest(points, neighbours - 1)[1]])
    size = near.shape[1]
    links = csr_matrix((np.ones(near.size), near.ravel(), np.arange(cells + 1) * size), shape=(cells, cells))
    edges = triu((links @ links.T).multiply(links + links.T > 0), k=1).tocoo()
    jaccard = edges.data / (2 * size - edges.data)
    return igraph.Graph(cells, np.column_stack([edges.row, edges.col]), edge_attrs={"weight": jaccard})


def leiden(graph: igraph.Graph, resolution: float, seed: int) -> pd.Categorical:
    """Clusters named 0, 1, ..., largest first."""
    # igraph takes no generator as an argument, so its own is swapped and then put back.
    igraph.set_random_number_generator(random.Random(seed))
    try:
        found = graph.community_leiden("modularity", weights="weight", resolution=resolution, n_iterations=3)
    finally:
        igraph.set_random_number_generator(random)
    rank = np.argsort(np.argsort(-np.bincount(found.membership), kind="stable"))
    return pd.Categorical.from_codes(rank[found.membership], [str(code) for code in range(len(rank))])


def leiden_with_count(graph: igraph.Graph, count: int, seed: int) -> pd.Categorical:
    """Clusters at a resolution that gives `count` of them, or as near to that as the graph allows."""
    low, high, tried = 1e-3, 1e2, []
    for _ in range(14):
        resolution = (low * high) ** 0.5
        tried.append(leiden(graph, resolution, seed))
        if (found := len(tried[-1].categories)) == count:
            break
        low, high = (resolution, high) if found < count else (low, resolution)
    return min(tried, key=lambda clusters: abs(len(clusters.categories) - count))
