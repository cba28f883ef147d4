"""The figures and the page of `compare`."""

import numpy as np
import pandas as pd

from denota.analysis.compare.agreement import CLUSTERINGS, overlap
from denota.analysis.compare.results import MATRICES, SIGNIFICANT, Comparison
from denota.analysis.layouts import LAYOUTS, check_layout, lay_out, sample_keeping_rare
from denota.errors import DenotaError, listing
from denota.report import denoising
from denota.report.charts import Bars, DotPlot, Heatmap, Lines, Scatter
from denota.report.maps import CellMap, Panel, drawn_cells
from denota.report.page import Page, Table, counted
from denota.report.plot import Plot
from denota.report.style import MOST_GROUPS, colours_of, in_order

MAP_CELLS = 2000
"""Fewer than on other maps, as there are two layouts to compute."""
MOST_MAPS = 6
MOST_POINTS = 5000
DOT_PLOT_GENES = 60
TITLES = dict(
    zip(CLUSTERINGS, ["Original", "Denoised", "Original, equal number", "Denoised, equal number"], strict=True)
)


def places(comparison: Comparison, layout: str, seed: int) -> pd.DataFrame:
    """Both matrices' layouts of a bounded sample, indexed by position. A layout that was kept is not computed again."""
    rows, kept = sample_keeping_rare(comparison.cells["original"], MAP_CELLS, seed), comparison.layouts
    table = pd.DataFrame({"barcode": comparison.cells.index[rows]}, rows)
    for matrix in MATRICES:
        stored = kept[(kept["matrix"] == matrix) & (kept["layout"] == check_layout(layout))]
        found = (
            stored[["x", "y"]].iloc[rows] if len(stored) else lay_out(comparison.scores[matrix][rows], layout, seed)[1]
        )
        table[[f"x_{matrix}", f"y_{matrix}"]] = np.asarray(found)
    return table


def before_after(comparison: Comparison, placed: pd.DataFrame, layout: str, color: str | None, name: str = "") -> Plot:
    """The two layouts side by side, each by its own clusters or both by the column `color`."""
    columns = list(dict.fromkeys([*MATRICES, color or "original"]))
    cells = placed.assign(**{column: comparison.cells[column].array[placed.index] for column in columns})
    named = color is not None and comparison.cells[color].nunique() <= MOST_GROUPS
    palette = colours_of(comparison.cells[color].dropna()) if named else {}
    panels = [Panel(TITLES[side], color or side, f"x_{side}", f"y_{side}", palette) for side in MATRICES]
    axes = LAYOUTS[layout][0]
    caption = drawn_cells(len(cells), len(comparison.clusters), axes)
    if color is None:
        caption += " Each side has its own clusters. A cleaner picture is no evidence of a truer one."
    title = f"Cells by {color or 'cluster'}, before and after"
    return Plot(name, title, caption, cells, CellMap(cells, panels, axes))


def cluster_overlap(comparison: Comparison) -> Plot:
    """The cells that original and denoised clusters share, at an equal number of clusters."""
    shared = overlap(comparison.cells, "denoised_equal")
    largest = shared.iloc[:MOST_GROUPS, :MOST_GROUPS]
    # Each denoised cluster goes under the original one that gives it most cells, so that agreement is a diagonal.
    ordered = largest.iloc[:, np.argsort(largest.to_numpy().argmax(axis=0), kind="stable")]
    chart = Heatmap(ordered.rename_axis(index="Original cluster", columns="Denoised cluster"), "Share of the row")
    caption = "The cells that each pair of clusters shares, at an equal number of clusters."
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
        f"Of the original's {counted(genes['original'].sum(), 'variable gene')}, "
        f"{(genes['original'] & genes['denoised']).sum():,} are also the denoised matrix's."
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
    kinds = points["status"].cat.rename_categories(["Kept", "Lost", "Only after denoising"]).array
    chart = Scatter(points.rename(columns={"effect_before": x, "effect_after": y}), [(x, y)], kinds)
    caption = f"A point for each {_kind(comparison)} of each group. Below the line, denoising has weakened the marker."
    if len(points) < len(markers):
        caption += f" A random {len(points):,} of {len(markers):,} are drawn."
    return Plot("effects", "Markers before and after", caption, markers, chart)


def markers(comparison: Comparison, grouping: str | None = None) -> Plot:
    """The leading markers in every group, as observed and as denoised."""
    found, table = _of(comparison.markers, comparison, grouping), _of(comparison.expression, comparison, grouping)
    if found.empty:
        raise DenotaError("No gene passed the filters, so there are no markers to draw.")
    groups = in_order(pd.concat([found["group"], table["group"]]).unique()[:MOST_GROUPS])
    leading = found.groupby("group").head(min(4, max(1, DOT_PLOT_GENES // len(groups))))
    genes = pd.Index([gene for group in groups for gene in leading["gene"][leading["group"] == group]]).unique()
    chosen = table[table["gene"].isin(genes) & table["group"].isin(groups)]
    chosen = chosen.iloc[np.argsort(genes.get_indexer(chosen["gene"]), kind="stable")]
    highest = chosen.groupby("gene")[list(MATRICES)].transform("max").max(axis=1)
    dots = pd.concat([chosen.assign(panel=TITLES[side], level=chosen[side] / highest) for side in MATRICES])
    caption = "Colour is mean expression as a share of the gene's highest. Sizes are always those observed."
    return Plot("markers", "Leading markers", caption, table, DotPlot(dots, groups, "Relative mean"))


def _kind(comparison: Comparison) -> str:
    return "marker" if comparison.differences is None else f"marker with p_adj under {SIGNIFICANT}"


def _marker_tables(comparison: Comparison) -> list[Table]:
    found = comparison.supported
    tally = pd.crosstab(found["grouping"], found["status"], dropna=False).rename_axis(columns=None)
    best = _of(comparison.markers, comparison, None).groupby("group").head(3).drop(columns="grouping")
    return [
        Table("Markers by effect", f"What became of each {_kind(comparison)}.", tally.reset_index()),
        Table("Each group's first markers", "All are in markers.csv.", best),
    ]


def page(comparison: Comparison, seed: int) -> Page:
    parts: list[Plot | Table] = []
    layouts = list(comparison.layouts["layout"].unique()) or ["tsne"]
    placed = {layout: places(comparison, layout, seed) for layout in layouts}
    views = [(number, color, layout) for number, color in enumerate([None, *comparison.color]) for layout in layouts]
    for number, color, layout in views[:MOST_MAPS]:
        name = f"{layout}_color_{number}" if number else f"{layout}_clusters"
        parts.append(before_after(comparison, placed[layout], layout, color, name))
    parts += [agreement(comparison), cluster_overlap(comparison)]
    if len(_of(comparison.supported, comparison, None)):
        parts += [effects(comparison), markers(comparison), *_marker_tables(comparison)]
    first = comparison.components[comparison.components["component"] <= 5]
    parts += [components(comparison), Table("Genes of the first components", "By their loadings.", first)]
    if (evidence := comparison.evidence) is not None:
        parts += [denoising.gain(evidence), *([denoising.training_curves(evidence)] if len(evidence.curves) else [])]
    left_out = [f"Only the first {MOST_MAPS} maps are drawn; denota.pl draws any."] if len(views) > MOST_MAPS else []
    return Page("Before and after denoising", comparison.verdict, parts, comparison.methods, left_out)
