"""`denota contrast`: test, write the tables and the pseudobulks, report."""

import warnings
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from denota.analysis.contrast import pipeline as analysis
from denota.analysis.contrast.results import MEASURED
from denota.errors import DenotaWarning
from denota.io.labels.reading import label_files
from denota.io.output.tables import write_table
from denota.io.reading import open_cells
from denota.io.sheet import sheet_files
from denota.options import ReadOptions
from denota.workflows.run import Run

TABLES = ("genes", "abundance", "types", "responses", "shares")
COUNTS, SAMPLES = "pseudobulk_counts.csv", "pseudobulk_samples.csv"


def contrast(
    data: Path,
    output: Path,
    *,
    reading: ReadOptions | None = None,
    force: bool = False,
    report: bool = True,
    **choices: Any,
) -> None:
    """`choices` are the further keywords of `denota.contrast`."""
    inputs = [data, *sheet_files(choices.get("sheet")), *label_files(choices.get("labels"))]
    names = [*(f"{name}.csv" for name in TABLES), COUNTS, SAMPLES]
    run = Run("contrast", output, inputs, choices | asdict(reading or ReadOptions()), 0, force, names=names)
    with run.writing() as folder:
        with warnings.catch_warnings(action="ignore", category=DenotaWarning):
            result = analysis.contrast(open_cells(data, reading), progress=True, **choices)
        run.decide(result.decisions)
        run.warn(result.warnings)
        for name in TABLES:
            write_table(getattr(result, name), folder / f"{name}.csv")
        _write_pseudobulks(result.pseudobulks, folder)
        run.results |= {"groups": result.groups, "verdict": " ".join(result.verdict)}
        if report:
            from denota.report.contrast import page

            run.report(lambda: page(result))
    print("\n".join(result.verdict))


def _write_pseudobulks(bulks: AnnData, folder: Path) -> None:
    """Genes by pseudobulks, and a row for each of those, as edgeR and DESeq2 take them."""
    counts = pd.DataFrame(np.asarray(bulks.X).T, bulks.var_names.rename("gene"), bulks.obs_names, copy=False)
    if MEASURED in bulks.layers:  # left empty, since a zero would pass for a gene that is switched off
        counts = counts.convert_dtypes().where(bulks.layers[MEASURED].T)
    write_table(counts, folder / COUNTS, index=True)
    write_table(bulks.obs.rename_axis("pseudobulk"), folder / SAMPLES, index=True)
