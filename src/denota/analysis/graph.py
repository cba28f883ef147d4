"""The graph of nearest neighbours, and its Leiden clusters."""

import igraph
import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import cut_tree, linkage
from scipy.sparse import csr_matrix, triu

from denota.analysis.neighbours import nearest
from denota.cells.arithmetic import group_means
from denota.cells.leiden import by_size, leiden_codes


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
    return by_size(leiden_codes(graph, resolution, seed))


def merged(clusters: pd.Categorical, points: np.ndarray, count: int) -> pd.Categorical:
    """At most `count` clusters, by joining those whose centres are nearest (average linkage).

    A lower resolution would not do: modularity joins small distant clusters before it joins the halves of a large one.
    """
    if len(clusters.categories) <= count:
        return clusters
    centres = group_means(points, clusters.codes, len(clusters.categories))
    return by_size(cut_tree(linkage(centres, "average"), count).ravel()[clusters.codes])
