"""Row-wise arithmetic on dense arrays."""

import numpy as np


def softmax(logits: np.ndarray) -> np.ndarray:
    # scipy's would add its own import to every run.
    shares = np.exp(logits - logits.max(axis=1, keepdims=True))
    return shares / shares.sum(axis=1, keepdims=True)


def unit_sum(rows: np.ndarray) -> np.ndarray:
    return rows / rows.sum(axis=1, keepdims=True).clip(min=1e-12)


def unit_length(rows: np.ndarray) -> np.ndarray:
    return rows / np.sqrt(np.vecdot(rows, rows)).clip(min=1e-12)[:, None]
