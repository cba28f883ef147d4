"""From marker lists to a model of the method `markers`."""

from collections import Counter
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from denota.annotation.sources.markers.lists import MarkerLists
from denota.annotation.sources.markers.reading import MarkerSource, read_markers
from denota.annotation.types.hierarchy import Hierarchy, ancestors, levels_by_depth
from denota.annotation.types.ontology import find_term
from denota.cells.genes.table import look_up
from denota.errors import DenotaError, listing
from denota.model.file import Arrays, SavedModel
from denota.version import __version__

MOST_TYPES = 5000


def marker_model(markers: MarkerSource, tissue: str | None = None) -> tuple[SavedModel, list[str]]:
    """The model, and the decisions made in reading the lists."""
    lists = read_markers(markers, tissue)
    name = Path(markers).name if isinstance(markers, str | PathLike) else "the marker lists"
    # A group with markers of its own is also a type: that of its cells which are of none of its subtypes.
    names = [it for it, genes in lists.signs.items() if genes or it not in lists.parents.values()]
    types, genes, arrays = weigh({it: _with_inherited(lists, it) for it in names}, lists, name)
    provenance = {
        "trained_by": f"denota {__version__}",
        "date": datetime.now(UTC).date().isoformat(),
        "reference": name,
        "description": f"Lists of {len(genes):,} marker genes for {len(types):,} types.",
    }
    state: dict[str, Any] = {"types": types, "genes": genes, "provenance": provenance}
    if parents := lists.parents:
        terms = {name: term for name in [*types, *parents.values()] if (term := find_term(name))}
        state["hierarchy"] = Hierarchy(types, parents, terms, levels_by_depth(types, parents)).to_dict()
    decisions = [*lists.decisions, f"{name}: read {len(genes):,} markers of {len(types):,} types ({listing(types)})."]
    return SavedModel("annotator", "markers", {}, 0, arrays, state), decisions


def weigh(weighed: dict[str, dict[str, float]], lists: MarkerLists, source: str) -> tuple[list[str], list[str], Arrays]:
    """From each type's weights: the types that are usable, their genes, and the arrays of the method."""
    if empty := [name for name, weights in weighed.items() if max(weights.values(), default=0) <= 0]:
        lists.decisions.append(f"{source}: left out {listing(empty)}, for lack of a positive marker.")
    types = [name for name in weighed if name not in empty]
    if not 2 <= len(types) <= MOST_TYPES:
        raise DenotaError(
            f"Markers of 2 to {MOST_TYPES:,} types are needed, and {source} has {len(types):,}: {listing(types)}."
        )
    genes = list(dict.fromkeys(gene for name in types for gene in weighed[name]))
    places, weights = {gene: place for place, gene in enumerate(genes)}, np.zeros((len(types), len(genes)), np.float32)
    for row, name in zip(weights, types, strict=True):
        row[[places[gene] for gene in weighed[name]]] = list(weighed[name].values())
    arrays = {"weights": weights, "conserved": _conserved(genes), "organs": np.full(len(types), -1)}
    return types, genes, arrays | {"lineages": _lineages(types, lists.parents)}


def _lineages(types: list[str], parents: dict[str, str]) -> np.ndarray:
    """A number for each type's group just below the top of the tree. The types of a flat list all share one."""
    paths = [ancestors(name, parents)[::-1] for name in types]
    if max(map(len, paths)) < 2:
        return np.zeros(len(types), int)
    return np.unique([[*path, name, name][1] for name, path in zip(types, paths, strict=True)], return_inverse=True)[1]


def _with_inherited(lists: MarkerLists, name: str) -> dict[str, float]:
    """A subtype's own markers and each ancestor's weigh the same, however long the lists are. They average 1."""
    weights: dict[str, float] = {}
    for holder in [name, *ancestors(name, lists.parents)]:
        signs = lists.signs.get(holder, {})
        sizes = Counter(signs.values())
        for gene, sign in signs.items():
            weights.setdefault(gene, sign / sizes[sign])
    positive = [weight for weight in weights.values() if weight > 0] or [1.0]
    return {gene: weight * len(positive) / sum(positive) for gene, weight in weights.items()}


def _conserved(genes: list[str]) -> np.ndarray:
    """Whether each is a gene that humans and mice have under one name, unlike a misspelling or a protein's name."""
    names = np.array(genes, object)
    human, mouse = look_up(names, "human"), look_up(names, "mouse")
    return human.current & mouse.current
