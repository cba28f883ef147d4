"""`Page`: what a report says, and how it becomes one offline file beside its figures."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from plotly.offline import get_plotlyjs

from denota.errors import as_flags
from denota.report.maps import CellMap
from denota.report.plot import Plot

TABLE_ROWS = 60


@dataclass(frozen=True, eq=False)
class Table:
    title: str
    caption: str
    rows: pd.DataFrame


@dataclass(frozen=True, eq=False)
class Page:
    title: str
    verdict: Sequence[str]
    """The finding in one sentence, then any that support it."""
    parts: Sequence[Plot | Table]
    methods: str
    warnings: Sequence[str] = field(default_factory=list)

    def write(self, report: Path, figures: Path, record: dict[str, Any]) -> None:
        """Write the page, and each figure's PDF and table. `record` is the content of run.json."""
        figures.mkdir()
        parts = [
            _plot_part(part, figures) if isinstance(part, Plot) else _table_part(part)
            for part in self.parts
            if isinstance(part, Plot) or len(part.rows)
        ]
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader("denota.report"), autoescape=True, trim_blocks=True, lstrip_blocks=True
        )
        environment.filters["as_flags"] = as_flags
        has_map = any("panels" in part for part in parts)
        text = environment.get_template("page.html").render(
            page=self,
            parts=parts,
            record=record,
            settings=_flat(record["settings"]),
            warnings=list(dict.fromkeys(map(as_flags, [*record.get("warnings", []), *self.warnings]))),
            figures=figures.name,
            plotly=get_plotlyjs() if has_map else "",
        )
        report.write_text(text, "utf-8", errors="replace")


def _flat(settings: dict[str, Any]) -> dict[str, Any]:
    """The settings that have a value, with those of nested groups among them."""
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        flat |= _flat(value) if isinstance(value, dict) else {} if value in (None, [], ()) else {name: value}
    return flat


def _plot_part(plot: Plot, figures: Path) -> dict[str, Any]:
    part = {"name": plot.name, "title": plot.title, "caption": plot.caption}
    if isinstance(plot.chart, CellMap):
        plot.save(figures, svg=False)
        return part | {"panels": plot.chart.interactive(), "legend": plot.chart.legend()}
    return part | {"svg": plot.save(figures, svg=True)}


def _table_part(table: Table) -> dict[str, Any]:
    rows = table.rows.head(TABLE_ROWS)
    more = f" These are the first {TABLE_ROWS} of {len(table.rows):,} rows." if len(table.rows) > TABLE_ROWS else ""
    return {
        "title": table.title,
        "caption": table.caption + more,
        "columns": [(str(name).replace("_", " "), column.dtype.kind in "fiu") for name, column in rows.items()],
        "rows": [[_cell(value) for value in row] for row in rows.itertuples(index=False)],
    }


def _cell(value: object) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.1e}" if 0 < abs(value) < 0.001 else f"{value:,.3f}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def counted(number: int, noun: str) -> str:
    """`1 cell`, `2,000 cells`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
