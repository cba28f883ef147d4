"""`denota annotate`: from query files to a folder of results."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from denota.annotation.annotator import Annotator
from denota.annotation.in_place import annotation_slots
from denota.annotation.results import Annotation
from denota.annotation.study import Study
from denota.errors import DenotaError
from denota.io.labels.reading import label_files
from denota.io.output.anndata_copy import write_copy
from denota.io.output.tables import write_table
from denota.io.reading import open_samples
from denota.options import ReadOptions
from denota.workflows.cluster import connect
from denota.workflows.loading import load
from denota.workflows.run import Run
from denota.workflows.train import Training

TABLES = ("cells", "probabilities", "genes", "expected_accuracy", "novel_groups", "clusters", "composition")
COPY = "annotated.h5ad"


def annotate(
    queries: Sequence[Path],
    source: Path | Training,
    output: Path,
    *,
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
    settings = {
        "model": str(source) if isinstance(source, Path) else asdict(source),
        "per_cell": per_cell,
        "clusters": clusters,
        "groupby": groupby,
        "reading": asdict(reading or ReadOptions()),
        "scheduler": scheduler,
        "device": device,
    }
    inputs = [*queries, *([source] if isinstance(source, Path) else source.inputs), *label_files(clusters)]
    run = Run("annotate", output, inputs, settings, seed, force, names=[*(f"{name}.csv" for name in TABLES), COPY])
    with run.writing() as stage, connect(scheduler) as client:
        trained = _load(source, device) if isinstance(source, Path) else source
        # The query is opened and checked before any training, so that a mistake in it costs no time.
        samples = open_samples(queries, reading, genes=trained.genes_ if isinstance(trained, Annotator) else ())
        study = Study.of(samples, clusters, groupby)
        run.decide(study.cells.decisions)
        model = trained if isinstance(trained, Annotator) else trained.fit(run, device, study.cells)
        run.seed = model.runtime.seed
        result = model.annotate(study, per_cell=per_cell, markers=report, client=client)
        run.decide(result.decisions)
        run.warn(result.warnings)
        run.results |= {
            "method": model.method,
            "preprocessing": model.contract.preprocessing,
            "settings": asdict(model.settings),
            "cells": len(result.cells),
            "statuses": result.cells["status"].value_counts(sort=False).to_dict(),
            "labels": result.cells["label"].value_counts().to_dict(),
        }
        _write_tables(result, stage)
        if h5ad:
            copy = write_copy(study.cells, stage / COPY)
            copy.add(**annotation_slots(result))
            run.warn(copy.warnings)
    if report:
        from denota.report.annotation import page

        run.report(page(result, model.method, run.seed))
    return result


def _load(path: Path, device: str) -> Annotator:
    model = load(path, device=device, progress=True)
    if not isinstance(model, Annotator):
        raise DenotaError(f"{path} is a denoiser. --model needs the output of `denota train`, or a CellTypist model.")
    return model


def _write_tables(result: Annotation, folder: Path) -> None:
    # Printing floats is most of the cost of writing, and five decimals are more than any probability here is good for.
    write_table(result.cells.round(5), folder / "cells.csv", index=True)
    probabilities = result.probabilities.round(5)
    if "sample" in result.cells:
        probabilities.insert(0, "sample", result.cells["sample"].array, allow_duplicates=True)
    write_table(probabilities, folder / "probabilities.csv", index=True)
    write_table(result.genes, folder / "genes.csv")
    for name, table in result.summaries().items():
        write_table(table.round(4), folder / f"{name}.csv")
