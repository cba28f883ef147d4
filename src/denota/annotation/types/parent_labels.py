"""Cells that are labelled with a parent, such as "T cell" beside "CD4 T" and "CD8 T".

Such a cell trains as the child that a first fit finds likeliest. But authors also use a parent's name for a type of
its own: "dendritic cell" beside "plasmacytoid dendritic cell". Those cells do not mix with the children's.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from denota.annotation.sampling import stratified
from denota.annotation.types import ontology
from denota.annotation.types.matching import Transfer
from denota.annotation.types.tree import Tree
from denota.cells.arithmetic import gene_moments, log_scaled, principal_axes
from denota.cells.cells import Cells
from denota.errors import listing

MIXED, APART = 0.7, 0.35
"""The children's share of a parent-labelled cell's neighbours, against chance. Above the first, the cells are shown
to be the children's; under the second, they are shown not to be."""
COMPARED_CELLS, NEIGHBOURS, COMPONENTS, VARIABLE_GENES = 600, 10, 15, 1000
SHARED_CELLS = 20_000
"""The most parent-labelled cells that are given a child. No method gains from more."""


@dataclass(frozen=True, eq=False)
class ParentLabels:
    cells: Cells
    labels: pd.Categorical
    samples: np.ndarray
    tree: Tree
    seed: int

    def link_by_name(self) -> None:
        """Make a label the parent of others where its name says so in the ontology and its cells are theirs."""
        terms = {label: term for label in self.labels.categories if (term := ontology.find_term(label))}
        for label in sorted(terms, key=lambda label: -len(ontology.ancestors(terms[label]))):
            under = [other for other in terms if terms[label] in ontology.ancestors(terms[other])]
            if under and not self.tree.children(label) and (self._mixing(label, under)[0] or 0) >= MIXED:
                for other in under:
                    self.tree.link(self._top(other, terms[label]), label)

    def _top(self, name: str, term: str) -> str:
        """The highest of `name` and its ancestors that is under `term`."""
        path = [name, *self.tree.ancestors(name)]
        return [step for step in path if term in ontology.ancestors(ontology.find_term(step) or "")][-1]

    def resolve(self, transfer: Transfer) -> tuple[pd.Categorical, list[str]]:
        """Each cell's finest type, or none for one that is left out, and the decisions made."""
        names, labels = list(self.labels.categories), self.labels.copy()
        under: dict[str, list[str]] = {}
        for name in names:
            for ancestor in self.tree.ancestors(name):
                under.setdefault(ancestor, []).append(name)
        under = {name: under[name] for name in names if name in under}
        if not under:
            return labels, []
        open_ = np.zeros(len(labels), bool)
        for name, children in under.items():
            open_ |= (labels == name) & ~self._own_cells(name, children)
        settled, rows = np.flatnonzero(~open_), np.flatnonzero(open_)
        labels[open_] = np.nan
        if len(rows) and len(labels.dropna().unique()) > 1:
            rows = rows[stratified(self.labels.codes[rows], SHARED_CELLS, np.random.default_rng(self.seed))]
            given = labels[settled].remove_unused_categories()
            first_fit = transfer(self.cells.subset(settled), given, self.cells.subset(rows))[0]
            probabilities, novel = first_fit.probabilities, (first_fit.cells["status"] == "novel").to_numpy()
            assert probabilities is not None
            for name, children in under.items():
                own = np.asarray(self.labels[rows] == name)
                allowed = probabilities.columns.intersection([name, *children], sort=False)
                if own.any():
                    strangers = novel[own].mean() > 0.5 and name not in allowed
                    labels[rows[own]] = name if strangers else probabilities.loc[own, allowed].idxmax(axis=1).to_numpy()
        elif len(rows):
            labels = self.labels
        return labels.remove_unused_categories(), self._decisions(labels, list(under))

    def _own_cells(self, name: str, children: list[str]) -> np.ndarray:
        """The cells labelled `name` that are a type of their own. One child is no choice, so it needs proof."""
        mixing, compared = self._mixing(name, children)
        if mixing is None:
            return np.asarray(self.labels == name) & (len(children) == 1)
        return compared & (mixing < (MIXED if len(children) == 1 else APART))

    def _mixing(self, name: str, children: list[str]) -> tuple[float | None, np.ndarray]:
        """How well the cells labelled `name` mix with the children's, in the samples that have both, and which."""
        sides = np.asarray(self.labels == name), self.labels.isin(children)
        together = np.isin(self.samples, np.intersect1d(*(self.samples[side] for side in sides)))
        own, theirs = (np.flatnonzero(side & together) for side in sides)
        count = min(len(own), len(theirs), COMPARED_CELLS)
        if count < NEIGHBOURS:
            return None, together
        rng = np.random.default_rng(self.seed)
        rows = np.sort(np.concatenate([rng.choice(side, count, replace=False) for side in (own, theirs)]))
        is_own = sides[0][rows]
        values = log_scaled(self.cells.take(rows), 1e4)
        points = values[:, np.argsort(-gene_moments(values)[1])[:VARIABLE_GENES]].toarray()
        points -= points.mean(axis=0)
        points = points @ principal_axes(points, COMPONENTS)
        points /= np.linalg.norm(points, axis=1, keepdims=True).clip(min=1e-12)
        nearest = np.argsort(-points[is_own] @ points.T, axis=1)[:, 1 : min(NEIGHBOURS, count // 2) + 1]
        return 2 * float((~is_own[nearest]).mean()), sides[0] & together

    def _decisions(self, labels: pd.Categorical, parents: list[str]) -> list[str]:
        before, after = np.asarray(self.labels.codes), np.asarray(labels.codes)
        shared, lines = (before != after) & (after >= 0), []
        if shared.any():
            lines.append(
                f"{shared.sum():,} cells labelled with a parent ({listing(self.labels[shared].unique())}) train as "
                "its likeliest child."
            )
        if left_out := (after < 0).sum():
            lines.append(f"Left out {left_out:,} more such cells.")
        if own := [name for name in parents if (labels == name).any()]:
            lines.append(f"These parents stay types of their own, as no child has cells like theirs: {listing(own)}.")
        return lines
