"""Dividing each cell's molecules into parts whose noise is independent."""

import numpy as np
from scipy.sparse import csr_matrix


def are_umis(block: csr_matrix) -> bool:
    """Whether the values count molecules, so that a split of them is exact.

    Most genes that a cell shows at all, it shows by one or two molecules. Amplification spreads those over tens or
    hundreds of reads.
    """
    values = block.data[block.data > 0]
    return bool(np.array_equal(values, np.rint(values)) and (values <= 2).sum() >= 0.35 * len(values))


def as_molecules(block: csr_matrix) -> csr_matrix:
    """Reads or normalised values in rough units of molecules, taking each cell's median detected value for one.

    That errs towards too few molecules, which is the safe side: the reads of one molecule then stay together in a split.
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
