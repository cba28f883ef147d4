"""`Hierarchy`: the tree above a model's types."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from denota.errors import DenotaError, listing


@dataclass(frozen=True)
class Hierarchy:
    """A method knows only `types`. The probability of any name above them is the sum of theirs."""

    types: list[str]
    """The finest types. One that is also a parent stands for its cells that are none of its children."""
    parents: dict[str, str] = field(default_factory=dict)
    terms: dict[str, str] = field(default_factory=dict)
    """The Cell Ontology ID of each name that has one."""
    levels: dict[str, list[str]] = field(default_factory=dict)
    """The names of each coarser level, the coarsest level first."""

    @property
    def is_flat(self) -> bool:
        return not self.parents

    def to_dict(self) -> dict[str, Any]:
        """All but `types`, as JSON can hold it."""
        return {"parents": self.parents, "terms": self.terms, "levels": self.levels}

    def ancestors(self, name: str) -> list[str]:
        """The nearest first."""
        return ancestors(name, self.parents)

    @cached_property
    def groups(self) -> list[str]:
        """The names that have a type beneath them."""
        return list(dict.fromkeys(group for name in self.types for group in self.ancestors(name)))

    @cached_property
    def names(self) -> list[str]:
        """The types, then the other groups."""
        return list(dict.fromkeys([*self.types, *self.groups]))

    def at_level(self, level: str) -> dict[str, str]:
        """What each name is called at `level`. Where its branch skips that level, the next finer one stands in."""
        from_level = [set(names) for names in list(self.levels.values())[list(self.levels).index(level) :]]
        called = {}
        for name in self.names:
            path = [name, *self.ancestors(name)]
            called[name] = next((step for names in from_level for step in path if step in names), name)
        return called

    @cached_property
    def paths(self) -> np.ndarray:
        """For each type, the groups that hold it (types, depth), the nearest first, as positions in `groups` or -1."""
        places = {group: place for place, group in enumerate(self.groups)}
        held = [[places[step] for step in (name, *self.ancestors(name)) if step in places] for name in self.types]
        depth = max(map(len, held))
        return np.array([path + [-1] * (depth - len(path)) for path in held], np.int32)

    @cached_property
    def _members(self) -> np.ndarray:
        """(types, groups), and an empty column for -1 to point at."""
        members = np.zeros((len(self.types), len(self.groups) + 1), np.float32)
        np.put_along_axis(members, self.paths, 1, axis=1)
        members[:, -1] = 0
        return members

    def confidences(self, probabilities: np.ndarray, best: np.ndarray) -> np.ndarray:
        """The probability (cells, depth) of each group on the path of each cell's `best` type."""
        # CellTypist's scores can add up to more than 1.
        return np.take_along_axis(probabilities @ self._members, self.paths[best], axis=1).clip(max=1)


def ancestors(name: str, parents: Mapping[str, str]) -> list[str]:
    path = [name]
    while (parent := parents.get(path[-1])) is not None:
        if parent in path:
            circle = listing(path[path.index(parent) :])
            raise DenotaError(f"These types are each other's parents: {circle}. Check `levels=` and `type_map=`.")
        path.append(parent)
    return path[1:]


def levels_by_depth(names: Sequence[str], parents: Mapping[str, str], most: int = 3) -> dict[str, list[str]]:
    """Levels for a tree that came without any: `level1` holds its roots, `level2` their children, and so on."""
    paths = [ancestors(name, parents)[::-1] for name in names]
    depths = range(min(most, max(map(len, paths))))
    return {
        f"level{depth + 1}": sorted(
            {[*path, name][min(depth, len(path))] for name, path in zip(names, paths, strict=True)}
        )
        for depth in depths
    }
