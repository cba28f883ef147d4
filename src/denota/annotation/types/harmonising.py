"""One vocabulary for several references: by the type map, then by name or term, then by expression."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
import pandas as pd

from denota.annotation.types import ontology
from denota.annotation.types.matching import Correspondence, Transfer
from denota.annotation.types.tree import Tree
from denota.annotation.types.type_map import Naming, TypeMap
from denota.cells.cells import Cells
from denota.errors import DenotaError, listing


class Labelled(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def cells(self) -> Cells: ...
    @property
    def labels(self) -> pd.Categorical: ...
    @property
    def tree(self) -> Tree: ...


@dataclass(eq=False)
class Vocabulary:
    tree: Tree
    namings: dict[str, dict[str, Naming]] = field(default_factory=dict)
    """By reference and label."""
    decisions: list[str] = field(default_factory=list)

    @property
    def labelled(self) -> list[str]:
        """The names that have cells."""
        return list(dict.fromkeys(naming.type for labels in self.namings.values() for naming in labels.values()))

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(step for name in self.labelled for step in (name, *self.tree.ancestors(name))))


def harmonise(references: Sequence[Labelled], given: TypeMap, transfer: Transfer, seed: int) -> Vocabulary:
    """Each reference is matched to those before it, whose names win."""
    vocabulary, owners = Vocabulary(Tree()), [reference.name for reference in references]
    for reference in references:  # the levels keep the order of their columns
        vocabulary.tree.levels |= {level: [] for level in reference.tree.levels}
    vocabulary.tree.adopt(given.tree, {})
    _check_labels(references, given, vocabulary)
    for position, reference in enumerate(references):
        labels = list(reference.labels.categories)
        fixed = {label: given.type_of(reference.name, label, owners) for label in labels}
        namings = {label: Naming(name, "given") for label, name in fixed.items() if name is not None}
        namings = _by_name(reference, vocabulary) | namings
        for earlier in references[:position]:
            _by_expression(earlier, reference, namings, vocabulary, transfer, seed)
        for label in labels:
            namings.setdefault(label, Naming(_free_name(label, reference, vocabulary), "distinct" if position else ""))
        renamed = {label: naming.type for label, naming in namings.items()}
        renamed = _earlier_groups(reference, renamed, vocabulary) | renamed
        vocabulary.tree.adopt(_with_inherited_terms(reference.tree, namings), renamed)
        vocabulary.namings[reference.name] = {label: namings[label] for label in labels}
        if position:
            vocabulary.decisions.append(_summary(reference.name, vocabulary.namings[reference.name]))
    if any(reference.tree.terms for reference in references) and not any(it.tree.levels for it in references):
        named = {name: term for name in vocabulary.labelled if (term := ontology.find_term(name))}
        vocabulary.tree.adopt(Tree(terms=named), {})
        vocabulary.tree.follow_ontology(vocabulary.labelled)
        vocabulary.decisions.append("The types' hierarchy is the Cell Ontology's, by 'cell_type_ontology_term_id'.")
    return vocabulary


def _check_labels(references: Sequence[Labelled], given: TypeMap, vocabulary: Vocabulary) -> None:
    labels = {label for reference in references for label in reference.labels.categories}
    mapped = dict.fromkeys(label for _, label in given.types)
    if given.name and labels.isdisjoint([*mapped, *given.tree.parents, *given.tree.terms]):
        raise DenotaError(f"{given.name} names none of the labels, which are {listing(sorted(labels), 10)}.")
    if unused := [label for label in mapped if label not in labels]:
        vocabulary.decisions.append(f"{given.name}: no reference has the labels {listing(unused)}.")


def _by_name(reference: Labelled, vocabulary: Vocabulary) -> dict[str, Naming]:
    """The labels that spell an earlier name, or that alone have its term. A cluster's number names nothing."""
    known = [name for name in vocabulary.names if not name.isdecimal()]
    own = [label for label in reference.labels.categories if not label.isdecimal()]
    renamed = {label: it.type for namings in vocabulary.namings.values() for label, it in namings.items()}
    spellings = {ontology.spelling(label): name for label, name in (renamed | {it: it for it in known}).items()}
    terms, own_terms = _sole_terms(known, vocabulary.tree), _sole_terms(own, reference.tree)
    found = {label: terms[term] for term, label in own_terms.items() if term in terms}
    found |= {label: spellings[key] for label in own if (key := ontology.spelling(label)) in spellings}
    found |= {label: label for label in own if label in known}
    return {label: Naming(name, "same") for label, name in found.items()}


def _sole_terms(names: list[str], tree: Tree) -> dict[str, str]:
    terms = {name: term for name in names if (term := tree.terms.get(name) or ontology.find_term(name))}
    claims = Counter(terms.values())
    return {term: name for name, term in terms.items() if claims[term] == 1}


