"""Cells drawn from profiles, which any method can then train on as on a reference."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_matrix, csr_matrix

from denota.annotation.sources.profiles.reading import ProfileSource, read_profiles
from denota.cells.cells import Cells
from denota.cells.matrix import MemoryMatrix, stack
from denota.cells.source import named
from denota.options import ReadOptions

LABELS, STATES = "type", "state"
"""Columns of the cells. A type's states are numbered, so that training can hold each out whole: one that it had seen
would tell apart even two types with the same profile."""
CELLS_OF_A_TYPE, FEWEST_OF_A_TYPE, MOST_CELLS = 150, 30, 15_000
CELLS_OF_A_STATE = 10
"""Real cells vary together, and a model of cells that did not would take every state of a type for a new one."""
DEPTHS = (400, 5000)
"""The usual range of a droplet's counts. A panel gets its share of them."""
FULL_DEPTH_GENES = 1000
SHAPE = 4.0
"""Of the gamma distribution by which a gene varies between a type's states, and again between a state's cells."""
_SPARSE_MEAN = 0.3
"""Below this many counts a cell, that variation is lost in the sampling noise."""


def simulated_reference(
    profiles: ProfileSource, seed: int, options: ReadOptions | None = None
) -> tuple[Cells, dict[str, Any]]:
    """Cells whose types are in the column `LABELS`, and what a model should record of their origin."""
    read, rng = read_profiles(profiles, options), np.random.default_rng(seed)
    types = pd.Series(read.types)
    of_a_type = np.clip(MOST_CELLS // types.nunique(), FEWEST_OF_A_TYPE, CELLS_OF_A_TYPE)
    states = np.ceil(of_a_type / CELLS_OF_A_STATE / types.map(types.value_counts())).to_numpy(int)
    depths = min(1.0, len(read.genes) / FULL_DEPTH_GENES) ** 0.5 * np.geomspace(*DEPTHS, CELLS_OF_A_STATE)
    counts = stack([_draw_state(read.shares[row], depths, rng) for row in np.repeat(range(len(types)), states)])
    sizes = CELLS_OF_A_STATE * states
    obs = named(range(sizes.sum()), {LABELS: pd.Categorical(np.repeat(read.types, sizes), types.unique())})
    obs[STATES] = obs.groupby(LABELS, observed=True).cumcount() // CELLS_OF_A_STATE
    line = f"{read.name}: training on {len(obs):,} cells simulated from these profiles."
    cells = Cells(read.name, MemoryMatrix(counts), obs, named(read.genes), decisions=(*read.decisions, line))
    described = f"Expression profiles of {types.nunique():,} types, from which {len(obs):,} cells were simulated."
    return cells, {"description": described, "simulated": True, "batch": None}


def _draw_state(shares: np.ndarray, depths: np.ndarray, rng: np.random.Generator) -> csr_matrix:
    """Negative binomial counts (cells, genes). The many rare genes are dealt out by the molecule, which is quicker."""
    shares = shares * rng.gamma(SHAPE, 1 / SHAPE, len(shares))
    shares /= shares.sum()
    common = shares * depths.mean() >= _SPARSE_MEAN
    means = np.outer(depths, shares[common])
    dense = coo_matrix(rng.poisson(means * rng.gamma(SHAPE, 1 / SHAPE, means.shape)))
    rare = np.repeat(np.flatnonzero(~common), rng.poisson(shares[~common] * depths.sum()))
    rows = np.r_[dense.row, rng.choice(len(depths), len(rare), p=depths / depths.sum())]
    columns, values = np.r_[np.flatnonzero(common)[dense.col], rare], np.r_[dense.data, np.ones(len(rare))]
    return csr_matrix((values, (rows, columns)), (len(depths), len(shares)), np.float32)
