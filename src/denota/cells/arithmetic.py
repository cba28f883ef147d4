"""Sums and scalings of a block of cells, computed without making it dense."""

import numpy as np
from scipy.sparse import coo_matrix, csr_matrix


def with_values(counts: csr_matrix, values: np.ndarray) -> csr_matrix:
    """Other values at the same positions. scipy's own operations would first sort the block, which is slow."""
    # They sort in place, so indices that were shared would come apart from the values of `counts`.
    return csr_matrix((values, counts.indices.copy(), counts.indptr.copy()), shape=counts.shape)


def detected(counts: csr_matrix) -> csr_matrix:
    """1 where a cell has a gene."""
    return with_values(counts, (counts.data > 0).astype(np.float32))


def cell_totals(counts: csr_matrix) -> np.ndarray:
    """A product with ones would take four times as long."""
    totals = np.zeros(counts.shape[0], np.result_type(counts.dtype, np.float32))
    filled = np.flatnonzero(np.diff(counts.indptr))
    totals[filled] = np.add.reduceat(counts.data[: counts.nnz], counts.indptr[filled], dtype=totals.dtype)
    return totals


def gene_totals(counts: csr_matrix) -> np.ndarray:
    return (np.ones(counts.shape[0], np.float32) @ counts).astype(float)


def gene_moments(values: csr_matrix) -> tuple[np.ndarray, np.ndarray]:
    """Each gene's mean and standard deviation."""
    n_cells, n_genes = values.shape
    mean = np.bincount(values.indices, values.data, n_genes) / n_cells
    square = np.bincount(values.indices, np.square(values.data, dtype=np.float64), n_genes) / n_cells
    return mean, np.sqrt(np.maximum(square - mean**2, 0))


def group_means(values: csr_matrix | np.ndarray, codes: np.ndarray, groups: int) -> np.ndarray:
    """The mean row (groups, columns) of each group; zero for an empty group."""
    sizes = np.bincount(codes, minlength=groups).clip(min=1).astype(np.float32)
    return group_sums(values, codes, groups) / sizes[:, None]


def group_sums(counts: csr_matrix | np.ndarray, codes: np.ndarray, groups: int) -> np.ndarray:
    """The summed counts (groups, genes)."""
    if isinstance(counts, np.ndarray):
        members = np.ones(len(codes), np.float32), (codes, np.arange(len(codes)))
        return csr_matrix(members, (groups, len(codes))) @ counts
    # Entries at one place add up, in half the time of a product of two sparse matrices.
    rows = np.repeat(codes.astype(np.int32), np.diff(counts.indptr))
    values = counts.data.astype(np.result_type(counts.dtype, np.float32), copy=False)
    return coo_matrix((values, (rows, counts.indices)), (groups, counts.shape[1])).toarray()


def scaled(counts: csr_matrix, total: float = 1.0, sizes: np.ndarray | None = None) -> csr_matrix:
    """Each cell scaled so that its size, by default its sum, becomes `total`. An empty cell stays empty."""
    sizes = cell_totals(counts) if sizes is None else sizes
    factors = (total / np.where(sizes > 0, sizes, np.inf)).astype(np.float32)
    return with_values(counts, counts.data * np.repeat(factors, np.diff(counts.indptr)))


def log_scaled(counts: csr_matrix, total: float, sizes: np.ndarray | None = None) -> csr_matrix:
    """log1p of `scaled`."""
    values = scaled(counts, total, sizes)
    np.log1p(values.data, out=values.data)
    return values


def fingerprints(counts: csr_matrix) -> np.ndarray:
    """A number for each cell that changes with any of its counts, and not with its name or its place in a file."""
    weights = np.random.default_rng(0).integers(2**62, size=counts.shape[1])
    return with_values(counts, np.ceil(counts.data * 16).astype(np.int64)) @ weights


def principal_axes(
    values: csr_matrix | np.ndarray, count: int, centre: np.ndarray | None = None, *, rounds: int = 4, spare: int = 10
) -> np.ndarray:
    """The leading axes (columns, count) of `values - centre`, by subspace iteration from a fixed start."""
    # Importing scikit-learn's PCA takes half a second, which is a fifth of annotating 50,000 cells.
    basis = np.random.default_rng(0).standard_normal((values.shape[1], min(count + spare, *values.shape)), np.float32)

    def scores() -> np.ndarray:
        return values @ basis if centre is None else values @ basis - centre @ basis

    for _ in range(rounds):
        basis = np.linalg.qr(values.T @ scores()).Q
    last = scores()
    return (basis @ np.linalg.eigh(last.T @ last).eigenvectors[:, ::-1])[:, :count]


def k_means(points: np.ndarray, count: int, rng: np.random.Generator, rounds: int = 8) -> np.ndarray:
    """A cluster for each point, numbered without gaps. Importing scikit-learn's would take longer than it saves."""
    centres: list[np.ndarray] = []
    distances = np.ones(len(points))
    while len(centres) < count and distances.any():
        centres.append(points[rng.choice(len(points), p=distances / distances.sum())])
        to_newest = np.square(points - centres[-1]).sum(axis=1, dtype=float)
        distances = to_newest if len(centres) == 1 else np.minimum(distances, to_newest)
    means = np.array(centres)
    for _ in range(rounds):
        nearest = (points @ means.T - np.square(means).sum(axis=1) / 2).argmax(axis=1)
        codes = (np.cumsum(np.bincount(nearest) > 0) - 1)[nearest]
        means = group_means(points, codes, codes.max() + 1)
    return codes
