"""The figures and the page of `compare`."""

from itertools import combinations, cycle

import numpy as np
import pandas as pd
from scipy.linalg import orthogonal_procrustes

from denota.analysis.compare.agreement import CLUSTERINGS, overlap
from denota.analysis.compare.markers import LEADING_MARKERS
from denota.analysis.compare.results import MATRICES, SIGNIFICANT, Comparison
from denota.analysis.layouts import LAYOUTS, check_layout, lay_out, sample_keeping_rare
from denota.errors import DenotaError, listing
from denota.report import denoising
from denota.report.charts import Bars, DotPlot, Heatmap, Lines, Scatter
from denota.report.maps import MAP_CELLS, CellMap, Panel, drawn_cells
from denota.report.page import Page, Table, counted
from denota.report.plot import Plot
from denota.report.style import MOST_GROUPS, PALETTE, colours_of, in_order

MOST_MAPS = 6
MOST_POINTS = 5000
DOT_PLOT_GENES = 60
MOST_PAIRS = 6
TABLE_ROWS = 10_000
FLAG = " †"
FLAG_MEANS = " † Held-out molecules do not support this gene's denoised values: trust only the observed ones."
TITLES = dict(
    zip(CLUSTERINGS, ["Original", "Denoised", "Original, equal number", "Denoised, equal number"], strict=True)
)
VALUES = {"original": "Observed counts", "denoised": "Denoised values"}


def places(comparison: Comparison, layout: str, seed: int) -> pd.DataFrame:
    """Both matrices' layouts of a bounded sample, indexed by position. A layout that was kept is not computed again."""
    rows, kept = sample_keeping_rare(comparison.cells["original"], MAP_CELLS, seed), comparison.layouts
    table = pd.DataFrame({"barcode": comparison.cells.index[rows]}, rows)
    if "sample" in comparison.clusters:  # barcodes repeat
        table["sample"] = comparison.clusters["sample"].array[comparison.clusters["sampled"].to_numpy()][rows]
    for matrix in MATRICES:
        stored = kept[(kept["matrix"] == matrix) & (kept["layout"] == check_layout(layout))]
        if len(stored):
            found = stored[["x", "y"]].iloc[rows].to_numpy()
        else:
            found = lay_out(comparison.scores[matrix][rows], layout, seed)[1]
            if matrix == "denoised" and layout != "pca":
                found = _turned_to(table[["x_original", "y_original"]].to_numpy(), found)
        table[[f"x_{matrix}", f"y_{matrix}"]] = found
    return table


def _turned_to(target: np.ndarray, found: np.ndarray) -> np.ndarray:
    """A layout's orientation means nothing, so it is turned and mirrored to have its cells where `target` has them."""
    found = found - found.mean(axis=0)
    return found @ orthogonal_procrustes(found, target - target.mean(axis=0))[0]


def cluster_colours(comparison: Comparison) -> dict[str, str]:
    """Of the original and the denoised clusters. Two that are each other's best match share a colour."""
    colours = colours_of(comparison.cells["original"])
    matches = comparison.matches[comparison.matches["clustering"] == "denoised"]
    best = matches.sort_values("jaccard", ascending=False, kind="stable").drop_duplicates("match")
    matched = {match: colours[original] for original, match in zip(best["original"], best["match"], strict=True)}
    spare = cycle(PALETTE[len(colours) :] or PALETTE)
    return colours | {name: matched.get(name) or next(spare) for name in in_order(comparison.cells["denoised"])}


def before_after(comparison: Comparison, placed: pd.DataFrame, layout: str, color: str | None, name: str = "") -> Plot:
    """The two layouts side by side, each by its own clusters or both by the column `color`."""
    columns = list(dict.fromkeys([*MATRICES, color or "original"]))
    cells = placed.assign(**{column: comparison.cells[column].array[placed.index] for column in columns})
    if color is None or color in MATRICES:
        palette = cluster_colours(comparison)
    else:
        palette = (
            colours_of(comparison.cells[color].dropna()) if comparison.cells[color].nunique() <= MOST_GROUPS else {}
        )
    panels = [Panel(TITLES[side], color or side, f"x_{side}", f"y_{side}", palette, lettered=True) for side in MATRICES]
    axes = LAYOUTS[layout][0]
    caption = drawn_cells(len(cells), len(comparison.clusters), axes)
    if color is None:
        caption += (
            " Each side has its own clusters, with numbers of their own, and matched clusters share a colour. A "
            "cleaner picture is no evidence of a truer one."
        )
    title = f"Cells by {color or 'cluster'}, before and after"
    return Plot(name, title, caption, cells, CellMap(cells, panels, axes))


