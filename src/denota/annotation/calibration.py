"""Making confidence mean what it says, by replaying reference cells that a network never saw."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from scipy.sparse import csr_matrix
from torch import Tensor

from denota.denoising.summaries import cell_totals


@dataclass(frozen=True)
class Sharpness:
    """The factor for a cell's logits: `exp(level + slope * log(depth / 300))`."""

    level: float = 0.0
    slope: float = 0.0

    @classmethod
    def fit(cls, logits: Tensor, depths: Tensor, truth: Tensor, weights: Tensor) -> Self:
        """The pair under which each call's being right or wrong is likeliest, searched for one after the other."""
        if not len(truth):
            return cls()
        best, right = logits.argmax(1, keepdim=True), logits.argmax(1) == truth
        gaps = (logits - logits.gather(1, best)).topk(min(8, logits.shape[1])).values

        def cost(candidate: Self) -> float:
            confidence = (1 / (gaps * candidate(depths)).exp().sum(1)).clamp(0.002, 0.998)
            surprise = -torch.where(right, confidence, 1 - confidence).log() @ weights
            # A few cells, all called right, must not make every later call certain.
            return float(surprise) + 4 * candidate.level**2 + 100 * candidate.slope**2

        level = min((cls(level) for level in np.linspace(-2, 1.5, 29).tolist()), key=cost).level
        return min((cls(level, slope) for slope in np.linspace(-0.4, 0.4, 9).tolist()), key=cost)

    def __call__(self, depths: Tensor) -> Tensor:
        """(cells, 1)."""
        return (self.level + self.slope * (depths.clamp(10, 3000) / 300).log()).exp()[:, None]


def thin_to(counts: csr_matrix, depths: np.ndarray, rng: np.random.Generator) -> csr_matrix:
    """The cells as if sequenced to `depths`. One that is no deeper than that stays as it is."""
    keep = np.repeat(np.minimum(depths / np.maximum(cell_totals(counts), 1e-6), 1), np.diff(counts.indptr))
    whole = np.floor(counts.data + rng.random(counts.nnz)).astype(np.int64)
    values = np.where(keep < 1, rng.binomial(whole, keep), counts.data).astype(np.float32)
    return csr_matrix((values, counts.indices, counts.indptr), shape=counts.shape)
