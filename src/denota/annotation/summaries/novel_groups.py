"""Groups among the cells of no reference type, and the genes that mark each."""

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.cluster.vq import vq

from denota.annotation.sampling import stratified
from denota.cells.arithmetic import group_means, scaled
from denota.cells.cells import Cells

SURVEYED_CELLS = 1500
SMALLEST_GROUP = 10


def group_novel_cells(
    cells: Cells, table: pd.DataFrame, embedding: np.ndarray, rng: np.random.Generator
) -> tuple[pd.Categorical, pd.DataFrame | None]:
    """Each novel cell's group, and for each group the genes that it has more of than any named type does."""
    novel, codes = np.flatnonzero(table["status"] == "novel"), np.full(len(table), -1)
    if len(novel) < SMALLEST_GROUP:
        return pd.Categorical.from_codes(codes, []), None
    parts = _split(embedding[novel], rng)
    # Novel cells by their part, then the cells of each type that were named with confidence.
    kinds = np.where(table["status"] == "ok", table["best_guess"].cat.codes.to_numpy(int) + parts.max() + 1, -1)
    kinds[novel] = parts
    usable = np.flatnonzero(kinds >= 0)
    rows = usable[stratified(kinds[usable], SURVEYED_CELLS, rng)]
    levels = np.log1p(1e4 * group_means(scaled(cells.take(rows)), kinds[rows], kinds.max() + 1))
    own, named = levels[: parts.max() + 1], levels[parts.max() + 1 :]
    # Types of a cell or two are too noisy to say what is usual.
    named = named[np.bincount(kinds[rows], minlength=len(levels))[len(own) :] >= 3]
    surplus = own - (named.max(axis=0) if len(named) else own.min(axis=0) * (len(own) > 1))

    merged = _merge(surplus)
    sizes = np.bincount(merged[parts])
    summaries: list[tuple[str, int, str, str]] = []
    for group in np.argsort(-sizes, kind="stable")[: (sizes >= SMALLEST_GROUP).sum()]:
        members = novel[merged[parts] == group]
        codes[members] = len(summaries)
        score = np.average(surplus, axis=0, weights=np.bincount(parts) * (merged == group))
        markers = ", ".join(cells.gene_names[[gene for gene in np.argsort(-score)[:10] if score[gene] > 0]])
        summaries.append(
            (f"novel {len(summaries) + 1}", len(members), table["best_guess"].iloc[members].mode()[0], markers)
        )
    groups = pd.DataFrame(summaries, columns=["group", "cells", "nearest_type", "markers"])
    return pd.Categorical.from_codes(codes, groups["group"]), groups if summaries else None


def _split(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """More parts than there are likely to be types: Ward's clusters of a sample, and each point's nearest."""
    sample = points[rng.permutation(len(points))[:1000]]
    parts = fcluster(linkage(sample, "ward"), min(12, max(1, len(sample) // 15)), "maxclust")
    centres = np.stack([sample[parts == part].mean(axis=0) for part in np.unique(parts)])
    return np.unique(vq(points, centres)[0], return_inverse=True)[1]


def _merge(surplus: np.ndarray) -> np.ndarray:
    """A group for each part. Parts that stand out by the same genes are one group."""
    if len(surplus) == 1:
        return np.zeros(1, int)
    return fcluster(linkage((surplus - 0.5).clip(min=0) ** 2 + 1e-9, "average", "cosine"), 0.6, "distance") - 1
