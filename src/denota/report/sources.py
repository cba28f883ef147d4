"""The pages of `train` for a model without reference cells: what was read, and which types may be confused."""

import numpy as np
import pandas as pd

from denota.annotation.annotator import Annotator
from denota.annotation.methods.default.arrays import unit_length
from denota.annotation.methods.markers.coverage import ENOUGH_MARKERS
from denota.annotation.references.joining import standardised
from denota.annotation.sources.profiles.reading import Profiles
from denota.cells.genes.table import SPECIES, look_up
from denota.errors import listing
from denota.report.page import Page, Table, counted

SIMILAR_LISTS = 0.5
"""The cosine of two lists that share half of their markers."""
SIMILAR_PROFILES = 0.99
"""A correlation at which two types differ in only a few genes."""
UNMEASURED = "Without reference cells, its accuracy is not known."


def markers_page(model: Annotator) -> Page:
    assert model.markers_ is not None
    weights, genes = model.markers_.weights, np.array(model.genes_, object)
    types = _types(model).assign(
        genes=np.count_nonzero(weights, axis=1),
        markers=[", ".join(genes[row > 0]) for row in weights],
        negative_markers=[", ".join(genes[row < 0]) for row in weights],
    )
    similar = _most_alike(unit_length(weights), model.types_, SIMILAR_LISTS)
    read = f"{counted(len(genes), 'marker gene')} of {counted(len(types), 'type')}"
    sentences = [f"The model has {read}.", UNMEASURED]
    if len(similar):
        sentences.append(f"These types share many markers: {_pairs(similar)}.")
    if len(short := types["type"][(weights > 0).sum(axis=1) < ENOUGH_MARKERS]):
        sentences.append(f"These have under {ENOUGH_MARKERS:.0f} markers, so each gene matters: {listing(short)}.")
    known = np.any([look_up(genes, species).gene > 0 for species in SPECIES], axis=0)
    # Where most names are unknown, they are those of another species.
    if 0.5 < known.mean() < 1:
        sentences.append(
            f"These are not known gene symbols, but perhaps proteins or typos: {listing(genes[~known], 20)}."
        )
    parts = [
        Table("Types", "The markers as they were read, with those that a type inherits.", _filled(types)),
        Table("Types with similar markers", "The similarity is about the share that they have in common.", similar),
    ]
    return Page("Marker lists", sentences, parts, f"A model was made from {read} in {model.provenance_['reference']}.")


def profiles_page(model: Annotator, profiles: Profiles) -> Page:
    """It leaves out the audit, whose scores would be those of simulated cells."""
    types, means = _types(model), pd.DataFrame(profiles.shares).groupby(np.array(profiles.types)).mean()
    sentences = [f"The model was trained on cells simulated from the profiles of {len(types):,} types.", UNMEASURED]
    if model.markers_ is not None:
        types["driver_genes"] = types["type"].map(model.drivers().groupby("type")["gene"].agg(", ".join))
    similar = _most_alike(standardised(means.to_numpy()), list(means.index), SIMILAR_PROFILES)
    if len(similar):
        sentences.append(f"These types have nearly the same profile: {_pairs(similar)}.")
    parts = [
        Table("Types", "A type for each profile, or each set of replicates.", _filled(types)),
        Table("Types with similar profiles", "The similarity is the correlation of their log expression.", similar),
    ]
    methods = f"{model.provenance_['description']} A model was trained on them by the method '{model.method}'."
    return Page("Profiles", sentences, parts, methods)


def _types(model: Annotator) -> pd.DataFrame:
    names, hierarchy = pd.Series(model.types_), model.hierarchy_
    return pd.DataFrame(
        {"type": names, "parent": names.map(hierarchy.parents), "ontology_id": names.map(hierarchy.terms)}
    )


def _filled(table: pd.DataFrame) -> pd.DataFrame:
    """Without the columns that are empty."""
    return table.loc[:, (table.notna() & table.ne("")).any()]


def _most_alike(unit: np.ndarray, types: list[str], least: float) -> pd.DataFrame:
    """Each type with the one that is most like it, by the cosine of their `unit` vectors. A pair is given once."""
    cosines = unit @ unit.T
    np.fill_diagonal(cosines, 0)
    pairs = {tuple(sorted(pair)) for pair in enumerate(cosines.argmax(axis=1)) if cosines[pair] >= least - 1e-6}
    rows = [(types[one], types[other], float(cosines[one, other])) for one, other in sorted(pairs)]
    return pd.DataFrame(rows, columns=["type", "other", "similarity"]).sort_values("similarity", ascending=False)


def _pairs(table: pd.DataFrame) -> str:
    return listing(table["type"] + " and " + table["other"])
