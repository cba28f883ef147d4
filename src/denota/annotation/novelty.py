"""How unlike its own best guess a cell is.

A cell of a type that the reference lacks must still be called something, and it then lacks much of what marks that
type. Novelty is mainly the share of the type's marker expression that is missing. A change of platform moves single
genes both ways and leaves most of it in place.
"""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from denota.annotation.query_space import QuerySpace

NOVEL = 0.42
"""A cell is of no reference type above this."""
DEPTH = 1500
"""Expression is compared as log1p at this many counts over the model's genes."""
MARKERS = 60
"""How many markers a single cell is judged on."""
ALLOWANCE_ALONE, ALLOWANCE_IN_COMPANY = 0.15, 0.35
"""What one cell may miss by chance. It may miss more where its neighbours vouch for it."""
SURPLUS_WEIGHT = 0.2


@dataclass(frozen=True, eq=False)
class Novelty:
    size_weights: Tensor
    """How much each gene counts towards a cell's size: little for one that can fill a cell, as insulin does."""
    levels: Tensor
    """Each type's expression (types, genes) at `DEPTH`, on the query's platform as far as that is known."""
    baseline: Tensor
    """Each gene's log expression in the types that it does not mark."""
    markers: Tensor
    """(types, `MARKERS`)."""
    shared: Tensor | None = None
    """The novelty of each of the query's neighbourhoods."""

    @classmethod
    def of_reference(cls, profiles: Tensor) -> Self:
        profiles = functional.normalize(profiles, p=1)
        weights = 1 / (1 + profiles.amax(0) / 0.004)
        weights /= DEPTH * (profiles @ weights).mean()
        return cls._of_levels(weights, profiles / (profiles @ weights).clamp_min(1e-12)[:, None])

    @classmethod
    def _of_levels(cls, weights: Tensor, levels: Tensor, shared: Tensor | None = None) -> Self:
        baseline = _baseline(levels)
        return cls(
            weights, levels, baseline, (levels.log1p() - baseline).topk(min(MARKERS, len(weights))).indices, shared
        )

    def adapt(self, counts: Tensor, probabilities: Tensor, space: QuerySpace, neighbourhoods: Tensor) -> Self:
        """The same, knowing a sample of the query. Pooling a neighbourhood shows what one cell is too sparse to."""
        pooled = space.pool(neighbourhoods, functional.normalize(counts, p=1))
        pooled /= (pooled @ self.size_weights).clamp_min(1e-12)[:, None]
        mixtures = space.pool(neighbourhoods, probabilities)
        sizes, types, mixtures = mixtures.sum(1), mixtures.argmax(1), functional.normalize(mixtures, p=1)
        levels = self.levels * _platform(pooled, mixtures @ self.levels, types, sizes)
        expected = (mixtures @ levels).log1p()

        depths = space.pool(neighbourhoods, counts @ self.size_weights[:, None]).clamp_min(1e-3)
        missing = _missing((pooled + 0.5 / depths).log1p(), expected, _baseline(levels))
        # Some of what even the best-matched cells miss is the platform's doing. The cap leaves a foreign tissue novel.
        missing -= missing[neighbourhoods].quantile(0.25).clamp_max(0.3) / 2

        # Genes far above the type's level count too, by how far they exceed those of the type's plainest cells.
        surplus = (pooled.log1p() - expected).topk(min(5, counts.shape[1])).values.mean(1)
        of_cells, types_of_cells = surplus[neighbourhoods], types[neighbourhoods]
        for code in types_of_cells.unique():
            surplus[types == code] -= of_cells[types_of_cells == code].quantile(0.1)
        return self._of_levels(self.size_weights, levels, missing + SURPLUS_WEIGHT * surplus)

    def __call__(self, counts: Tensor, best: Tensor, neighbourhoods: Tensor | None) -> Tensor:
        """The novelty of each cell, given the type that it is called."""
        genes, sizes = self.markers[best], (counts @ self.size_weights).clamp_min(1e-3)[:, None]
        # Half a molecule's benefit of the doubt, so that a shallow cell is not novel for being shallow.
        observed = ((counts.gather(1, genes) + 0.5) / sizes).log1p()
        own = _missing(observed, self.levels[best[:, None], genes].log1p(), self.baseline[genes])
        if self.shared is None:
            return own - ALLOWANCE_ALONE
        return self.shared[neighbourhoods].lerp(own, 0.05).maximum(own - ALLOWANCE_IN_COMPANY)


def _baseline(levels: Tensor) -> Tensor:
    return levels.log1p().quantile(0.25, 0)


def _missing(observed: Tensor, expected: Tensor, baseline: Tensor) -> Tensor:
    """The share of the rise from `baseline` to `expected` that is not observed, with large rises weighing most."""
    rise = (expected - baseline).clamp_min(0)
    return (rise**2 * (expected - observed).clamp_min(0)).sum(1) / (rise**3).sum(1).clamp_min(1e-6)


def _platform(observed: Tensor, expected: Tensor, types: Tensor, sizes: Tensor) -> Tensor:
    """A factor for each gene: the median over types, since a mean would absorb the markers of a new type."""
    members = functional.normalize((types == types.unique()[:, None]) * sizes, p=1)
    logs = ((members @ observed + 0.1) / (members @ expected + 0.1)).log()
    return torch.cat([logs, torch.zeros_like(logs[:1])]).quantile(0.5, 0).exp()