def _gene(comparison: Comparison, gene: str) -> tuple[str, pd.DataFrame]:
    """Its name, flagged if need be, and its log values in the analysed cells."""
    rows = comparison.genes[comparison.genes["gene"] == gene]
    if rows.empty:
        raise DenotaError(
            f"This comparison holds no values of {gene!r}. Pass it in `genes=` of denota.compare. "
            f"It holds: {listing(comparison.genes['gene'].unique(), 12)}."
        )
    return _flagged(rows.head(1)).iloc[0], np.log1p(rows[list(MATRICES)].reset_index(drop=True))


def _flagged(table: pd.DataFrame) -> pd.Series:
    names = table["gene"].astype(str)
    return names.where(table["denoised_supported"], names + FLAG) if "denoised_supported" in table else names


def _heading(name: str, side: str) -> str:
    """It says the flag in words, since a figure can travel without its caption."""
    gene = name.removesuffix(FLAG)
    return (
        f"{gene}, observed"
        if side == "original"
        else f"{gene}, denoised" + (" (not supported)" if gene != name else "")
    )


def _on_flags(*names: str) -> str:
    return FLAG_MEANS if any(name.endswith(FLAG) for name in names) else ""


def gene_map(comparison: Comparison, placed: pd.DataFrame, layout: str, gene: str, name: str = "") -> Plot:
    """A gene as observed and as denoised, both on the denoised cells' layout."""
    title, values = _gene(comparison, gene)
    cells = placed.drop(columns=["x_original", "y_original"]).join(values)
    limits = (0.0, round(float(values.max(axis=None)), 2))
    panels = [Panel(_heading(title, side), side, "x_denoised", "y_denoised", limits=limits) for side in MATRICES]
    axes = LAYOUTS[layout][0]
    caption = f"{drawn_cells(len(cells), len(comparison.clusters), axes)} Colour is log1p of counts per 10,000."
    return Plot(
        name, f"{title}, observed and denoised", caption + _on_flags(title), cells, CellMap(cells, panels, axes)
    )


def gene_pair(comparison: Comparison, first: str, second: str, name: str = "") -> Plot:
    """One gene against another, as observed and as denoised."""
    (x, along), (y, up) = _gene(comparison, first), _gene(comparison, second)
    table, panels = comparison.genes.filter(["barcode", "sample"]).head(len(along)).copy(), []
    for side in MATRICES:
        panels.append((_heading(x, side), _heading(y, side)))
        table[_heading(x, side)], table[_heading(y, side)] = along[side], up[side]
    with np.errstate(invalid="ignore"):  # a gene that no cell has
        before, after = (along[side].corr(up[side]) for side in MATRICES)
    caption = (
        f"A point for each cell, in log1p of counts per 10,000. The correlation is {before:.2f} as observed and "
        f"{after:.2f} as denoised. Denoising strengthens correlations, even of genes that only share a cell type."
    )
    points = table.sample(min(len(table), MOST_POINTS), random_state=0)
    return Plot(name, f"{y} against {x}", caption + _on_flags(x, y), table, Scatter(points, panels, line=False))


def cluster_overlap(comparison: Comparison) -> Plot:
    """The cells that original and denoised clusters share."""
    shared = overlap(comparison.cells, "denoised")
    largest = shared.iloc[:MOST_GROUPS, :MOST_GROUPS]
    # Each denoised cluster goes under the original one that gives it most cells, so that agreement is a diagonal.
    ordered = largest.iloc[:, np.argsort(largest.to_numpy().argmax(axis=0), kind="stable")]
    chart = Heatmap(ordered.rename_axis(index="Original cluster", columns="Denoised cluster"), "Share of the row")
    caption = "The cells that each pair of clusters shares. The numbers are those on the map."
    return Plot("cluster_overlap", "Matched clusters", caption, shared.stack().rename("cells").reset_index(), chart)


