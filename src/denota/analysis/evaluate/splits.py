"""The ways to divide labelled cells into training and test cells."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from denota.cells.cells import Cells
from denota.errors import DenotaError, listing

MAX_FOLDS = 100


@dataclass(frozen=True, eq=False)
class LabelledCells:
    cells: Cells
    labels: np.ndarray
    """A type for each cell, as text."""
    samples: np.ndarray
    identities: np.ndarray | None = None
    """A number that the copies of one cell share, if there are any."""

    def subset(self, chosen: np.ndarray) -> "LabelledCells":
        identities = None if self.identities is None else self.identities[chosen]
        cells = self.cells.subset(np.flatnonzero(chosen))
        return LabelledCells(cells, self.labels[chosen], self.samples[chosen], identities)

    def unlabelled(self) -> Cells:
        """The cells with nothing of `obs` but barcodes and sample numbers, so that no label can reach a method."""
        return replace(self.cells, obs=self.cells.obs[[]].assign(sample=self.samples), parts=())

    @property
    def originals(self) -> np.ndarray:
        """For each cell, the position of the first of its copies."""
        if self.identities is None:
            return np.arange(len(self.labels))
        _, first, which = np.unique(self.identities, return_index=True, return_inverse=True)
        return first[which]


@dataclass(frozen=True, eq=False)
class Fold:
    name: str
    training: LabelledCells
    test: LabelledCells

    @property
    def scored(self) -> np.ndarray:
        """The test cells whose type the training cells have: no method can name the others."""
        return pd.Index(self.test.labels).isin(pd.unique(self.training.labels))


@dataclass(frozen=True, eq=False)
class Design:
    sentence: str
    folds: list[Fold]
    warnings: tuple[str, ...] = ()


def random_split(data: LabelledCells, test_fraction: float, seed: int) -> Design:
    """One split within each type. A type of two cells or more is on both sides; a single cell trains."""
    if not 0 < test_fraction < 1:
        raise DenotaError(f"`test_fraction=` must lie between 0 and 1, not {test_fraction}.")
    test = np.zeros(len(data.labels), bool)
    for members in _shuffled_types(data, seed):
        test[members[: np.clip(round(test_fraction * len(members)), 1, len(members) - 1)]] = True
    test = test[data.originals]
    sentence = f"A random {test_fraction:.0%} of each type's cells were tested, and the others trained."
    return Design(sentence, [Fold("test", data.subset(~test), data.subset(test))])


def cross_validation(data: LabelledCells, folds: int, seed: int) -> Design:
    """Each type's cells are dealt over the folds in turn. A type of a single cell always trains."""
    dealt = np.concatenate(_shuffled_types(data, seed))
    most = min(MAX_FOLDS, len(dealt))
    if not 2 <= folds <= most:
        raise DenotaError(f"For {data.cells.name}, `folds=` must be from 2 to {most}, not {folds}.")
    fold_of = np.full(len(data.labels), -1)
    fold_of[dealt] = np.arange(len(dealt)) % folds
    fold_of = fold_of[data.originals]
    parts = [Fold(str(fold), data.subset(fold_of != fold), data.subset(fold_of == fold)) for fold in range(folds)]
    return Design(f"Each of {folds} random folds, stratified by type, was tested while the others trained.", parts)


def _shuffled_types(data: LabelledCells, seed: int) -> list[np.ndarray]:
    """The cells of each type that can be split, in random order."""
    rng = np.random.default_rng(seed)
    distinct = np.unique(data.originals)
    types = [distinct[members] for members in pd.Series(distinct).groupby(data.labels[distinct]).indices.values()]
    shuffled = [rng.permutation(members) for members in types if len(members) > 1]
    if not shuffled:
        raise DenotaError(f"Each label of {data.cells.name} belongs to one cell only. Does `labels=` name cell types?")
    return shuffled


