"""How well clusterings agree with each other and with known types."""

import pandas as pd
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

CLUSTERINGS = ("original", "denoised", "original_equal", "denoised_equal")
PAIRS = {"denoised": "original", "denoised_equal": "original_equal"}
"""What each denoised clustering is held against."""


def agreement(clusters: pd.DataFrame, labels: pd.Series | None) -> pd.DataFrame:
    """The denoised clusterings against the original ones, and all against the `labels` of cells that have one."""
    pairs = [(clusters[after], clusters[before]) for after, before in PAIRS.items()]
    if labels is not None:
        pairs += [(clusters[name], labels) for name in CLUSTERINGS]
    rows = []
    for found, truth in pairs:
        known = truth.notna().to_numpy()
        codes = truth.cat.codes[known], found.cat.codes[known]
        scores = adjusted_rand_score(*codes), normalized_mutual_info_score(*codes)
        rows.append((found.name, found.nunique(), truth.name, *scores))
    return pd.DataFrame(rows, columns=["clustering", "clusters", "against", "ari", "nmi"])


def overlap(clusters: pd.DataFrame, clustering: str) -> pd.DataFrame:
    """The cells that each original cluster (rows) shares with each cluster of `clustering`."""
    return clusters.groupby([PAIRS[clustering], clustering], observed=False).size().unstack().rename_axis("original")


def matches(clusters: pd.DataFrame) -> pd.DataFrame:
    """For each original cluster, the denoised cluster most like it."""
    tables = []
    for name in PAIRS:
        shared = overlap(clusters, name)
        jaccard = shared / (shared.sum(axis=1).to_numpy()[:, None] + shared.sum().to_numpy() - shared)
        best = jaccard.idxmax(axis=1)
        cells = [shared.loc[pair] for pair in best.items()]
        tables.append(pd.DataFrame({"clustering": name, "match": best, "cells": cells, "jaccard": jaccard.max(axis=1)}))
    return pd.concat(tables).reset_index()[["clustering", "original", "match", "cells", "jaccard"]]
