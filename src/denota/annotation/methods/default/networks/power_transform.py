"""The scale on which the annotator's networks see counts."""

import numpy as np
from scipy.sparse import csr_matrix

from denota.cells.arithmetic import with_values

POWER = 0.35
"""Counts enter as this root of themselves. It flattens as a logarithm does, yet depth stays a factor that cancels."""
MEAN_SQUARE = 0.25
"""Each cell is then scaled so that its genes have this mean square."""


def roots_of(counts: csr_matrix) -> np.ndarray:
    """The networks' input (cells, genes) for a block."""
    return with_values(counts, counts.data ** np.float32(POWER)).toarray()


def expected_roots(means: np.ndarray) -> np.ndarray:
    """Nearly the mean root of Poisson counts with these means: the mean itself where it is low, its root where high."""
    return means / (1 + means) ** np.float32(1 - POWER)
