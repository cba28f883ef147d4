"""Build the built-in model `general` from its table of markers.

python scripts/build_general_model.py [OUTPUT]

The table, src/denota/annotation/sources/general/markers.csv, has a row for each type and each group of types:

name, parent   A type is a row that is no other's parent. It inherits the markers of the groups above it.
ontology_id    The nearest term of the Cell Ontology.
organ          Set for a type that is found in one organ alone.
markers        Human symbols, which find their mouse orthologs, then any that only the mouse has.
negative       Genes that it should lack.
source         Where the row comes from. `model-labelled` rows were written by a language model from its knowledge of
               the literature, and no gene was chosen or dropped by its expression in a data set.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from denota.annotation.sources import general
from denota.annotation.sources.markers.lists import MarkerLists
from denota.annotation.sources.markers.model import weigh
from denota.annotation.types.hierarchy import Hierarchy, ancestors, levels_by_depth
from denota.annotation.types.ontology import is_under
from denota.cells.genes.table import look_up
from denota.model.file import SavedModel

LEVELS = ("compartment", "lineage")
INHERITED = 0.6
"""A parent's markers count this much in each of its subtypes, and a grandparent's the square of it."""


def build() -> SavedModel:
    table = pd.read_csv(general.TABLE, index_col="name", keep_default_na=False)
    lists = MarkerLists(parents={name: parent for name, parent in table["parent"].items() if parent})
    for name, row in table.iterrows():
        lists.add(name, row["markers"])
        lists.add(name, row["negative"], -1)
    finest = [name for name in table.index if name not in lists.parents.values()]
    types, genes, arrays = weigh({name: weights_of(name, lists) for name in finest}, lists, general.TABLE.name)
    check(table, genes)
    arrays["organs"] = pd.factorize(table.loc[types, "organ"].where(table["organ"] != ""))[0]
    levels = dict(zip(LEVELS, levels_by_depth(types, lists.parents).values(), strict=True))
    hierarchy = Hierarchy(types, lists.parents, table["ontology_id"].to_dict(), levels)
    provenance = {"reference": general.NAME, "description": general.DESCRIPTION, "first_look": True}
    state = {"types": types, "genes": genes, "provenance": provenance, "hierarchy": hierarchy.to_dict()}
    return SavedModel("annotator", "markers", {}, 0, arrays, state)


def weights_of(name: str, lists: MarkerLists) -> dict[str, float]:
    weights: dict[str, float] = {}
    for steps, holder in enumerate([name, *ancestors(name, lists.parents)]):
        for gene, sign in lists.signs[holder].items():
            weights.setdefault(gene, sign * INHERITED**steps)
    return weights


def check(table: pd.DataFrame, genes: list[str]) -> None:
    """Stop at a misspelt gene, parent or term, and at a row with no source."""
    names = np.array(genes, object)
    known = (look_up(names, "human").gene > 0) | (look_up(names, "mouse").gene > 0)
    faults = [*names[~known], *set(table["parent"]) - {"", *table.index}, *table.index[table["source"] == ""]]
    faults += [term for term in table["ontology_id"] if not is_under(term, "CL:0000000")]
    if faults:
        sys.exit(f"{general.TABLE} has faults at: {', '.join(faults)}")


if __name__ == "__main__":
    build().write(Path(sys.argv[1]) if len(sys.argv) > 1 else general.PATH)
