"""`Plot`: one figure, described once for the page, its PDF, its table and `denota.pl`."""

import warnings
from dataclasses import dataclass
from io import StringIO
from pathlib import Path
from typing import Any, Protocol

import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure

from denota.io.output.tables import write_table
from denota.report.style import RC


class Chart(Protocol):
    def draw(self, figure: Figure) -> None:
        """Size an empty figure and draw on it."""


@dataclass(frozen=True, eq=False)
class Plot:
    name: str
    """The stem of its files."""
    title: str
    caption: str
    table: pd.DataFrame
    """The numbers behind it."""
    chart: Chart

    def draw(self, figure: Figure) -> Figure:
        with rc_context(RC):
            figure.set_layout_engine("constrained")
            self.chart.draw(figure)
        return figure

    def save(self, folder: Path, *, svg: bool) -> str:
        """Write the PDF and the table. Gives the figure as an SVG element if `svg`."""
        write_table(self.table, folder / f"{self.name}.csv")
        figure = self.draw(Figure())
        _save(figure, folder / f"{self.name}.pdf", metadata={"CreationDate": None})
        figure.set_layout_engine(None)  # laying out costs as much as drawing, and is already done
        return as_svg(figure) if svg else ""


def as_svg(figure: Figure) -> str:
    """The figure as an element of a page."""
    drawing = StringIO()
    _save(figure, drawing, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    return "".join(drawing.getvalue().partition("<svg")[1:])


def _save(figure: Figure, target: Path | StringIO, **options: Any) -> None:
    with rc_context(RC), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font|Matplotlib currently does not support")
        figure.savefig(target, **options)
