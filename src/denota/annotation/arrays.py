"""Row-wise arithmetic on dense and sparse blocks."""

import numpy as np
from scipy.sparse import csr_matrix


def softmax(logits: np.ndarray) -> np.ndarray:
    # scipy's would add its own import to every run.
    shares = np.exp(logits - logits.max(axis=1, keepdims=True))
    return shares / shares.sum(axis=1, keepdims=True)


def unit_sum(rows: np.ndarray) -> np.ndarray:
    return rows / rows.sum(axis=1, keepdims=True).clip(min=1e-12)


def unit_length(rows: np.ndarray) -> np.ndarray:
    return rows / np.sqrt(np.vecdot(rows, rows)).clip(min=1e-12)[:, None]


def with_values(counts: csr_matrix, values: np.ndarray) -> csr_matrix:
    """A block with the same entries as `counts` and other values. scipy's own operations would sort it first."""
    return csr_matrix((values.astype(np.float32, copy=False), counts.indices, counts.indptr), shape=counts.shape)


def group_means(values: csr_matrix | np.ndarray, codes: np.ndarray, groups: int) -> np.ndarray:
    """The mean row (groups, columns) of each group; zero for an empty group."""
    shares = (1 / np.bincount(codes)[codes]).astype(np.float32)
    means = csr_matrix((shares, (codes, np.arange(len(codes)))), shape=(groups, len(codes))) @ values
    return means if isinstance(means, np.ndarray) else means.toarray()
