"""Arguments of `denota annotate`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from denota.cli.shared import Assignments, Device, Force, NoReport, Output, Reading, Scheduler, Seed, parse_settings
from denota.errors import DenotaError
from denota.options import ReadOptions

ReferenceReading = Annotated[ReadOptions | None, Parameter(name="--reference", group="Reading the reference")]


def annotate(
    *query: Path,
    output: Output,
    model: Path | None = None,
    reference: Path | None = None,
    labels: str | None = None,
    label_column: str | None = None,
    method: str | None = None,
    batch: str | None = None,
    assignments: Assignments = None,
    per_cell: bool = False,
    clusters: str | None = None,
    groupby: str | None = None,
    h5ad: Annotated[bool, Parameter(name="--h5ad")] = False,
    reading: Reading = None,
    reference_reading: ReferenceReading = None,
    scheduler: Scheduler = None,
    seed: Seed = 0,
    device: Device = "auto",
    no_report: NoReport = False,
    force: Force = False,
) -> None:
    """Give each cell of a query a type.

    Parameters
    ----------
    query
        One or more files or folders, in any format. The reading options apply to these.
    output
        The folder for cells.csv and the other results.
    model
        The output of `denota train`, or a CellTypist model.
    reference
        Labelled cells to train on first, in place of --model.
    labels
        A column of the reference, or a CSV, TSV or xlsx file of barcodes and types.
    label_column
        The column of the label file, if it has several.
    method
        How to train on the reference: denota (the default), lider, logistic, pca-mlp, actinn, singlecellnet or moana.
    batch
        A column of the reference's donors or studies.
    per_cell
        Answer for each cell without looking at the others.
    clusters
        The query's clusters, as a column or a table by barcode. Each gets a label by vote.
    groupby
        A column of the query's samples or conditions, to give the composition by.
    h5ad
        Also write annotated.h5ad: the query with its labels and embedding.
    """
    if not query:
        raise DenotaError("Name at least one query file or folder.")
    for_training = [reference, labels, label_column, method, batch, assignments, reference_reading]
    if model is not None and any(for_training):
        raise DenotaError(
            "--model is already trained, so it takes no --reference, --labels, --method, --batch or --set."
        )
    from denota.workflows.annotate import annotate
    from denota.workflows.train import Training

    source: Path | Training
    if model is not None:
        source = model
    elif reference is not None and labels is not None:
        settings = parse_settings(assignments)
        source = Training(reference, labels, label_column, batch, method or "denota", settings, reference_reading)
    else:
        raise DenotaError("Give --model MODEL, or --reference REFERENCE with --labels COLUMN_OR_FILE.")
    result = annotate(
        query,
        source,
        output,
        per_cell=per_cell,
        clusters=clusters,
        groupby=groupby,
        h5ad=h5ad,
        reading=reading,
        scheduler=scheduler,
        seed=seed,
        device=device,
        report=not no_report,
        force=force,
    )
    statuses = ", ".join(
        f"{count:,} {status}" for status, count in result.cells["status"].value_counts().items() if count
    )
    print(f"Cells annotated: {len(result.cells):,} ({statuses}). The labels are in {output / 'cells.csv'}.")
