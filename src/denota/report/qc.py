"""The figures and the page of `qc`."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, StrMethodFormatter

from denota.errors import listing
from denota.qc.doublets import CALL
from denota.qc.pipeline import Quality
from denota.report.charts import ROW
from denota.report.page import Page, Table, counted
from denota.report.plot import Plot
from denota.report.style import BLUE, GREY, ORANGE, label_inches, largest, only_largest, shortened

TITLES = {"counts": "Counts", "genes": "Genes", "mito_share": "Mitochondrial share", "ambient": "Ambient share"}
QUANTILES = {"5%": 0.05, "25%": 0.25, "median": 0.5, "75%": 0.75, "95%": 0.95}
SHARES = ("doublet_share", "median_mito_share", "median_ambient")
BINS = 50
SHOWN_GENES = 12
HIGH = {
    "median_mito_share": (0.2, "The median cell is over {:.0%} mitochondrial in {}, as damaged cells are."),
    "median_ambient": (0.15, "The median cell is over {:.0%} ambient RNA in {}: consider denoise --remove-ambient."),
    "doublet_share": (0.1, "Over {:.0%} of the cells are doublets in {}."),
}
"""What is worth a line on the first screen: for a column of the table of samples, the limit and the sentence."""


@dataclass(frozen=True, eq=False)
class _Histograms:
    """Panels of `bins`, whose columns are `measure`, `kind`, `low`, `high` and `barcodes`."""

    bins: pd.DataFrame

    def draw(self, figure: Figure) -> None:
        colours = {"Empty": GREY, "Singlet": BLUE, "Doublet": ORANGE}
        figure.set_size_inches(7, 2.6)
        panels = self.bins.groupby("measure", sort=False)
        for axes, (measure, bins) in zip(figure.subplots(1, 2), panels, strict=True):
            for kind, part in bins.groupby("kind", sort=False):
                edges = np.append(part["low"], part["high"].iloc[-1])
                axes.stairs(part["barcodes"], edges, color=colours[str(kind)], label=kind, linewidth=1.2)
            axes.set(xlabel=measure, ylabel="Barcodes", xscale="log" if measure == "Counts" else "linear", yscale="log")
            axes.set_ylim(0.7, 10 * max(bins["barcodes"].max(), 1))
            axes.legend(ncols=3, loc="upper center")
            for axis in [axes.yaxis, *([axes.xaxis] if measure == "Counts" else [])]:
                axis.set(major_formatter=StrMethodFormatter("{x:,.0f}"), minor_locator=NullLocator())


@dataclass(frozen=True, eq=False)
class _Ranges:
    """A panel for each `measure` of `quantiles`, with a row for each `sample`."""

    quantiles: pd.DataFrame

    def draw(self, figure: Figure) -> None:
        names = list(shortened(self.quantiles["sample"].unique()).values())
        figure.set_size_inches(label_inches(names) + 7.2, 0.8 + max(0.4, ROW * len(names)))
        row, places = figure.subplots(1, len(TITLES)), np.arange(len(names))
        for axes, (measure, values) in zip(row, self.quantiles.groupby("measure", sort=False), strict=True):
            axes.hlines(places, values["5%"], values["95%"], BLUE, linewidth=0.8)
            axes.hlines(places, values["25%"], values["75%"], BLUE, linewidth=5)
            axes.plot(values["median"], places, "|", color="white", markersize=5)
            axes.set(xlabel=measure, yticks=[], ylim=(len(names) - 0.5, -0.5))
            axes.set_xlim(left=0)
            axes.locator_params(axis="x", nbins=4)
        row[0].set_yticks(places, names)


def droplets(table: pd.DataFrame) -> Plot:
    """The depths and doublet scores of empty droplets, singlets and doublets."""
    kinds = np.select([table["empty"], table["doublet"]], ["Empty", "Doublet"], "Singlet")
    depths = np.maximum(table["counts"].to_numpy(float), 1)
    steps = np.geomspace(10 ** np.floor(np.log10(depths.min())), 10 ** np.ceil(np.log10(depths.max() + 1)), BINS)
    panels: list[tuple[str, np.ndarray, np.ndarray, list[str]]] = [
        ("Counts", depths, np.unique(np.round(steps)), ["Empty", "Singlet", "Doublet"]),
        ("Doublet score", table["doublet_score"].to_numpy(), np.linspace(0, 1, BINS + 1), ["Singlet", "Doublet"]),
    ]
    parts = []
    for measure, values, edges, drawn in panels:
        for kind in drawn:
            if kind == "Singlet" or (kinds == kind).any():
                heights = np.histogram(values[kinds == kind], edges)[0]
                columns = {"measure": measure, "kind": kind, "low": edges[:-1], "high": edges[1:], "barcodes": heights}
                parts.append(pd.DataFrame(columns))
    bins = pd.concat(parts, ignore_index=True)
    caption = (
        "Empty droplets are told by their profile as well as their depth, so they can overlap small cells. "
        f"A cell with a score above {CALL} is called a doublet."
    )
    return Plot("droplets", "Empty droplets, singlets and doublets", caption, bins, _Histograms(bins))


def ranges(table: pd.DataFrame, samples: pd.DataFrame) -> Plot:
    """The spread of each measure over the cells of each sample."""
    cells = table[~table["empty"]]
    groups = cells.groupby(cells["sample"].array if "sample" in cells else np.full(len(cells), "all"), observed=True)
    parts = [
        groups[measure].quantile(list(QUANTILES.values())).unstack().set_axis(list(QUANTILES), axis=1)
        for measure in TITLES
    ]
    quantiles = pd.concat(parts, keys=TITLES.values(), names=["measure", "sample"]).reset_index()
    chart = _Ranges(quantiles[quantiles["sample"].isin(largest(samples["cells"]))])
    caption = "Boxes span the quartiles, and lines the 5th to 95th percentile." + only_largest(len(samples))
    return Plot("cells_by_sample", "The cells of each sample", caption, quantiles, chart)


def page(quality: Quality, samples: pd.DataFrame) -> Page:
    table = quality.cells
    cells = table[~table["empty"]]
    whole = {name: samples[name].fillna(0).round().astype(int) for name in ("median_counts", "median_genes")}
    rows = samples.assign(**whole).reset_index()
    parts: list[Plot | Table] = [Table("Samples", "Medians leave out empty droplets.", rows, shares=SHARES)]
    if len(cells):
        genes = quality.ambient_genes.head(SHOWN_GENES).reset_index().astype({"share": float})
        caption = "The genes that make up most of it, averaged over samples."
        parts += [droplets(table), ranges(table, samples), Table("Ambient RNA", caption, genes, shares=["share"])]
    methods = (
        "Empty droplets were told from cells by their depth and by a test against the ambient profile, in the manner "
        "of EmptyDrops (Lun et al. 2019). Doublets were scored by a classifier of observed cells against artificial "
        "doublets made within each sample, an approach of Scrublet (Wolock et al. 2019), and called at a score above "
        f"{CALL}. Each cell's ambient share was estimated from genes that its cluster does not express, as in SoupX "
        "(Young and Behjati 2020)."
    )
    return Page("Quality control", _verdict(table, cells, samples), parts, methods)


def _verdict(table: pd.DataFrame, cells: pd.DataFrame, samples: pd.DataFrame) -> list[str]:
    if not len(cells):
        return ["No barcode holds a cell."]
    middle = cells[list(TITLES)].median()
    ambient = f"{middle['ambient']:.1%} ambient RNA"
    if cells["mito_share"].any():
        content = f"It is {middle['mito_share']:.1%} mitochondrial and {ambient}."
    else:
        content = f"It is {ambient}. The data has no counts of mitochondrial genes, so damaged cells cannot be told."
    lines = [
        f"{counted(len(cells), 'cell')} in {counted(len(samples), 'sample')}, with "
        f"{counted(int(cells['doublet'].sum()), 'doublet')} among them ({cells['doublet'].mean():.1%}) and "
        f"{counted(len(table) - len(cells), 'empty droplet')} beside them.",
        f"The median cell has {middle['counts']:,.0f} counts in {middle['genes']:,.0f} genes. {content}",
    ]
    for column, (limit, sentence) in HIGH.items():
        if len(names := samples.index[samples[column] > limit]):
            lines.append(sentence.format(limit, listing(names) if len(samples) > 1 else "this sample"))
    return lines
