"""Maps of cells. One function draws a panel, for the PDF and for the page, whose script makes it interactive."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from denota.report.charts.marks import draw_marks
from denota.report.maps.colouring import FAINT, Colouring, Key, Panel, colour, is_measurement, shades
from denota.report.maps.dots import PASSES, diameter, draw_dots
from denota.report.plot import as_svg
from denota.report.style import INCHES_A_LETTER, RC, shortened, shown

__all__ = ["MAP_CELLS", "CellMap", "GeneLevels", "Panel", "drawn_cells", "is_measurement", "placed"]

MAP_CELLS = 5000
"""The most cells on a map. More would cover each other."""
SIDE, GAP, LEGEND_ROW = 3.3, 0.3, 0.165
"""Inches."""
MARGIN = 0.05
GENE_LEVELS = 16


@dataclass(frozen=True, eq=False)
class GeneLevels:
    """The genes by which the page can colour a map."""

    names: Sequence[str]
    levels: np.ndarray
    """Genes by the map's cells: 0 where a gene is not detected, and up to `GENE_LEVELS` - 1."""
    highest: Sequence[float]
    """The value of each gene's top level."""


@dataclass(frozen=True, eq=False)
class CellMap:
    """Panels side by side. `cells` has a `barcode` and the columns that the panels name, and hover shows them all."""

    cells: pd.DataFrame
    panels: Sequence[Panel]
    layout: str
    """What the axes are called."""
    views: Sequence[Panel] = ()
    """Further colourings, which the page offers for the first panel."""
    genes: GeneLevels | None = None

    @cached_property
    def _shuffle(self) -> np.ndarray:
        """The order of drawing. In the file's, the last sample would cover the others."""
        return np.random.default_rng(0).permutation(len(self.cells))

    @cached_property
    def _colourings(self) -> list[Colouring]:
        return [colour(self.cells[panel.colour].iloc[self._shuffle], panel) for panel in [*self.panels, *self.views]]

    def _places(self, panel: Panel) -> np.ndarray:
        """Within the unit square, at one scale for both axes."""
        places = self.cells[[panel.x, panel.y]].to_numpy(float)[self._shuffle]
        low, high = places.min(axis=0), places.max(axis=0)
        return 0.5 + (1 - 2 * MARGIN) * (places - (low + high) / 2) / ((high - low).max() or 1)

    def prefixes(self, column: str) -> dict[str, str]:
        """What stands before each name of `column` in its legend."""
        return {key.name: key.prefix for one in self._colourings if one.panel.colour == column for key in one.keys}

    def _marked(self, colouring: Colouring) -> list[tuple[str, np.ndarray]]:
        """The text of each mark, and the cells that it stands for."""
        marked = [(key.mark, colouring.codes == code) for code, key in enumerate(colouring.keys) if key.mark]
        if colouring.panel.subgroups in self.cells:
            codes, names = pd.factorize(self.cells[colouring.panel.subgroups].iloc[self._shuffle])
            marked = [(text, own) for text, own in marked if (codes[own] < 0).mean() > 0.5]
            marked += [(shown(name), codes == code) for code, name in enumerate(names)]
        return [(text, np.flatnonzero(own)) for text, own in marked]

    def _draw_panel(self, axes: Axes, colourings: Sequence[Colouring]) -> list[list[int]]:
        """The cells in the first of `colourings`, and the marks of each. Gives the cells that those point to."""
        places = self._places(colourings[0].panel)
        draw_dots(axes, places, colourings[0])
        axes.set(xlim=(0, 1), ylim=(0, 1), xticks=[], yticks=[])
        anchored = []
        for view, colouring in enumerate(colourings):
            marked = self._marked(colouring)
            anchors = [_densest(places, cells) for _, cells in marked]
            marks = draw_marks(axes, [text for text, _ in marked], places[anchors], [72 * SIDE] * 2, weight="bold")
            for number, parts in enumerate(marks):
                for part in parts:
                    part.set_gid(f"mark-{view}-{number}")
            anchored.append(anchors)
        return anchored

    def draw(self, figure: Figure) -> None:
        figure.set_layout_engine(None)
        colourings = self._colourings[: len(self.panels)]
        legends = _legends(colourings)
        is_long = any(len(keys) > 20 for _, keys in legends)
        width = GAP + (SIDE + GAP) * max(len(self.panels), 2 if is_long else 1)
        shapes = [_legend_shape(keys, width) for _, keys in legends]
        has_scale = any(colouring.limits for colouring in colourings)
        bottom = sum(height for _, _, height in shapes) + GAP * (1 + has_scale)
        height = bottom + SIDE + GAP
        figure.set_size_inches(width, height)

        def box(*inches: float) -> Axes:
            return figure.add_axes(tuple(np.array(inches) / [width, height, width, height]))

        lefts = GAP + (SIDE + GAP) * np.arange(len(colourings))
        for left, colouring in zip(lefts, colourings, strict=True):
            self._draw_panel(axes := box(left, bottom, SIDE, SIDE), [colouring])
            axes.set(title=shown(colouring.panel.title), xlabel=f"{self.layout} 1", ylabel=f"{self.layout} 2")
        for left, colouring in zip(lefts, colourings, strict=True):
            if colouring.limits:
                scale = ScalarMappable(Normalize(*colouring.limits), ListedColormap(colouring.colours[:-1]))
                figure.colorbar(scale, box(left + SIDE / 4, bottom - 0.36, SIDE / 2, 0.08), orientation="horizontal")
        top = bottom - GAP * (0.8 + has_scale)
        for (title, keys), (labels, columns, needed) in zip(legends, shapes, strict=True):
            handles = [Line2D([], [], linestyle="", marker="o", markersize=5, color=key.colour) for key in keys]
            look: Any = {"handletextpad": 0, "columnspacing": 0.5, "labelspacing": 0.3, "alignment": "left"}
            place: Any = {"loc": "upper left", "bbox_to_anchor": (0.1 / width, top / height), "borderaxespad": 0}
            figure.legend(handles, labels, ncols=columns, title=shown(title), **look, **place)
            top -= needed

    def for_page(self) -> dict[str, Any]:
        """Each panel as SVG with its colourings, and what the page's script needs to know of the cells."""
        first, *others = self._colourings[: len(self.panels)]
        offered = [[first, *self._colourings[len(self.panels) :]], *([other] for other in others)]
        panels, scripted = [], []
        for colourings in offered:
            with rc_context(RC):
                figure = Figure((SIDE, SIDE))
                axes = figure.add_axes((0, 0, 1, 1))
                axes.set_axis_off()
                anchors = self._draw_panel(axes, colourings)
                svg = as_svg(figure)
            # An id names one element of a page, and there are many panels.
            svg = re.sub(r'<g id="mark-(\d+)-(\d+)"', r'<g data-view="\1" data-mark="\2"', svg)
            svg = re.sub(r'<g (?=data-view="[1-9])', "<g hidden ", svg)
            panels.append({"svg": svg.replace('<g id="dots"', '<g class="dots"'), "colourings": colourings})
            views = [
                {"column": one.panel.colour, "codes": one.codes.tolist(), "colours": one.colours, "layers": one.layers}
                for one in colourings
            ]
            places = self._places(colourings[0].panel).round(4).tolist()
            scripted.append({"places": places, "views": views, "anchors": anchors})
        axes_columns = [axis for panel in self.panels for axis in (panel.x, panel.y)]
        facts = self.cells.drop(columns=axes_columns).iloc[self._shuffle]
        data: dict[str, Any] = {"panels": scripted, "facts": [_fact(*column) for column in facts.items()]}
        data["dots"] = {"diameter": diameter(len(self.cells)), "passes": PASSES}
        if self.genes is None:
            return {"panels": panels, "data": data}
        colours = [FAINT, *shades("viridis_r", GENE_LEVELS + 1)[2:]]
        data["genes"] = {"names": list(self.genes.names), "highest": list(self.genes.highest), "colours": colours}
        return {
            "panels": panels,
            "data": data,
            "levels": self.genes.levels[:, self._shuffle].astype(np.uint8).tobytes(),
        }


