"""Labels by group: the vote in each cluster, and the composition of each sample."""

import numpy as np
import pandas as pd

from denota.annotation.prediction import UNKNOWN
from denota.errors import listing

FEWEST_IN_GROUP, MOST_NAMED = 30, 5
LEAST_GAP, STANDARD_ERRORS = 0.15, 4
"""By which a group's share of cells in doubt must exceed the best group's. Of many groups, two differ by chance."""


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
    totals = pd.Series(counts.sum(axis=0), labels.categories)
    totals = totals[totals.index.isin(cells["best_guess"].cat.categories)].drop(
        [*table["label"], UNKNOWN], errors="ignore"
    )
    removed = [f"{name} ({count:,})" for name, count in totals[totals > 0].sort_values(ascending=False).items()]
    warning = f"The majority vote by cluster removed these types (cells in brackets): {listing(removed, len(removed))}."
    return voted, table, [warning] if removed else []


def _crosstab(first: pd.Categorical, second: pd.Categorical) -> np.ndarray:
    shape, known = (len(first.categories), len(second.categories)), first.codes >= 0
    pairs = np.ravel_multi_index((first.codes[known], second.codes[known]), shape)
    return np.bincount(pairs, minlength=shape[0] * shape[1]).reshape(shape)


def composition(cells: pd.DataFrame, groups: pd.Categorical, levels: list[str]) -> tuple[pd.DataFrame, list[str]]:
    """The labels of each group at each level, and warnings of groups whose labels are less complete than others'."""
    table = _shares(groups, cells["label"], cells["confidence"])
    if levels:
        coarser = {level: _shares(groups, cells[f"label_{level}"], cells[f"confidence_{level}"]) for level in levels}
        table = pd.concat([*coarser.values(), table], keys=[*levels, "label"], names=["level"])
    return table.reset_index(), _worse_groups(groups, cells["status"])


def _worse_groups(groups: pd.Categorical, status: pd.Series) -> list[str]:
    """Atypical cells and doublets keep a type, so only the other statuses can distort a composition."""
    shallow = (status == "low_counts").to_numpy()
    in_doubt = status.isin(["ambiguous", "novel"]).to_numpy()
    lines = []
    if found := _far_above_the_best(groups, shallow):
        lines.append(f"Far more cells have too few counts to annotate in {found}. Check for a failed or shallow run.")
    if found := _far_above_the_best(groups[~shallow], in_doubt[~shallow]):
        lines.append(
            f"Far more cells are ambiguous or novel in {found}. A treatment or a lower depth can do that, and "
            "differences in composition may come from it."
        )
    return lines


def _far_above_the_best(groups: pd.Categorical, flagged: np.ndarray) -> str:
    """The groups with a much larger share of `flagged` cells than the best has, in words. Empty if there are none."""
    by_group = pd.Series(flagged).groupby(groups, observed=True)
    sizes = by_group.size()
    shares = by_group.mean()[sizes >= FEWEST_IN_GROUP]
    if shares.empty:
        return ""
    best = shares.idxmin()
    by_chance = np.sqrt(shares.mean() * (1 - shares.mean()) * (1 / sizes[shares.index] + 1 / sizes[best]))
    is_far = (shares - shares[best] > np.maximum(LEAST_GAP, STANDARD_ERRORS * by_chance)) & (
        shares > 1.5 * shares[best]
    )
    named = [f"{str(name)!r} ({share:.0%})" for name, share in shares[is_far].nlargest(MOST_NAMED).items()]
    more = f" and {is_far.sum() - len(named):,} more" if is_far.sum() > len(named) else ""
    return f"{', '.join(named)}{more} than in {str(best)!r} ({shares[best]:.0%})" if named else ""


def _shares(groups: pd.Categorical, labels: pd.Series, confidence: pd.Series) -> pd.DataFrame:
    cells = pd.DataFrame({"group": groups, "label": labels.array, "confidence": confidence.array})
    table = cells.groupby(["group", "label"], observed=True)["confidence"].agg(cells="size", mean_confidence="mean")
    table.insert(1, "fraction", table["cells"] / table["cells"].groupby("group", observed=True).transform("sum"))
    return table
