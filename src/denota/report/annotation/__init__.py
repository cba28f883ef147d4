"""The page of `annotate`."""

from dataclasses import replace

import numpy as np
import pandas as pd

from denota.analysis.integrated_map import without_droplets
from denota.annotation.annotator import Annotator
from denota.annotation.results import Annotation
from denota.cells.cells import Cells
from denota.report.annotation import figures, maps, text
from denota.report.annotation.figures import composition, markers, types
from denota.report.annotation.maps import embedding, mapped_cells
from denota.report.page import Page, Table
from denota.report.plot import Plot
from denota.threads import own_threads

__all__ = ["composition", "embedding", "mapped_cells", "markers", "page", "types"]


def page(
    annotation: Annotation, method: str, seed: int, query: Cells | None = None, model: Annotator | None = None
) -> Page:
    """With the `query`'s counts, the map can be coloured by genes, among them the markers of the `model`."""
    kept = without_droplets(annotation)
    if droplets := len(annotation.cells) - len(kept):
        annotation, query = _at(annotation, kept), None if query is None else query.subset(kept)
    with own_threads():
        cells, layout = mapped_cells(annotation, seed=seed, query=query)
    genes = None if query is None else maps.gene_levels(query, cells, _markers(annotation, model))
    explorer = maps.explorer(annotation, cells, layout, genes)
    parts: list[Plot | Table] = []
    if annotation.novel_groups is not None:
        caption = "Cells like no type of the reference, with the genes that set each group apart."
        colours = maps.novel_colours(annotation)
        parts.append(Table("Novel groups", caption, annotation.novel_groups, locates="novel_group", colours=colours))
    if by_sample := maps.by_sample(annotation, cells, layout):
        parts.append(by_sample)
    if annotation.composition is not None and len(annotation.composition):
        parts += [composition(annotation.composition, figures.type_colours(annotation))]
    parts += [
        figures.level_table(annotation, level, explorer.prefixes(f"label_{level}")) for level in annotation.levels
    ]
    parts += [figures.status_table(annotation), types(annotation)]
    if annotation.marker_expression is not None and len(annotation.marker_expression):
        parts.append(markers(annotation))
    if annotation.clusters is not None:
        caption = "Each cluster's label by majority vote, and the share of its cells that agree."
        parts.append(Table("Clusters", caption, annotation.clusters, ["agreement"]))
    return Page(
        "Cell types",
        text.verdict(annotation, droplets),
        parts,
        text.methods(annotation, method, model),
        annotation.warnings,
        overview=[figures.type_table(annotation, explorer.prefixes("label")), maps.main_map(annotation, explorer)],
        is_alarming=annotation.fits is False,
    )


def _at(annotation: Annotation, rows: np.ndarray) -> Annotation:
    return replace(
        annotation,
        cells=annotation.cells.iloc[rows],
        probabilities=None if annotation.probabilities is None else annotation.probabilities.iloc[rows],
        embedding=None if annotation.embedding is None else annotation.embedding[rows],
        layout=None if annotation.layout is None else annotation.layout[rows],
    )


def _markers(annotation: Annotation, model: Annotator | None) -> list[str]:
    """Under the query's names, the most wanted first: those of novel groups, then each found type's best."""
    wanted = [] if annotation.novel_groups is None else ", ".join(annotation.novel_groups["markers"]).split(", ")
    if model is None or model.markers_ is None:
        return wanted
    drivers = model.drivers(maps.MARKERS_OF_A_TYPE)
    is_absent = ~drivers["type"].isin(annotation.cells["best_guess"].unique())
    ranked = drivers.assign(absent=is_absent, rank=drivers.groupby("type").cumcount()).sort_values(["absent", "rank"])
    matched = pd.Series(annotation.genes["matched"].array, annotation.genes["gene"])
    return [*wanted, *ranked["gene"].map(matched[~matched.index.duplicated()]).dropna()]