def _densest(places: np.ndarray, cells: np.ndarray) -> int:
    """The one of a group's `cells` where it is densest: its middle can fall between two islands."""
    cells = cells[:: 1 + len(cells) // 100]
    distances = np.square(places[cells, None] - places[cells]).sum(axis=2)
    return int(cells[np.sort(distances)[:, int(0.4 * len(cells))].argmin()])


def _legends(colourings: Sequence[Colouring]) -> list[tuple[str, list[Key]]]:
    """A title and keys for each legend. Panels that agree on their keys share one."""
    legends: list[tuple[str, list[Key]]] = []
    for colouring in colourings:
        are_numbers = all(key.mark == key.name and len(key.name) <= 3 for key in colouring.keys)
        keys = [] if are_numbers else colouring.keys
        if legends and keys and colouring.panel.palette and set(keys) & set(legends[-1][1]):
            title, earlier = legends.pop()
            legends.append((f"{title}, {colouring.panel.title.lower()}", list(dict.fromkeys([*earlier, *keys]))))
        elif keys:
            legends.append((colouring.panel.title, keys))
    return legends


def _legend_shape(keys: list[Key], width: float) -> tuple[list[str], int, float]:
    """A legend's labels, its number of columns and its height."""
    names = shortened(key.name for key in keys)
    labels = [key.prefix + names[key.name] for key in keys]
    columns = max(1, int(width / (INCHES_A_LETTER * max(map(len, labels)) + 0.35)))
    return labels, columns, LEGEND_ROW * (1.3 + -(-len(keys) // columns))


def _fact(name: object, values: pd.Series) -> dict[str, Any]:
    """A column as its distinct texts and each cell's code, which is -1 where it has none."""
    form = _rounded if values.dtype.kind == "f" else str
    codes, texts = pd.factorize(values.astype(object).map(form, na_action="ignore"))
    return {"name": str(name), "texts": texts.tolist(), "codes": codes.tolist()}


def _rounded(value: float) -> str:
    return f"{value:.3g}" if abs(value) < 100 else f"{value:,.0f}"


def placed(cells: pd.DataFrame, places: np.ndarray) -> pd.DataFrame:
    """A table by barcode as a `CellMap` takes it."""
    return cells.assign(barcode=cells.index, layout_1=places[:, 0], layout_2=places[:, 1]).reset_index(drop=True)


def drawn_cells(shown_cells: int, cells: int, layout: str) -> str:
    """A caption's sentence on which cells a map shows."""
    if shown_cells == cells:
        return f"{layout} of all {cells:,} cells."
    return f"{layout} of a random {shown_cells:,} of the {cells:,} cells, in which rare groups are topped up."
