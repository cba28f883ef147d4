"""Choosing the genes that tell types apart."""

import numpy as np
import torch
from scipy.sparse import csr_matrix

from denota.cells.arithmetic import group_means, log_scaled


def rank_genes(counts: csr_matrix, codes: np.ndarray, types: int, limit: int) -> np.ndarray:
    """At most `limit` genes, best first.

    Each ordered pair of types ranks genes by the standardised difference of their mean log expression, and a gene
    keeps its best rank. Two close types thereby get as many genes as two distant ones.
    """
    logged = log_scaled(counts, 1e4)
    means = torch.from_numpy(group_means(logged, codes, types))
    logged.data **= 2
    variances = torch.from_numpy(group_means(logged, codes, types)) - means**2
    sizes = torch.from_numpy(np.bincount(codes, minlength=types)).float()[:, None]
    # A type of a few cells borrows three cells' worth of variance, or any chance difference would look certain.
    borrowed = (variances * sizes).sum(0) / sizes.sum() + means
    variances = (variances * sizes + 3 * borrowed) / (sizes + 3)

    candidates = torch.nonzero(means.amax(0) > means.amin(0)).ravel()
    means, variances = means[:, candidates], variances[:, candidates]
    depth = min(len(candidates), limit, max(20, 10 * limit // types))
    best = torch.full((len(candidates),), torch.inf)
    for code in range(types):
        scores, genes = ((means[code] - means) * (variances[code] + variances + 0.1).rsqrt()).topk(depth)
        ranks = torch.where(scores > 0, torch.arange(depth) + 1 / (1 + scores), torch.inf)
        best.scatter_reduce_(0, genes.ravel(), ranks.ravel(), "amin")
    order = best.argsort(stable=True)[: min(limit, int(best.isfinite().sum()))]
    return candidates[order].numpy()
