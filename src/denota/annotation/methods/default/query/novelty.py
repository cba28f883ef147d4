"""The outlier component: the probability that a cell is of none of the reference's types.

A cell of a new type must still be called something. It then lacks markers of that type, and has genes that the type
does not explain. A change of platform does some of both to every cell, so a logistic regression weighs the two against
the size of that change.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from denota.annotation.methods.default.arrays import unit_length, unit_sum
from denota.annotation.methods.default.networks.power_transform import POWER
from denota.annotation.methods.default.query.neighbourhoods import FAINT, Pooled, in_units, size_weights
from denota.model.file import Arrays

NOVEL, ATYPICAL = 0.67, 0.43
"""The probabilities above which a cell is `Unknown`, and no longer `ok`."""
SMOOTHING = 5
"""The concentration of the kernel over which neighbourhoods' log odds are averaged, since each is noisy."""
STANDS_OUT = 2.0
"""A neighbourhood whose own log odds exceed those around it by more than this keeps the rest."""
CELL_STANDS_OUT = 3.0
"""And so does a single cell, whose own are noisier."""
BACKGROUND = 0.25
"""The quantile, over types or neighbourhoods, that shows a gene's level where it is no marker."""
PLAINEST = 0.15
"""The quantile of a type's neighbourhoods that shows how much surplus is the platform's doing."""
SURPLUS_SHARE, SURPLUS_GENES = 0.033, (2, 10)
"""The surplus is that of this share of the genes, within these bounds."""
ERRORS_BELOW, ERRORS_ABOVE = 1.5, 0.5
"""Standard errors of doubt. Picking the most excessive of a thousand genes calls for more than summing markers does."""
USUAL_ODDS = -1.2
"""Of cells of known types."""
FEW_GENES = 20
"""On this many genes, misfit counts half."""
FEWEST_TO_REFUSE = 5
"""The profile of a smaller type is itself in doubt, so cells that are unlike it are atypical and never novel."""
CELL_MARKERS = 60
"""How many markers a single cell is judged on."""
CELL_SLOPE, CELL_MIDPOINT = 10.0, 0.6
"""A single cell's log odds are the slope times the share of its markers that is missing, less the midpoint."""


class Misfit(NamedTuple):
    """How each neighbourhood departs from the state that it is most like."""

    missing: np.ndarray
    """The share of the state's marker expression that it lacks."""
    surplus: np.ndarray
    """How far its most excessive genes exceed the state's, beyond the plainest neighbourhoods of that type."""
    unexplained: np.ndarray
    """The share of its own markers, among the query's cells, that the state does not account for."""
    platform: np.ndarray
    """The mean size of the log gene factors that the query's types share."""
    dominance: np.ndarray
    """The chance that two of the query's cells are called the same type."""


WEIGHTS, INTERCEPT = np.array([8.4, 2.7, 4.0, -4.4, -1.4]), -1.3
"""Of `Misfit`'s measures, from `benchmarks/fit_novelty.py`."""


class Profiles(NamedTuple):
    """Mean expression, in units of the mean gene."""

    of_types: np.ndarray
    of_states: np.ndarray
    state_types: np.ndarray

    @classmethod
    def load(cls, arrays: Arrays, weights: np.ndarray) -> Self:
        types, states = (in_units(arrays[name], weights) for name in ("type_means", "states.means"))
        return cls(types, states, arrays["states.types"])


def measure_misfit(
    pooled: Pooled, membership: np.ndarray, profiles: Profiles, closeness: np.ndarray
) -> tuple[Misfit, np.ndarray]:
    """The misfit of each neighbourhood, and the gene factors that the study's types share.

    `membership` is (neighbourhoods, types).
    """
    log, called, types = pooled.log, membership.argmax(axis=1), profiles.of_types
    # Only the genes that all types have can show a batch effect beyond doubt. In the others it may be a new type.
    breadth = _background(log(types)) / (log(types).max(axis=0) + 1e-3)
    of_study, shared = pooled.shared_factors(membership @ types * pooled.coverage, called)
    factors, cautious = np.exp(shared), np.exp(shared * breadth)
    expected = _expected(pooled, membership, profiles, np.exp(of_study)) * pooled.coverage

    # Each measure gives sampling noise the benefit of the doubt.
    at_least = log((pooled.levels - ERRORS_BELOW * pooled.error(pooled.levels)).clip(min=0))
    doubt = pooled.error(np.maximum(pooled.levels, expected * cautious)) + pooled.molecule
    at_most = log(pooled.levels + ERRORS_ABOVE * doubt)
    missing = _share_missing(at_most, log(expected * cautious), _background(log(types * np.exp(of_study * breadth))))
    surplus = _surplus(pooled, at_least - log(expected * factors), called, closeness)
    unexplained = _share_unexplained(log(pooled.levels), at_least, log(expected * factors))

    shares = np.bincount(called, pooled.sizes) / pooled.sizes.sum()
    dominance = shares @ shares
    platform = np.abs(shared[:, pooled.size_weights > 0]).mean(axis=1)
    # What a type that fills the query lacks has partly passed for the platform, and it has no markers of its own.
    missing, unexplained = missing * (1 + shares[called] ** 2), unexplained * (1 - dominance) ** 2
    return Misfit(missing, surplus, unexplained, platform, np.full(len(called), dominance)), np.exp(of_study)


def neighbourhood_odds(misfit: Misfit, closeness: np.ndarray) -> np.ndarray:
    """The log odds that each neighbourhood is of a new type."""
    own = WEIGHTS @ np.array(misfit) + INTERCEPT
    return np.maximum(closeness @ own, own - STANDS_OUT).astype(np.float32)


