"""Seeded Leiden clusters of a graph of cells."""

import random

import igraph
import numpy as np
import pandas as pd


def leiden_codes(graph: igraph.Graph, resolution: float, seed: int) -> np.ndarray:
    """Each cell's cluster, by the edges' weights if they have any."""
    weights = "weight" if graph.is_weighted() else None
    # igraph takes no generator as an argument, so its own is swapped and then put back.
    igraph.set_random_number_generator(random.Random(seed))
    try:
        found = graph.community_leiden("modularity", weights=weights, resolution=resolution, n_iterations=3)
    finally:
        igraph.set_random_number_generator(random)
    return np.array(found.membership)


def by_size(membership: np.ndarray) -> pd.Categorical:
    """Clusters named 0, 1, ..., largest first."""
    rank = np.argsort(np.argsort(-np.bincount(membership), kind="stable"))
    return pd.Categorical.from_codes(rank[membership], [str(code) for code in range(len(rank))])
