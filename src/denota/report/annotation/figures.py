"""The charts and tables of an annotation."""

from collections.abc import Mapping
from itertools import cycle

import pandas as pd

from denota.annotation.prediction import UNKNOWN
from denota.annotation.results import Annotation
from denota.errors import listing
from denota.report.charts import Bars, DotPlot, Stacks
from denota.report.page import Table
from denota.report.plot import Plot
from denota.report.style import BLUE, GREEN, GREY, ORANGE, PALETTE, in_order, largest, only_largest

DOT_PLOT_GENES = 60
MOST_ABSENT = 10
"""So many types that no cell has are worth naming."""
STATUS_MEANINGS = {
    "ok": "Use the label.",
    "ambiguous": "Between known types. Hover over a cell to see which.",
    "atypical": "Nearest to its type, but unlike the reference's cells of it: another state, or a close new type.",
    "novel": "Of no type of the reference, and labelled Unknown.",
    "doublet": "Probably two cells. Hover over one to see both types.",
    "low_counts": "Too few counts to judge, or an empty droplet, and labelled Unknown.",
}
STATUS_COLOURS = dict(zip(STATUS_MEANINGS, [GREY, ORANGE, GREEN, BLUE, PALETTE[3], "#000000"], strict=True))


def model_types(annotation: Annotation) -> list[str]:
    hierarchy = annotation.hierarchy
    return list(annotation.cells["best_guess"].unique() if hierarchy is None else hierarchy.types)


def type_colours(annotation: Annotation) -> dict[str, str]:
    """Of the model's types, then of other labels: their ancestors, and any that the user has given since."""
    columns = ["label", *(f"label_{level}" for level in annotation.levels)]
    labels, *coarser = (in_order(annotation.cells[column].dropna().unique()) for column in columns)
    coarse = [name for names in coarser for name in names]
    names = [name for name in dict.fromkeys([*in_order(model_types(annotation)), *labels, *coarse]) if name != UNKNOWN]
    if len(names) > len(PALETTE):  # colours would repeat, so they go to the labels that occur
        common = largest(annotation.cells["label"].value_counts().loc[lambda size: size > 0])
        names = [name for name in dict.fromkeys([*common, *coarse]) if name != UNKNOWN]
    return dict(zip(names, cycle(PALETTE)))


def _by_label(cells: pd.DataFrame, label: str, confidence: str) -> pd.DataFrame:
    """The commonest label first."""
    facts = pd.DataFrame({"ok": cells["status"] == "ok", "confidence": cells[confidence]}).reset_index(drop=True)
    table = facts.groupby(cells[label].reset_index(drop=True), observed=True).agg(
        cells=("ok", "size"), mean_confidence=("confidence", "mean"), share_ok=("ok", "mean")
    )
    table.index = pd.Index(table.index.astype(str), name="label")
    table["mean_confidence"] = table["mean_confidence"].where(table.index != UNKNOWN)
    return table.assign(share=table["cells"] / len(cells)).sort_values("cells", ascending=False, kind="stable")


def type_table(annotation: Annotation, prefixes: Mapping[str, str]) -> Table:
    """`prefixes` are the labels' numbers on the map."""
    table = _by_label(annotation.cells, "label", "confidence")[["cells", "share", "share_ok"]]
    known, named = set(model_types(annotation)), table.index.drop(UNKNOWN, errors="ignore")
    caption = "The last column is the share of a type's cells whose status is ok."
    if broader := [name for name in named if name not in known]:
        caption += f" A broader label, such as {broader[0]!r}, goes to cells whose finer type is in doubt: none is ok."
    if len(named) and 0 < len(absent := in_order(known - set(named))) <= MOST_ABSENT:
        caption += f" No cell was labelled {listing(absent, MOST_ABSENT)}."
    rows = table.rename(columns={"share_ok": "ok"}).rename_axis("type").reset_index()
    return Table("Types found", caption, rows, ["share", "ok"], "label", type_colours(annotation), prefixes)


def level_table(annotation: Annotation, level: str, prefixes: Mapping[str, str]) -> Table:
    column = f"label_{level}"
    rows = _by_label(annotation.cells, column, f"confidence_{level}")[["cells", "share", "mean_confidence"]]
    title = f"Types at the level {level!r}"
    return Table(title, "", rows.reset_index(), ["share"], column, type_colours(annotation), prefixes)


def status_table(annotation: Annotation) -> Table:
    counts = annotation.cells["status"].astype(str).value_counts().reindex(list(STATUS_MEANINGS)).dropna().astype(int)
    rows = counts.rename_axis("status").reset_index(name="cells")
    rows = rows.assign(share=rows["cells"] / len(annotation.cells), meaning=rows["status"].map(STATUS_MEANINGS))
    return Table("Statuses", "", rows, ["share"], "status", STATUS_COLOURS)


def types(annotation: Annotation) -> Plot:
    """How many cells have each label, and how far to trust it."""
    table = _by_label(annotation.cells, "label", "confidence").drop(columns="share").sort_index()
    titles = {"cells": "Cells", "mean_confidence": "Mean confidence"}
    caption = "The number of cells with each label, and their mean confidence."
    if not table.index.isin([*model_types(annotation), UNKNOWN]).all():
        caption += " For a broader label, that is the confidence in the cells' likeliest finer type."
    if (expected := annotation.expected_accuracy) is not None:
        table = table.join(expected[["recall", "precision"]].add_prefix("expected_"))
        titles["expected_recall"] = "Expected recall"
        caption += " Expected recall is that of held-out reference cells, at this query's depth and on its genes."
    values = table.loc[largest(table["cells"]), list(titles)].rename(columns=titles)
    chart = Bars(values, type_colours(annotation), shares=values.columns[1:])
    return Plot("types", "Confidence in each type", caption + only_largest(len(table)), table.reset_index(), chart)


def composition(table: pd.DataFrame, colours: Mapping[str, str]) -> Plot:
    """The labels of each sample or condition."""
    finest = table[table["level"] == "label"] if "level" in table else table
    counts = finest.astype({"group": str, "label": str}).pivot_table("cells", "group", "label", "sum", fill_value=0)
    caption = (
        f"Each label's share of each sample or group, with the total on the right.{only_largest(max(counts.shape))}"
    )
    counts = counts.loc[largest(counts.sum(axis=1))].astype(int)
    chart = Stacks(counts[largest(counts.sum())], counts.sum(axis=1).tolist(), colours)
    if "mean_confidence" in table:
        table = table.assign(mean_confidence=table["mean_confidence"].where(table["label"] != UNKNOWN))
    return Plot("composition", "Composition", caption, table, chart)


def markers(annotation: Annotation) -> Plot:
    """The reference's markers, in the reference and in the query."""
    expression: pd.DataFrame = annotation.marker_expression
    sizes = annotation.cells["label"].value_counts()
    named = expression.astype({"source": str, "type": str, "gene": str, "marker_of": str})
    sizes = sizes.set_axis(sizes.index.astype(str)).reindex(named["type"].unique(), fill_value=0)
    groups = largest(sizes[sizes > 0] if sizes.any() else sizes)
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
        "Marker genes of the reference's types. Where labels are right, each type of the query expresses its own. "
        "Colour is log expression as a share of the gene's highest in that panel."
    )
    return Plot("markers", "Reference markers", caption, expression, DotPlot(dots, groups, "Relative mean"))
