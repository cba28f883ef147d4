"""Dividing each cell's molecules into parts whose noise is independent."""

import numpy as np
from scipy.sparse import csr_matrix

from denota.cells.arithmetic import detected, gene_totals
from denota.cells.matrix import spans
from denota.threads import side_by_side

_SPAN = 2**18


def are_umis(block: csr_matrix) -> bool:
    """Whether the values count molecules, so that a split of them is exact.

    The share of cells that miss a gene says how many molecules of it a Poisson process would give. The steadiest genes
    of UMI data have about that many counts; amplified reads have several times more.
    """
    if not np.array_equal(block.data, np.rint(block.data)):
        return False
    shares = gene_totals(detected(block)) / block.shape[0]
    telling = (shares > 0) & (shares < 0.95)
    if not telling.any():
        return True
    means = gene_totals(block) / block.shape[0]
    amplification = means[telling] / -np.log1p(-shares[telling])
    return bool(np.quantile(amplification, 0.1, weights=shares[telling], method="inverted_cdf") < 2)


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
    parts = spans(block.nnz, _SPAN)
    jobs = zip(parts, rng.spawn(len(parts)), strict=True)
    first = np.concatenate(
        [block.data[:0], *side_by_side(lambda job: _draw(block.data[job[0]], fraction, job[1]), jobs)]
    )
    first = first.astype(np.float32, copy=False)
    return _without_zeros(block, first), _without_zeros(block, (block.data - first).astype(np.float32, copy=False))


def _draw(values: np.ndarray, fraction: float, rng: np.random.Generator) -> np.ndarray:
    # Most values are one molecule, for which a uniform draw is several times faster than a binomial one.
    drawn = values * (rng.random(len(values), np.float32) < fraction)
    several = np.flatnonzero(values >= 1.5)
    molecules = np.rint(values[several]).astype(np.int64)
    drawn[several] = np.minimum(values[several] / molecules * rng.binomial(molecules, fraction), values[several])
    return drawn


def _without_zeros(block: csr_matrix, values: np.ndarray) -> csr_matrix:
    kept = np.flatnonzero(values > 0)
    return csr_matrix((values[kept], block.indices[kept], np.searchsorted(kept, block.indptr)), shape=block.shape)
