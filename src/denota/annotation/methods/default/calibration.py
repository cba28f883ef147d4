"""Making confidence mean what it says, on reference cells that a network never saw."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_matrix

from denota.annotation.methods.default.arrays import softmax
from denota.cells.arithmetic import cell_totals, with_values


@dataclass(frozen=True, eq=False)
class Evidence:
    """What is known of some cells' types before calibration."""

    logits: np.ndarray
    depths: np.ndarray
    reserved: np.ndarray | None = None
    """Probability (cells, types) that is already given out. The logits share what is left."""


@dataclass(frozen=True)
class Calibration:
    """Multiplies a cell's logits by `exp(level + slope * log(depth / 300))`."""

    level: float = 0.0
    slope: float = 0.0

    @classmethod
    def fit(cls, evidence: Evidence, truth: np.ndarray, weights: np.ndarray) -> Self:
        """The level, then the slope, under which each call's being right or wrong is likeliest."""

        def cost(candidate: Self) -> float:
            probabilities = candidate(evidence)
            confidence = probabilities.max(axis=1).clip(0.002, 0.998)
            surprise = -np.log(np.where(probabilities.argmax(axis=1) == truth, confidence, 1 - confidence)) @ weights
            # A few cells, all called right, must not make every later call certain.
            return float(surprise) + 4 * candidate.level**2 + 100 * candidate.slope**2

        rough = min((cls(step / 2) for step in range(-4, 4)), key=cost).level
        level = min((cls(rough + step / 10) for step in range(-3, 4)), key=cost).level
        return min((cls(level, step / 10) for step in range(-3, 4)), key=cost)

    def __call__(self, evidence: Evidence) -> np.ndarray:
        """Probabilities (cells, types)."""
        factors = np.exp(self.level + self.slope * np.log(evidence.depths.clip(10, 3000) / 300))
        own = softmax(evidence.logits * factors[:, None])
        if evidence.reserved is None:
            return own
        return evidence.reserved + own * (1 - evidence.reserved.sum(axis=1, keepdims=True)).clip(min=0)


def thin_to(counts: csr_matrix, depths: np.ndarray, rng: np.random.Generator) -> csr_matrix:
    """The cells as if sequenced to `depths`. One that is no deeper than that stays as it is."""
    keep = np.repeat(depths / np.maximum(cell_totals(counts), 1e-6), np.diff(counts.indptr))
    values, thinned = counts.data.copy(), np.flatnonzero(keep < 1)
    whole = (values[thinned] + rng.random(len(thinned))).astype(np.int64)
    values[thinned] = rng.binomial(whole, keep[thinned])
    return with_values(counts, values)
