"""Bars, points, heat maps, dot plots, lines and scatter plots."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, PowerNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import offset_copy
from numpy.typing import ArrayLike

from denota.report.style import BLUE, GREY, PALETTE, colours_of, label_inches, shortened, shown

ROW = 0.17
"""Inches for a row of a chart."""
LEVELS = LinearSegmentedColormap.from_list("levels", ["#DDDDDD", "#4292C6", "#08204F"])
SHAPES = "osD^vP<X>*"
TALL_PANEL = 25
"""Rows."""


def _labels(names: Sequence[object]) -> list[str]:
    short = shortened(names)
    return [short[str(name)] for name in names]


def name_rows(axes: Axes, names: Sequence[object]) -> None:
    axes.set_yticks(range(len(names)), _labels(names))
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)


def name_columns(axes: Axes, names: Sequence[object]) -> None:
    upright = label_inches(names) > 0.22 or len(names) > 25
    axes.set_xticks(range(len(names)), _labels(names), rotation=90 if upright else 0)
    axes.set_xlim(-0.5, len(names) - 0.5)
    axes.tick_params(axis="x", length=0)


def _set_margins(figure: Figure, left: float, bottom: float, right: float, top: float, **spaces: float) -> None:
    """In inches. With hundreds of names, matplotlib takes longer to find margins than to draw."""
    width, height = figure.get_size_inches()
    figure.set_layout_engine(None)
    figure.subplots_adjust(left / width, bottom / height, 1 - right / width, 1 - top / height, **spaces)


def _guide_lines(axes: Axes, rows: int, columns: int) -> None:
    """Lines for the eye to follow from a name to its place in a large grid."""
    axes.hlines(np.arange(4.5, rows - 1, 5), -0.5, columns - 0.5, GREY, linewidth=0.4)
    axes.vlines(np.arange(4.5, columns - 1, 5), -0.5, rows - 0.5, GREY, linewidth=0.4)


def _dots(axes: Axes, x: ArrayLike, y: ArrayLike, **style: Any) -> None:
    axes.scatter(x, y, linewidths=0, **style)


@dataclass(frozen=True, eq=False)
class Bars:
    """A panel of labelled bars for each column of `values`, with a row for each name."""

    values: pd.DataFrame
    colours: Mapping[str, str] = field(default_factory=dict)
    errors: pd.DataFrame | None = None
    shares: Sequence[str] = ()
    """The columns that run from 0 to 1."""

    def draw(self, figure: Figure) -> None:
        names, panels = self.values.index, self.values.shape[1]
        figure.set_size_inches(
            label_inches(names) + 0.4 + max(3.2, 1.9 * panels), 0.7 + max(0.4, 1.15 * ROW * len(names))
        )
        _set_margins(figure, label_inches(names) + 0.2, 0.5, 0.2, 0.1, wspace=0.15)
        row = figure.subplots(1, panels, squeeze=False)[0]
        for axes, (column, values) in zip(row, self.values.items(), strict=True):
            errors = self.errors[column].fillna(0) if self.errors is not None and column in self.errors else 0 * values
            colours = [self.colours.get(name, GREY) if self.colours else BLUE for name in names]
            axes.barh(range(len(names)), values, 0.72, color=colours)
            if errors.any():
                axes.errorbar(values, range(len(names)), xerr=errors, fmt="none", ecolor="black", elinewidth=0.8)
            pattern = "{:,}" if values.dtype.kind in "iu" else "{:.3f}"
            label: Any = {
                "va": "center",
                "fontsize": 7,
                "transform": offset_copy(axes.transData, figure, 4, 0, "points"),
            }
            for place, (value, error) in enumerate(zip(values, errors, strict=True)):
                if np.isfinite(value):
                    axes.text(max(value + error, 0), place, pattern.format(value), **label)
            axes.margins(x=0.3)
            axes.xaxis.set_major_locator(MaxNLocator(4, integer=values.dtype.kind in "iu"))
            if column in self.shares:
                axes.set(xlim=(min(0, values.min()), 1.3), xticks=[0, 0.5, 1])
                axes.spines["bottom"].set_bounds(0, 1)
            axes.set(xlabel=column, yticks=[], ylim=(len(names) - 0.5, -0.5))
        name_rows(row[0], names)


@dataclass(frozen=True, eq=False)
class Points:
    """A row for each name, and a shape and colour for each column of `values`."""

    values: pd.DataFrame
    label: str

    def draw(self, figure: Figure) -> None:
        names, series = self.values.index, self.values.columns
        height = max(0.8 + max(0.24, 0.06 * len(series)) * len(names), 0.3 + ROW * len(series), 1.4)
        figure.set_size_inches(label_inches(names) + label_inches(series) + 4.6, height)
        axes, colours = figure.subplots(), colours_of(series)
        offsets = np.linspace(-0.42, 0.42, len(series) + 2)[1:-1]
        for number, (name, colour) in enumerate(colours.items()):
            shape, rows = SHAPES[number % len(SHAPES)], np.arange(len(names)) + offsets[number]
            _dots(axes, self.values[name], rows, s=26, color=colour, marker=shape, label=shown(name), zorder=2)
        for place in range(0, len(names), 2):
            axes.axhspan(place - 0.5, place + 0.5, color="#F2F2F2", linewidth=0, zorder=0)
        name_rows(axes, names)
        axes.set_xlabel(self.label)
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), borderaxespad=0.3, handletextpad=0.2)


@dataclass(frozen=True, eq=False)
class Heatmap:
    """Counts, shaded by their share of each row. The axes take their titles from the names of the table's own."""

    counts: pd.DataFrame
    label: str

    def draw(self, figure: Figure) -> None:
        counts = self.counts.to_numpy()
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        numbered = max(counts.shape) <= 25
        width, height = (0.33, 0.24) if numbered else (0.13, 0.13)
        figure.set_size_inches(
            label_inches(self.counts.index) + 1.4 + max(1.2, width * counts.shape[1]),
            label_inches(self.counts.columns) + 0.5 + max(1.2, height * counts.shape[0]),
        )
        axes = figure.subplots()
        # On a square-root scale, the few per cent that are mistakes can be seen.
        image = axes.imshow(shares, cmap="Blues", norm=PowerNorm(0.5, 0, 1), aspect="auto", interpolation="none")
        for row, column in np.argwhere(counts) if numbered else ():
            count, colour = counts[row, column], "white" if shares[row, column] > 0.4 else "black"
            text = str(count) if count < 10_000 else f"{count / 1000:.0f}k"
            axes.text(column, row, text, ha="center", va="center", fontsize=6.5, color=colour)
        name_rows(axes, self.counts.index)
        name_columns(axes, self.counts.columns)
        axes.set(xlabel=shown(self.counts.columns.name), ylabel=shown(self.counts.index.name))
        axes.spines[:].set_visible(False)
        if not numbered:
            _guide_lines(axes, *counts.shape)
        length = min(1, 1.6 / max(1.2, height * counts.shape[0]))
        figure.colorbar(image, label=self.label, shrink=length, aspect=16, ticks=[0, 0.1, 0.5, 1], pad=0.02)