def _by_expression(
    earlier: Labelled,
    later: Labelled,
    namings: dict[str, Naming],
    vocabulary: Vocabulary,
    transfer: Transfer,
    seed: int,
) -> None:
    """Add to `namings` the labels of `later` that correspond to labels of `earlier`."""
    sides = [_finest(reference) for reference in (earlier, later)]
    types = {label: naming.type for label, naming in vocabulary.namings[earlier.name].items()}
    # Authors who use an earlier name and another beside it have told the two apart.
    used = {naming.type for naming in namings.values()}
    open_earlier = [label for label in sides[0][1].categories if types[label] not in used]
    open_later = [label for label in sides[1][1].categories if label not in namings]
    if not open_earlier or not open_later or min(len(labels.categories) for _, labels in sides) < 2:
        return
    found, tree = Correspondence.of(sides[0], sides[1], transfer, seed), vocabulary.tree
    for first, second in found.groups(open_earlier, open_later):
        agreement, names = found.agreement(first, second), list(dict.fromkeys(types[label] for label in first))
        if len(second) > 1 and found.are_separable(second):
            for label in second:
                namings[label] = Naming(_free_name(label, later, vocabulary), "child", agreement)
                tree.link(namings[label].type, names[0])
        elif len(second) > 1:
            namings |= dict.fromkeys(second, Naming(names[0], "merged", agreement))
        else:
            name = _free_name(second[0], later, vocabulary)
            cover = names[0] if len(names) == 1 else _cover(names, name, tree)
            namings[second[0]] = Naming(cover, "parent" if cover == name else "same", agreement)


def _finest(reference: Labelled) -> tuple[Cells, pd.Categorical]:
    """The cells whose label is no other's parent."""
    rows = np.flatnonzero(~reference.labels.isin(list(reference.tree.parents.values())))
    return reference.cells.subset(rows), reference.labels[rows].remove_unused_categories()


def _cover(names: list[str], new: str, tree: Tree) -> str:
    """The group that holds just `names`: one that the tree has, or else `new`, put in above them."""
    paths = [[name, *tree.ancestors(name)] for name in names]
    common = next((step for step in paths[0] if all(step in path for path in paths)), None)
    if common in names:
        return str(common)
    tops = {path[-1] if common is None else path[path.index(common) - 1] for path in paths}
    if common is not None and tops == set(tree.children(common)):
        return common
    tree.parents |= dict.fromkeys(sorted(tops), new) | ({} if common is None else {new: common})
    return new


def _free_name(label: str, reference: Labelled, vocabulary: Vocabulary) -> str:
    return f"{label} ({reference.name})" if label in vocabulary.names else label


def _earlier_groups(reference: Labelled, renamed: dict[str, str], vocabulary: Vocabulary) -> dict[str, str]:
    """For each group of a level whose matched types are all in one earlier group of that level, the earlier one."""
    tree, found = vocabulary.tree, dict[str, str]()
    for level, groups in reference.tree.levels.items():
        holders: dict[str, set[str]] = {group: set() for group in groups}
        for label, name in renamed.items():
            earlier = [step for step in (name, *tree.ancestors(name)) if step in tree.levels[level]]
            for group in holders.keys() & {label, *reference.tree.ancestors(label)}:
                holders[group].update(earlier[:1])
        found |= {group: names.pop() for group, names in holders.items() if len(names) == 1}
    return {group: name for group, name in found.items() if group not in vocabulary.names}


def _with_inherited_terms(tree: Tree, namings: dict[str, Naming]) -> Tree:
    """With the terms, given or spelled, that labels pass on to a type of another name, unless that name spells one.

    Of several labels that become one type, only one that covers the others does: a subtype's term is not the type's.
    """
    terms = {name: term for name, term in tree.terms.items() if name not in namings or namings[name].type == name}
    labels_of: dict[str, list[str]] = {}
    for label, naming in namings.items():
        labels_of.setdefault(naming.type, []).append(label)
    for name, labels in labels_of.items():
        if labels != [name] and name not in terms and not ontology.find_term(name):
            own = {label: tree.terms.get(label) or ontology.find_term(label) or "" for label in labels}
            for label, term in own.items():
                if term and all(ontology.is_under(other, term) for other in own.values()):
                    terms[label] = term
    return Tree(tree.parents, terms, tree.levels)


def _summary(reference: str, namings: dict[str, Naming]) -> str:
    counts = Counter(naming.relation for naming in namings.values())
    wording = {
        "given": "named by the type map",
        "same": "the same as an earlier type",
        "child": "children of one",
        "merged": "merged into one, as they cannot be told apart",
        "parent": "parents of several",
        "distinct": "new",
    }
    found = "; ".join(f"{counts[relation]:,} {words}" for relation, words in wording.items() if counts[relation])
    return f"{reference}: of its {len(namings):,} labels, {found}. Check the type map, and correct it with `type_map=`."
