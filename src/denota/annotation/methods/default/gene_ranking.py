"""Choosing the genes that tell types apart."""

import numpy as np
from scipy.sparse import csr_matrix

from denota.cells.arithmetic import group_means, log_scaled
from denota.threads import side_by_side


def rank_genes(counts: csr_matrix, codes: np.ndarray, types: int, limit: int) -> np.ndarray:
    """At most `limit` genes, best first.

    Each ordered pair of types ranks genes by the standardised difference of their mean log expression, and a gene
    keeps its best rank. Two close types thereby get as many genes as two distant ones.
    """
    logged = log_scaled(counts, 1e4)
    means = group_means(logged, codes, types)
    logged.data **= 2
    variances = group_means(logged, codes, types) - means**2
    sizes = np.bincount(codes, minlength=types).astype(np.float32)[:, None]
    # A type of a few cells borrows three cells' worth of variance, or any chance difference would look certain.
    borrowed = (variances * sizes).sum(axis=0) / sizes.sum() + means
    variances = (variances * sizes + 3 * borrowed) / (sizes + 3)

    candidates = np.flatnonzero(means.max(axis=0) > means.min(axis=0))
    if not len(candidates):
        return candidates
    means, variances = means.take(candidates, axis=1), variances.take(candidates, axis=1)
    depth = min(len(candidates), limit, max(20, 10 * limit // types))

    def best_ranks(code: int) -> np.ndarray:
        scores = (means[code] - means) / np.sqrt(variances + (variances[code] + 0.1))
        # Sorting values is several times as quick as sorting their positions, so only the best are placed.
        least = np.partition(scores, -depth, axis=1)[:, -depth, None].clip(min=1e-12)
        others, genes = np.divmod(np.flatnonzero(scores >= least), len(candidates))
        order = np.lexsort((-scores[others, genes], others))
        others, genes = others[order], genes[order]
        ranks = np.arange(len(genes)) - np.searchsorted(others, others) + 1 / (1 + scores[others, genes])
        best = np.full(len(candidates), np.inf)
        np.minimum.at(best, genes, ranks)
        return best

    best = np.min(side_by_side(best_ranks, range(types)), axis=0)
    return candidates[np.argsort(best, kind="stable")[: min(limit, np.isfinite(best).sum())]]
