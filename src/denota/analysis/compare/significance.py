"""Whether a gene is higher in a group of cells, judged from observed counts at equal depth.

A contrast is a column with a value for each cell: 1 in the group, -1 in the cells that it is held against, else 0.
Every test is one-sided, and gives p-values as genes by contrasts.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special
from scipy.sparse import csr_matrix

from denota.analysis.compare.components import DEPTH, find_components, logged, typical_depth
from denota.cells.arithmetic import cell_totals, log_scaled, scaled

STRATUM_CELLS, MOST_STRATA = 100, 10
GENE_FOLDS = 5
SPACES = (2, 8, 32)
"""Numbers of components. Few give most power for broad groups, and fine groups need many."""
LEAST_EXPLAINED = 0.05
"""Components stand in for a group only where they explain this share of its variance."""


@dataclass(frozen=True, eq=False)
class _Depth:
    """Strata of cells with about the same depth, and the measures of depth that still vary within them."""

    strata: np.ndarray
    measures: np.ndarray

    @classmethod
    def of(cls, *measures: np.ndarray) -> "_Depth":
        cells = len(measures[0])
        count = np.clip(cells // STRATUM_CELLS, 1, MOST_STRATA)
        strata = np.argsort(np.argsort(measures[0])) * count // cells
        return cls(strata, np.column_stack([np.ones(cells), *map(np.log1p, measures)]))

    def remove_from(self, columns: np.ndarray) -> np.ndarray:
        """What depth does not explain of each column."""
        residuals = np.array(columns, np.float64)
        for stratum in range(self.strata.max() + 1):
            rows = self.strata == stratum
            residuals[rows] -= self.measures[rows] @ np.linalg.lstsq(self.measures[rows], residuals[rows], 1e-6)[0]
        return np.where(np.abs(residuals) < 1e-9, 0, residuals)


def _log_scores(counts: csr_matrix, depths: np.ndarray) -> csr_matrix:
    return log_scaled(counts, typical_depth(depths), depths).astype(np.float64)


def _z_scores(scores: csr_matrix, weights: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """How far each weighted sum of each gene's scores lies above what shuffling cells within strata would give.

    The variance is each gene's own, so no distribution of counts is assumed. The sum for a rare gene in a small group
    is far from normal: its tail is taken from the Poisson variable with the same first three cumulants.
    """
    member = (np.arange(strata.max() + 1)[:, None] == strata).astype(np.float64)
    sizes = member.sum(axis=1)
    first, second, third = (scores.power(power).T @ member.T / sizes for power in (1, 2, 3))  # (genes, strata)
    variances, skews = np.maximum(second - first**2, 0), third - 3 * first * second + 2 * first**3
    variance = variances @ ((member @ weights**2) * (sizes / np.maximum(sizes - 1, 1))[:, None])
    # Only the terms that lengthen the upper tail count, since the others would hide them without shortening it.
    skew = sum(np.maximum(sign * skews, 0) @ (member @ np.maximum(sign * weights, 0) ** 3) for sign in (1, -1))
    variance = np.where(variance > 1e-9, variance, np.inf)
    z = scores.T @ weights / np.sqrt(variance)
    excess = np.maximum(z * skew / variance**1.5, 1e-4)  # the Poisson count over its mean, less 1
    return z * np.sqrt(2 * ((1 + excess) * np.log1p(excess) - excess)) / excess


def cell_test(counts: csr_matrix, contrasts: np.ndarray) -> np.ndarray:
    """For groups that were not found from these counts. Every contrast must leave out the same cells."""
    rows = np.flatnonzero(contrasts.any(axis=1))
    depths = cell_totals(counts := counts[rows])
    depth = _Depth.of(depths)
    return special.ndtr(-_z_scores(_log_scores(counts, depths), depth.remove_from(contrasts[rows]), depth.strata))


def share_beyond_depth(counts: csr_matrix, contrasts: np.ndarray) -> np.ndarray:
    """How much of each contrast `cell_test` has to work with, from 0 where depth alone gives the group away to 1."""
    rows = contrasts.any(axis=1)
    return _Depth.of(cell_totals(counts)[rows]).remove_from(contrasts[rows]).var(axis=0) / contrasts[rows].var(axis=0)


def cross_fitted_test(counts: csr_matrix, contrasts: np.ndarray, variable: np.ndarray, seed: int) -> np.ndarray:
    """For clusters found from these counts, whose genes differ between clusters even where there is only noise.

    Each gene is tested against the position of the cells in principal components of *other* genes, which share none of
    its noise, however overdispersed. The cluster only picks the direction in that space. As the gene had a part in
    making the cluster, the p-value is Scheffé's, which holds for every direction at once.
    """
    folds = np.random.default_rng(seed).permutation(counts.shape[1]) % GENE_FOLDS
    weights, logs = _balanced(contrasts), logged(counts)
    p_values = np.ones((counts.shape[1], contrasts.shape[1]))
    for fold in range(GENE_FOLDS):
        tested, others = folds == fold, (folds != fold).astype(np.float32)
        # The total is ruled by a few large genes and their noise, which the sum of logs is not.
        depths = counts @ others
        depth = _Depth.of(depths, logs @ others)
        genes = variable[~tested[variable]]
        components = find_components(scaled(counts, DEPTH, depths), genes, depths, max(SPACES), seed)
        axes = np.linalg.qr(depth.remove_from(components.scores)).Q
        scores, targets = _log_scores(counts[:, tested], depths), depth.remove_from(weights)
        for size in SPACES:
            stand_ins = depth.remove_from(axes[:, :size] @ (axes[:, :size].T @ targets))
            stand_ins[:, stand_ins.var(axis=0) < LEAST_EXPLAINED * targets.var(axis=0)] = 0
            z = np.maximum(_z_scores(scores, stand_ins, depth.strata), 0)
            p_values[tested] = np.minimum(p_values[tested], len(SPACES) * special.chdtrc(size, z**2))
    return p_values


def _balanced(contrasts: np.ndarray) -> np.ndarray:
    """Weights that take the mean of the one side from the mean of the other."""
    inside, outside = contrasts > 0, contrasts < 0
    return len(contrasts) * (inside / inside.sum(axis=0) - outside / outside.sum(axis=0))
