"""Scores of the table that a user gets from `Annotator.predict`."""

import numpy as np
import suite
from sklearn.metrics import f1_score, roc_auc_score

FEWEST_FOR_CALIBRATION = 500


def predict(model, query, samples=None, **options):
    """The model's table. The truth is added afterwards, so that it cannot reach the method."""
    cells = suite.unlabelled(query)
    if samples is not None:
        cells.obs["sample"] = np.asarray(samples).astype(str)
    table = model.predict(cells, **options)
    truth = query.obs["cell_type"].to_numpy(str)
    return table.assign(truth=truth, known=np.isin(truth, model.types_))


def of_known(table):
    """Over the cells whose type is in the reference."""
    table = table[table["known"]]
    right, ok = table["truth"] == table["best_guess"], table["status"] == "ok"
    bins = np.array_split(np.argsort(table["confidence"].to_numpy(), kind="stable"), 10)
    gaps = (table["confidence"] - right).to_numpy(float)
    calibrated = len(table) >= FEWEST_FOR_CALIBRATION
    return {
        "accuracy": right.mean(),
        "macro_f1": f1_score(table["truth"], table["best_guess"], labels=table["truth"].unique(), average="macro"),
        "calibration": np.mean([abs(gaps[rows].mean()) for rows in bins]) if calibrated else np.nan,
        "named": (table["truth"] == table["label"]).mean(),
        "refused": (table["label"] == "Unknown").mean(),
        "ok": ok.mean(),
        "ok_errors": 1 - right[ok].mean(),
    }


def of_withheld(table, withheld):
    """For the cells of a type that was left out of the reference."""
    new, known = table[table["truth"] == withheld], table[table["known"]]
    truth, novelty = [1] * len(new) + [0] * len(known), [*new["novelty"], *known["novelty"]]
    return {
        "caught": (new["label"] == "Unknown").mean(),
        "passed": (new["status"] == "ok").mean(),
        "auroc": roc_auc_score(truth, novelty) if len(known) else np.nan,
    }


def types_to_withhold(reference, query):
    """Of the shared types with 20 query cells, by that number: the first, and the one in the middle."""
    types, sizes = set(reference.obs["cell_type"]), query.obs["cell_type"].astype(str).value_counts()
    shared = sorted((name for name in sizes.index[sizes >= 20] if name in types), key=lambda name: (-sizes[name], name))
    return list(dict.fromkeys([shared[0], shared[len(shared) // 2]])) if len(types) >= 4 else []


def without(reference, withheld):
    return reference[reference.obs["cell_type"] != withheld].copy()
