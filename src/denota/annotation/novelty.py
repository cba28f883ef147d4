"""How unlike its own best guess a cell is.

A cell of a type that the reference lacks must still be called something, and it then lacks much of what marks that
type. Novelty is the share of the type's marker expression that is missing. A change of platform moves single genes
both ways and leaves most of it in place.
"""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

NOVEL = 0.5
"""A cell is of no reference type above this."""
DEPTH = 1500
"""Expression is compared as log1p at this many counts over the model's genes."""
MARKERS = 60
CELL_ALLOWANCE = 0.2
"""One cell misses markers by chance, so it must miss this much more than a neighbourhood of cells."""
SURPLUS_WEIGHT = 0.1


@dataclass(frozen=True, eq=False)
class Novelty:
    size_weights: Tensor
    """How much each gene counts towards a cell's size: little for one that can fill a cell, as insulin does."""
    levels: Tensor
    """Each type's expression (types, genes) at `DEPTH`, on the query's platform as far as that is known."""
    centres: Tensor | None = None
    """The directions (neighbourhoods, components) of small groups of like cells in the query."""
    centre_scores: Tensor | None = None

    @classmethod
    def of_reference(cls, profiles: Tensor) -> Self:
        profiles = profiles / profiles.sum(1, keepdim=True).clamp_min(1e-12)
        weights = (profiles.sum(0) > 0) / (1 + profiles.amax(0) / 0.004)
        weights /= DEPTH * (profiles @ weights).mean()
        return cls(weights, profiles / (profiles @ weights).clamp_min(1e-12)[:, None])

    def adapt(self, counts: Tensor, positions: Tensor, probabilities: Tensor) -> "Novelty":
        """The same, knowing a sample of the query."""
        centres = _neighbourhoods(functional.normalize(positions), min(100, len(counts) // 15))
        members = functional.one_hot((positions @ centres.T).argmax(1), len(centres)).T.float()
        sizes = members.sum(1)
        pooled = members @ functional.normalize(counts, p=1)
        pooled /= (pooled @ self.size_weights).clamp_min(1e-12)[:, None]
        mixtures = functional.normalize(members @ probabilities, p=1)
        types = mixtures.argmax(1)
        levels = self.levels * _platform(pooled, mixtures @ self.levels, types, sizes)

        expected = (mixtures @ levels).log1p()
        # Half a molecule's benefit of the doubt, which matters only for a few shallow cells.
        doubt = 0.5 / (members @ (counts @ self.size_weights)).clamp_min(1e-3)[:, None]
        scores = _missing((pooled + doubt).log1p(), expected, _baseline(levels))
        surplus = (pooled.log1p() - expected).topk(min(5, counts.shape[1])).values.mean(1)
        usual = torch.stack(
            [
                surplus[types == code].repeat_interleave(sizes[types == code].int().clamp_min(1)).quantile(0.1)
                for code in types
            ]
        )
        return Novelty(self.size_weights, levels, centres, scores + SURPLUS_WEIGHT * (surplus - usual))

    def __call__(self, counts: Tensor, best: Tensor, positions: Tensor | None) -> Tensor:
        """The novelty of each cell, given the type that it is called."""
        baseline, expected = _baseline(self.levels), self.levels.log1p()
        genes = (expected - baseline).topk(min(MARKERS, len(baseline))).indices[best]
        sizes = (counts @ self.size_weights).clamp_min(1e-3)[:, None]
        observed = ((counts.gather(1, genes) + 0.5) / sizes).log1p()
        own = _missing(observed, expected[best[:, None], genes], baseline[genes])
        if positions is None or self.centres is None or self.centre_scores is None:
            return own - CELL_ALLOWANCE / 2
        shared = self.centre_scores[(positions @ self.centres.T).argmax(1)]
        return shared.lerp(own, 0.1).maximum(own - CELL_ALLOWANCE)


def _baseline(levels: Tensor) -> Tensor:
    """Each gene's expression in the types that it does not mark."""
    return levels.log1p().quantile(0.25, 0, interpolation="linear")


def _missing(observed: Tensor, expected: Tensor, baseline: Tensor) -> Tensor:
    """The share of the rise from `baseline` to `expected` that is not observed, with the largest rises weighing most."""
    rise = (expected - baseline).clamp_min(0)
    return (rise**2 * (expected - observed).clamp_min(0)).sum(1) / (rise**3).sum(1).clamp_min(1e-6)


def _platform(observed: Tensor, expected: Tensor, types: Tensor, sizes: Tensor) -> Tensor:
    """A factor for each gene: the median over types, since a mean would absorb the markers of a new type."""
    members = functional.normalize((types == types.unique()[:, None]) * sizes, p=1)
    logs = ((members @ observed + 0.1) / (members @ expected + 0.1)).log()
    return torch.cat([logs, torch.zeros_like(logs[:1])]).quantile(0.5, 0).exp()


def _neighbourhoods(directions: Tensor, count: int) -> Tensor:
    """Spherical k-means. Starts are drawn by their distance from earlier ones, so that a small group gets its own."""
    generator = torch.Generator().manual_seed(0)
    starts, gaps = [], torch.ones(len(directions))
    for _ in range(count):
        starts.append(directions[torch.multinomial(gaps.clamp_min(1e-9), 1, generator=generator)[0]])
        gaps = gaps.minimum(1 - directions @ starts[-1])
    centres = torch.stack(starts)
    for _ in range(10):
        nearest = (directions @ centres.T).argmax(1)
        centres = functional.normalize(torch.zeros_like(centres).index_add_(0, nearest, directions))
    return centres[(directions @ centres.T).argmax(1).unique()]