def novelty_of(odds: np.ndarray, reliability: float) -> np.ndarray:
    """The probability of a new type, from log odds that count only as far as their `reliability`."""
    return (1 + np.tanh((USUAL_ODDS + reliability * (odds - USUAL_ODDS)) / 2)) / 2


def reliability_of(accuracy: float, genes: int) -> float:
    """Where known types are hard to tell apart, by their `accuracy` or for want of genes, so is a new one."""
    return accuracy**2 * genes / (genes + FEW_GENES)


def _expected(pooled: Pooled, membership: np.ndarray, profiles: Profiles, factors: np.ndarray) -> np.ndarray:
    """Each neighbourhood's blend of types, in which its main type has the state that it is most like."""
    (types, states, state_types), called = profiles, membership.argmax(axis=1)
    candidates = pooled.log(states * factors)
    distances = np.vecdot(candidates, candidates) - 2 * pooled.log(pooled.levels) @ candidates.T
    nearest = np.where(state_types == called[:, None], distances, np.inf).argmin(axis=1)
    return (membership @ types + membership.max(axis=1, keepdims=True) * (states[nearest] - types[called])).clip(min=0)


def _surplus(pooled: Pooled, excess: np.ndarray, called: np.ndarray, closeness: np.ndarray) -> np.ndarray:
    count = int(np.clip(SURPLUS_SHARE * (pooled.size_weights > 0).sum(), *SURPLUS_GENES))
    return beyond_plainest(np.sort(excess, axis=1)[:, -count:].mean(axis=1), called, pooled.sizes, closeness)


def beyond_plainest(values: np.ndarray, called: np.ndarray, sizes: np.ndarray, closeness: np.ndarray) -> np.ndarray:
    """Neighbourhoods' `values`, less what even the plainest of those called the same type have."""
    smoothed, beyond = closeness @ values, values.copy()
    for code in np.unique(called):
        own = called == code
        beyond[own] -= np.quantile(smoothed[own], PLAINEST, weights=sizes[own], method="inverted_cdf")
    return beyond


def _share_unexplained(observed: np.ndarray, at_least: np.ndarray, expected: np.ndarray) -> np.ndarray:
    ambient = _background(observed)
    rise = (observed - ambient).clip(min=0)
    worth, beyond = np.square(np.square(rise)), (at_least - np.maximum(expected, ambient)).clip(min=0)
    return np.vecdot(worth, beyond) / np.vecdot(worth, rise).clip(min=1e-6)


@dataclass(frozen=True, eq=False)
class CellNovelty:
    """The log odds that a cell is of a new type, from its own counts alone."""

    size_weights: np.ndarray
    state_types: np.ndarray
    directions: np.ndarray
    """(states, genes), by which a cell finds the state of its type that it is most like."""
    markers: np.ndarray
    """(states, `CELL_MARKERS`), as are the next two."""
    expected: np.ndarray
    background: np.ndarray

    @classmethod
    def of(cls, arrays: Arrays, measured: np.ndarray, factors: np.ndarray | float = 1.0) -> Self:
        weights = size_weights(arrays["type_means"], measured)
        types, states, state_types = Profiles.load(arrays, weights)
        expected, background = np.log1p(states * factors / FAINT), _background(np.log1p(types * factors / FAINT))
        markers = np.argsort(-np.prod(_marker_worth(expected, background), axis=0), axis=1)[:, :CELL_MARKERS]
        chosen = np.take_along_axis(expected, markers, axis=1)
        return cls(weights, state_types, unit_length(np.sqrt(states * factors)), markers, chosen, background[markers])

    def __call__(self, roots: np.ndarray, sizes: np.ndarray, called: np.ndarray) -> np.ndarray:
        """`sizes` are the cells' counts times `size_weights`."""
        _, firsts, numbers = np.unique(self.state_types, return_index=True, return_counts=True)
        states = firsts[called]
        for code in np.unique(called[numbers[called] > 1]):
            own, rows = np.flatnonzero(self.state_types == code), called == code
            states[rows] = own[(roots[rows] @ self.directions[own].T).argmax(axis=1)]
        marked = roots.take(self.markers[states] + roots.shape[1] * np.arange(len(roots))[:, None])
        counts = np.maximum(marked, 1e-6) ** np.float32(1 / POWER)  # a power of zero takes a slow path
        at_most = np.log1p((counts + 0.5) / (FAINT * sizes.clip(min=1e-6))[:, None])
        return CELL_SLOPE * (_share_missing(at_most, self.expected[states], self.background[states]) - CELL_MIDPOINT)


def closeness_of(centres: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """How much each neighbourhood borrows from each other. Each row adds up to 1."""
    return unit_sum(np.exp(SMOOTHING * (centres @ centres.T - 1)) * sizes)


def _background(levels: np.ndarray) -> np.ndarray:
    return np.quantile(levels, np.float32(BACKGROUND), axis=0)


def _marker_worth(expected: np.ndarray, background: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How far each gene stands above its background, and its worth as a marker.

    That is little for a gene that all types have, such as a ribosomal one, which a protocol can lose wholesale.
    """
    rise = (expected - background).clip(min=0)
    return rise, np.square(rise * rise / (expected + 1e-3))


def _share_missing(observed: np.ndarray, expected: np.ndarray, background: np.ndarray) -> np.ndarray:
    """The share of the rise from `background` to `expected` that is not observed. The best markers weigh most."""
    rise, worth = _marker_worth(expected, background)
    return np.vecdot(worth, (expected - observed).clip(min=0)) / np.vecdot(worth, rise).clip(min=1e-6)
