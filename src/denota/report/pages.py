"""Writing each command's report. A page's figures are imported only when that page is written."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from denota.io.atomic import staging

if TYPE_CHECKING:
    import pandas as pd

    from denota.analysis.comparison import Comparison
    from denota.analysis.evaluation import Evaluation
    from denota.annotation.results import Annotation, Audit
    from denota.denoising.evidence import Evidence
    from denota.report.page import Page


@dataclass(frozen=True)
class RunInfo:
    """Where a report goes, and the run that it describes."""

    folder: Path
    prefix: str
    """What the names `report.html` and `report_figures` start with."""
    record: dict[str, Any]
    """The content of run.json."""

    @property
    def method(self) -> str:
        return self.record["results"].get("method", "denota")

    def write(self, page: "Page") -> None:
        with staging(self.folder) as stage:
            page.write(stage / f"{self.prefix}report.html", stage / f"{self.prefix}report_figures", self.record)


def write_annotate_report(run: RunInfo, annotation: "Annotation") -> None:
    from denota.report.annotation import page

    run.write(page(annotation, run.method, run.record["seed"]))


def write_train_report(
    run: RunInfo, audit: "Audit | None", drivers: "pd.DataFrame | None", cells_per_type: Mapping[str, int]
) -> None:
    from denota.report.training import page

    run.write(page(audit, drivers, cells_per_type, run.method))


def write_denoise_report(run: RunInfo, evidence: "Evidence") -> None:
    from denota.report.denoising import page

    run.write(page(evidence, run.method))


def write_evaluate_report(run: RunInfo, evaluation: "Evaluation") -> None:
    from denota.report.evaluation import page

    run.write(page(evaluation, run.record["seed"]))


def write_compare_report(run: RunInfo, comparison: "Comparison") -> None:
    from denota.report.comparison import page

    run.write(page(comparison, run.record["seed"]))
