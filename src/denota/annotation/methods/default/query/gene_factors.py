"""Batch effects as gene factors: how much more or less of each gene a sample holds than its types do in the reference.

A sample's log factor is the study's plus a deviation of its own, and each is shrunk by its sampling noise. So a small
sample, or one that is like the others, gets the study's factors.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix

from denota.annotation.methods.default.arrays import unit_sum
from denota.annotation.methods.default.shrinkage import shrink
from denota.cells.arithmetic import cell_totals, gene_totals, group_sums, scaled, with_values

PSEUDOCOUNT = 3.0
MOST_DEPTH = 2000
"""Deeper cells are counted as this deep: their genes' totals vary by biology, not by sampling."""
LEAST_NOISE = 0.05
"""Added to a gene's noise in averages over genes, so that a few abundant ones do not decide."""
IGNORED_SPREAD = 0.3
"""Log factors of about this size do not disturb the networks, and are as likely to come from wrong labels."""
SHIFTS = (0.45, 1.0)
"""The shares of the factors' variance that are real, at which a query's structure starts to count, and counts fully.
Held-out cells of the reference itself come near the first."""


@dataclass(frozen=True, eq=False)
class GeneFactors:
    logs: np.ndarray
    """(samples, genes)."""
    shift: float
    """From 0, for a query that differs from the reference only by sampling noise, to 1."""


class FactorEstimator:
    """Holds what stays the same while the estimate of a sample of cells' types improves."""

    def __init__(
        self, counts: csr_matrix, samples: np.ndarray, measured: np.ndarray, profiles: np.ndarray, reference_cells: int
    ) -> None:
        depth = float(np.clip(np.median(cell_totals(counts)), 1, MOST_DEPTH))
        self.counts, self.profiles = scaled(counts, depth), unit_sum(profiles) * depth
        self.samples, self.measured = samples, measured
        self.coverage = (measured @ unit_sum(profiles).T).clip(min=1e-6)  # (samples, types)
        self.observed = group_sums(self.counts, samples, len(measured))
        self.squares = gene_totals(with_values(self.counts, self.counts.data**2))
        self.reference_noise = 1 + len(samples) / reference_cells

    def estimate(self, membership: np.ndarray) -> GeneFactors:
        """The factors, were each cell of each type by `membership` (cells, types)."""
        composition = group_sums(membership, self.samples, len(self.measured))
        by_sample = (composition / self.coverage) @ self.profiles * self.measured
        observed, expected = self.observed.sum(axis=0) + PSEUDOCOUNT, by_sample.sum(axis=0) + PSEUDOCOUNT
        factors = observed / expected
        between_types = factors**2 * (composition.sum(axis=0) @ np.square(self.profiles))
        noise = np.maximum((self.squares - between_types) / observed**2, 1 / (observed + expected))

        study, shift = self._of_study(np.log(factors), noise * self.reference_noise)
        if len(self.measured) == 1:
            return GeneFactors(study[None], shift)
        own, usual = self.observed + PSEUDOCOUNT, by_sample * factors + PSEUDOCOUNT
        own_noise = noise * 2 * observed / (own + usual)
        deviations = np.log(own / usual)
        deviations -= np.average(deviations, axis=1, weights=1 / (own_noise + LEAST_NOISE), keepdims=True)
        return GeneFactors(study + shrink(deviations, own_noise) * self.measured, shift)

    def _of_study(self, logs: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, float]:
        weights = self.measured.any(axis=0) / (noise + LEAST_NOISE)
        weights /= weights.sum()
        logs = logs - weights @ logs
        spread = max(0.0, float(weights @ (logs**2 - noise)))
        reliability = spread / (spread + noise)
        shrunken = logs * reliability * spread / (spread + IGNORED_SPREAD**2) * self.measured.any(axis=0)
        return shrunken.astype(np.float32), float(np.interp(weights @ reliability, SHIFTS, (0, 1)))
