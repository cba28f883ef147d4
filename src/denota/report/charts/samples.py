"""Charts of the types' shares in samples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from denota.report.charts.basic import ROW, SHAPES, name_rows
from denota.report.style import BLUE, GREY, ORANGE, label_inches, shortened, shown

NUMBERED_ROWS, NUMBERED_SHARE = 30, 0.06
"""A share is written on its bar where it fits."""


@dataclass(frozen=True, eq=False)
class Stacks:
    """A bar for each row of `counts`, divided by the columns' shares of its `totals`."""

    counts: pd.DataFrame
    totals: Sequence[int]
    colours: Mapping[str, str]

    def draw(self, figure: Figure) -> None:
        rows, names = self.counts.index, shortened(self.counts.columns)
        width = label_inches(rows) + 6
        columns = max(1, int(width / (label_inches(names) + 0.45)))
        figure.set_size_inches(width, 0.8 + 1.1 * ROW * len(rows) + ROW * -(-len(names) // columns))
        axes, shares = figure.subplots(), self.counts.to_numpy() / np.asarray(self.totals)[:, None]
        ends, colours = shares.cumsum(axis=1), [self.colours.get(name, GREY) for name in names]
        row, column = np.nonzero(shares)
        right, left = ends[row, column], (ends - shares)[row, column]
        corners = np.array([(left, row - 0.42), (right, row - 0.42), (right, row + 0.42), (left, row + 0.42)])
        fills = np.array(colours)[column]
        axes.add_collection(PolyCollection(list(corners.transpose(2, 0, 1)), fc=fills, ec="white", linewidths=0.3))
        for at in np.flatnonzero(right - left >= NUMBERED_SHARE) if len(rows) <= NUMBERED_ROWS else ():
            ink = "black" if np.dot(to_rgb(fills[at]), [0.3, 0.59, 0.11]) > 0.5 else "white"
            middle, text = (left[at] + right[at]) / 2, f"{right[at] - left[at]:.0%}"
            axes.text(middle, row[at], text, ha="center", va="center", fontsize=6.5, color=ink, in_layout=False)
        for place, total in enumerate(self.totals):
            axes.text(1.01, place, f"{total:,} cells", va="center", fontsize=7)
        name_rows(axes, rows)
        axes.set(xlim=(0, 1), xlabel="Share of the cells")
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        handles = [Patch(color=colour) for colour in colours]
        figure.legend(
            handles, list(names.values()), loc="outside lower center", ncols=columns, handlelength=0.8, columnspacing=1
        )


@dataclass(frozen=True, eq=False)
class Strips:
    """A row for each of `labels`, with a point for each sample. `shares` has `label`, `condition` and `share`."""

    shares: pd.DataFrame
    labels: Sequence[str]
    conditions: Sequence[str]
    notes: Sequence[str]
    """What stands at the end of each row."""

    def draw(self, figure: Figure) -> None:
        figure.set_size_inches(label_inches(self.labels) + 6, 1 + 1.8 * ROW * len(self.labels))
        axes, rng = figure.subplots(), np.random.default_rng(0)
        for condition, offset, colour, shape in zip(self.conditions, (-0.2, 0.2), (ORANGE, BLUE), SHAPES, strict=False):
            own = self.shares[(self.shares["condition"] == condition) & self.shares["label"].isin(self.labels)]
            rows = pd.Index(self.labels).get_indexer(own["label"]) + offset + rng.uniform(-0.1, 0.1, len(own))
            look: Any = {"color": colour, "marker": shape, "ms": 3.5, "mew": 0, "alpha": 0.75}
            axes.plot(own["share"], rows, linestyle="", label=shown(condition), clip_on=False, **look)
            middles = np.arange(len(self.labels)) + offset
            means = own.groupby("label")["share"].mean().reindex(self.labels)
            axes.vlines(means, middles - 0.2, middles + 0.2, "black", linewidth=0.9, zorder=3)
        for place, note in enumerate(self.notes):
            axes.text(1.02, place, note, va="center", fontsize=7, transform=axes.get_yaxis_transform())
        axes.hlines(np.arange(len(self.labels) - 1) + 0.5, 0, 1, "#DDDDDD", linewidth=0.5)
        # On a square-root scale, rare types can be seen.
        axes.set_xscale("function", functions=(lambda x: np.sqrt(np.abs(x)), np.square))
        axes.set_xticks([0, 0.01, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1])
        axes.set(xlim=(0, min(1, 1.05 * self.shares["share"].max())), xlabel="Share of the sample's cells")
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        name_rows(axes, self.labels)
        figure.legend(loc="outside upper center", ncols=2, markerscale=1.5, handletextpad=0)
