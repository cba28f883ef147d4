"""Dividing a broad type into states, so that none of the reference's own cells looks novel.

A label such as "lymphoid" covers cells that share few markers, and each of them lacks much of the label's mean profile.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.sparse import csr_matrix

from denota.annotation.methods.default.arrays import unit_length
from denota.annotation.methods.default.networks.ensemble import roots_of
from denota.annotation.methods.default.novelty import Novelty
from denota.annotation.methods.default.query_space import NEIGHBOURHOOD_CELLS, QuerySpace
from denota.cells.arithmetic import group_means, scaled
from denota.model.file import Arrays

MOST_NOVELTY = 0.4
"""A state is divided if enough of its own cells have more."""
FEWEST_CELLS, LEAST_SHARE = 10, 0.03
"""Fewer are as likely to be mislabelled or damaged, and a state made of those would vouch for any new type."""
ROUNDS = 5


def fit_states(counts: csr_matrix, codes: np.ndarray) -> Arrays:
    """Each state's type, mean profile and direction. The first states are what remains of each type."""
    roots, shares = roots_of(counts), scaled(counts)
    states, means = codes, group_means(shares, codes, codes.max() + 1)
    if len(codes) >= 2 * NEIGHBOURHOOD_CELLS:
        positions, neighbourhoods = QuerySpace.fit(roots).locate(roots)
        _, firsts, groups, sizes = np.unique(neighbourhoods * len(means) + codes, True, True, True)
        centres = unit_length(group_means(unit_length(positions), groups, len(sizes)))
        for _ in range(ROUNDS):
            certain = np.eye(len(means), dtype=np.float32)[states]
            novelty = np.asarray(Novelty.of_reference(means).adapt(counts, certain, groups, centres).shared)
            divided = _divide(states[firsts], np.where(sizes >= 3, novelty, 0), centres, sizes)[groups]
            if (divided == states).all():
                break
            states, means = divided, group_means(shares, divided, divided.max() + 1)
    types = codes[np.unique(states, return_index=True)[1]]
    directions = unit_length(group_means(unit_length(roots), states, len(types)))
    return {"states.types": types, "states.means": means, "states.directions": directions}


def _divide(states: np.ndarray, novelty: np.ndarray, centres: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The groups' states, after each state's most novel group has left it with the groups that are more like it."""
    states = states.copy()
    for state in np.unique(states[novelty > MOST_NOVELTY]):
        own = np.flatnonzero(states == state)
        leaving = own == own[novelty[own].argmax()]
        for _ in range(3):
            sides = unit_length(np.stack([leaving, ~leaving]) * sizes[own] @ centres[own])
            leaving = centres[own] @ (sides[0] - sides[1]) > 0
        strays = (sizes * (novelty > MOST_NOVELTY))[own[leaving]].sum()
        if strays >= max(FEWEST_CELLS, LEAST_SHARE * sizes[own].sum()) and not leaving.all():
            states[own[leaving]] = states.max() + 1
    return states


@dataclass(frozen=True, eq=False)
class BroadNovelty:
    """A cell is novel if it is unlike its best guess, both as a whole and in the state that it is most like."""

    of_types: Novelty
    of_states: Novelty | None
    """None where no type was divided."""
    types: np.ndarray
    directions: np.ndarray

    @classmethod
    def load(cls, arrays: Arrays, found: np.ndarray) -> Self:
        whole, divided, directions = (
            arrays[name] * found for name in ("type_means", "states.means", "states.directions")
        )
        of_states = Novelty.of_reference(divided) if len(divided) > len(whole) else None
        return cls(Novelty.of_reference(whole), of_states, arrays["states.types"], unit_length(directions))

    def adapt(self, counts: csr_matrix, probabilities: np.ndarray, *neighbourhoods: np.ndarray) -> Self:
        """As `Novelty.adapt`."""
        adapted = replace(self, of_types=self.of_types.adapt(counts, probabilities, *neighbourhoods))
        if self.of_states is None:
            return adapted
        states = self._share_out(probabilities, roots_of(counts))
        return replace(adapted, of_states=self.of_states.adapt(counts, states, *neighbourhoods))

    def __call__(
        self, counts: csr_matrix, roots: np.ndarray, probabilities: np.ndarray, neighbourhoods: np.ndarray | None
    ) -> np.ndarray:
        novelty = self.of_types(counts, roots, probabilities.argmax(axis=1), neighbourhoods)
        if self.of_states is None:
            return novelty
        states = self._share_out(probabilities, roots).argmax(axis=1)
        return np.minimum(novelty, self.of_states(counts, roots, states, neighbourhoods))

    def _share_out(self, probabilities: np.ndarray, roots: np.ndarray) -> np.ndarray:
        """Probabilities (cells, states): each type's goes to the state of it that a cell is most like."""
        shared = probabilities[:, self.types]
        for code in np.flatnonzero(np.bincount(self.types) > 1):
            own = np.flatnonzero(self.types == code)
            shared[:, own] *= (roots @ self.directions[own].T).argmax(axis=1)[:, None] == np.arange(len(own))
        return shared
