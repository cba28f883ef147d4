"""Maps of cells: drawn by matplotlib for print, and by plotly in the page, where they have hover and zoom."""

import html
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy.spatial.distance import cdist

from denota.report.style import GREY, MOST_GROUPS, colours_of, label_inches, largest, shown

MAP_CELLS = 3000
"""The most cells on a map: t-SNE of this many takes a few seconds."""
SIDE = 3.3
"""Inches for a panel."""


@dataclass(frozen=True)
class Panel:
    title: str
    colour: str
    """The column to colour by."""
    x: str = "layout_1"
    y: str = "layout_2"
    palette: Mapping[str, str] = field(default_factory=dict)
    """For names that must keep their colour from one figure to the next. Any other name is then grey."""
    probability: bool = False
    """Whether the column is a confidence: it then runs from 0 to 1, and doubt is the bright end."""


@dataclass(frozen=True)
class Key:
    """How a group is told from the others: by its colour, and by a mark on it for those who see no colour."""

    name: str
    colour: str
    mark: str

    @property
    def label(self) -> str:
        return shown(self.name) if self.mark == self.name else f"{self.mark}  {shown(self.name)}"


@dataclass(frozen=True, eq=False)
class CellMap:
    """Panels side by side. `cells` has a `barcode` and the columns that the panels name."""

    cells: pd.DataFrame
    panels: Sequence[Panel]
    layout: str
    """What the axes are called."""

    @cached_property
    def _keys(self) -> dict[str, list[Key]]:
        """The largest groups of each column that has groups. A name's number is its place in its palette."""
        numbers: dict[tuple[str, str], int] = {}
        keys = {}
        for panel in self.panels:
            if not is_measurement(values := self.cells[panel.colour]):
                names = largest(values.dropna().astype(str).value_counts())
                palette = dict(panel.palette or colours_of(names))
                palette |= {name: GREY for name in names if name not in palette}
                brief = all(len(name) <= 3 for name in palette)
                marks = {
                    pair: pair[0] if brief else numbers.setdefault(pair, len(numbers) + 1) for pair in palette.items()
                }
                keys[panel.colour] = [Key(*pair, str(mark)) for pair, mark in marks.items() if pair[0] in names]
        return keys

    def legend(self) -> list[Key]:
        """The keys of every panel whose marks are not the names themselves."""
        keys = [key for keys in self._keys.values() for key in keys if key.mark != key.name]
        return sorted(dict.fromkeys(keys), key=lambda key: int(key.mark))

    def _groups(self, panel: Panel) -> list[tuple[Key | None, pd.DataFrame]]:
        """Largest first, so that rare groups lie on top, after the cells that have no key."""
        names, keys = self.cells[panel.colour].astype(str), self._keys.get(panel.colour, [])
        groups = sorted(((key, self.cells[names == key.name]) for key in keys), key=lambda group: -len(group[1]))
        return [(None, self.cells[~names.isin([key.name for key in keys])]), *groups]

    def _marks(self, panel: Panel) -> list[tuple[str, float, float]]:
        """Each mark, where its group is densest: the middle of a group can fall between two islands."""
        marks = []
        for key, cells in self._groups(panel):
            if key is not None:
                places = cells[[panel.x, panel.y]].to_numpy(float)
                places = places[:: 1 + len(places) // 200]
                x, y = places[np.quantile(cdist(places, places), 0.4, axis=1).argmin()]
                marks.append((key.mark, x, y))
        return marks

    @property
    def _dot(self) -> float:
        """The diameter of a cell, in points."""
        return float(np.clip(110 / len(self.cells) ** 0.5, 2, 5))

    def draw(self, figure: Figure) -> None:
        keys = self.legend()
        width = max(4.2, SIDE * len(self.panels))
        entry = label_inches(key.label for key in keys) + 0.4
        if len(keys) > 20:
            width = max(width, 2 * SIDE)
        columns = max(1, int(width / entry))
        figure.set_size_inches(width, width / len(self.panels) * 0.95 + 0.165 * -(-len(keys) // columns))
        for axes, panel in zip(figure.subplots(1, len(self.panels), squeeze=False)[0], self.panels, strict=True):
            self._draw_panel(figure, axes, panel)
        if keys:
            handles = [Line2D([], [], linestyle="", marker="o", markersize=5, color=key.colour) for key in keys]
            spacing: Any = {"handletextpad": 0, "columnspacing": 0.5, "labelspacing": 0.3}
            figure.legend(handles, [key.label for key in keys], loc="outside lower center", ncols=columns, **spacing)

    def _draw_panel(self, figure: Figure, axes: Axes, panel: Panel) -> None:
        style: Any = {"s": self._dot**2, "linewidths": 0}
        if panel.colour in self._keys:
            for key, cells in self._groups(panel):
                axes.scatter(cells[panel.x], cells[panel.y], color=key.colour if key else GREY, **style)
            backing = {"boxstyle": "round,pad=0.12", "facecolor": "white", "alpha": 0.85, "linewidth": 0}
            look: Any = {"ha": "center", "fontsize": 6.5, "weight": "bold", "bbox": backing, "in_layout": False}
            for mark, x, y in self._marks(panel):  # a little above, so as not to hide a group of a few cells
                axes.annotate(mark, (x, y), (0, 4), textcoords="offset points", **look)
        else:
            shades = self.cells[panel.colour].astype(float)
            drawn = axes.scatter(self.cells[panel.x], self.cells[panel.y], c=shades, cmap="viridis", **style)
            if panel.probability:
                drawn.set(cmap="viridis_r", clim=(0, 1))
            figure.colorbar(drawn, ax=axes, shrink=0.5, pad=0.01)
        axes.set(title=shown(panel.title), xticks=[], yticks=[], xlabel=f"{self.layout} 1", ylabel=f"{self.layout} 2")

    def interactive(self) -> list[dict[str, Any]]:
        """Each panel as plotly's traces and annotations."""
        places = [axis for panel in self.panels for axis in (panel.x, panel.y)]
        facts = self.cells.drop(columns=places)
        lines = [
            [_plain(name) + ": " + (f"{value:.3g}" if isinstance(value, float) else _plain(value)) for value in column]
            for name, column in facts.dropna(axis=1, how="all").items()
        ]
        hover = pd.Series(["<br>".join(cell) for cell in zip(*lines, strict=True)], self.cells.index)
        return [
            {
                "title": panel.title,
                "data": [self._trace(panel, key, cells, hover) for key, cells in self._groups(panel) if len(cells)],
                "annotations": [{"text": _plain(mark), "x": x, "y": y} for mark, x, y in self._marks(panel)],
            }
            for panel in self.panels
        ]

    def _trace(self, panel: Panel, key: Key | None, cells: pd.DataFrame, hover: pd.Series) -> dict[str, Any]:
        marker: dict[str, Any] = {"size": 1.9 * self._dot, "color": key.colour if key else GREY}
        if panel.colour not in self._keys:
            values = cells[panel.colour].astype(float).round(4)
            shades = values.astype(object).where(np.isfinite(values), None).tolist()
            marker |= {"color": shades, "colorscale": "Viridis", "colorbar": {"thickness": 10, "len": 0.5}}
            marker |= {"reversescale": True, "cmin": 0, "cmax": 1} if panel.probability else {}
        x, y = (cells[axis].astype(float).round(3).tolist() for axis in (panel.x, panel.y))
        return {"x": x, "y": y, "text": hover[cells.index].tolist(), "marker": marker, "meta": key and key.label}


def is_measurement(values: pd.Series) -> bool:
    """Whether a column gets a colour scale. A few whole numbers are rather the names of groups."""
    return values.nunique() > {"f": 0, "i": MOST_GROUPS, "u": MOST_GROUPS}.get(values.dtype.kind, len(values))


def placed(cells: pd.DataFrame, places: np.ndarray) -> pd.DataFrame:
    """A table by barcode as a `CellMap` takes it."""
    return cells.assign(barcode=cells.index, layout_1=places[:, 0], layout_2=places[:, 1]).reset_index(drop=True)


def _plain(text: object) -> str:
    """Text in which plotly finds no markup."""
    return html.escape(shown(text), quote=False)


def drawn_cells(shown_cells: int, cells: int, layout: str) -> str:
    """A caption's sentence on which cells a map shows."""
    if shown_cells == cells:
        return f"{layout} of all {cells:,} cells."
    return f"{layout} of a random {shown_cells:,} of the {cells:,} cells, in which rare groups are topped up."
