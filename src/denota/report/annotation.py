"""The figures and the page of `annotate`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from denota.analysis.layouts import lay_out, sample_keeping_rare
from denota.annotation.prediction import UNKNOWN
from denota.annotation.results import Annotation
from denota.errors import listing
from denota.report.charts import Bars, DotPlot, Heatmap
from denota.report.maps import MAP_CELLS, CellMap, Panel, drawn_cells, placed
from denota.report.page import Page, Table, counted
from denota.report.plot import Plot
from denota.report.style import BLUE, GREY, ORANGE, colours_of, largest, only_largest

DOT_PLOT_GENES = 60
STATUS_COLOURS = {"ok": GREY, "ambiguous": ORANGE, "novel": BLUE, "low_counts": "black"}
DOUBTS = {
    "ambiguous": "Ambiguous: {}, which could be more than one type.",
    "novel": "Novel: {}, like no type of the reference and labelled Unknown.",
    "low_counts": "Low counts: {}, too shallow to judge and labelled Unknown.",
}


def mapped_cells(annotation: Annotation, layout: str = "tsne", seed: int = 0) -> tuple[pd.DataFrame, str]:
    """A bounded sample of the cells with their places, and the name of the layout."""
    rows = sample_keeping_rare(annotation.cells["label"], MAP_CELLS, seed)
    if annotation.embedding is None:
        points = np.sqrt(annotation.probabilities.iloc[rows].to_numpy())
    else:
        points = annotation.embedding[rows]
    name, places = lay_out(points, layout, seed)
    return placed(annotation.cells.iloc[rows], places), name


def _colours(annotation: Annotation) -> dict[str, str]:
    """Of the model's types, and of any label that the user has given since."""
    types = annotation.probabilities.columns
    given = [name for name in annotation.cells["label"].dropna().unique() if name not in types and name != UNKNOWN]
    return colours_of([*types, *given])


def embedding(annotation: Annotation, cells: pd.DataFrame, layout: str, columns: Sequence[str]) -> Plot:
    """The mapped `cells`, in a panel for each of `columns`."""
    of_types = dict.fromkeys(["label", "best_guess", "cluster_label"], _colours(annotation))
    palettes = of_types | {"status": STATUS_COLOURS}
    panels = [
        Panel(name.capitalize(), name, palette=palettes.get(name, {}), probability=name == "confidence")
        for name in columns
    ]
    space = "type probabilities" if annotation.embedding is None else "embedding"
    facts = ["barcode", "label", "best_guess", "confidence", "novelty", "status", *columns, "layout_1", "layout_2"]
    table = cells[[name for name in dict.fromkeys(facts) if name in cells]]
    caption = f"{drawn_cells(len(cells), len(annotation.cells), layout)} It is computed from the model's {space}."
    caption += only_largest(cells["label"].nunique())
    title = f"Cells by {' and '.join(columns)}"
    return Plot("_".join(["cells", *columns]), title, caption, table, CellMap(table, panels, layout))


def types(annotation: Annotation) -> Plot:
    """How many cells have each label, and how far to trust it."""
    cells = annotation.cells.assign(ok=annotation.cells["status"] == "ok")
    table = cells.groupby("label", observed=True).agg(
        cells=("ok", "size"), mean_confidence=("confidence", "mean"), share_ok=("ok", "mean")
    )
    table.index = table.index.astype(str)
    titles = {"cells": "Cells", "mean_confidence": "Mean confidence"}
    caption = "The number of cells with each label, and their mean confidence."
    if (expected := annotation.expected_accuracy) is not None:
        table = table.join(expected[["recall", "precision"]].add_prefix("expected_"))
        titles["expected_recall"] = "Expected recall"
        caption += " Expected recall is that of held-out reference cells, replayed at this query's depth and genes."
    values = table.loc[largest(table["cells"]), list(titles)].rename(columns=titles)
    chart = Bars(values, _colours(annotation), shares=values.columns[1:])
    return Plot("types", "Types", caption + only_largest(len(table)), table.reset_index(), chart)


