"""`denota qc`: from count matrices to a table of barcodes and a table of samples."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import pandas as pd

from denota.cells.samples import concatenate
from denota.io.output.tables import with_sample, write_table
from denota.io.reading import open_samples
from denota.io.sheet import sheet_files
from denota.options import ReadOptions
from denota.qc.pipeline import assess
from denota.qc.summary import by_sample
from denota.workflows.cluster import connect
from denota.workflows.run import Run

TABLES = ("cells.csv", "samples.csv")


def qc(
    data: Sequence[Path],
    output: Path,
    *,
    sample: str | None = None,
    sheet: Path | None = None,
    reading: ReadOptions | None = None,
    scheduler: str | None = None,
    seed: int = 0,
    report: bool = True,
    force: bool = False,
) -> pd.DataFrame:
    """Measure the barcodes of `data`. Gives the table of samples."""
    settings = {"sample": sample, "sheet": sheet, "reading": asdict(reading or ReadOptions()), "scheduler": scheduler}
    run = Run("qc", output, [*data, *sheet_files(sheet)], settings, seed, force, names=TABLES)
    with run.writing() as stage, connect(scheduler) as client:
        cells = concatenate(open_samples(data, reading), "the data")
        run.decide(cells.decisions)
        quality = assess(cells, sample=sample, sheet=sheet, seed=seed, client=client, progress=True)
        run.decide(quality.decisions)
        run.warn(quality.warnings)
        samples = by_sample(quality.cells)
        run.results |= {name: int(samples[name].sum()) for name in ("barcodes", "empty", "cells", "doublets")}
        # Printing floats is most of the cost of writing.
        rounded = quality.cells.round(dict.fromkeys(["mito_share", "doublet_score", "ambient"], 6))
        write_table(with_sample(rounded, cells), stage / "cells.csv", index=True)
        write_table(samples, stage / "samples.csv", index=True)
        if report:
            from denota.report.qc import page

            run.report(lambda: page(quality, samples))
    return samples