def agreement(comparison: Comparison) -> Plot:
    """How well each clustering agrees with the known types, or without them with the original clusters."""
    against = comparison.labels or "original"
    scores = comparison.agreement.tail(len(CLUSTERINGS)) if comparison.labels else comparison.agreement
    names = [f"{TITLES[row.clustering]} ({row.clusters})" for row in scores.itertuples()]
    values = scores[["ari", "nmi"]].set_axis(names).set_axis(["ARI", "NMI"], axis=1)
    caption = (
        f"Adjusted Rand index and normalised mutual information against {against!r}, with the number of clusters in "
        "brackets. Both depend on that number, so compare at an equal one."
    )
    return Plot("agreement", "Agreement", caption, comparison.agreement, Bars(values, shares=values.columns))


def components(comparison: Comparison) -> Plot:
    """The variance that each principal component explains."""
    shares = comparison.components.pivot_table("variance", "component", "matrix")[list(MATRICES)]
    genes = comparison.variable_genes
    caption = (
        f"Of the {counted(genes['original'].sum(), 'highly variable gene')} before denoising, "
        f"{(genes['original'] & genes['denoised']).sum():,} are also highly variable after it."
    )
    chart = Lines(100 * shares.rename(columns=TITLES).rename_axis("Principal component"), "Variance explained (%)")
    return Plot("components", "Principal components", caption, comparison.components, chart)


def _of(table: pd.DataFrame, comparison: Comparison, grouping: str | None) -> pd.DataFrame:
    groupings = comparison.markers["grouping"].cat.categories
    if grouping is not None and grouping not in groupings:
        raise DenotaError(f"There are no markers of {grouping!r}. There are of: {listing(groupings)}.")
    return table[table["grouping"] == (grouping or groupings[0])]


def effects(comparison: Comparison, grouping: str | None = None) -> Plot:
    """Each marker's effect after denoising against its effect before."""
    markers = _of(comparison.supported, comparison, grouping)
    if markers.empty:
        raise DenotaError("The observed counts support no marker, so there are no effects to draw.")
    points = markers.sample(min(len(markers), MOST_POINTS), random_state=0)
    x, y = "Log2 fold change, observed", "Log2 fold change, denoised"
    kinds = points["status"].cat.rename_categories(["Kept", "Lost", "Only after denoising"]).array.copy()
    if not points.get("denoised_supported", pd.Series(True)).all():
        kinds = kinds.add_categories(doubtful := "Not supported")
        kinds[~points["denoised_supported"].to_numpy()] = doubtful
    chart = Scatter(points.rename(columns={"effect_before": x, "effect_after": y}), [(x, y)], kinds)
    caption = f"A point for each {_kind(comparison)} of each group. Below the line, denoising has weakened the marker."
    if "Not supported" in kinds.categories:
        caption += " Not supported: held-out molecules do not confirm the gene's denoised values."
    if len(points) < len(markers):
        caption += f" A random {len(points):,} of {len(markers):,} are drawn."
    return Plot("effects", "Markers before and after", caption, markers, chart)


