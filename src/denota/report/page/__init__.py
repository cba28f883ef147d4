"""`Page`: what a report says, and how it becomes one offline file beside its figures."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2

from denota.errors import as_flags
from denota.report.maps import CellMap
from denota.report.page.file_names import FileNames
from denota.report.page.references import cited
from denota.report.page.tables import Table, carried, legend_button, packed
from denota.report.plot import Plot

__all__ = ["Page", "Table", "counted"]


@dataclass(frozen=True, eq=False)
class Page:
    title: str
    verdict: Sequence[str]
    """The finding in one sentence, then any that support it."""
    parts: Sequence[Plot | Table]
    methods: str
    warnings: Sequence[str] = ()
    citations: Sequence[str] = ()
    """References, beyond those of `references.py` that the methods mention."""
    overview: Sequence[Plot | Table] = ()
    """What shares the first screen with the verdict, side by side."""
    is_alarming: bool = False
    """Whether the verdict is that the result should not be used."""

    def write(self, report: Path, figures: Path, record: dict[str, Any]) -> None:
        """Write the page, and each figure's PDF and table. `record` is the content of run.json."""
        figures.mkdir()
        overview, parts = (
            [_for_page(part, figures) for part in given if isinstance(part, Plot) or len(part.rows)]
            for given in (self.overview, self.parts)
        )
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader(__name__), autoescape=True, trim_blocks=True, lstrip_blocks=True
        )
        environment.filters |= {"as_flags": as_flags, "packed": packed}
        preprocessing = record["results"].get("preprocessing", "")
        methods = self.methods if preprocessing in self.methods else f"{self.methods} {preprocessing}"
        files = FileNames(record["inputs"])
        warnings = dict.fromkeys(map(as_flags, [*record.get("warnings", []), *self.warnings]))
        said = as_flags(" ".join(self.verdict))
        text = environment.get_template("page.html").render(
            page=self,
            overview=overview,
            parts=parts,
            record=record,
            inputs=files.inputs,
            methods=files.within(methods),
            citations=sorted({*cited(methods, self.citations), *self.citations}),
            settings={name: files.setting(value) for name, value in _flat(record["settings"]).items()},
            decisions=[_as_sentence(files.within(line)) for line in record["decisions"]],
            warnings=[_as_sentence(files.within(line)) for line in warnings if line not in said],
            legend_button=legend_button,
        )
        report.write_text(text, "utf-8", errors="replace")


def _as_sentence(line: str) -> str:
    """A message can begin with the name of its data, which for several files is "the query"."""
    return re.sub("^the ", "The ", line)


def _flat(settings: dict[str, Any]) -> dict[str, Any]:
    """The settings that have a value, with those of nested groups among them."""
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        flat |= _flat(value) if isinstance(value, dict) else {} if value in (None, [], ()) else {name: value}
    return flat


def _for_page(part: Plot | Table, figures: Path) -> dict[str, Any]:
    heading = {"title": part.title, "caption": part.caption}
    if isinstance(part, Table):
        return heading | {"stem": re.sub(r"\W+", "_", part.title.lower())} | part.for_page()
    is_map = isinstance(part.chart, CellMap)
    svg = part.save(figures, svg=not is_map)
    drawing = {"map": part.chart.for_page()} if isinstance(part.chart, CellMap) else {"svg": svg}
    pdf = (figures / f"{part.name}.pdf").read_bytes()
    return heading | {"stem": part.name, "pdf": pdf} | carried(part.table) | drawing


def counted(number: int, noun: str) -> str:
    """`1 cell`, `2,000 cells`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
