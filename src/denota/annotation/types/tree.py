"""`Tree`: names and their relations while they are being gathered, from columns of levels or from the ontology."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import pandas as pd

from denota.annotation.types import ontology
from denota.annotation.types.hierarchy import Hierarchy, ancestors, levels_by_depth
from denota.errors import DenotaError, listing

CLEAR_MAJORITY = 0.8
"""The share of a label's cells that must agree on its parent or its term. Atlases have a few strays."""


@dataclass(eq=False)
class Tree:
    parents: dict[str, str] = field(default_factory=dict)
    terms: dict[str, str] = field(default_factory=dict)
    levels: dict[str, list[str]] = field(default_factory=dict)

    def ancestors(self, name: str) -> list[str]:
        return ancestors(name, self.parents)

    def children(self, name: str | None) -> list[str]:
        return [child for child, parent in self.parents.items() if parent == name]

    def link(self, name: str, parent: str) -> None:
        """Give `name` a parent, unless it has one or that would close a circle."""
        if name != parent and name not in self.ancestors(parent):
            self.parents.setdefault(name, parent)

    def adopt(self, other: "Tree", renamed: Mapping[str, str]) -> None:
        """Take from `other` whatever does not contradict this tree."""
        for name, parent in other.parents.items():
            self.link(renamed.get(name, name), renamed.get(parent, parent))
        for name, term in other.terms.items():
            self.terms.setdefault(renamed.get(name, name), term)
        for level, names in other.levels.items():
            known = self.levels.get(level, [])
            self.levels[level] = list(dict.fromkeys([*known, *(renamed.get(name, name) for name in names)]))

    def follow_ontology(self, labels: Collection[str]) -> None:
        """Put the `labels` that have terms under their ancestors. Labels that share a term become its children."""
        terms = {label: self.terms[label] for label in labels if label in self.terms}
        claims = Counter(terms.values())
        parents, levels = ontology.as_tree(terms.values())
        names = {term: ontology.term_name(term) for term in {*terms.values(), *parents.values()}}
        names |= {term: name for name, term in self.terms.items() if name not in terms}
        names |= {term: name for name, term in terms.items() if claims[term] == 1 or ontology.find_term(name) == term}
        for label, term in terms.items():
            self.link(label, names[term])
        self.adopt(Tree(parents, {term: term for term in names}, levels), names)

    def hierarchy(self, types: list[str]) -> Hierarchy:
        """The part of the tree that holds `types`. A name without a term gets the one that it spells."""
        names = dict.fromkeys(step for name in types for step in (name, *self.ancestors(name)))
        parents = {name: self.parents[name] for name in names if name in self.parents}
        terms = {name: term for name in names if (term := self.terms.get(name) or ontology.find_term(name))}
        levels = {level: sorted(names.keys() & listed) for level, listed in self.levels.items()}
        levels = {level: listed for level, listed in levels.items() if listed}
        return Hierarchy(types, parents, terms, levels or levels_by_depth(types, parents))


def tree_from_levels(columns: Mapping[str, pd.Categorical], source: str) -> tuple[Tree, list[str]]:
    """The tree that columns of labels describe, the coarsest first and the labels last, and warnings about it."""
    *coarser, _ = columns
    tree = Tree(levels={level: list(columns[level].categories) for level in coarser})
    for coarse, fine in pairwise(columns):
        _check_nested(columns, coarse, fine, source)
    torn: dict[str, None] = {}
    for position, level in enumerate(list(columns)[1:], 1):
        for above in coarser[:position][::-1]:
            agreed, others = majorities(columns[level], columns[above])
            torn |= dict.fromkeys(others)
            for name, parent in agreed.items():
                tree.link(name, parent)
    warning = (
        f"{source}: the cells of {listing(torn)} are spread over several groups of a coarser level, so they get none "
        "there. If they are different types, give them different names."
    )
    return tree, [warning] if torn else []


def majorities(labels: pd.Categorical, values: pd.Categorical) -> tuple[dict[str, str], list[str]]:
    """The value that most cells of each label have, and the labels whose cells do not agree."""
    counts = _pair_counts(labels, values).sort_values("cells", ascending=False, kind="stable")
    counts["clear"] = counts["cells"] >= CLEAR_MAJORITY * counts.groupby("label")["cells"].transform("sum")
    commonest = counts.drop_duplicates("label").sort_index()
    agreed = commonest[commonest["clear"]]
    named = zip(labels.categories[agreed["label"]], values.categories[agreed["value"]], strict=True)
    return dict(named), list(labels.categories[commonest["label"][~commonest["clear"]]])


def _pair_counts(labels: pd.Categorical, values: pd.Categorical) -> pd.DataFrame:
    known, width = (labels.codes >= 0) & (values.codes >= 0), max(1, len(values.categories))
    pairs, cells = np.unique(labels.codes[known].astype(int) * width + values.codes[known], return_counts=True)
    return pd.DataFrame({"label": pairs // width, "value": pairs % width, "cells": cells})


def _check_nested(columns: Mapping[str, pd.Categorical], coarse: str, fine: str, source: str) -> None:
    counts = _pair_counts(columns[fine], columns[coarse])
    strays = 1 - counts.groupby("label")["cells"].max().sum() / max(1, counts["cells"].sum())
    if strays > 1 - CLEAR_MAJORITY:
        raise DenotaError(
            f"`levels=`: in {source}, {fine!r} does not divide {coarse!r} into finer types: {strays:.0%} of the cells "
            "are outside the group that holds most of their type. List the levels coarsest first, and give the finest "
            "as `labels=`."
        )
