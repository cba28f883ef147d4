"""`Evidence`: what a cell's own counts say for each type."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix

from denota.annotation.contract import Block


@dataclass(frozen=True, eq=False)
class Evidence:
    """A linear score of log counts, each cut to its gene's range. A block stays sparse throughout."""

    depth: float
    """What a cell's counts are scaled to before the logarithm."""
    floor: np.ndarray
    """Of each gene, only the part above this counts."""
    ceiling: np.ndarray
    weights: np.ndarray
    """(genes, types)."""
    bias: np.ndarray
    kept: np.ndarray | None = None
    """Where samples lack genes, the share of a whole cell's counts that each has."""
    gains: np.ndarray | None = None
    """And what makes up for those genes in each type's score (samples, types)."""

    def __call__(self, block: Block) -> np.ndarray:
        scores = self.values(block) @ self.weights
        if self.gains is not None:
            scores *= self.gains[block.sample_codes]
        return scores + self.bias

    def values(self, block: Block) -> csr_matrix:
        logged = block.counts.astype(self.weights.dtype)
        factors = self.depth / np.maximum(block.totals, 1e-12, dtype=logged.dtype)
        if self.kept is not None:
            factors *= self.kept[block.sample_codes]
        values = np.log1p(logged.data * np.repeat(factors, np.diff(logged.indptr)))
        logged.data = (np.minimum(values, self.ceiling[logged.indices]) - self.floor[logged.indices]).clip(min=0)
        return logged
