"""How unlike its own best guess a cell is.

A cell of a type that the reference lacks must still be called something, and it then lacks much of what marks that
type. Novelty is mainly the share of the type's marker expression that is missing. A change of platform moves single
genes both ways and leaves most of it in place.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.sparse import csr_matrix

from denota.annotation.methods.default.arrays import unit_sum
from denota.annotation.methods.default.networks.power_transform import POWER
from denota.cells.arithmetic import group_means, scaled

NOVEL = 0.42
"""A cell is of no reference type above this."""
DEPTH = 1500
"""Expression is compared as log1p at this many counts over the model's genes."""
MARKERS = 60
"""How many markers a single cell is judged on."""
ALLOWANCE_ALONE, ALLOWANCE_IN_COMPANY = 0.15, 0.35
"""What one cell may miss by chance. It may miss more where its neighbours vouch for it."""
HOUSEKEEPING_GENES = 40
SURPLUS_WEIGHT = 0.2
SHARPNESS = 15
DOUBT = 0.5
"""Molecules added to every count, so that a cell is not novel for being shallow."""


@dataclass(frozen=True, eq=False)
class Novelty:
    size_weights: np.ndarray
    """How much each gene counts towards a cell's size: little for one that can fill a cell, as insulin does."""
    levels: np.ndarray
    """Each type's expression (types, genes) at `DEPTH`, on the query's platform as far as that is known."""
    baseline: np.ndarray
    """Each gene's log expression in the types that it does not mark."""
    markers: np.ndarray
    """(types, `MARKERS`)."""
    shared: np.ndarray | None = None
    """The novelty of each of the query's neighbourhoods."""

    @classmethod
    def of_reference(cls, type_profiles: np.ndarray) -> Self:
        shares = unit_sum(type_profiles)
        weights = 1 / (1 + shares.max(axis=0) / 0.004)
        weights /= DEPTH * (shares @ weights).mean()
        return cls._of_levels(weights, shares / (shares @ weights).clip(min=1e-12)[:, None])

    @classmethod
    def _of_levels(cls, weights: np.ndarray, levels: np.ndarray) -> Self:
        baseline = np.quantile(np.log1p(levels), 0.25, axis=0).astype(np.float32)
        rise, worth = _rise(np.log1p(levels), baseline)
        return cls(weights, levels, baseline, np.argsort(-rise * worth, axis=1)[:, :MARKERS])

    def adapt(
        self, counts: csr_matrix, probabilities: np.ndarray, neighbourhoods: np.ndarray, centres: np.ndarray
    ) -> Self:
        """The same, knowing a sample of the query. Pooling a neighbourhood shows what one cell is too sparse to."""
        count = len(centres)
        members = np.bincount(neighbourhoods, minlength=count)
        pooled = group_means(scaled(counts), neighbourhoods, count)
        pooled /= (pooled @ self.size_weights).clip(min=1e-12)[:, None]
        mixtures = group_means(probabilities, neighbourhoods, count)
        types = mixtures.argmax(axis=1)
        factors = _platform(pooled, mixtures @ self.levels, types, members)
        adapted = self._of_levels(self.size_weights, self.levels * factors)
        expected = np.log1p(mixtures @ adapted.levels)

        sizes = np.bincount(neighbourhoods, counts @ self.size_weights, count).clip(min=1e-3)[:, None]
        observed = np.log1p(pooled + DOUBT / sizes)
        missing = _missing(observed, expected, adapted.baseline)
        # Some of what even the best-matched cells miss is the platform's doing.
        missing -= min(np.quantile(missing[neighbourhoods], 0.25), 0.3) / 2

        # Genes far above the type's level count too, by how far they exceed those of the type's plainest cells.
        surplus = _surplus(np.log1p(pooled), expected, 5)
        of_cells, types_of_cells = surplus[neighbourhoods], types[neighbourhoods]
        for code in np.unique(types_of_cells):
            surplus[types == code] -= np.quantile(of_cells[types_of_cells == code], 0.1)
        scores = np.maximum(
            missing + SURPLUS_WEIGHT * surplus, self._outright(pooled, observed, mixtures, members, factors)
        )

        # Where one neighbourhood ends is arbitrary, so each borrows from those that lie in nearly its direction.
        closeness = unit_sum(np.exp(SHARPNESS * (centres @ centres.T - 1)) * members)
        return replace(adapted, shared=(closeness @ scores).astype(np.float32))

    def _outright(
        self, pooled: np.ndarray, observed: np.ndarray, mixtures: np.ndarray, members: np.ndarray, factors: np.ndarray
    ) -> np.ndarray:
        """Each neighbourhood's novelty against the reference alone, for a query whose usual cells are themselves new.

        Their missing markers would pass for the platform's doing. So only the genes that all types share may show
        how different the platform is, and with that how much may be missing.
        """
        breadth = self.baseline / (np.log1p(self.levels).max(axis=0) + 1e-3)
        shared, plain = np.argsort(-breadth * (self.baseline > 0.3))[:HOUSEKEEPING_GENES], mixtures @ self.levels
        shares = members / members.sum()
        logs = np.log((shares @ pooled[:, shared] + 0.1) / (shares @ plain[:, shared] + 0.1))
        allowed = min(0.53 + 0.5 * np.abs(logs - np.median(logs)).mean(), 0.9)
        missing = _missing(observed, np.log1p(plain * factors**breadth), self.baseline)
        # Steeply, so that it says nothing of cells that are well within the allowance.
        return NOVEL + 3 * (missing + 0.07 * _surplus(np.log1p(pooled), np.log1p(plain), 10) - allowed)

    def __call__(
        self, counts: csr_matrix, roots: np.ndarray, best: np.ndarray, neighbourhoods: np.ndarray | None
    ) -> np.ndarray:
        """The novelty of each cell, given the type that it is called."""
        genes, sizes = self.markers[best], (counts @ self.size_weights).clip(min=1e-3)[:, None]
        observed = np.log1p((np.take_along_axis(roots, genes, axis=1) ** (1 / POWER) + DOUBT) / sizes)
        own = _missing(observed, np.log1p(self.levels[best[:, None], genes]), self.baseline[genes])
        if self.shared is None:
            return own - ALLOWANCE_ALONE
        return np.maximum(0.95 * self.shared[neighbourhoods] + 0.05 * own, own - ALLOWANCE_IN_COMPANY)


