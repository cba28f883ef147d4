"""Leiden clusters of a query, for `clusters="auto"`."""

import igraph
import numpy as np
import pandas as pd

from denota.annotation.sources.query.sample import FEWEST_CELLS, Placement
from denota.cells.cells import Cells
from denota.cells.leiden import by_size, leiden_codes
from denota.cells.mapping import map_blocks
from denota.cells.matrix import spans

CLUSTERED_CELLS = 5000
"""Any other cell joins the cluster of the one most like it."""
NEIGHBOURS = 15
RESOLUTION = 1.5
"""Above scanpy's 1. Two clusters of one type get one label, which does no harm; two types in one cluster lose one."""


def find_clusters(cells: Cells, seed: int) -> pd.Categorical:
    """Clusters named 0, 1, ..., largest first. They owe nothing to a model, so its labels can be checked by them."""
    rows = cells.sample(CLUSTERED_CELLS, seed)
    counts = cells.take(rows)
    if np.count_nonzero(np.diff(counts.indptr)) < FEWEST_CELLS:
        return pd.Categorical(["0"] * cells.n_cells)
    place = Placement.fit(counts)
    directions = place(counts)
    members = _leiden(_most_like(directions, directions, min(NEIGHBOURS, len(rows) // 5)), seed)
    if len(rows) < cells.n_cells:
        blocks = map_blocks(lambda _, block: _most_like(place(block), directions, 1), cells, side_by_side=True)
        members = members[np.concatenate([like[:, 0] for _, like in blocks])]
    return by_size(members)


def _most_like(directions: np.ndarray, known: np.ndarray, count: int) -> np.ndarray:
    """Positions (cells, count) among those `known`. A few rows at a time, whose similarities then stay in cache."""
    chunks = (directions[rows] @ known.T for rows in spans(len(directions), 256))
    if count == 1:
        return np.concatenate([alike.argmax(axis=1) for alike in chunks])[:, None]
    return np.concatenate([np.argpartition(alike, -count, axis=1)[:, -count:].copy() for alike in chunks])


def _leiden(near: np.ndarray, seed: int) -> np.ndarray:
    graph = igraph.Graph(len(near), np.column_stack([np.repeat(np.arange(len(near)), near.shape[1]), near.ravel()]))
    return leiden_codes(graph, RESOLUTION, seed)
