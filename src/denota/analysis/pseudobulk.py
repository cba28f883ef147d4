"""Differential expression where the replicates are samples and not cells: counts are summed for each sample.

The steps are those of an edgeR and limma analysis: a filter on expression, TMM normalisation (Robinson and Oshlack
2010), voom's precision weights (Law et al. 2014) and a moderated t-test.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix

from denota.analysis.linear_models import Design, fit, two_sided
from denota.cells.arithmetic import group_sums

FEWEST_CELLS = 5
"""A sample takes part on a side where it has this many cells. Precision weights allow for the small ones."""
FEWEST_SAMPLES = 2
FEWEST_COUNTS = 10
"""A gene is tested at the level that gives this many counts in a typical pseudobulk of the shallower side. The
number is that of edgeR's filterByExpr."""
CAUTIOUS_PRIOR_FREEDOM = 2
"""In real samples a few genes, such as chemokines and ferritin, vary far more than the others predict, and limma's
test then finds some of them between random halves of a group. The cautious test lets the others count for only this
many degrees of freedom."""
FEWEST_GENES = 10
"""Normalisation and the trend of the variance need this many."""
TRIMMED_RATIOS, TRIMMED_LEVELS = 0.3, 0.05
"""TMM's published shares to trim from each end."""
TREND_SPAN = 0.5
"""voom's published share of the genes in each local fit."""


@dataclass(frozen=True, eq=False)
class GeneTest:
    """The tested genes' positions, and their results. The tests are NaN where a gene has too few replicates."""

    genes: np.ndarray
    log2_fold: np.ndarray
    log2_cpm: np.ndarray
    t: np.ndarray
    p: np.ndarray
    """Two-sided, as limma gives it."""
    p_cautious: np.ndarray
    """No less than `p`. Adjust this one."""


NO_GENES = GeneTest(np.empty(0, int), *np.empty((5, 0)))


def add_to_sums(sums: np.ndarray, counts: csr_matrix, bulks: np.ndarray) -> None:
    """Add each cell of `counts` to the row of `sums` that `bulks` gives for it."""
    starts = np.repeat(bulks.astype(np.intp) * sums.shape[1], np.diff(counts.indptr))
    starts += counts.indices
    np.add.at(sums.reshape(-1), starts, counts.data.astype(sums.dtype, copy=False))


def are_paired(samples: np.ndarray) -> bool:
    """Whether to compare within samples, given each pseudobulk's. That sets aside those that have one side only."""
    pairs = int((np.bincount(samples) == 2).sum())
    return pairs >= FEWEST_SAMPLES and 2 * pairs >= len(samples) / 2


def differential_expression(sums: np.ndarray, design: Design, measured: np.ndarray | None = None) -> GeneTest:
    """Test each gene of `sums` (pseudobulks, genes) that has enough counts, among the pseudobulks that `measured` it.

    All genes share the library sizes, the trend of the variance and its prior, as limma's do when values are missing.
    """
    if measured is None:
        measured = np.ones((len(sums), 1), bool)
    else:
        sums = sums * measured
    replicates = np.minimum(measured[design.inside].sum(axis=0), measured[~design.inside].sum(axis=0))
    genes = np.flatnonzero(_are_expressed(sums, design.inside, replicates))
    if len(genes) < FEWEST_GENES:
        return NO_GENES
    counts, measured = sums[:, genes].astype(float), np.broadcast_to(measured, sums.shape)[:, genes].astype(float)
    # TMM compares the genes of which both pseudobulks have counts, so a missing gene does not shift it.
    log2_millions = np.log2((library_sizes(counts) + 1) / 1e6)[:, None]
    values = np.log2(counts + 0.5) - log2_millions
    plain, log2_cpm = fit(values, design, measured), np.average(values, axis=0, weights=measured)
    testable = (plain.freedom > 0) & (np.broadcast_to(replicates, sums.shape[1])[genes] >= FEWEST_SAMPLES)
    effects, tests = plain.effects, np.full((3, len(genes)), np.nan)
    if (varying := plain.freedom > 0).sum() >= FEWEST_GENES:
        trend = _lowess(log2_cpm[varying] + log2_millions.mean(), plain.variances[varying] ** 0.25)
        precisions = np.interp(plain.fitted + log2_millions, *trend).clip(min=0.05) ** -4
        weighted = fit(values, design, measured * precisions)
        t, freedom = weighted.moderated_t()
        p, cautious = two_sided(t, freedom), two_sided(*weighted.moderated_t(CAUTIOUS_PRIOR_FREEDOM))
        effects, tests = weighted.effects, np.where(testable, [t, p, np.maximum(p, cautious)], np.nan)
    kept = np.isfinite(effects)
    return GeneTest(genes[kept], effects[kept], log2_cpm[kept], *tests[:, kept])


