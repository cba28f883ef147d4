"""Dividing each cell's molecules into parts whose noise is independent."""

import numpy as np
from scipy.sparse import csr_matrix


def are_umis(block: csr_matrix) -> bool:
    """Whether the values count molecules, so that a split of them is exact.

    The share of cells that miss a gene says how many molecules of it a Poisson process would give. The steadiest genes
    of UMI data have about that many counts; amplified reads have several times more.
    """
    if not np.array_equal(block.data, np.rint(block.data)):
        return False
    detected = np.bincount(block.indices[block.data > 0], minlength=block.shape[1]) / block.shape[0]
    telling = (detected > 0) & (detected < 0.95)
    if not telling.any():
        return True
    means = np.bincount(block.indices, block.data, block.shape[1]) / block.shape[0]
    amplification = means[telling] / -np.log1p(-detected[telling])
    return bool(np.quantile(amplification, 0.1, weights=detected[telling], method="inverted_cdf") < 2)


def as_molecules(block: csr_matrix) -> csr_matrix:
    """Reads or normalised values in rough units of molecules, taking each cell's median detected value for one.

    That errs towards too few molecules, the safe side: the reads of one molecule then stay together in a split.
    """
    molecules = block.copy()
    molecules.eliminate_zeros()
    for values in np.split(molecules.data, molecules.indptr[1:-1]):
        if len(values):
            values /= np.median(values)
    return molecules


def split_molecules(block: csr_matrix, fraction: float, rng: np.random.Generator) -> tuple[csr_matrix, csr_matrix]:
    """Each molecule goes to the first part with probability `fraction`, or else to the second. They sum to `block`.

    A fractional value is divided as the nearest whole number of equal molecules, at least one.
    """
    molecules = np.maximum(np.rint(block.data), 1).astype(np.int64)
    drawn = rng.binomial(molecules, fraction)
    size = block.data / molecules
    return _with_values(block, drawn * size), _with_values(block, (molecules - drawn) * size)


def _with_values(block: csr_matrix, values: np.ndarray) -> csr_matrix:
    part = csr_matrix((values.astype(np.float32), block.indices.copy(), block.indptr.copy()), shape=block.shape)
    part.eliminate_zeros()
    return part
