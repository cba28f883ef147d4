"""How far a query's labels can be trusted."""

import numpy as np
import pandas as pd

from denota.annotation.contract import Replay
from denota.errors import listing

MOST_NEW = 0.5
"""A reference does not fit a query in which more than this share of cells are likelier than not of a new type."""
FINER = "For better ones, train on a reference or on marker lists, or fetch a published model (denota models)."


def judge_fit(cells: pd.DataFrame, *, trusted: bool, first_look: bool) -> tuple[bool | None, str]:
    """Whether the reference fits the query as a whole, and a sentence that says so."""
    if not trusted:
        return False, "This model cannot tell its reference's types apart in held-out cells, so no cell is ok."
    counts = cells["status"].value_counts()
    judged = len(cells) - counts["low_counts"]
    if not judged:
        return False, "No cell has enough counts of the model's genes to be judged."
    unlike = (counts["novel"] + counts["atypical"]) / judged
    new = (cells["status"] == "novel") | ((cells["status"] == "atypical") & (cells["novelty"] > 0.5))
    misfit = new.sum() / judged > MOST_NEW
    share = f"{1 - counts['novel'] / judged:.0%} of the cells are of its types"
    if first_look and misfit:
        return (
            False,
            f"The built-in model does not fit the query: {unlike:.0%} of the cells are unlike its types. {FINER}",
        )
    if first_look:
        return True, f"The built-in model fits the query: {share}. Its labels are a first look. {FINER}"
    if cells["novelty"].isna().all():
        return None, ""
    if misfit:
        return False, (
            f"This reference does not fit the query: {unlike:.0%} of the cells are unlike its types. Do not use these "
            "labels. Choose a reference of the same tissue and species."
        )
    return True, f"The reference fits the query: {share}."


def status_warnings(cells: pd.DataFrame) -> list[str]:
    shares = cells["status"].value_counts(normalize=True)
    doubts = [
        ("novel", 0.1, "are like no type of the reference. It may lack their types, or be of another tissue"),
        ("atypical", 0.25, "are unlike the reference's cells of their type. They may be other states, or new types"),
        ("low_counts", 0.1, "have too few counts to judge. If these are all droplets, use the filtered matrix"),
        ("ambiguous", 0.4, "could be more than one type. The reference's types may be too fine for this data"),
    ]
    return [f"{shares[status]:.0%} of the cells {text}." for status, limit, text in doubts if shares[status] > limit]


def expected_accuracy(replay: Replay, types: list[str]) -> pd.DataFrame:
    """For each type, how its held-out reference cells fared under the query's conditions."""
    truth, called, weights = replay.truth, replay.called, replay.weights
    right, calls, total = (
        pd.Series(np.bincount(codes, weight, len(types)), pd.Index(types, name="type"))
        for codes, weight in [(truth, weights * (truth == called)), (called, weights), (truth, weights)]
    )
    cells = np.bincount(truth, minlength=len(types))
    table = pd.DataFrame({"cells": cells, "recall": right / total, "precision": right / calls, "calibrated": cells > 0})
    return table.assign(precision=table["precision"].where(table["calibrated"]))


def accuracy_warnings(expected: pd.DataFrame, cells: pd.DataFrame) -> list[str]:
    called = expected[expected.index.isin(cells["label"].unique())]
    weak = called.index[called["recall"] < 0.6]
    warnings = (
        [f"At this depth and on these genes, expect to miss many cells of: {listing(weak)}."] if len(weak) else []
    )
    return warnings if called["calibrated"].all() else [*warnings, *uncalibrated_warning(expected)]


def uncalibrated_warning(types: pd.DataFrame) -> list[str]:
    small = types.index[~types["calibrated"]]
    return [f"The reference has too few cells to calibrate confidence for: {listing(small)}."] if len(small) else []