def _are_expressed(sums: np.ndarray, inside: np.ndarray, smaller: np.ndarray) -> np.ndarray:
    """The genes that reach the least level in about as many pseudobulks as their `smaller` side has, if it has any."""
    totals = sums.sum(axis=1, dtype=float)
    typical = max(1.0, min(np.median(totals[inside]), np.median(totals[~inside])))
    reaching = (sums >= np.maximum(FEWEST_COUNTS * totals / typical, 1)[:, None]).sum(axis=0)
    # Of many samples, a gene need not be in all. The rule is that of edgeR's filterByExpr.
    return (smaller > 0) & (reaching >= np.minimum(smaller, 10 + 0.7 * (smaller - 10)))


def library_sizes(counts: np.ndarray) -> np.ndarray:
    """Each row's total, corrected by TMM so that a few large genes that change do not shift all the others."""
    totals = counts.sum(axis=1).clip(min=1)
    upper = np.quantile(counts, 0.75, axis=1) / totals
    typical = np.abs(upper - upper.mean()).argmin()
    logs = np.array([_trimmed_mean_ratio(row, counts[typical]) for row in counts])
    return totals * np.exp(logs - logs.mean())


def _trimmed_mean_ratio(counts: np.ndarray, reference: np.ndarray) -> float:
    both = (counts > 0) & (reference > 0)
    if both.sum() < FEWEST_GENES:
        return 0.0
    own, other = counts[both] / counts.sum(), reference[both] / reference.sum()
    ratios = np.log(own / other)
    kept = _central(ratios, TRIMMED_RATIOS) & _central(own * other, TRIMMED_LEVELS)
    precisions = 1 / ((1 - own) / counts[both] + (1 - other) / reference[both])
    return float(np.average(ratios[kept], weights=precisions[kept])) if kept.any() else 0.0


def _central(values: np.ndarray, trimmed: float) -> np.ndarray:
    """Whether each value's rank, the mean one among ties, is clear of both ends."""
    _, which, ties = np.unique(values, return_inverse=True, return_counts=True)
    ranks, lowest = (ties.cumsum() - (ties - 1) / 2)[which], int(len(values) * trimmed) + 1
    return (ranks >= lowest) & (ranks <= len(values) + 1 - lowest)


def _lowess(x: np.ndarray, y: np.ndarray, knots: int = 30, rounds: int = 4) -> tuple[np.ndarray, np.ndarray]:
    """Cleveland's robust local regression, at evenly spaced knots. statsmodels' takes longer to import than to run."""
    places = np.linspace(x.min(), x.max(), knots)
    offsets = x - places[:, None]
    reach = np.quantile(np.abs(offsets), TREND_SPAN, axis=1, keepdims=True) + 1e-9
    nearness = (1 - np.minimum(np.abs(offsets) / reach, 1) ** 3) ** 3
    moments = np.stack([nearness, nearness * offsets, nearness * offsets**2])
    trust = np.ones(len(x))
    for _ in range(rounds):
        (total, first, second), (level, slope) = moments @ trust, moments[:2] @ (trust * y)
        second = second + 1e-9  # a knot whose genes have one mean gets a flat line
        smooth = (level - slope * first / second) / (total - first**2 / second + 1e-12)
        errors = y - np.interp(x, places, smooth)
        trust = (1 - np.minimum(np.abs(errors) / (6 * np.median(np.abs(errors)) + 1e-12), 1) ** 2) ** 2
    return places, smooth


def pseudobulk_test(counts: csr_matrix, contrasts: np.ndarray, samples: np.ndarray) -> np.ndarray:
    """One-sided p-values (genes, contrasts) of cells in memory. NaN where a side lacks replicates.

    A contrast has 1 for a cell of the group, -1 for one that it is held against, and else 0. `samples` has a code for
    each cell, or -1.
    """
    return np.column_stack([_one_sided(counts, contrast, samples) for contrast in contrasts.T])


def _one_sided(counts: csr_matrix, contrast: np.ndarray, samples: np.ndarray) -> np.ndarray:
    bulks = np.where((contrast != 0) & (samples >= 0), 2 * samples.astype(int) + (contrast > 0), -1)
    names, bulk_of_cell, sizes = np.unique(bulks, return_inverse=True, return_counts=True)
    usable = (names >= 0) & (sizes >= FEWEST_CELLS)
    sample, inside = np.divmod(names[usable], 2)
    if min(inside.sum(), (1 - inside).sum()) < FEWEST_SAMPLES:
        return np.full(counts.shape[1], np.nan)
    sums = group_sums(counts, bulk_of_cell, len(names))
    found = differential_expression(sums[usable], Design(inside > 0, sample * are_paired(sample)))
    p_values = np.ones(counts.shape[1])
    p_values[found.genes] = np.where(found.t > 0, found.p_cautious / 2, 1 - found.p_cautious / 2)
    return p_values
