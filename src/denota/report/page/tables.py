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
from denota.report.style import GREY

SHOWN_ROWS = 80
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

    def for_page(self) -> dict[str, Any]:
        """What the template needs."""
        rows = self.rows.head(CARRIED_ROWS)
        numeric = [column.dtype.kind in "fiu" for _, column in rows.items()]
        columns = [[_text(value, name in self.shares) for value in column.tolist()] for name, column in rows.items()]
        texts = list(zip(*columns, strict=True))
        lines = [self._line(row, numeric) for row in texts]
        return {
            "columns": [(str(name).replace("_", " "), right) for name, right in zip(rows, numeric, strict=True)],
            "lines": lines[:SHOWN_ROWS],
            "searched": packed_json([[" ".join(row).lower(), line] for row, line in zip(texts, lines, strict=True)]),
            "limit": SHOWN_ROWS,
            **saved(self.rows),
        }

    def _line(self, texts: Sequence[str], numeric: list[bool]) -> Markup:
        fields = [str(escape(text)) for text in texts]
        if self.locates is not None:
            fields[0] = legend_button(self.locates, texts[0], texts[0], self.colours.get(texts[0], GREY))
        cells = (
            f'<td class="number">{text}' if right else f"<td>{text}"
            for text, right in zip(fields, numeric, strict=True)
        )
        return Markup(f"<tr>{''.join(cells)}</tr>")


def legend_button(column: str, name: str, label: str, colour: str) -> Markup:
    """A name that selects its cells in the page's maps."""
    button = (
        '<button class="key" aria-pressed="false" data-column="{}" value="{}"><i style="background: {}"></i>{}</button>'
    )
    return Markup(button).format(column, name, colour, label)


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


def saved(rows: pd.DataFrame) -> dict[str, Any]:
    """A table's CSV for the page to save, the number of its rows, and how many of them that holds."""
    with TemporaryDirectory() as folder:
        write_table(rows.head(CARRIED_ROWS), path := Path(folder, "table.csv"))
        return {"csv": packed(path.read_bytes()), "total": len(rows), "carried": min(len(rows), CARRIED_ROWS)}


def packed(data: bytes) -> str:
    """Bytes as text for the page's script to unpack."""
    return base64.b64encode(gzip.compress(data, 1, mtime=0)).decode()


def packed_json(value: object) -> str:
    return packed(json.dumps(value, separators=(",", ":")).encode())
