"""`denota annotate`: from query files to a folder of results."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from denota.annotation.annotator import Annotator
from denota.annotation.in_place import annotation_slots
from denota.annotation.prediction.study import Study
from denota.annotation.results import Annotation
from denota.annotation.sources.finding import model_path
from denota.errors import DenotaError
from denota.io.labels.reading import label_files
from denota.io.output.anndata_copy import write_copy
from denota.io.output.tables import write_table
from denota.io.reading import open_samples
from denota.io.sheet import sheet_files
from denota.options import ReadOptions
from denota.workflows.cluster import connect
from denota.workflows.loading import load
from denota.workflows.run import Run
from denota.workflows.train import Training

SUMMARIES = ("genes", "expected_accuracy", "novel_groups", "clusters", "composition")
TABLES = ("cells", "probabilities", "top_probabilities", *SUMMARIES, "type_map")
COPY = "annotated.h5ad"


def annotate(
    queries: Sequence[Path],
    source: Path | Training,
    output: Path,
    *,
    sample: str | None = None,
    sheet: Path | None = None,
    per_cell: bool = False,
    clusters: str | None = None,
    groupby: str | None = None,
    h5ad: bool = False,
    reading: ReadOptions | None = None,
    scheduler: str | None = None,
    seed: int = 0,
    device: str = "auto",
    report: bool = True,
    force: bool = False,
) -> Annotation:
    """Annotate `queries` with a saved model, or with one trained on the way."""
    source = model_path(source) if isinstance(source, Path) else source
    settings = {
        "model": str(source) if isinstance(source, Path) else asdict(source),
        "sample": sample,
        "sheet": sheet,
        "per_cell": per_cell,
        "clusters": clusters,
        "groupby": groupby,
        "reading": asdict(reading or ReadOptions()),
        "scheduler": scheduler,
        "device": device,
    }
    inputs = [*queries, *([source] if isinstance(source, Path) else source.inputs), *label_files(clusters)]
    inputs += sheet_files(sheet)
    run = Run("annotate", output, inputs, settings, seed, force, names=[*(f"{name}.csv" for name in TABLES), COPY])
    with run.writing() as stage, connect(scheduler) as client:
        trained = _load(source, device) if isinstance(source, Path) else source
        # The query is opened and checked before any training, so that a mistake in it costs no time.
        files = open_samples(queries, reading, genes=trained.genes_ if isinstance(trained, Annotator) else ())
        study = Study.of(files, sample=sample, sheet=sheet, clusters=clusters, groupby=groupby)
        run.decide(study.decisions)
        # Under `per_cell`, training may know the query's genes but none of its cells.
        known = study.cells.subset(np.arange(0)) if per_cell else study.cells
        model = trained if isinstance(trained, Annotator) else trained.fit(run, device, known)
        run.seed = model.runtime.seed
        result = model.annotate(study, per_cell=per_cell, markers=report, client=client)
        run.decide(result.decisions)
        run.warn(result.warnings)
        if result.fits is False:  # before whatever training warned of
            run.warnings.sort(key=lambda line: line != result.verdict)
        run.results |= {
            "fits": result.fits,
            "verdict": result.verdict,
            "method": model.method,
            "preprocessing": model.contract.preprocessing,
            "settings": asdict(model.settings),
            "cells": len(result.cells),
            "statuses": result.cells["status"].value_counts(sort=False).to_dict(),
            "labels": result.cells["label"].value_counts().to_dict(),
        }
        _write_tables(result, stage, several_files=len(files) > 1)
        if isinstance(source, Training) and len(source.references) > 1:
            write_table(model.type_map_, stage / "type_map.csv")
        if h5ad:
            _write_copy(result, study, stage / COPY, run)
        if report:
            from denota.report.annotation import page

            run.report(lambda: page(result, model.method, run.seed, study.cells, model))
    return result


def _load(path: Path, device: str) -> Annotator:
    model = load(path, device=device, progress=True)
    if not isinstance(model, Annotator):
        raise DenotaError(f"{path} is a denoiser. --model needs the output of `denota train`, or a CellTypist model.")
    return model


def _write_copy(result: Annotation, study: Study, path: Path, run: Run) -> None:
    if result.embedding is not None:
        from denota.analysis.integrated_map import map_every_cell

        result.layout = map_every_cell(result, study.cells, run.seed)
    copy = write_copy(study.cells, path)
    copy.add(**annotation_slots(result, study))
    run.warn(copy.warnings)


def _write_tables(result: Annotation, folder: Path, *, several_files: bool) -> None:
    # Printing floats is most of the cost of writing, and five decimals are more than any probability here is good for.
    computed = dict.fromkeys(result.cells.columns.drop(result.metadata), 5)
    write_table(result.cells.round(computed), folder / "cells.csv", index=True)
    for name in ("probabilities", "top_probabilities"):
        if (table := getattr(result, name)) is not None:
            table = table.round(5)
            if "sample" in result.cells and (several_files or not table.index.is_unique):
                table.insert(0, "sample", result.cells["sample"].array, allow_duplicates=True)
            write_table(table, folder / f"{name}.csv", index=True)
    write_table(result.genes, folder / "genes.csv")
    for name, table in result.summaries().items():
        write_table(table.round(4), folder / f"{name}.csv")
