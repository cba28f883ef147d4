"""What the methods and the baselines need to know of a count matrix, computed without making it dense."""

import numpy as np
from scipy.sparse import csr_matrix


def cell_totals(counts: csr_matrix) -> np.ndarray:
    return counts @ np.ones(counts.shape[1], np.float32)


def gene_totals(counts: csr_matrix) -> np.ndarray:
    return np.bincount(counts.indices, counts.data, counts.shape[1])


def scale_cells(counts: csr_matrix, factors: np.ndarray) -> csr_matrix:
    """Each cell times its factor. The result shares its indices with `counts`."""
    values = counts.data * np.repeat(factors.astype(np.float32), np.diff(counts.indptr))
    return csr_matrix((values, counts.indices, counts.indptr), shape=counts.shape)


def profiles(counts: csr_matrix) -> csr_matrix:
    """Each cell scaled to sum to one. An empty cell stays empty."""
    return scale_cells(counts, 1 / np.maximum(cell_totals(counts), 1e-6))


def variable_genes(counts: csr_matrix, limit: int) -> np.ndarray:
    """The ascending positions of the genes that are furthest from a constant share of every cell's molecules.

    The measure is the variance that exceeds Poisson noise, through a logarithm that keeps a few outlying cells from
    deciding it.
    """
    depths, totals = cell_totals(counts), gene_totals(counts)
    expected = np.repeat(depths / depths.sum(), np.diff(counts.indptr)) * totals.astype(np.float32)[counts.indices]
    # E[x log((x + m) / (1 + m))] is close to zero for Poisson counts of any mean m below one, and grows with bursts.
    excess = np.bincount(
        counts.indices, counts.data * np.log((counts.data + expected) / (1 + 2 * expected)), len(totals)
    )
    expressed = np.flatnonzero(totals > 0)
    return np.sort(expressed[np.argsort(-excess[expressed], kind="stable")[:limit]])
