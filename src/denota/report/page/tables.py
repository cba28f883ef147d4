"""Tables in a page: the rows that it shows, those that it searches, and the CSV that it saves."""

import base64
import gzip
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup, escape

from denota.io.output.tables import write_table
from denota.report.style import GREY, in_order

SHOWN_ROWS = 80
UNBROKEN = 16
"""Text of so many letters, such as a gene's name, is never broken over lines."""
CARRIED_ROWS = 30_000
"""A page carries this many rows of a table, which keeps it small enough to send."""


@dataclass(frozen=True, eq=False)
class Table:
    title: str
    caption: str
    rows: pd.DataFrame
    shares: Sequence[str] = ()
    """The columns that run from 0 to 1. They show as percentages."""
    locates: str | None = None
    """The column of the page's maps whose values the first column names. A click on a row selects those cells."""
    colours: Mapping[str, str] = field(default_factory=dict)
    """Of those names."""
    prefixes: Mapping[str, str] = field(default_factory=dict)
    """Their numbers on the map."""
    menu: str | None = None
    """A column by whose values the page offers to filter the rows."""

    def for_page(self) -> dict[str, Any]:
        """What the template needs."""
        rows = self.rows.head(CARRIED_ROWS)
        texts = list(zip(*(_texts(column, name in self.shares) for name, column in rows.items()), strict=True))
        numeric = _numeric(rows)
        lines = [self._line(row, numeric) for row in texts]
        groups = [""] * len(rows) if self.menu is None else [str(group) for group in rows[self.menu]]
        searched = list(zip((" ".join(row).lower() for row in texts), lines, groups, strict=True))
        filtering = {"menu": self.menu, "groups": in_order(groups), "searched": packed_json(searched)}
        return carried(self.rows) | filtering | {"lines": lines[:SHOWN_ROWS], "locates": self.locates}

    def _line(self, texts: Sequence[str], numeric: list[bool]) -> Markup:
        fields = [str(escape(text)) for text in texts]
        if self.locates is not None:
            name = texts[0]
            fields[0] = legend_button(self.locates, name, self.prefixes.get(name, ""), self.colours.get(name, GREY))
        openings = (
            '<td class="number">' if right else '<td class="long">' if len(text) > UNBROKEN else "<td>"
            for text, right in zip(texts, numeric, strict=True)
        )
        cells = (f"{opening}{content}" for opening, content in zip(openings, fields, strict=True))
        return Markup(f"<tr>{''.join(cells)}</tr>")


def legend_button(column: str, name: str, prefix: str, colour: str) -> Markup:
    """A name that selects its cells in the page's maps. `prefix` is its mark there."""
    button = Markup('<button class="key" aria-pressed="false" data-column="{}" value="{}">').format(column, name)
    mark = Markup('<span class="mark">{}</span> ').format(prefix.strip()) if prefix else ""
    return button + Markup('<i style="background: {}"></i>{}{}</button>').format(colour, mark, name)


def _numeric(rows: pd.DataFrame) -> list[bool]:
    return [dtype.kind in "fiu" for dtype in rows.dtypes]


def _texts(column: pd.Series, is_share: bool) -> list[str]:
    if column.dtype.kind == "f" and (column > 1).any() and (column.dropna() % 1 == 0).all():
        column = column.astype("Int64")  # counts, which a missing value has made floats
    return [_text(value, is_share) for value in column.tolist()]


def _text(value: object, is_share: bool) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, float):
        if is_share:
            return "<0.1%" if 0 < value < 0.0005 else f"{value:.1%}"
        return f"{value:.1e}" if 0 < abs(value) < 0.001 else f"{value:,.3f}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def carried(rows: pd.DataFrame) -> dict[str, Any]:
    """A table's headings, its CSV for the page to save, the number of its rows, and how many of them that holds."""
    with TemporaryDirectory() as folder:
        write_table(rows.head(CARRIED_ROWS), path := Path(folder, "table.csv"))
        csv = packed(path.read_bytes())
    columns = [(str(name).replace("_", " "), right) for name, right in zip(rows, _numeric(rows), strict=True)]
    sizes = {"total": len(rows), "carried": min(len(rows), CARRIED_ROWS), "limit": SHOWN_ROWS}
    return {"columns": columns, "csv": csv} | sizes


def packed(data: bytes) -> str:
    """Bytes as text for the page's script to unpack."""
    return base64.b64encode(gzip.compress(data, 1, mtime=0)).decode()


def packed_json(value: object) -> str:
    return packed(json.dumps(value, separators=(",", ":")).encode())
