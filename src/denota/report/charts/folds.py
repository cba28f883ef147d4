"""Charts of genes' fold changes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from denota.report.charts.basic import ROW, name_columns, name_rows
from denota.report.charts.marks import draw_marks
from denota.report.style import BLUE, GREY, ORANGE, label_inches, shortened, shown

WIDTH, HEIGHT, ACROSS, DOWN = 2.1, 1.7, 0.55, 0.7
"""Inches of a panel, and between panels."""
COLUMNS = 3
FOLD_COLOURS = LinearSegmentedColormap.from_list("folds", [BLUE, "white", "#D55E00"]).with_extremes(bad="#DDDDDD")
NAMED_GENES = 6
GRID = 70
"""Of genes that fall on one square of a grid this fine, one is drawn: the others would lie beneath it."""


@dataclass(frozen=True, eq=False)
class Volcanoes:
    """A panel for each `label` of `genes`, which has `gene`, `fold`, `height` and `found`."""

    genes: pd.DataFrame
    x: str
    y: str

    def draw(self, figure: Figure) -> None:
        figure.set_layout_engine(None)
        panels = self.genes.groupby("label", sort=False)
        columns, titles = min(COLUMNS, len(panels)), shortened(self.genes["label"].unique())
        width, height = columns * (WIDTH + ACROSS) + 0.3, -(-len(panels) // columns) * (HEIGHT + DOWN) + 0.1
        figure.set_size_inches(width, height)
        for number, (label, genes) in enumerate(panels):
            row, column = divmod(number, columns)
            left, bottom = ACROSS + column * (WIDTH + ACROSS), height - (row + 1) * (HEIGHT + DOWN) + 0.4
            axes = figure.add_axes((left / width, bottom / height, WIDTH / width, HEIGHT / height))
            axes.set_title(titles[label], fontsize=8, y=1)
            axes.set(xlabel=self.x if number + columns >= len(panels) else "", ylabel="" if column else self.y)
            _draw_panel(axes, genes)


def _draw_panel(axes: Axes, genes: pd.DataFrame) -> None:
    reach = 1.1 * max(1, genes["fold"].abs().max())
    top = 1.12 * max(3, genes["height"].max())
    fractions = np.column_stack([(genes["fold"] / reach + 1) / 2, genes["height"] / top])
    squares = pd.DataFrame((GRID * fractions).astype(int)).assign(found=genes["found"].to_numpy())
    drawn = genes[~squares.duplicated().to_numpy()]
    sides = {
        GREY: ~drawn["found"],
        ORANGE: drawn["found"] & (drawn["fold"] > 0),
        BLUE: drawn["found"] & (drawn["fold"] < 0),
    }
    for colour, side in sides.items():
        look: Any = {"linestyle": "", "marker": "o", "ms": 2.4, "mew": 0, "color": colour, "clip_on": False}
        axes.plot(drawn["fold"][side], drawn["height"][side], **look)
    axes.set(xlim=(-reach, reach), ylim=(0, top))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(4, integer=True, symmetric=axis is axes.xaxis))
    named = np.argsort(-(genes["found"] * genes["fold"].abs() * genes["height"]).to_numpy())[:NAMED_GENES]
    named = named[genes["found"].to_numpy()[named]]
    names = [shown(name) for name in genes["gene"].iloc[named]]
    draw_marks(axes, names, fractions[named], [72 * WIDTH, 72 * HEIGHT], style="italic")


@dataclass(frozen=True, eq=False)
class Folds:
    """Log fold changes (types, genes) as a heat map, in a panel for each of the `sets` of genes."""

    folds: pd.DataFrame
    dotted: pd.DataFrame
    sets: Mapping[str, Sequence[str]]

    def draw(self, figure: Figure) -> None:
        labels, widths = self.folds.index, [max(len(genes), 5) for genes in self.sets.values()]
        figure.set_size_inches(
            label_inches(labels) + 1.2 + 0.135 * sum(widths), label_inches(self.folds) + 0.6 + max(1, ROW * len(labels))
        )
        reach = max(1, np.nanquantile(np.abs(self.folds), 0.95))
        look: Any = {"cmap": FOLD_COLOURS, "vmin": -reach, "vmax": reach, "aspect": "auto", "interpolation": "none"}
        row = figure.subplots(1, len(widths), squeeze=False, width_ratios=widths)[0]
        for axes, (title, genes) in zip(row, self.sets.items(), strict=True):
            image = axes.imshow(self.folds[genes], **look)
            axes.scatter(*np.nonzero(self.dotted[genes].T.to_numpy()), 4, "black", linewidths=0)
            axes.set(title=title, yticks=[])
            axes.spines[:].set_visible(False)
            name_columns(axes, genes)
        name_rows(row[0], labels)
        figure.colorbar(image, label="Log2 fold change", shrink=min(1, 10 / len(labels)), aspect=14, extend="both")
