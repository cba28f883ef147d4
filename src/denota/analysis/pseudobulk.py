"""Whether a gene is higher in a group, where the replicates are samples and not cells."""

import numpy as np
from scipy import optimize, special
from scipy.ndimage import uniform_filter1d
from scipy.sparse import csr_matrix

FEWEST_CELLS = 5
"""A sample takes part on a side where it has this many cells."""
FEWEST_SAMPLES = 2


def pseudobulk_test(counts: csr_matrix, contrasts: np.ndarray, samples: np.ndarray) -> np.ndarray:
    """One-sided p-values (genes, contrasts) from each sample's summed counts. NaN where a side lacks replicates.

    `samples` has a code for each cell, or -1. The test is paired where samples have cells on both sides.
    """
    return np.column_stack([_test(counts, contrast, samples) for contrast in contrasts.T])


def _test(counts: csr_matrix, contrast: np.ndarray, samples: np.ndarray) -> np.ndarray:
    rows = np.flatnonzero((contrast != 0) & (samples >= 0))
    bulks, bulk_of_cell, sizes = np.unique(
        2 * samples[rows].astype(int) + (contrast[rows] > 0), return_inverse=True, return_counts=True
    )
    sample, inside = np.divmod(bulks[sizes >= FEWEST_CELLS], 2)
    if min(inside.sum(), (1 - inside).sum()) < FEWEST_SAMPLES:
        return np.full(counts.shape[1], np.nan)
    member = csr_matrix((np.ones(len(rows)), (bulk_of_cell, rows)), shape=(len(bulks), len(contrast)))
    sums = (member[sizes >= FEWEST_CELLS] @ counts).toarray()
    if (np.bincount(sample) == 2).sum() >= FEWEST_SAMPLES:
        baselines = sample[:, None] == np.unique(sample)
    else:
        baselines = np.ones((len(sample), 1))
    p_values = np.ones(counts.shape[1])
    if (expressed := sums.sum(axis=0) >= len(sums)).any():
        p_values[expressed] = _moderated_t(_log_expression(sums[:, expressed]), np.column_stack([inside, baselines]))
    return p_values


def _log_expression(sums: np.ndarray) -> np.ndarray:
    """Log counts at a common depth. Depth is a median ratio, so that a few large genes do not shift all the others."""
    high = sums[:, sums.sum(axis=0) >= np.quantile(sums.sum(axis=0), 0.75)]
    log_depths = np.median(np.log(high + 0.5) - np.log(high + 0.5).mean(axis=0), axis=1)
    # The same offset at every depth, or a gene that no sample has would look higher in the shallow ones.
    return np.log(sums / np.exp(log_depths - log_depths.min())[:, None] + 0.5)


def _moderated_t(values: np.ndarray, design: np.ndarray) -> np.ndarray:
    """The p-value of the first coefficient, with variances shrunk towards their trend (Smyth 2004; limma-trend)."""
    inverse = np.linalg.pinv(design)
    freedom = len(design) - design.shape[1]
    variances = ((values - design @ (inverse @ values)) ** 2).sum(axis=0) / freedom
    prior, prior_freedom = _variance_prior(variances, values.mean(axis=0), freedom)
    shrunk = (freedom * variances + prior_freedom * prior) / (freedom + prior_freedom)
    return special.stdtr(freedom + prior_freedom, -(inverse[0] @ values) / np.sqrt(shrunk * (inverse[0] ** 2).sum()))


def _variance_prior(variances: np.ndarray, means: np.ndarray, freedom: int) -> tuple[np.ndarray, float]:
    """Each gene's expected variance, and the degrees of freedom that the spread of variances around it allows."""

    def log_bias(degrees: float) -> float:
        return special.digamma(degrees / 2) - np.log(degrees / 2)

    logs = np.log(np.maximum(variances, 1e-5 * np.median(variances) + 1e-12)) - log_bias(freedom)
    order, trend = np.argsort(means), np.empty(len(means))
    trend[order] = uniform_filter1d(logs[order], max(50, len(means) // 20))
    least, most = 0.1, 50
    spread = np.var(logs - trend) - special.polygamma(1, freedom / 2)
    spread = np.clip(spread, special.polygamma(1, most / 2), special.polygamma(1, least / 2))
    prior_freedom = optimize.brentq(lambda degrees: special.polygamma(1, degrees / 2) - spread, least / 2, 2 * most)
    return np.exp(trend + log_bias(prior_freedom)), prior_freedom
