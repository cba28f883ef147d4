"""From the arrays of a `Prediction` to the tables of cells."""

import numpy as np
import pandas as pd

from denota.annotation.prediction import STATUSES, SURE, UNKNOWN, UNNAMED
from denota.annotation.prediction.phases import Prediction
from denota.annotation.prediction.study import Study
from denota.annotation.types.hierarchy import Hierarchy
from denota.io.output.tables import samples_of_repeats

MOST_PLAUSIBLE = 4


def cell_table(prediction: Prediction, hierarchy: Hierarchy, study: Study) -> pd.DataFrame:
    """The columns of cells.csv."""
    types, best = hierarchy.types, prediction.ranking[:, 0]
    status = pd.Categorical.from_codes(prediction.status, STATUSES)
    names = pd.Index(dict.fromkeys([*hierarchy.names, UNKNOWN]), dtype=object)
    unnamed, unknown = status.isin(UNNAMED), names.get_loc(UNKNOWN)
    label = np.where(unnamed, unknown, _labels(prediction, status, hierarchy))
    term_codes, terms = pd.factorize(names.map(hierarchy.terms.get))
    columns = {
        "label": pd.Categorical.from_codes(label, names),
        "best_guess": pd.Categorical.from_codes(best, types),
        "confidence": prediction.chances[:, 0],
        "second_guess": pd.Categorical.from_codes(prediction.ranking[:, 1], types),
        "novelty": prediction.novelty,
        "status": status,
        "plausible": _plausible(prediction, status, types),
        "ontology_id": pd.Categorical.from_codes(term_codes[label], pd.Index(terms, dtype=object)),
        "doublet_score": prediction.doublet_score,
    }
    for level in hierarchy.levels:
        codes, confidence = _at_level(prediction, hierarchy, level)
        called = hierarchy.at_level(level)
        kept = np.unique([*names.get_indexer([called[name] for name in types]), unknown])
        labels = pd.Categorical.from_codes(kept.searchsorted(np.where(unnamed, unknown, codes)), names[kept])
        columns |= {f"label_{level}": labels, f"confidence_{level}": confidence}
    table = pd.DataFrame(columns, study.cells.obs.index.rename("barcode"))
    if (samples := _sample_names(study)) is not None:
        table["sample"] = samples
    return table


def _labels(prediction: Prediction, status: pd.Categorical, hierarchy: Hierarchy) -> np.ndarray:
    """Each cell's position in `hierarchy.names`: its type, or the nearest ancestor that is sure where that is in doubt.

    With none sure it gets the coarsest. An atypical cell may be of a new subtype, so it gets its class.
    """
    labels = prediction.ranking[:, 0].copy()
    if hierarchy.is_flat:
        return labels
    places = pd.Index(hierarchy.names).get_indexer(hierarchy.groups)
    rows = np.flatnonzero((status == "ambiguous") & (hierarchy.paths[labels, 0] >= 0))
    paths, sure = hierarchy.paths[labels[rows]], prediction.ancestry[rows] >= SURE
    steps = np.where(sure.any(axis=1), sure.argmax(axis=1), (paths >= 0).sum(axis=1) - 1)
    labels[rows] = places[paths[np.arange(len(rows)), steps]]
    if hierarchy.levels:
        atypical = status == "atypical"
        labels[atypical] = _at_level(prediction, hierarchy, list(hierarchy.levels)[-1])[0][atypical]
    return labels


def _at_level(prediction: Prediction, hierarchy: Hierarchy, level: str) -> tuple[np.ndarray, np.ndarray]:
    """The ancestor at `level` of each cell's best type, as a position in `hierarchy.names`, and its probability."""
    called, best = pd.Series(hierarchy.at_level(level))[hierarchy.types], prediction.ranking[:, 0]
    groups = pd.Index(hierarchy.groups, dtype=object).get_indexer(called)
    # The type's own probability comes last, for a type that stands for itself at this level.
    chances = np.column_stack([prediction.ancestry, prediction.chances[:, 0]])
    on_path = np.column_stack([(hierarchy.paths == groups[:, None]) & (hierarchy.paths >= 0), groups < 0])
    confidence = chances[np.arange(len(best)), on_path.argmax(axis=1)[best]]
    return pd.Index(hierarchy.names).get_indexer(called)[best], confidence


def _plausible(prediction: Prediction, status: pd.Categorical, types: list[str]) -> pd.Categorical:
    """For an ambiguous cell, the fewest types whose probabilities add up to `SURE`. For a doublet, the top two."""
    doublet = status == "doublet"
    listed = (status == "ambiguous") | doublet
    chances = prediction.chances[listed, :MOST_PLAUSIBLE]
    needed = chances.cumsum(axis=1) - chances < SURE
    # CellTypist's scores need not add up to 1, and a type that scores next to nothing is not plausible.
    needed[:, 2:] &= chances[:, 2:] > 0.02
    needed[doublet[listed]] = np.arange(needed.shape[1]) < 2
    ranked = np.where(needed, prediction.ranking[listed, :MOST_PLAUSIBLE], -1)
    which, distinct = pd.factorize(np.ravel_multi_index(ranked.T + 1, (len(types) + 1,) * ranked.shape[1]))
    lists = np.column_stack(np.unravel_index(distinct, (len(types) + 1,) * ranked.shape[1])) - 1
    codes, names = pd.factorize(
        np.array([" | ".join(types[code] for code in row if code >= 0) for row in lists.tolist()], object)
    )
    every = np.full(len(listed), -1)
    every[listed] = codes[which]
    return pd.Categorical.from_codes(every, names)


def _sample_names(study: Study) -> pd.Categorical | None:
    """The files if there are several, since those tell repeated barcodes apart. Otherwise the samples, if any."""
    if study.cells.joined:
        return study.cells.obs["sample"].array
    return study.samples.groups if len(study.samples) > 1 else samples_of_repeats(study.cells)


def top_probabilities(prediction: Prediction, types: list[str], barcodes: pd.Index) -> pd.DataFrame:
    columns = {}
    for rank in range(prediction.ranking.shape[1]):
        columns[f"type_{rank + 1}"] = pd.Categorical.from_codes(prediction.ranking[:, rank], types)
        columns[f"probability_{rank + 1}"] = prediction.chances[:, rank]
    return pd.DataFrame(columns, barcodes)
