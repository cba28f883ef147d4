"""`denota compare`: read, denoise if need be, compare, write the tables, report."""

import warnings
from dataclasses import asdict
from pathlib import Path
from typing import Any

from denota.analysis.compare import pipeline as analysis
from denota.errors import DenotaWarning
from denota.io.output.tables import write_table
from denota.io.reading import open_cells
from denota.io.sheet import sheet_files
from denota.options import ReadOptions
from denota.workflows.run import Run

TABLES = ("clusters", "markers", "matches", "agreement", "components", "variable_genes")
ASKED_FOR = ("layouts", "genes")
"""Tables that are written only if they have rows."""


def compare(
    data: Path,
    output: Path,
    *,
    reading: ReadOptions | None = None,
    seed: int = 0,
    force: bool = False,
    report: bool = True,
    **choices: Any,
) -> None:
    """`choices` are the further keywords of `denota.compare`."""
    settings = choices | asdict(reading or ReadOptions())
    inputs = [data, *sheet_files(choices.get("sheet"))]
    run = Run("compare", output, inputs, settings, seed, force, names=[f"{name}.csv" for name in (*TABLES, *ASKED_FOR)])
    with run.writing() as folder:
        with warnings.catch_warnings(action="ignore", category=DenotaWarning):
            comparison = analysis.compare(open_cells(data, reading), seed=seed, progress=True, **choices)
        run.decide(comparison.decisions)
        run.warn(comparison.warnings)
        for name in (*TABLES, *ASKED_FOR):
            if name in TABLES or len(getattr(comparison, name)):
                write_table(getattr(comparison, name), folder / f"{name}.csv", index=name == "clusters")
        run.results |= {"verdict": " ".join(comparison.verdict), "agreement": comparison.agreement.to_dict("records")}
        if comparison.evidence is not None:
            run.results["evidence"] = comparison.evidence.summary()
        if report:
            from denota.report.comparison import page

            run.report(lambda: page(comparison, seed))
    print("\n".join(comparison.verdict))
