"""The model's genes in a query: which are missing, and how its markers are expressed."""

import numpy as np
import pandas as pd

from denota.annotation.contract import Markers
from denota.annotation.sampling import stratified
from denota.cells.arithmetic import detected, group_means, scaled
from denota.cells.cells import Cells
from denota.cells.genes.matching import GeneMatch
from denota.errors import listing

MARKERS_OF_A_TYPE = 20
SURVEYED_CELLS = 1500


def gene_warnings(markers: Markers | None, types: list[str], found: np.ndarray, cells: Cells) -> list[str]:
    """That most of the model's genes are missing, and which types have lost most of their markers."""
    lines = []
    if found.mean() < 0.5:
        layers = {} if cells.source is None else cells.source.layers
        wider = [name for name, layer in layers.items() if len(layer.var) > len(layers[cells.layer].var)]
        advice = f" There are more genes in {listing(wider)} (`layer=`)." if wider else ""
        lines.append(f"{cells.name}: lacks {(~found).mean():.0%} of the model's genes.{advice}")
    if markers is not None:
        genes = markers.top(MARKERS_OF_A_TYPE)
        weights = np.take_along_axis(markers.weights, genes, axis=1).clip(min=0)
        lost = np.flatnonzero((weights * ~found[genes]).sum(axis=1) > weights.sum(axis=1) / 2)
        if len(lost):
            lines.append(
                f"{cells.name}: lacks most of the marker genes of {listing([types[code] for code in lost], 10)}."
            )
    return lines


def zero_filled(named: np.ndarray, measured: np.ndarray, cells: Cells) -> list[str]:
    count = (named & ~measured).sum()
    line = (
        f"{cells.name}: {count:,} of the model's genes are zero in every cell. They were treated as not measured, "
        "since every reference type expresses some of them."
    )
    return [line] if count else []


def marker_expression(
    markers: Markers, types: list[str], cells: Cells, match: GeneMatch, table: pd.DataFrame, rng: np.random.Generator
) -> pd.DataFrame:
    """The three strongest markers of each type that the query has, in the reference's types and in the query's."""
    found = match.found
    genes = markers.top(min(3, found.sum()), found)
    named = np.flatnonzero(table["status"].isin(["ok", "ambiguous", "atypical"]))
    codes = table["best_guess"].cat.codes.to_numpy()
    rows = named[stratified(codes[named], SURVEYED_CELLS, rng)]
    counts, codes = match.project(cells.take(rows)), codes[rows]
    sources = {}
    if markers.means is not None and markers.detected is not None:
        shares = markers.means / (markers.means @ found).clip(min=1e-9)[:, None]
        sources["reference"] = (np.arange(len(types)), shares, markers.detected)
    in_query = (group_means(values, codes, len(types)) for values in (scaled(counts), detected(counts)))
    sources["query"] = (np.unique(codes), next(in_query), next(in_query))
    names, parts = np.array(types, object), []
    for source, (present, means, having) in sources.items():
        code, place = (grid.ravel() for grid in np.meshgrid(present, np.arange(genes.size), indexing="ij"))
        gene = genes.ravel()[place]
        columns = {"source": source, "type": names[code], "gene": match.table["gene"].to_numpy()[gene]}
        levels = {"mean": np.log1p(1e4 * means[code, gene]), "detected": having[code, gene]}
        parts.append(pd.DataFrame(columns | {"marker_of": names[place // genes.shape[1]]} | levels))
    return pd.concat(parts, ignore_index=True)