def held_out_groups(data: LabelledCells, holdout: str) -> Design:
    """Test each group of the column `holdout` in turn, or, given `COLUMN=VALUE`, that group alone."""
    column, one, value = (holdout, "", "") if holdout in data.cells.obs else holdout.partition("=")
    groups = data.cells.column(column, "holdout")
    names = list(groups.categories)
    if len(names) < 2:
        raise DenotaError(f"`holdout=` needs two or more groups with labels, and {column!r} has {listing(names)}.")
    if one and value not in names:
        raise DenotaError(f"The column {column!r} has no group {value!r} to hold out. It has: {listing(names, 30)}.")
    if not one and len(names) > MAX_FOLDS:
        raise DenotaError(
            f"`holdout=` takes at most {MAX_FOLDS} groups, and {column!r} has {len(names):,}. Choose a column of "
            f"donors or platforms, or one group, as in `holdout='{column}={names[0]}'`."
        )
    # A cell of no known group might belong to the held-out one, so it cannot train.
    known = groups.codes >= 0
    tested = [value] if one else names
    folds, originals = [], data.originals
    for name in tested:
        held_out = np.isin(originals, originals[groups == name])  # with their copies in other groups
        folds.append(Fold(name, data.subset(known & ~held_out), data.subset(groups == name)))
    which = f"The group {value!r}" if one else f"Each of the {len(names)} groups"
    warnings = () if known.all() else (f"{(~known).sum():,} cells with no value in {column!r} were left out.",)
    return Design(f"{which} of {column!r} was tested while the other groups trained.", folds, warnings)


def separate_query(data: LabelledCells, query: LabelledCells) -> Design:
    sentence = f"All labelled cells of {data.cells.name} trained, and those of {query.cells.name} were tested."
    in_both = query.cells.obs.index.isin(data.cells.obs.index)
    warning = (
        f"{in_both.sum():,} of the query's {len(in_both):,} barcodes are also in the training data. "
        "If they are the same cells, the scores are too high."
    )
    # Two runs of one kit share a few barcodes by chance.
    return Design(sentence, [Fold("query", data, query)], (warning,) if in_both.mean() > 0.1 else ())


def check_folds(design: Design) -> None:
    """Refuse a design from which nothing could be learned or scored."""
    for fold in design.folds:
        if len(trained := sorted(set(fold.training.labels))) < 2:
            raise DenotaError(
                f"The training cells for {fold.name!r} have one type only, {listing(trained)}. Two are needed: "
                "check `labels=`, or divide the cells another way."
            )
    if not any(fold.scored.any() for fold in design.folds):
        first = design.folds[0]
        raise DenotaError(
            f"No test cell has a type that the training cells have, so nothing can be scored. The training cells are "
            f"{listing(sorted(set(first.training.labels)))}; the test cells are "
            f"{listing(sorted(set(first.test.labels)))}. Give both the same names, or divide the cells another way."
        )


def unscored_types(data: LabelledCells, design: Design, predicted: pd.DataFrame) -> pd.DataFrame:
    """`type`, `cells` and `reason` for each type of which the scores leave out some cells or all."""
    tested = set().union(*(fold.test.labels for fold in design.folds))
    rows = [
        (name, cells, "too small to split" if cells == 1 else "not among the test cells")
        for name, cells in pd.Series(data.labels).value_counts().items()
        if name not in tested
    ]
    unnameable = pd.Series(np.concatenate([fold.test.labels[~fold.scored] for fold in design.folds]))
    rows += [(name, cells, "not among the training cells") for name, cells in unnameable.value_counts().items()]
    in_training = np.concatenate([fold.scored for fold in design.folds if fold.scored.any()])
    parents = predicted["true"][in_training & ~predicted["scored"].to_numpy()]
    rows += [(name, cells, "a parent of other types") for name, cells in parents.value_counts().items()]
    return pd.DataFrame(sorted(rows), columns=["type", "cells", "reason"])