@dataclass(frozen=True, eq=False)
class DotPlot:
    """Genes by groups, in panels one above the other. `dots` has `panel`, `group`, `gene`, `level` and `detected`."""

    dots: pd.DataFrame
    groups: Sequence[str]
    label: str

    def draw(self, figure: Figure) -> None:
        genes, groups = pd.Index(self.dots["gene"].unique()), pd.Index(self.groups)
        panels = self.dots.groupby("panel", sort=False, observed=True)
        # Below a tall panel, the gene names of the last are too far away.
        is_tall = len(groups) > TALL_PANEL
        between = 0.3 + is_tall * (label_inches(genes) + 0.1)
        height = label_inches(genes) + 0.5 + len(panels) * 0.135 * len(groups) + (len(panels) - 1) * between
        figure.set_size_inches(label_inches(groups) + 1.9 + max(1.5, 0.135 * len(genes)), max(height, 2.9))
        _set_margins(figure, label_inches(groups) + 0.15, label_inches(genes) + 0.15, 0.1, 0.25)
        apart = between / max(0.135 * len(groups), 0.9)
        grid = figure.add_gridspec(
            len(panels), 2, width_ratios=[max(1.5, 0.135 * len(genes)), 1.2], hspace=apart, wspace=0.04
        )
        for number, (title, dots) in enumerate(panels):
            axes = figure.add_subplot(grid[number, 0], xticks=[], xlim=(-0.5, len(genes) - 0.5))
            axes.set_title(str(title), y=1)  # a title that finds its own place measures every name
            dots = dots[dots["detected"] >= 0.02]  # smaller ones cannot be seen
            places = genes.get_indexer(dots["gene"]), groups.get_indexer(dots["group"])
            drawn = axes.scatter(*places, 70 * dots["detected"], dots["level"], cmap=LEVELS, vmin=0, vmax=1, lw=0)
            name_rows(axes, groups)
            if is_tall or number == len(panels) - 1:
                name_columns(axes, genes)
            if is_tall:
                _guide_lines(axes, len(groups), len(genes))
        key = figure.add_subplot(grid[:, 1])
        key.set_axis_off()
        sizes = {f"{share:.0%}": (70 * share) ** 0.5 for share in (0.1, 0.5, 1)}
        handles = [Line2D([], [], ls="", marker="o", ms=size, mew=0, color="#555555") for size in sizes.values()]
        key.legend(handles, sizes, title="Cells expressing", loc="upper left", borderaxespad=0, alignment="left")
        inch = 1 / max(height - label_inches(genes) - 0.4, 1.9)
        figure.colorbar(drawn, cax=key.inset_axes((0.08, 1 - 1.9 * inch, 0.1, inch)), label=self.label, ticks=[0, 1])


