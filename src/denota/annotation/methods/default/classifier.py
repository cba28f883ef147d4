"""What one cell says of its type by itself: the networks' logits, and the likelihood of each type's profile."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from denota.annotation.methods.default.arrays import unit_sum
from denota.annotation.methods.default.calibration import Calibration
from denota.annotation.methods.default.networks.ensemble import Ensemble
from denota.annotation.methods.default.networks.power_transform import expected_roots
from denota.model.file import Arrays

BACKGROUND = 0.02
"""The share of a cell's molecules that is taken to come from any type, so that no stray molecule rules a type out."""


@dataclass(frozen=True, eq=False)
class ProfileLikelihood:
    """A multinomial for each type. It tells hundreds of close types apart from fewer cells than a network needs."""

    log_shares: np.ndarray
    """(genes, types)."""
    most: float
    """The roots that a reference cell holds. A deeper cell counts as no more, since its noise is no longer sampling."""

    @classmethod
    def of(cls, profiles: np.ndarray, depth: float) -> Self:
        roots = expected_roots(depth * (profiles + BACKGROUND * profiles.mean(axis=0)))
        logs = np.log(unit_sum(roots) + np.float32(1e-12))
        return cls((logs - logs.mean(axis=0)).T.copy(), float(roots.sum(axis=1).mean()))

    def __call__(self, roots: np.ndarray) -> np.ndarray:
        totals = np.einsum("ij->i", roots)  # twice as quick as `sum`
        return roots @ self.log_shares / (totals[:, None] / self.most).clip(min=1)


@dataclass(frozen=True, eq=False)
class Classifier:
    ensemble: Ensemble
    likelihood: ProfileLikelihood
    calibration: Calibration
    depth: float
    """The median of the reference's cells."""

    @classmethod
    def load(cls, arrays: Arrays) -> Self:
        depth, calibration = float(arrays["depth"]), Calibration(*arrays["calibration"].tolist())
        return cls(Ensemble.load(arrays), ProfileLikelihood.of(arrays["profiles"], depth), calibration, depth)

    def __call__(self, roots: np.ndarray, depths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Calibrated logits (cells, types), and the networks' codes."""
        logits, codes = self.ensemble.run(roots)
        if self.calibration.profile_weight:
            logits += self.calibration.profile_weight * self.likelihood(roots)
        return self.calibration.of_ensemble(logits, depths, self.depth), codes
