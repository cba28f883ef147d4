"""What can be said of a query as a whole, once each cell has its label."""

import numpy as np
import pandas as pd

from denota.annotation.contract import Replay
from denota.annotation.prediction import UNKNOWN
from denota.cells.cells import Cells
from denota.errors import listing
from denota.model.file import Arrays

MARKERS_OF_A_TYPE = 20


def top_drivers(arrays: Arrays, count: int) -> np.ndarray:
    """The genes (types, count) that speak most for each type."""
    return np.argsort(-arrays["drivers"], axis=1, kind="stable")[:, :count]


def gene_warnings(arrays: Arrays, types: list[str], found: np.ndarray, cells: Cells) -> list[str]:
    """That most of the model's genes are missing, and which types have lost most of their markers."""
    lines = []
    if found.mean() < 0.5:
        layers = {} if cells.source is None else cells.source.layers
        wider = [name for name, layer in layers.items() if len(layer.var) > len(layers[cells.layer].var)]
        advice = f" There are more genes in {listing(wider)} (`layer=`)." if wider else ""
        lines.append(f"{cells.name} lacks {(~found).mean():.0%} of the model's genes.{advice}")
    if "drivers" in arrays:
        genes = top_drivers(arrays, MARKERS_OF_A_TYPE)
        weights = np.take_along_axis(arrays["drivers"], genes, axis=1).clip(min=0)
        lost = np.flatnonzero((weights * ~found[genes]).sum(axis=1) > weights.sum(axis=1) / 2)
        if len(lost):
            lines.append(
                f"{cells.name} lacks most of the marker genes of {listing([types[code] for code in lost], 10)}."
            )
    return lines


def zero_filled(named: np.ndarray, measured: np.ndarray, cells: Cells) -> list[str]:
    count = (named & ~measured).sum()
    line = f"{cells.name}: took {count:,} genes that are zero throughout as not measured, since some are in every type."
    return [line] if count else []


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


def vote(cells: pd.DataFrame, clusters: pd.Categorical) -> tuple[pd.Categorical, pd.DataFrame, list[str]]:
    """Each cell's cluster label, the table of clusters, and a warning that names the types that won no cluster."""
    labels = cells["label"].array
    counts = _crosstab(clusters, labels)
    winners, sizes = counts.argmax(axis=1), counts.sum(axis=1)
    table = pd.DataFrame(
        {
            "cluster": clusters.categories,
            "cells": sizes,
            "label": labels.categories[winners],
            "agreement": counts.max(axis=1) / sizes.clip(min=1),
        }
    )
    voted = pd.Categorical.from_codes(np.append(winners, -1)[clusters.codes], labels.categories)
    totals = pd.Series(counts.sum(axis=0), labels.categories).drop([*set(table["label"]), UNKNOWN])
    removed = [f"{name} ({count:,})" for name, count in totals[totals > 0].sort_values(ascending=False).items()]
    warning = f"The vote by cluster removed these types, with their cells: {listing(removed, len(removed))}."
    return voted, table, [warning] if removed else []


def _crosstab(first: pd.Categorical, second: pd.Categorical) -> np.ndarray:
    shape, known = (len(first.categories), len(second.categories)), first.codes >= 0
    pairs = np.ravel_multi_index((first.codes[known], second.codes[known]), shape)
    return np.bincount(pairs, minlength=shape[0] * shape[1]).reshape(shape)


def composition(cells: pd.DataFrame, groups: pd.Categorical) -> tuple[pd.DataFrame, list[str]]:
    """The labels of each group, and a warning for each group that is annotated much worse than the best."""
    grouped = cells.assign(group=groups, ok=cells["status"] == "ok")
    table = grouped.groupby(["group", "label"], observed=True)["confidence"].agg(cells="size", mean_confidence="mean")
    table.insert(1, "fraction", table["cells"] / table["cells"].groupby("group", observed=True).transform("sum"))
    trust = grouped.groupby("group", observed=True)["ok"].agg(["mean", "size"])
    trust = trust.loc[trust["size"] >= 30, "mean"]
    doubt = 1 - trust
    worse = trust[(doubt > doubt.min() + 0.15) & (doubt > 1.5 * doubt.min())].sort_values()
    warnings = [
        f"Group {name!r} is annotated much worse: {share:.0%} of its cells are ok, against {trust.max():.0%} of "
        f"{trust.idxmax()!r}. Differences in composition may come from that."
        for name, share in worse.head(5).items()
    ]
    return table.reset_index(), warnings
