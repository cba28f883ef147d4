"""What a missing marker counts for.

A file may lack a gene that was not measured, as in a panel, and that says nothing. Or the gene was dropped for being
unexpressed, and then it is off, which speaks against the types that list it.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from denota.model.file import Arrays

ENOUGH_MARKERS = 4.0
"""A type that a panel leaves with fewer cannot reach full evidence."""
BAD_LUCK = 3.0
"""By chance, a type may lose this many standard deviations more of its markers than is usual. The allowance shrinks
where most missing genes were dropped as unexpressed, since that then explains a loss better than chance does."""


@dataclass(frozen=True, eq=False)
class Coverage:
    present: np.ndarray
    """The weight of each type's markers that the query has."""
    missing: np.ndarray
    """And of those that it lacks, among the genes that both humans and mice have."""
    share_found: float
    """Of all those genes."""

    @classmethod
    def of(cls, arrays: Arrays, found: np.ndarray) -> Self:
        positive, conserved = arrays["weights"].clip(min=0), arrays["conserved"]
        return cls(
            positive @ found, positive @ (conserved & ~found), found[conserved].mean() if conserved.any() else 0.0
        )

    def unmeasured_share(self, called: np.ndarray) -> float:
        """The markers of the types that cells are `called` are expressed, so any that are missing were not measured."""
        # Between a vote for each cell, which one type may carry, and one for each type, some of which are strays.
        votes = np.sqrt(np.bincount(called, minlength=len(self.present)))
        return float(votes @ self.missing / max(votes @ (self.present + self.missing), 1e-9))

    def totals(self, unmeasured: float) -> np.ndarray:
        """The weight of each type's markers. Those missing beyond the share `unmeasured` count as off."""
        listed = self.present + self.missing
        allowance = BAD_LUCK * unmeasured / max(unmeasured, 1 - self.share_found, 1e-9)
        explained = unmeasured * listed + allowance * np.sqrt(listed * unmeasured * (1 - unmeasured))
        return self._with_off((self.missing - explained).clip(min=0))

    def totals_alone(self) -> np.ndarray:
        """With no other cells to go by, a missing marker is the likelier to be off, the more markers were found."""
        return self._with_off(self.share_found * self.missing)

    def _with_off(self, off: np.ndarray) -> np.ndarray:
        return np.maximum(self.present + off, (self.present + self.missing).clip(1e-9, ENOUGH_MARKERS))
