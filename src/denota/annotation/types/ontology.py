"""The Cell Ontology, from the table that scripts/build_cell_ontology.py made."""

import gzip
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.resources import files
from typing import NamedTuple

LONGEST_ABBREVIATION = 4
"""Up to this length letter case tells names apart: mDC is a dendritic cell, and MDC need not be."""
LINEAGES = (
    "hematopoietic cell; endothelial cell; neural cell; muscle cell; germ line cell; epithelial cell; "
    "connective tissue cell"
)
CLASSES = (
    "T cell; plasma cell; B cell; innate lymphoid cell; monocyte; macrophage; dendritic cell; granulocyte; mast cell; "
    "erythroid lineage cell; hematopoietic precursor cell; neuron; astrocyte; oligodendrocyte; glial cell; fibroblast; "
    "mural cell; smooth muscle cell; cardiac muscle cell; blood vessel endothelial cell; endocrine cell; "
    "pulmonary alveolar epithelial cell; ciliated epithelial cell; basal cell; intestinal epithelial cell; "
    "kidney epithelial cell; keratinocyte; trophoblast cell"
)
BETWEEN = (
    "CD4-positive, alpha-beta T cell; CD8-positive, alpha-beta T cell; lymphocyte of B lineage; lymphocyte; "
    "mononuclear phagocyte; myeloid leukocyte; leukocyte"
)
"""With the two above, the terms that atlases group cells by. A term has several parents, and these win, in order."""


class _Term(NamedTuple):
    name: str
    parents: list[str]
    synonyms: list[str]


@cache
def _terms() -> dict[str, _Term]:
    text = gzip.decompress((files(__package__) / "cell_ontology.tsv.gz").read_bytes()).decode()
    rows = (line.split("\t") for line in text.splitlines()[1:])
    return {term: _Term(name, parents.split(), synonyms) for term, name, parents, *synonyms in rows}


@cache
def _by_name() -> dict[str, str]:
    """A term's own name outranks another's synonym, and a synonym of two terms names neither."""
    claims = defaultdict(set)
    for term, entry in _terms().items():
        for synonym in entry.synonyms:
            claims[spelling(synonym)].add(term)
    synonyms = {name: terms.pop() for name, terms in claims.items() if len(terms) == 1}
    return synonyms | {spelling(entry.name): term for term, entry in _terms().items() if entry.name}


def spelling(name: str) -> str:
    """What spellings of one name share: `T-cell`, `t_cell` and `T cells`."""
    if len(name) <= LONGEST_ABBREVIATION:
        return name
    # A hyphen before a space is a minus sign: CD16- cells.
    return re.sub(r"_|-(?=\w)", " ", name.lower()).removesuffix("s")


def find_term(name: str) -> str | None:
    """The ID of the term that has exactly this name or synonym."""
    return _by_name().get(spelling(name))


def current_term(term: str) -> str | None:
    """An ID as the ontology now writes it, or None if it is no Cell Ontology ID. A newer term's ID stays as it is."""
    if not (match := re.fullmatch(r"CL[:_](\d{7})", term, re.IGNORECASE)):
        return None
    entry = _terms().get(term := f"CL:{match[1]}")
    return current_term(entry.parents[0]) if entry and not entry.name else term


def term_name(term: str) -> str:
    """A term newer than the table goes by its ID."""
    return _terms()[term].name if term in _terms() else term


@cache
def ancestors(term: str) -> frozenset[str]:
    """Every term that `term` is a kind of."""
    parents = _terms()[term].parents if term in _terms() else []
    return frozenset(parents).union(*map(ancestors, parents))


def is_under(term: str, ancestor: str) -> bool:
    return term == ancestor or ancestor in ancestors(term)


def _named(names: str) -> list[str]:
    return [_by_name()[spelling(name)] for name in names.split("; ")]


def as_tree(terms: Iterable[str]) -> tuple[dict[str, str], dict[str, list[str]]]:
    """One parent for each of `terms` and for the terms that group them, and the terms of two levels."""
    given = list(dict.fromkeys(terms))
    classes, lineages = _named(CLASSES), _named(LINEAGES)
    members = defaultdict(set)
    for term in given:
        for ancestor in (term, *ancestors(term)):
            members[ancestor].add(term)
    # Terms above the classes group cells by function or shape ("motile cell"), and only the landmarks count there.
    subclasses = [term for term in members if len(members[term]) > 1 and not ancestors(term).isdisjoint(classes)]
    subclasses.sort(key=lambda term: (-len(ancestors(term)), term))
    landmarks = [term for term in (*classes, *_named(BETWEEN), *lineages) if term in members]

    groups: dict[str, set[str]] = {}
    for term in dict.fromkeys([*sorted(given, key=lambda term: len(members[term])), *landmarks, *subclasses]):
        group = _without_overlaps(term, members[term], groups)
        adds_nothing = term not in (*given, *classes, *lineages) and group in groups.values()
        if group and not adds_nothing:
            groups[term] = group
    finest_first = sorted(groups, key=lambda term: (len(groups[term]), -len(ancestors(term))))
    parents: dict[str, str] = {}
    for term in finest_first:
        above = [other for other in finest_first if other in ancestors(term) and groups[term] <= groups[other]]
        if above:
            parents[term] = above[0]
    levels = {"lineage": lineages, "class": classes}
    return parents, {level: [term for term in listed if term in groups] for level, listed in levels.items()}


def _without_overlaps(term: str, members: set[str], groups: Mapping[str, set[str]]) -> set[str]:
    """The `members` that can go under `term` in a tree that has `groups` already."""
    for other, group in groups.items():
        if is_under(term, other) and group & members:
            members = members & group
        elif not is_under(other, term):
            members = members - group
    return members
