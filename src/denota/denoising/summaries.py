"""What the methods and the baselines need to know of a count matrix, computed without making it dense."""

import numpy as np
from scipy.sparse import csr_matrix


def with_values(counts: csr_matrix, values: np.ndarray) -> csr_matrix:
    """Other values at the same positions. The result shares its indices with `counts`."""
    return csr_matrix((values, counts.indices, counts.indptr), shape=counts.shape)


def cell_totals(counts: csr_matrix) -> np.ndarray:
    return counts @ np.ones(counts.shape[1], np.float32)


def gene_totals(counts: csr_matrix) -> np.ndarray:
    return (np.ones(counts.shape[0], np.float32) @ counts).astype(float)


def scale_cells(counts: csr_matrix, factors: np.ndarray) -> csr_matrix:
    """Each cell times its factor. The result shares its indices with `counts`."""
    return with_values(counts, counts.data * np.repeat(factors.astype(np.float32), np.diff(counts.indptr)))


def profiles(counts: csr_matrix) -> csr_matrix:
    """Each cell scaled to sum to one. An empty cell stays empty."""
    return scale_cells(counts, 1 / np.maximum(cell_totals(counts), 1e-6))


def fingerprints(counts: csr_matrix) -> np.ndarray:
    """A number for each cell that changes with any of its counts, and not with its name or its place in a file."""
    weights = np.random.default_rng(0).integers(2**62, size=counts.shape[1])
    return with_values(counts, np.ceil(counts.data * 16).astype(np.int64)) @ weights


def variable_genes(counts: csr_matrix, limit: int) -> np.ndarray:
    """The ascending positions of the genes about which there is most to learn.

    That is a gene's molecules times log(1 + its squared coefficient of variation, net of Poisson noise).
    """
    depths, totals = cell_totals(counts).astype(float), gene_totals(counts)
    pairs = gene_totals(with_values(counts, counts.data * np.maximum(counts.data - 1, 0)))
    expected = (totals / depths.sum()) ** 2 * (depths**2).sum()
    worth = totals * np.log(np.maximum(pairs / np.maximum(expected, 1e-12), 1))
    return np.sort(np.argsort(-worth, kind="stable")[:limit])
