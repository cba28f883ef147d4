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

NOVEL, ATYPICAL = 0.78, 0.42
"""The probabilities above which a cell is `Unknown`, and no longer `ok`."""
SMOOTHING = 5
"""The concentration of the kernel over which neighbourhoods' log odds are averaged, since each is noisy."""
STANDS_OUT = 2.0
"""A neighbourhood or a cell whose own log odds exceed those around it by more than this keeps the rest."""
BACKGROUND = 0.25
"""The quantile, over types or neighbourhoods, that shows a gene's level where it is no marker."""
PLAINEST = 0.15
"""The quantile of a type's neighbourhoods that shows how much surplus is the platform's doing."""
SURPLUS_GENES = 10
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
    residual: np.ndarray
    """The log of its mean squared departure, over all genes."""
    platform: np.ndarray
    """The mean size of the log gene factors that the query's types share."""


WEIGHTS, INTERCEPT = np.array([8.7, 2.8, 0.8, -0.65, -2.5]), -4.1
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
    pooled: Pooled, membership: np.ndarray, profiles: Profiles, deviations: np.ndarray, closeness: np.ndarray
) -> tuple[Misfit, np.ndarray]:
    """The misfit of each neighbourhood, and the gene factors that it allows for.

    `membership` is (neighbourhoods, types), and `deviations` are the samples' log gene factors about the study's.
    """
    log, called, levels = pooled.log, membership.argmax(axis=1), pooled.levels
    types, states, state_types = profiles
    # Only genes that all types have can show a batch effect beyond doubt. For the others it may be a new type.
    breadth = _background(log(types)) / (log(types).max(axis=0) + 1e-3)
    own_scale = np.exp(pooled.samples @ deviations * breadth) * pooled.coverage
    shared = pooled.shared_factors(membership @ types * own_scale, called)
    factors, cautious = np.exp(shared), np.exp(shared * breadth)

    observed, candidates = log(levels), log(states * factors)
    distances = np.vecdot(candidates, candidates) - 2 * observed @ candidates.T
    nearest = np.where(state_types == called[:, None], distances, np.inf).argmin(axis=1)
    blend = membership @ types + membership.max(axis=1, keepdims=True) * (states[nearest] - types[called])
    expected = blend.clip(min=0) * own_scale
    adapted = log(expected * factors)

    # Each measure gives sampling noise the benefit of the doubt.
    error = np.sqrt(levels * pooled.molecule)
    at_least, at_most = log((levels - 1.5 * error).clip(min=0)), log(levels + (error + pooled.molecule) / 2)
    missing = _share_missing(at_most, log(expected * cautious), _background(log(types * cautious)))

    measured = pooled.size_weights > 0
    count = int(np.clip(measured.sum() // 30, 2, SURPLUS_GENES))
    surplus = np.sort(at_least - adapted, axis=1)[:, -count:].mean(axis=1)
    smoothed = closeness @ surplus
    for code in np.unique(called):
        own = called == code
        surplus[own] -= np.quantile(smoothed[own], PLAINEST, weights=pooled.sizes[own], method="inverted_cdf")

    ambient = _background(observed)
    rise = (observed - ambient).clip(min=0)
    worth = np.square(np.square(rise))
    unexplained = np.vecdot(worth, (at_least - np.maximum(adapted, ambient)).clip(min=0))
    unexplained /= np.vecdot(worth, rise).clip(min=1e-6)

    squares = np.square(observed - adapted) - np.square(error / (levels + pooled.floor))
    residual = np.log(0.02 + np.abs(squares[:, measured].mean(axis=1)))
    platform = np.full(len(called), np.abs(shared[measured]).mean())
    return Misfit(missing, surplus, unexplained, residual, platform), factors


def neighbourhood_odds(misfit: Misfit, closeness: np.ndarray) -> np.ndarray:
    """The log odds that each neighbourhood is of a new type."""
    own = WEIGHTS @ np.array(misfit) + INTERCEPT
    return np.maximum(closeness @ own, own - STANDS_OUT).astype(np.float32)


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
        states = np.zeros(len(called), int)
        for code in np.unique(called):
            own, rows = np.flatnonzero(self.state_types == code), called == code
            states[rows] = own[0] if len(own) == 1 else own[(roots[rows] @ self.directions[own].T).argmax(axis=1)]
        counts = np.take_along_axis(roots, self.markers[states], axis=1) ** np.float32(1 / POWER)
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
