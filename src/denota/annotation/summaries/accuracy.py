"""How far a query's labels can be trusted."""

import numpy as np
import pandas as pd

from denota.annotation.contract import Replay
from denota.errors import listing


def status_warnings(cells: pd.DataFrame) -> list[str]:
    shares = cells["status"].value_counts(normalize=True)
    doubts = [
        ("novel", 0.1, "are like no type of the reference. It may lack their types, or be of another tissue"),
        ("low_counts", 0.1, "have too few counts to judge. If these are all droplets, use the filtered matrix"),
        ("ambiguous", 0.4, "could be more than one type. The reference's types may be too fine for this data"),
    ]
    return [f"{shares[status]:.0%} of the cells {text}." for status, limit, text in doubts if shares[status] > limit]


def expected_accuracy(replays: list[Replay], types: list[str]) -> pd.DataFrame:
    """For each type, how its held-out reference cells fared under the query's conditions."""
    truth, called, weights = (
        np.concatenate(part) for part in zip(*(vars(one).values() for one in replays), strict=True)
    )
    right, calls, total = (
        pd.Series(np.bincount(codes, weight, len(types)), pd.Index(types, name="type"))
        for codes, weight in [(truth, weights * (truth == called)), (called, weights), (truth, weights)]
    )
    cells = np.bincount(truth, minlength=len(types)) // len(replays)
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