def markers(comparison: Comparison, grouping: str | None = None, group: str | None = None) -> Plot:
    """The leading markers of every group, or of one `group`, as observed and as denoised."""
    if group is not None and grouping is None:
        grouping = next(iter(comparison.markers["grouping"][comparison.markers["group"] == str(group)]), None)
    found, table = _of(comparison.markers, comparison, grouping), _of(comparison.expression, comparison, grouping)
    if found.empty:
        raise DenotaError("No gene passed the filters, so there are no markers to draw.")
    if group is not None:
        if not (own := found["group"] == str(group)).any():
            raise DenotaError(
                f"There are no markers of {group!r}. There are of: {listing(found['group'].unique(), 30)}."
            )
        found = found[own]
    groups = in_order(pd.concat([found["group"], table["group"]]).unique()[:MOST_GROUPS])
    each = LEADING_MARKERS if group is not None else min(4, max(1, DOT_PLOT_GENES // len(groups)))
    leading = found.groupby("group").head(each)
    genes = pd.Index([gene for name in groups for gene in leading["gene"][leading["group"] == name]]).unique()
    chosen = table[table["gene"].isin(genes) & table["group"].isin(groups)]
    chosen = chosen.iloc[np.argsort(genes.get_indexer(chosen["gene"]), kind="stable")]
    highest = chosen.groupby("gene")[list(MATRICES)].transform("max").max(axis=1)
    dots = pd.concat([chosen.assign(panel=VALUES[side], level=chosen[side] / highest) for side in MATRICES])
    dots["gene"] = dots["gene"].map(dict(zip(leading["gene"], _flagged(leading), strict=True)))
    caption = "Colour is mean expression as a share of the gene's highest. Dot sizes are from the observed counts."
    caption += _on_flags(*dots["gene"].unique())
    name, title = "markers", "Top markers"
    if grouping == "denoised" and comparison.groupby is None:
        name, title = "markers_denoised", "Top markers of the denoised clusters"
    return Plot(name, title, caption, table, DotPlot(dots, groups, "Relative mean"))


def _kind(comparison: Comparison) -> str:
    return "marker" if comparison.differences is None else f"marker with p_adj under {SIGNIFICANT}"


def _marker_tables(comparison: Comparison) -> list[Table]:
    found = comparison.supported
    tally = pd.crosstab(found["grouping"], found["status"], dropna=False).rename_axis(columns=None)
    each = max(3, TABLE_ROWS // max(len(found[["grouping", "group"]].drop_duplicates()), 1))
    first = found.groupby(["grouping", "group"], observed=True).head(each)
    caption = (
        "Choose a cluster or group to see its markers, with their log2 fold changes before and after denoising, and "
        "the shares of cells that express them inside and outside it."
    )
    if len(first) < len(found):
        caption += f" These are the first {each:,} of each; markers.csv has all."
    headings = {"effect_before": "log2_fold_before", "effect_after": "log2_fold_after"}
    return [
        Table("Each group's markers", caption, first.rename(columns=headings), ["pct_in", "pct_out"], menu="group"),
        Table("Markers kept and lost", f"What became of each {_kind(comparison)}.", tally.reset_index()),
    ]


def _gene_figures(comparison: Comparison, placed: pd.DataFrame, layout: str) -> list[Plot]:
    genes = list(comparison.genes["gene"].unique())
    # Neighbours in the list first, so that a user can choose the pairs.
    pairs = sorted(combinations(range(len(genes)), 2), key=lambda pair: pair[1] - pair[0])[:MOST_PAIRS]
    return [
        *(gene_map(comparison, placed, layout, gene, f"gene_{number}") for number, gene in enumerate(genes, 1)),
        *(gene_pair(comparison, genes[x], genes[y], f"genes_{x + 1}_{y + 1}") for x, y in pairs),
    ]


def page(comparison: Comparison, seed: int) -> Page:
    parts: list[Plot | Table] = []
    layouts = list(comparison.layouts["layout"].unique()) or ["umap"]
    placed = {layout: places(comparison, layout, seed) for layout in layouts}
    views = [(number, color, layout) for number, color in enumerate([None, *comparison.color]) for layout in layouts]
    for number, color, layout in views[:MOST_MAPS]:
        name = f"{layout}_color_{number}" if number else f"{layout}_clusters"
        parts.append(before_after(comparison, placed[layout], layout, color, name))
    parts += _gene_figures(comparison, placed[layouts[0]], layouts[0])
    matches = comparison.matches[comparison.matches["clustering"] == "denoised"].drop(columns="clustering")
    matches = matches.rename(columns={"match": "denoised", "cells": "shared_cells"})
    caption = "For each original cluster, the denoised one with the highest Jaccard index."
    parts += [
        agreement(comparison),
        cluster_overlap(comparison),
        Table("Best matches", caption, matches, locates="original", colours=cluster_colours(comparison)),
    ]
    if len(_of(comparison.supported, comparison, None)):
        groupings = comparison.supported["grouping"].unique()
        parts += [effects(comparison), *(markers(comparison, name) for name in groupings), *_marker_tables(comparison)]
    first = comparison.components[comparison.components["component"] <= 5]
    parts += [
        components(comparison),
        Table("Genes of the first components", "Those with the largest loadings.", first, ["variance"]),
    ]
    if (evidence := comparison.evidence) is not None:
        parts += [denoising.gain(evidence), *([denoising.training_curves(evidence)] if len(evidence.curves) else [])]
    left_out = [f"Only the first {MOST_MAPS} maps are drawn; denota.pl draws any."] if len(views) > MOST_MAPS else []
    methods = comparison.methods
    if "umap" in layouts:
        methods += " Cells are shown by UMAP (McInnes et al. 2018)."
    if evidence is not None:
        methods += " The denoised values were judged by molecular cross-validation (Batson et al. 2019)."
    return Page("Before and after denoising", comparison.verdict, parts, methods, left_out)
