"""Temperature scaling, on reference cells that a network never saw."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.sparse import csr_matrix

from denota.annotation.methods.default.arrays import softmax
from denota.cells.arithmetic import cell_totals, with_values

PROFILE_WEIGHTS = (0, 0.1, 0.3, 1, 3)
USUAL_DEPTH, DEPTH_RANGE = 300, (10, 3000)
"""Counts over the model's genes. Beyond that range, depth no longer changes how sure a call can be."""
SUREST = 0.998
"""Some of a reference's labels are wrong, so no one cell may cost more than this confidence would."""
LEVEL_PENALTY, SLOPE_PENALTY = 4, 100
"""A few cells, all called right, must not make every later call certain."""
AVERAGING = 0.1
"""The networks' mean is surer than any one by two to this power, and by as much again each time the depth halves."""


@dataclass(frozen=True)
class Calibration:
    """Multiplies a cell's logits by `exp(level + slope * log(depth / USUAL_DEPTH))`."""

    level: float = 0.0
    slope: float = 0.0
    profile_weight: float = 0.0
    """How much the profiles' log likelihood counts in those logits, beside the networks'."""
    averaging: float = 0.0

    def fit(self, logits: np.ndarray, depths: np.ndarray, truth: np.ndarray) -> Self:
        """With the level, then the slope, under which each call's being right or wrong is likeliest."""
        right = logits.argmax(axis=1) == truth

        def cost(candidate: Self) -> float:
            confidence = softmax(candidate(logits, depths)).max(axis=1).clip(1 - SUREST, SUREST)
            surprise = -np.log(np.where(right, confidence, 1 - confidence)).sum()
            return float(surprise) + LEVEL_PENALTY * candidate.level**2 + SLOPE_PENALTY * candidate.slope**2

        steps = np.linspace(-0.3, 0.3, 7).tolist()
        best = min((replace(self, level=level) for level in np.arange(-3, 2, 0.5).tolist()), key=cost)
        best = min((replace(best, level=best.level + step) for step in steps), key=cost)
        return min((replace(best, slope=step) for step in steps), key=cost)

    def __call__(self, logits: np.ndarray, depths: np.ndarray) -> np.ndarray:
        return logits * np.exp(self.level + self.slope * np.log(depths.clip(*DEPTH_RANGE) / USUAL_DEPTH))[:, None]

    def of_ensemble(self, logits: np.ndarray, depths: np.ndarray, trained_at: float) -> np.ndarray:
        """For the mean of the networks, where it was fitted to one at a time. `trained_at` is the reference's depth."""
        full = float(np.clip(trained_at, DEPTH_RANGE[0], USUAL_DEPTH))
        gain = (2 * full / depths.clip(DEPTH_RANGE[0], full)) ** self.averaging
        return self(logits, depths) * gain[:, None]


def choose_profile_weight(networks: np.ndarray, profiles: np.ndarray, truth: np.ndarray) -> float:
    """The least weight that is within a standard error of the most accurate. Networks transfer better."""
    if not len(truth):
        return 0
    accuracy = np.array([((networks + weight * profiles).argmax(axis=1) == truth).mean() for weight in PROFILE_WEIGHTS])
    error = np.sqrt((accuracy.max() * (1 - accuracy.max()) + 1 / len(truth)) / len(truth))
    return PROFILE_WEIGHTS[np.argmax(accuracy >= accuracy.max() - error)]


def thin_to(counts: csr_matrix, depths: np.ndarray | float, rng: np.random.Generator) -> csr_matrix:
    """The cells as if sequenced to `depths`. One that is no deeper than that stays as it is."""
    keep = np.repeat(depths / np.maximum(cell_totals(counts), 1e-6), np.diff(counts.indptr))
    values, draws = counts.data.copy(), rng.random(len(keep))
    # Most counts are 1, which needs no more than a uniform draw.
    few, many = values <= 1, np.flatnonzero((values > 1) & (keep < 1))
    values[many] = rng.binomial((values[many] + draws[many]).astype(np.int64), keep[many])
    thinned = with_values(counts, np.where(few & (keep < 1), draws < values * keep, values))
    thinned.eliminate_zeros()
    return thinned
