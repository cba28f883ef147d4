"""Row-wise arithmetic on dense arrays."""

import numpy as np

from denota.cells.matrix import spans

CHUNK_VALUES, CHUNK_ROWS = 1_200_000, 1024
"""Few enough dense values to stay in the processor's cache."""


def chunks_of(shape: tuple[int, ...]) -> list[slice]:
    """The rows to work on at once."""
    return spans(shape[0], min(CHUNK_ROWS, 1 + CHUNK_VALUES // shape[1]))


def softmax(logits: np.ndarray) -> np.ndarray:
    # scipy's would add its own import to every run.
    shares = np.exp(logits - logits.max(axis=1, keepdims=True))
    return shares / shares.sum(axis=1, keepdims=True)


def unit_sum(rows: np.ndarray) -> np.ndarray:
    return rows / rows.sum(axis=1, keepdims=True).clip(min=1e-12)


def unit_length(rows: np.ndarray) -> np.ndarray:
    return rows / np.sqrt(np.vecdot(rows, rows)).clip(min=1e-12)[:, None]