def composition(table: pd.DataFrame) -> Plot:
    """The labels of each sample or condition."""
    counts = table.astype({"group": str, "label": str}).pivot_table("cells", "group", "label", "sum", fill_value=0)
    caption = f"The cells of each group, by label.{only_largest(max(counts.shape))}"
    counts = counts.loc[largest(counts.sum(axis=1)), largest(counts.sum())].astype(int)
    chart = Heatmap(counts.rename_axis(index="Group", columns="Label"), "Share of the group")
    return Plot("composition", "Composition", caption, table, chart)


def markers(annotation: Annotation) -> Plot:
    """The reference's markers, in the reference and in the query."""
    expression: pd.DataFrame = annotation.marker_expression
    sizes = annotation.cells["label"].value_counts()
    named = expression.astype({"source": str, "type": str, "gene": str, "marker_of": str})
    groups = largest(pd.Series({name: sizes.get(name, 0) for name in named["type"].unique()}))
    by_type = named.drop_duplicates(["marker_of", "gene"]).groupby("marker_of")["gene"].agg(list)
    each = max(1, DOT_PLOT_GENES // len(groups))
    genes = list(dict.fromkeys(gene for name in groups for gene in by_type.get(name, [])[:each]))
    dots = named[named["gene"].isin(genes) & named["type"].isin(groups)].drop_duplicates(["source", "type", "gene"])
    dots = dots.assign(
        panel=dots["source"].str.capitalize(),
        group=dots["type"],
        level=(dots["mean"] / dots.groupby(["source", "gene"])["mean"].transform("max")).fillna(0),
        place=pd.Index(genes).get_indexer(dots["gene"]),
    ).sort_values(["source", "place"], ascending=[False, True])
    caption = (
        "Marker genes of the reference's types. Where labels are right, the query repeats the reference's pattern. "
        "Colour is log expression as a share of the gene's highest in that panel."
    )
    return Plot("markers", "Reference markers", caption, expression, DotPlot(dots, groups, "Relative mean"))


def verdict(annotation: Annotation) -> list[str]:
    cells = annotation.cells
    statuses = cells["status"].value_counts()
    trusted = int(statuses.get("ok", 0))
    given = cells.loc[cells["status"].isin(["ok", "ambiguous"]), "best_guess"].unique()
    sentences = [
        f"{trusted:,} of {counted(len(cells), 'cell')} ({trusted / len(cells):.1%}) have a label with no sign of doubt."
    ]
    sentences += [
        meaning.format(f"{counted(statuses[status], 'cell')} ({statuses[status] / len(cells):.1%})")
        for status, meaning in DOUBTS.items()
        if statuses.get(status, 0)
    ]
    absent = annotation.probabilities.columns.difference(list(given))
    found = f"Found {len(given)} of the reference's {counted(annotation.probabilities.shape[1], 'type')}."
    return [*sentences, f"{found} No cell was labelled {listing(absent)}." if len(absent) else found]


def page(annotation: Annotation, method: str, seed: int) -> Page:
    cells, layout = mapped_cells(annotation, seed=seed)
    scores = [column for column in ("confidence", "novelty") if cells[column].notna().any()]
    parts: list[Plot | Table] = [embedding(annotation, cells, layout, ["label", *scores[:1]])]
    parts.append(embedding(annotation, cells, layout, ["status", *scores[1:]]))
    parts.append(types(annotation))
    if annotation.novel_groups is not None:
        caption = "Cells like no type of the reference, grouped, with the genes that set each group apart."
        parts.append(Table("Novel groups", caption, annotation.novel_groups))
    if annotation.marker_expression is not None and len(annotation.marker_expression):
        parts.append(markers(annotation))
    if annotation.composition is not None and len(annotation.composition):
        parts.append(composition(annotation.composition))
    if annotation.clusters is not None:
        caption = "The label that each cluster's cells voted for, and the share of them that agree."
        parts.append(Table("Clusters", caption, annotation.clusters))
    found = int((annotation.genes["how"] != "missing").sum())
    methods = (
        f"Types were assigned to {counted(len(annotation.cells), 'cell')} by the method '{method}', from a reference "
        f"of {counted(annotation.probabilities.shape[1], 'type')}. The query had {found:,} of the model's "
        f"{counted(len(annotation.genes), 'gene')}."
    )
    return Page("Cell types", verdict(annotation), parts, methods, annotation.warnings)
