"""How much more or less of each gene a query's platform captures than the reference's did."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix

from denota.annotation.methods.default.arrays import unit_sum
from denota.cells.arithmetic import cell_totals, scaled

PSEUDOCOUNT = 3.0
IGNORED_SPREAD = 0.3
"""Log factors of about this size do not disturb the networks, and are as likely to come from wrong labels."""


@dataclass(frozen=True, eq=False)
class ReferenceSummary:
    profiles: np.ndarray
    """Each type's mean share of each gene (types, genes), zero for genes that the query lacks."""
    prior: np.ndarray
    """How often training showed each type."""
    cells: int


class PlatformFactors:
    """Compares what a sample holds of each gene with what its types would hold in the reference."""

    def __init__(self, counts: csr_matrix, reference: ReferenceSummary) -> None:
        depth = float(np.clip(np.median(cell_totals(counts)), 1, 2000))
        self.counts, self.profiles = scaled(counts).toarray() * depth, unit_sum(reference.profiles) * depth
        self.observed, self.squares = self.counts.sum(axis=0) + PSEUDOCOUNT, np.square(self.counts).sum(axis=0)
        self.reference_noise = 1 + len(self.counts) / reference.cells

    def estimate(self, membership: np.ndarray) -> tuple[np.ndarray, float]:
        """Each gene's log factor, shrunk by its own uncertainty, and how much of the disagreement is real (0 to 1)."""
        expected = membership.sum(axis=0) @ self.profiles + PSEUDOCOUNT
        factors = self.observed / expected
        crossed = (membership.T @ self.counts * self.profiles).sum(axis=0)
        explained = (membership.T @ membership @ self.profiles * self.profiles).sum(axis=0)
        residual = self.squares - 2 * factors * crossed + factors**2 * explained
        noise = np.maximum(residual / self.observed**2, 1 / (self.observed + expected)) * self.reference_noise

        weights = self.profiles.any(axis=0) / (noise + 0.05)
        weights /= weights.sum()
        logs = np.log(factors) - weights @ np.log(factors)
        spread = max(0.0, float(weights @ (logs**2 - noise)))
        reliability = spread / (spread + noise)
        return logs * reliability * spread / (spread + IGNORED_SPREAD**2), float(weights @ reliability) ** 2
