"""`Atlas`: the training samples in one space, and the way into it for each of them and for any new sample."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from denota.denoising.integration.alignment import Shift, align
from denota.model.file import Arrays

SAMPLE_CELLS, REFERENCE_CELLS = 1500, 2500
"""The most cells on each side of an alignment, whose cost is their product."""


@dataclass(frozen=True, eq=False)
class Atlas:
    reference: np.ndarray
    """Some training cells, after their shifts."""
    shifts: tuple[Shift, ...]
    """For each sample."""
    metric: np.ndarray
    """(dimensions, dimensions). It shortens the directions that mostly held batch effects."""

    @classmethod
    def of(
        cls, points: np.ndarray, batches: np.ndarray, n_batches: int, seed: int, *, thinning: int = 1
    ) -> tuple[Self, list[int]]:
        """The atlas of the training cells' embedding, and the samples that could not be aligned.

        The samples join one by one, largest first, so a type that the first lacks is there for the later ones.
        `thinning` divides the most cells on each side of an alignment.
        """
        rng, shifts = np.random.default_rng(seed), [Shift.none(points.shape[1])] * n_batches
        first, *others = np.argsort(-np.bincount(batches, minlength=n_batches), kind="stable").tolist()
        moved, joined, apart = points.copy(), batches == first, []

        def move(batch: int, onto: np.ndarray) -> bool:
            own = batches == batch
            some = _some(points[own], SAMPLE_CELLS // thinning, rng)
            shift = align(some, _some(moved[onto], REFERENCE_CELLS // thinning, rng), seed)
            if shift is not None:
                shifts[batch], moved[own] = shift, shift(points[own])
            return shift is not None

        for batch in others:
            if not move(batch, joined):
                apart.append(batch)
            joined |= batches == batch
        # The first sample has yet to lose the variation that only it has.
        move(first, batches != first)
        return cls(_some(moved, REFERENCE_CELLS, rng), tuple(shifts), _metric(points, moved)), apart

    def align(self, points: np.ndarray, seed: int, *, unless_mixed: bool) -> Shift | None:
        return align(points, self.reference, seed, unless_mixed=unless_mixed)

    def with_sample(self, shift: Shift | None) -> Self:
        """With one more sample, which the reference does not take in."""
        return replace(self, shifts=(*self.shifts, shift or Shift.none(len(self.metric))))

    def place(self, points: np.ndarray, batches: np.ndarray) -> np.ndarray:
        placed = np.empty_like(points)
        for batch in np.unique(batches):
            placed[batches == batch] = self.shifts[batch](points[batches == batch])
        return placed @ self.metric

    def store(self) -> Arrays:
        return {
            "atlas.reference": self.reference,
            "atlas.metric": self.metric,
            "atlas.centres": np.vstack([shift.centres for shift in self.shifts]),
            "atlas.moves": np.vstack([shift.moves for shift in self.shifts]),
            "atlas.variances": np.array([shift.variance for shift in self.shifts]),
            "atlas.ends": np.cumsum([len(shift.centres) for shift in self.shifts]),
        }

    @classmethod
    def load(cls, arrays: Arrays) -> Self | None:
        """None for a model without one."""
        if "atlas.reference" not in arrays:
            return None
        centres, moves = (np.split(arrays[f"atlas.{name}"], arrays["atlas.ends"][:-1]) for name in ("centres", "moves"))
        shifts = map(Shift, centres, moves, arrays["atlas.variances"].tolist())
        return cls(arrays["atlas.reference"], tuple(shifts), arrays["atlas.metric"])


def _some(points: np.ndarray, limit: int, rng: np.random.Generator) -> np.ndarray:
    return points if len(points) <= limit else rng.choice(points, limit, replace=False)


def _metric(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Scales the variance along each direction by the share of it that was not a batch effect."""
    removed, axes = np.linalg.eigh(np.atleast_2d(np.cov(after - before, rowvar=False)))
    kept = (after @ axes).var(axis=0) + 1e-9
    return ((axes * np.sqrt(kept / (kept + np.maximum(removed, 0)))) @ axes.T).astype(np.float32)
