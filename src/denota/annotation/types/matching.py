"""Which types of two references correspond, by reciprocal label transfer."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from denota.annotation.results import Annotation, Audit
from denota.annotation.sampling import stratified
from denota.cells.arithmetic import group_means, scaled
from denota.cells.cells import Cells

Transfer = Callable[[Cells, pd.Categorical, Cells], tuple[Annotation, Audit | None]]
"""Trains on labelled cells and annotates others. It also gives the audit of the labels."""

COMPARED_CELLS = 4000
MOST = 0.5
"""A type lies within another that names this share of its cells..."""
SOME = 0.1
"""...and of whose cells it names this share in turn. A type that the other reference lacks gets none back."""
NEARLY_ALL = 0.75
"""A type that gets too few cells back, being rare in the other reference, needs this share..."""
NEAR = 1.25
"""...and a sister that does get them, within this many times the distance from its sisters to any other type."""
SEPARABLE = 0.85
"""The least mean recall, among themselves, of subtypes that are worth adding to an earlier type."""


@dataclass(frozen=True, eq=False)
class Correspondence:
    """The share of each label's cells (rows) that the other reference's model gives each of its labels (columns)."""

    later: pd.DataFrame
    earlier: pd.DataFrame
    confusion: pd.DataFrame | None
    """Of the later reference's labels among themselves."""
    distances: tuple[pd.DataFrame, pd.DataFrame]
    """Between the labels of the earlier reference, and between those of the later."""

    @classmethod
    def of(
        cls, earlier: tuple[Cells, pd.Categorical], later: tuple[Cells, pd.Categorical], transfer: Transfer, seed: int
    ) -> "Correspondence":
        first, second = (_sample(*labelled, seed) for labelled in (earlier, later))
        forward, (backward, audit) = transfer(*first, second[0])[0], transfer(*second, first[0])
        confusion = None if audit is None else audit.confusion
        return cls(
            _shares(second[1], forward),
            _shares(first[1], backward),
            confusion,
            (_distances(*first), _distances(*second)),
        )

    def groups(self, open_earlier: list[str], open_later: list[str]) -> list[tuple[list[str], list[str]]]:
        """Sets of earlier and later labels that cover the same cells. One side or both is a single label."""
        ups = _within(self.later, self.earlier, self.distances[1], open_later, open_earlier)
        downs = _within(self.earlier, self.later, self.distances[0], open_earlier, open_later)
        candidates = [([one], [label for label in ups if ups[label] == one]) for one in open_earlier]
        candidates += [([label for label in downs if downs[label] == one], [one]) for one in open_later]
        candidates = [(first, second) for first, second in candidates if first and second]
        groups, taken = [], (set[str](), set[str]())
        for first, second in sorted(candidates, key=lambda group: -self.agreement(*group)):
            if taken[0].isdisjoint(first) and taken[1].isdisjoint(second):
                groups.append((first, second))
                taken[0].update(first)
                taken[1].update(second)
        return groups

    def agreement(self, earlier: list[str], later: list[str]) -> float:
        """The share of cells that go from each set of labels to the other, as the mean of both ways."""
        forward, backward = self.later.loc[later, earlier], self.earlier.loc[earlier, later]
        return float(forward.sum(axis=1).mean() + backward.sum(axis=1).mean()) / 2

    def are_separable(self, sisters: list[str]) -> bool:
        """Whether the later reference can tell its `sisters` apart. If not, they would only leave cells ambiguous."""
        if self.confusion is None:
            return True
        counts = self.confusion.loc[sisters, sisters].to_numpy()
        return bool((np.diag(counts) / counts.sum(axis=1).clip(min=1)).mean() >= SEPARABLE)


def _sample(cells: Cells, labels: pd.Categorical, seed: int) -> tuple[Cells, pd.Categorical]:
    rows = stratified(labels.codes, max(COMPARED_CELLS, 20 * len(labels.categories)), np.random.default_rng(seed))
    return cells.subset(rows), labels[rows]


def _shares(labels: pd.Categorical, result: Annotation) -> pd.DataFrame:
    called = result.cells["best_guess"].array
    named = ~result.cells["status"].isin(["novel", "low_counts"]).to_numpy()
    counts = np.zeros((len(labels.categories), len(called.categories)))
    np.add.at(counts, (labels.codes[named], called.codes[named]), 1)
    return pd.DataFrame(counts / np.bincount(labels.codes)[:, None], labels.categories, called.categories)


def _distances(cells: Cells, labels: pd.Categorical) -> pd.DataFrame:
    """Cosine distances between the types' mean square roots of shares, without what sampling noise adds to them."""
    roots, sizes = scaled(cells.take(np.arange(cells.n_cells))).sqrt(), np.bincount(labels.codes)
    means = group_means(roots, labels.codes.astype(int), len(sizes))
    products = means @ means.T
    # Each cell has length 1, and its product with itself is taken out.
    own = np.where(sizes > 1, (sizes * np.diag(products) - 1) / np.maximum(sizes - 1, 1), 1).clip(min=1e-6)
    return pd.DataFrame(1 - products / np.sqrt(np.outer(own, own)), labels.categories, labels.categories)


def _within(
    shares: pd.DataFrame, back: pd.DataFrame, distances: pd.DataFrame, labels: list[str], others: list[str]
) -> dict[str, str]:
    """For each of `labels` that lies within one of `others`, that one."""
    likeliest, share = shares.idxmax(axis=1), shares.max(axis=1)
    candidates = [label for label in labels if likeliest[label] in others and share[label] >= MOST]
    returned = [label for label in candidates if back.at[likeliest[label], label] >= SOME]
    within = {label: likeliest[label] for label in returned}
    for label in candidates:
        sisters = [other for other in returned if likeliest[other] == likeliest[label]]
        outside = likeliest.index[likeliest != likeliest[label]]
        if not sisters or outside.empty or share[label] < NEARLY_ALL:
            continue
        if distances.loc[label, sisters].min() < NEAR * distances.loc[sisters, outside].to_numpy().min():
            within[label] = likeliest[label]
    return within