@dataclass(frozen=True, eq=False)
class Lines:
    """Each column of `values` against the index."""

    values: pd.DataFrame
    label: str

    def draw(self, figure: Figure) -> None:
        figure.set_size_inches(4.2, 2.6)
        axes = figure.subplots()
        series = self.values.dropna(axis=1, how="all").items()
        for (name, values), colour, shape in zip(series, PALETTE, SHAPES, strict=False):
            size = 2.5 if values.count() <= 50 else 0
            axes.plot(values.dropna(), color=colour, marker=shape, markersize=size, linewidth=1.1, label=name)
        axes.set(xlabel=self.values.index.name, ylabel=self.label)
        axes.legend()


@dataclass(frozen=True, eq=False)
class Scatter:
    """Panels of one column of `values` against another, each with a line for no difference."""

    values: pd.DataFrame
    panels: Sequence[tuple[str, str]]
    kinds: pd.Categorical | None = None
    """A shape and a colour for each category."""
    against_zero: bool = False
    """Whether the line is y = 0 over a logarithmic x, and not y = x."""
    line: bool = True
    """False where x and y are different things, so that y = x means nothing."""

    def draw(self, figure: Figure) -> None:
        figure.set_size_inches(3.3 * len(self.panels), 3.0 if self.kinds is None else 3.3)
        for axes, (x, y) in zip(figure.subplots(1, len(self.panels), squeeze=False)[0], self.panels, strict=True):
            if self.kinds is None:
                _dots(axes, self.values[x], self.values[y], s=5, color=BLUE, alpha=0.4)
            else:
                for kind, colour, shape in zip(self.kinds.categories, PALETTE, SHAPES, strict=False):
                    chosen = self.values[self.kinds == kind]
                    _dots(axes, chosen[x], chosen[y], s=6, color=colour, marker=shape, alpha=0.6, label=kind)
            if self.against_zero:
                axes.set_xscale("log")
                axes.xaxis.set_major_formatter("{x:,.0f}")
                axes.minorticks_off()
                axes.axhline(0, color="black", linewidth=0.6)
            elif self.line:
                axes.axline((0, 0), slope=1, color="black", linewidth=0.6)
            axes.set(xlabel=x, ylabel=y)
        if self.kinds is not None:
            look: Any = {"ncols": 2, "markerscale": 2, "handletextpad": 0, "columnspacing": 0.6}
            figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", **look)
