"""Leiden clusters of a query, for `clusters="auto"`."""

import random

import igraph
import numpy as np
import pandas as pd

from denota.annotation.sources.query.space import QuerySpace, nearest, neighbours
from denota.cells.arithmetic import cell_totals
from denota.cells.cells import Cells
from denota.cells.mapping import map_blocks

CLUSTERED_CELLS = 5000
"""Any other cell joins the cluster of the one most like it."""
RESOLUTION = 1.5
"""Above scanpy's 1. Two clusters of one type get one label, which does no harm; two types in one cluster lose one."""


def find_clusters(cells: Cells, seed: int) -> pd.Categorical:
    """Clusters named 0, 1, ..., largest first. They owe nothing to a model, so its labels can be checked by them."""
    rows = cells.sample(CLUSTERED_CELLS, seed)
    counts = cells.take(rows)
    totals = cell_totals(counts)
    if np.count_nonzero(totals) < 3:
        return pd.Categorical(["0"] * cells.n_cells)
    space = QuerySpace.fit(counts, totals)
    directions = space.locate(counts, totals)
    members = _leiden(neighbours(directions), seed)
    if len(rows) < cells.n_cells:
        blocks = map_blocks(lambda _, block: nearest(space.locate(block, cell_totals(block)), directions), cells)
        members = members[np.concatenate([like for _, like in blocks])]
    rank = np.argsort(np.argsort(-np.bincount(members), kind="stable"))
    return pd.Categorical.from_codes(rank[members], [str(code) for code in range(members.max() + 1)])


def _leiden(near: np.ndarray, seed: int) -> np.ndarray:
    graph = igraph.Graph(len(near), np.column_stack([np.repeat(np.arange(len(near)), near.shape[1]), near.ravel()]))
    igraph.set_random_number_generator(random.Random(seed))
    try:
        return np.array(graph.community_leiden("modularity", resolution=RESOLUTION, n_iterations=3).membership)
    finally:
        igraph.set_random_number_generator(random)
