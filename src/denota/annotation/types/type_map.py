"""The type map: a table of each reference's labels, the types that they train, and those types' parents."""

from collections import Counter
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import NamedTuple, TypeAlias

import pandas as pd

from denota.annotation.prediction import UNKNOWN
from denota.annotation.types.hierarchy import Hierarchy
from denota.annotation.types.ontology import current_term
from denota.annotation.types.tree import Tree
from denota.cells.groups import as_text
from denota.cells.names import heading_key
from denota.errors import DenotaError, listing
from denota.io.output.tables import unguard
from denota.io.read_errors import blaming
from denota.io.text import read_rows

TypeMapSource: TypeAlias = str | PathLike[str] | pd.DataFrame
READ = ("reference", "label", "type", "parent", "level", "ontology_id")
"""The other columns only explain."""
_EMPTY = ("NA", "nan", "<NA>", "#N/A")
"""An empty field, after a round through R, pandas or a spreadsheet."""


class Naming(NamedTuple):
    """What became of one label."""

    type: str
    relation: str = ""
    """To the earlier references' types: `same`, `child`, `merged`, `parent` or `distinct`. Or `given` by a type map."""
    agreement: float | None = None


@dataclass(frozen=True, eq=False)
class TypeMap:
    """What a user's table says."""

    name: str = ""
    types: dict[tuple[str, str], str] = field(default_factory=dict)
    """By reference and label."""
    tree: Tree = field(default_factory=Tree)

    def type_of(self, reference: str, label: str, references: list[str]) -> str | None:
        """A row is for the reference that it names. If it names none of `references`, it is for all of them."""
        general = (name for (owner, own), name in self.types.items() if own == label and owner not in references)
        return self.types.get((reference, label)) or next(general, None)


def read_type_map(source: TypeMapSource | TypeMap | None) -> TypeMap:
    if source is None or isinstance(source, TypeMap):
        return source or TypeMap()
    if isinstance(source, pd.DataFrame):
        name, rows = "the type map", [list(source.columns), *source.astype(object).where(source.notna(), "").values]
    elif isinstance(source, str | PathLike):
        with blaming(source, "as a type map"):
            name, rows = str(source), [unguard(row) for row in read_rows(Path(source).expanduser(), "\t;,")]
    else:
        raise DenotaError(f"`type_map=` takes a path or a DataFrame, not a {type(source).__name__}.")
    result = TypeMap(name)
    texts = [["" if (text := as_text(value)) in _EMPTY else text for value in row] for row in rows]
    for row in _records(texts, name):
        _add_row(result, row)
    for child in result.tree.parents:
        result.tree.ancestors(child)  # refuses a circle
    return result


def _records(rows: list[list[str]], name: str) -> list[dict[str, str]]:
    known = {heading_key(column): column for column in READ}
    for position, row in enumerate(rows):
        columns = [known.get(heading_key(heading)) for heading in row]
        found = [column for column in columns if column]
        if len(found) > 1 and not {"label", "type"}.isdisjoint(found):
            if len(set(found)) < len(found):
                raise DenotaError(f"{name} has a heading twice: {listing(row, 12)}.")
            if ragged := [other for other in rows[position:] if any(other[len(row) :])]:
                raise DenotaError(
                    f"{name} has a row with more fields than headings: {listing(ragged[0], 12)}. A name with a "
                    "separator in it may lack its quotes."
                )
            body = (other for other in rows[position + 1 :] if other != row)
            return [dict.fromkeys(READ, "") | dict(zip(map(str, columns), other, strict=False)) for other in body]
    raise DenotaError(
        f"{name} is not a type map: it needs the columns 'label' and 'type' for synonyms, or 'type' and 'parent'. "
        f"Its first row is {listing(rows[0] if rows else [], 12)}."
    )


def _add_row(result: TypeMap, row: dict[str, str]) -> None:
    tree, name = result.tree, row["type"] or row["label"]
    if not name:
        return
    if row["label"] and (other := result.types.setdefault((row["reference"], row["label"]), name)) != name:
        raise DenotaError(f"{result.name} gives the label {row['label']!r} two types: {listing([other, name])}.")
    if name == UNKNOWN:
        return
    if row["parent"] not in ("", name) and (other := tree.parents.setdefault(name, row["parent"])) != row["parent"]:
        raise DenotaError(f"{result.name} gives {name!r} two parents: {listing([other, row['parent']])}. Keep one.")
    if row["ontology_id"]:
        if (term := current_term(row["ontology_id"])) is None:
            raise DenotaError(f"{result.name}: {row['ontology_id']!r} is not a Cell Ontology ID, such as CL:0000084.")
        tree.terms.setdefault(name, term)
    for level in filter(None, map(str.strip, row["level"].split("|"))):
        tree.levels.setdefault(level, []).append(name)


def as_table(namings: dict[str, dict[str, Naming]], sizes: dict[str, pd.Series], hierarchy: Hierarchy) -> pd.DataFrame:
    """A row for each group of a level, coarsest first, and then one for each label of each reference."""
    levels = {
        name: " | ".join(level for level, names in hierarchy.levels.items() if name in names)
        for name in hierarchy.names
    }
    groups = [name for names in hierarchy.levels.values() for name in names if name in hierarchy.groups]
    rows: list[tuple[object, ...]] = [
        ("", "", name, "", None, None) for name in dict.fromkeys([*groups, *hierarchy.groups])
    ]
    rows += [
        (reference, label, *naming, sizes[reference][label])
        for reference, labels in namings.items()
        for label, naming in labels.items()
    ]
    table = pd.DataFrame(rows, columns=["reference", "label", "type", "relation", "agreement", "cells"])
    table = table.astype({"agreement": float, "cells": "Int64"})
    for column, values in {"parent": hierarchy.parents, "level": levels, "ontology_id": hierarchy.terms}.items():
        table[column] = [values.get(name, "") for name in table["type"]]
    return table[[*READ, "relation", "agreement", "cells"]].round(3)


def with_type_map(hierarchy: Hierarchy, given: TypeMap) -> Hierarchy:
    """For a model whose types are fixed. Several of them that are given one name become its children."""
    renamed = {label: name for (_, label), name in given.types.items() if label in hierarchy.names and name != label}
    if set(hierarchy.names).isdisjoint([*(label for _, label in given.types), *given.tree.parents, *given.tree.terms]):
        raise DenotaError(f"{given.name} names none of the types, which are {listing(hierarchy.types, 10)}.")
    claims = Counter(renamed.get(name, name) for name in hierarchy.names)
    tree = Tree({label: name for label, name in renamed.items() if claims[name] > 1})
    renamed = {label: name for label, name in renamed.items() if claims[name] == 1}
    tree.adopt(given.tree, {})
    tree.adopt(Tree(hierarchy.parents, hierarchy.terms), renamed)
    return tree.hierarchy([renamed.get(name, name) for name in hierarchy.types])
