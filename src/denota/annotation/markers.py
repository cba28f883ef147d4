"""The genes behind a query's labels: the reference's markers in the query, and those of cells that it cannot name."""

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.cluster.vq import vq

from denota.annotation.review import top_drivers
from denota.annotation.sampling import stratified
from denota.cells.arithmetic import detected, group_means, scaled
from denota.cells.cells import Cells
from denota.cells.genes.matching import GeneMatch
from denota.model.file import Arrays

SURVEYED_CELLS = 1500
SMALLEST_GROUP = 10


def marker_expression(
    arrays: Arrays, types: list[str], cells: Cells, match: GeneMatch, table: pd.DataFrame, rng: np.random.Generator
) -> pd.DataFrame:
    """The three strongest markers of each type that the query has, in the reference's types and in the query's."""
    found = match.found
    genes = top_drivers({"drivers": np.where(found, arrays["drivers"], -np.inf)}, min(3, found.sum()))
    named = np.flatnonzero(table["status"].isin(["ok", "ambiguous"]))
    codes = table["best_guess"].cat.codes.to_numpy()
    rows = named[stratified(codes[named], SURVEYED_CELLS, rng)]
    counts, codes = match.project(cells.take(rows)), codes[rows]
    shares = arrays["type_means"] / (arrays["type_means"] @ found).clip(min=1e-9)[:, None]
    query = (
        group_means(scaled(counts), codes, len(types)),
        group_means(detected(counts), codes, len(types)),
    )
    sources = {
        "reference": (np.arange(len(types)), shares, arrays["type_detected"]),
        "query": (np.unique(codes), *query),
    }
    names, parts = np.array(types, object), []
    for source, (present, means, having) in sources.items():
        code, place = (grid.ravel() for grid in np.meshgrid(present, np.arange(genes.size), indexing="ij"))
        gene = genes.ravel()[place]
        columns = {"source": source, "type": names[code], "gene": match.table["gene"].to_numpy()[gene]}
        levels = {"mean": np.log1p(1e4 * means[code, gene]), "detected": having[code, gene]}
        parts.append(pd.DataFrame(columns | {"marker_of": names[place // genes.shape[1]]} | levels))
    return pd.concat(parts, ignore_index=True)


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