def _rise(expected: np.ndarray, baseline: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How far each gene stands above its baseline, and its worth as a marker.

    That is little for a gene that all types have, such as a ribosomal one, which a protocol can lose wholesale.
    """
    rise = (expected - baseline).clip(min=0)
    return rise, np.square(rise * rise / (expected + 1e-3))


def _missing(observed: np.ndarray, expected: np.ndarray, baseline: np.ndarray) -> np.ndarray:
    """The share of the rise from `baseline` to `expected` that is not observed, with the best markers weighing most."""
    rise, worth = _rise(expected, baseline)
    return np.vecdot(worth, (expected - observed).clip(min=0)) / np.vecdot(worth, rise).clip(min=1e-6)


def _surplus(observed: np.ndarray, expected: np.ndarray, genes: int) -> np.ndarray:
    """The mean excess of the few genes that have most."""
    return np.sort(observed - expected, axis=1)[:, -genes:].mean(axis=1)


def _platform(observed: np.ndarray, expected: np.ndarray, types: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """A factor for each gene: the median over types, since a mean would absorb the markers of a new type."""
    members = unit_sum((types == np.unique(types)[:, None]) * sizes)
    logs = np.log((members @ observed + 0.1) / (members @ expected + 0.1))
    return np.exp(np.median([*logs, np.zeros(logs.shape[1])], axis=0)).astype(np.float32)
