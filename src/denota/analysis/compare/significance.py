"""Whether a gene is higher in a group of cells, judged from observed counts at equal depth.

A contrast is a column with a value for each cell: 1 in the group, -1 in the cells that it is held against, else 0.
Every test is one-sided, and gives p-values as genes by contrasts.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special
from scipy.sparse import csr_matrix

from denota.analysis.compare.components import (
    DEPTH,
    find_components,
    typical_depth,
)
from denota.cells.arithmetic import cell_totals, log_scaled, scaled, with_values
from denota.cells.matrix import spans

STRATUM_CELLS, MOST_STRATA = 100, 10
GENE_FOLDS = 5
SPACES = (2, 8, 32)
"""Numbers of components. Few give most power for broad groups, and fine groups need many."""
LEAST_EXPLAINED = 0.05
"""Components stand in for a group only where they explain this share of its variance."""
CELLS_A_COMPONENT = 10
MARKER_SETS, CHANCE = (5, 10, 20, 50), 0.001
"""How many of the best markers are checked for varying together, and how often noise may pass that check."""
WHOLLY_EXPLAINED = 0.85
"""Where other genes explain this share of a group, the tested ones had no part in making it."""
GENES_AT_ONCE = 6000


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
    depths = cell_totals(counts := _at(counts, rows))
    depth = _Depth.of(depths)
    weights, p_values = depth.remove_from(contrasts[rows]), np.empty((counts.shape[1], contrasts.shape[1]))
    for genes in spans(counts.shape[1], GENES_AT_ONCE):
        p_values[genes] = special.ndtr(-_z_scores(_log_scores(counts[:, genes], depths), weights, depth.strata))
    return p_values


def share_beyond_depth(counts: csr_matrix, contrasts: np.ndarray) -> np.ndarray:
    """How much of each contrast `cell_test` has to work with, from 0 where depth alone gives the group away to 1."""
    rows = contrasts.any(axis=1)
    return _Depth.of(cell_totals(counts)[rows]).remove_from(contrasts[rows]).var(axis=0) / contrasts[rows].var(axis=0)


def markers_covary(counts: csr_matrix, contrasts: np.ndarray, p_values: np.ndarray) -> bool:
    """Whether the best markers of two groups vary together more than any set of independent genes would by chance.

    The markers of a cluster of noise do not. Where they do, real structure divides the cells, whoever divided them.
    The limit is a chi-squared tail (Laurent and Massart 2000) that allows for every choice of genes and signs.
    """
    rows = np.flatnonzero(contrasts.any(axis=1))
    depths = cell_totals(counts := _at(counts, rows))
    best = np.argsort(p_values.min(axis=1), kind="stable")[: max(MARKER_SETS)]
    scores = _Depth.of(depths).remove_from(_log_scores(counts[:, best], depths).toarray())
    # Clipped, so that a few cells with a burst of two genes are not taken for structure.
    scores = np.clip(scores / np.maximum(scores.std(axis=0), 1e-9), -3, 3)
    scores *= np.where(p_values[best, 0] <= p_values[best, 1], 1, -1)
    for size in (min(size, len(best)) for size in MARKER_SETS):
        choices = (size * np.log(2 * np.e * counts.shape[1] / size) - np.log(CHANCE)) / len(rows)
        apart = scores[:, :size].var(axis=0).sum()
        if scores[:, :size].sum(axis=1).var() > apart * (1 + 2 * np.sqrt(choices) + 2 * choices):
            return True
    return False


def _share_explained(targets: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The adjusted R² of each target."""
    targets, axes = targets - targets.mean(axis=0), np.linalg.qr(scores - scores.mean(axis=0)).Q
    explained = np.square(axes.T @ targets).sum(axis=0) / np.maximum(np.square(targets).sum(axis=0), 1e-12)
    chance = min(axes.shape[1] / len(axes), 0.9)
    return (explained - chance) / (1 - chance)


def cross_fitted_test(
    counts: csr_matrix, contrasts: np.ndarray, variable: np.ndarray, seed: int, *, given: bool = False
) -> np.ndarray:
    """For clusters found from these counts, whose genes differ between clusters even where there is only noise.

    Each gene is tested against the position of the cells in principal components of *other* genes, which share none of
    its noise, however overdispersed. The cluster only picks the direction in that space. As the gene had a part in
    making the cluster, the p-value is Scheffé's, which holds for every direction at once. For a `given` group
    that the other genes reproduce by themselves it is 0, which leaves the decision to the plain test.
    """
    folds = np.random.default_rng(seed).permutation(counts.shape[1]) % GENE_FOLDS
    weights, rows = _balanced(contrasts), contrasts.any(axis=1)
    p_values = np.ones((counts.shape[1], contrasts.shape[1]))
    others = (folds[:, None] != np.arange(GENE_FOLDS)).astype(np.float32)
    # The total is ruled by a few large genes and their noise, which the sum of logs is not.
    totals, log_totals = counts @ others, with_values(counts, np.log1p(counts.data)) @ others
    for fold in range(GENE_FOLDS):
        tested, depths = folds == fold, totals[:, fold]
        depth = _Depth.of(depths, log_totals[:, fold])
        genes = variable[~tested[variable]]
        components = find_components(scaled(counts[:, genes], DEPTH, depths), genes, depths, max(SPACES))
        axes = np.linalg.qr(depth.remove_from(components.scores)).Q
        scores, targets = _log_scores(counts[:, tested], depths), depth.remove_from(weights)
        for size in SPACES:
            stand_ins = depth.remove_from(axes[:, :size] @ (axes[:, :size].T @ targets))
            explained = np.flatnonzero(stand_ins.var(axis=0) >= LEAST_EXPLAINED * targets.var(axis=0))
            z = _z_scores(scores, stand_ins[:, explained], depth.strata)
            gene, column = np.nonzero(z > np.sqrt(special.chdtri(size, 1 / len(SPACES))))  # the others' p-value is 1
            entries = np.flatnonzero(tested)[gene], explained[column]
            p_values[entries] = np.minimum(p_values[entries], len(SPACES) * special.chdtrc(size, z[gene, column] ** 2))
        if given:
            leading = components.scores[rows, : max(1, rows.sum() // CELLS_A_COMPONENT)]
            p_values[np.ix_(tested, _share_explained(contrasts[rows], leading) >= WHOLLY_EXPLAINED)] = 0
    return p_values


def _at(counts: csr_matrix, rows: np.ndarray) -> csr_matrix:
    return counts if len(rows) == counts.shape[0] else counts[rows]


def _balanced(contrasts: np.ndarray) -> np.ndarray:
    """Weights that take the mean of the one side from the mean of the other."""
    inside, outside = contrasts > 0, contrasts < 0
    return len(contrasts) * (inside / inside.sum(axis=0) - outside / outside.sum(axis=0))
