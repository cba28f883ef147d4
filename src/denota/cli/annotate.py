"""Arguments of `denota annotate`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from denota.cli.shared import (
    Assignments,
    Device,
    Force,
    NoReport,
    Output,
    Reading,
    Scheduler,
    Seed,
    Sheet,
    parse_settings,
)
from denota.cli.train import KeepUnknown, Labels, Levels, Markers, Profiles, Tissue, TypeMap, untangle
from denota.errors import DenotaError
from denota.options import ReadOptions

ReferenceReading = Annotated[ReadOptions | None, Parameter(name="--reference", group="Reading the reference")]


def annotate(
    *query: Path,
    output: Output,
    model: Path | None = None,
    reference: list[Path] | None = None,
    labels: Labels = None,
    levels: Levels = None,
    type_map: TypeMap = None,
    label_column: str | None = None,
    keep_unknown: KeepUnknown = False,
    markers: Markers = None,
    tissue: Tissue = None,
    profiles: Profiles = None,
    method: str | None = None,
    batch: str | None = None,
    assignments: Assignments = None,
    sample: str | None = None,
    sheet: Sheet = None,
    per_cell: bool = False,
    clusters: str | None = None,
    groupby: str | None = None,
    h5ad: Annotated[bool, Parameter(name="--h5ad")] = False,
    strict: bool = False,
    reading: Reading = None,
    reference_reading: ReferenceReading = None,
    scheduler: Scheduler = None,
    seed: Seed = 0,
    device: Device = "auto",
    no_report: NoReport = False,
    force: Force = False,
) -> None:
    """Assign a cell type to each cell of a query.

    Parameters
    ----------
    query
        One or more files or folders, in any format. The reading options apply to these.
    output
        The folder for cells.csv and the other results.
    model
        A trained model, a CellTypist .pkl file, or the name of a fetched one. The default is general, the built-in
        model.
    reference
        Labelled cells to train on first, in place of --model. Repeat it for several.
    label_column
        The column of the label file, if it has several.
    method
        How to train on the reference: denota (the default), lider, logistic, pca-mlp, actinn, singlecellnet or moana.
    batch
        A column of the reference's donors or studies, which training balances and holds out whole.
    sample
        The column of the query's samples, each with its own batch effect, or none. By default the files, or a column
        such as sample or donor.
    per_cell
        Classify each cell on its own, with no batch correction and no use of its neighbours.
    clusters
        The query's clusters, as a column, a table by barcode, or auto. Each gets a label by majority vote.
    groupby
        The column to give the cell-type composition by, if not the samples.
    h5ad
        Also write annotated.h5ad: the query with its labels and embedding.
    strict
        Exit with status 3 if the reference does not fit the query. The results are still written.
    """
    query, labels = untangle(query, labels)
    if not query:
        raise DenotaError("Name at least one query file or folder.")
    for_training = [reference, labels, levels, type_map, label_column, keep_unknown, markers, tissue, profiles]
    trains = any([*for_training, method, batch, assignments, reference_reading])
    if model is not None and trains:
        raise DenotaError(
            "--model is already trained, so it takes no --reference, --labels, --levels, --type-map, --markers, "
            "--profiles, --method, --batch or --set."
        )
    from denota.workflows import CheckFailed
    from denota.workflows.annotate import annotate
    from denota.workflows.train import Training

    source: Path | Training = model or Path("general")
    if trains:
        source = Training(
            references=reference or (),
            labels=labels or (),
            levels=levels or (),
            type_map=type_map,
            label_column=label_column,
            keep_unknown=keep_unknown,
            batch=batch,
            method=method or "denota",
            settings=parse_settings(assignments),
            reading=reference_reading,
            markers=markers,
            tissue=tissue,
            profiles=profiles,
        )
    result = annotate(
        query,
        source,
        output,
        sample=sample,
        sheet=sheet,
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
    if result.fits:
        print(result.verdict)
    print(f"Cells annotated: {len(result.cells):,} ({statuses}). The labels are in {output / 'cells.csv'}.")
    if strict and result.fits is False:
        raise CheckFailed(result.verdict)
