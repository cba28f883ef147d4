"""Making confidence mean what it says, by replaying reference cells that a network never saw."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from scipy.sparse import csr_matrix
from torch import Tensor

from denota.denoising.summaries import cell_totals


@dataclass(frozen=True, eq=False)
class Evidence:
    """What is known of some cells' types before calibration."""

    logits: Tensor
    depths: Tensor
    reserved: Tensor | None = None
    """Probability (cells, types) that is already given out. The logits share what is left."""


@dataclass(frozen=True)
class Calibration:
    """Multiplies a cell's logits by `exp(level + slope * log(depth / 300))`."""

    level: float = 0.0
    slope: float = 0.0

    @classmethod
    def fit(cls, evidence: Evidence, truth: Tensor, weights: Tensor) -> Self:
        """The level, then the slope, under which each call's being right or wrong is likeliest."""

        def cost(candidate: Self) -> float:
            confidence, calls = candidate(evidence).clamp(0.002, 0.998).max(1)
            surprise = -torch.where(calls == truth, confidence, 1 - confidence).log() @ weights
            # A few cells, all called right, must not make every later call certain.
            return float(surprise) + 4 * candidate.level**2 + 100 * candidate.slope**2

        level = min((cls(level) for level in np.linspace(-2, 1.5, 29).tolist()), key=cost).level
        return min((cls(level, slope) for slope in np.linspace(-0.4, 0.4, 9).tolist()), key=cost)

    def __call__(self, evidence: Evidence) -> Tensor:
        """Probabilities (cells, types)."""
        factors = (self.level + self.slope * (evidence.depths.clamp(10, 3000) / 300).log()).exp()
        own = (evidence.logits * factors[:, None]).softmax(1)
        return (
            own
            if evidence.reserved is None
            else evidence.reserved + own * (1 - evidence.reserved.sum(1, keepdim=True)).clamp_min(0)
        )


def thin_to(counts: csr_matrix, depths: np.ndarray, rng: np.random.Generator) -> csr_matrix:
    """The cells as if sequenced to `depths`. One that is no deeper than that stays as it is."""
    keep = np.repeat(depths / np.maximum(cell_totals(counts), 1e-6), np.diff(counts.indptr))
    values, thinned = counts.data.copy(), np.flatnonzero(keep < 1)
    whole = (values[thinned] + rng.random(len(thinned))).astype(np.int64)
    values[thinned] = rng.binomial(whole, keep[thinned])
    return csr_matrix((values, counts.indices, counts.indptr), shape=counts.shape)
