"""Choosing the genes that vary between cells."""

import numpy as np
from scipy.sparse import csr_matrix

from denota.cells.arithmetic import cell_totals, gene_totals, with_values


def variable_genes(counts: csr_matrix, limit: int) -> np.ndarray:
    """The ascending positions of the genes about which there is most to learn.

    That is a gene's molecules times log(1 + its squared coefficient of variation, net of Poisson noise).
    """
    depths, totals = cell_totals(counts).astype(float), gene_totals(counts)
    pairs = gene_totals(with_values(counts, counts.data * np.maximum(counts.data - 1, 0)))
    expected = (totals / depths.sum()) ** 2 * (depths**2).sum()
    worth = totals * np.log(np.maximum(pairs / np.maximum(expected, 1e-12), 1))
    return np.sort(np.argsort(-worth, kind="stable")[:limit])
