"""`denota evaluate`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from denota.cli.shared import Assignments, Device, Force, NoReport, Output, Reading, Seed, Sheet, parse_settings
from denota.cli.train import KeepUnknown, Levels, TypeMap
from denota.options import ReadOptions


def evaluate(
    data: Path,
    /,
    *,
    labels: str,
    output: Output,
    method: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    test_fraction: float | None = None,
    folds: int | None = None,
    holdout: str | None = None,
    query: Path | None = None,
    query_labels: str | None = None,
    levels: Levels = None,
    type_map: TypeMap = None,
    label_column: str | None = None,
    keep_unknown: KeepUnknown = False,
    batch: str | None = None,
    sample: str | None = None,
    sheet: Sheet = None,
    assignments: Assignments = None,
    seed: Seed = 0,
    device: Device = "auto",
    no_report: NoReport = False,
    force: Force = False,
    reading: Reading = None,
) -> None:
    """Measure how accurate each method is on labelled data.

    Parameters
    ----------
    data
        The labelled cells.
    labels
        The column that holds the cell types, or a table of barcodes and types.
    output
        The folder for the tables and the report.
    method
        One or more of denota (the default), lider, logistic, pca-mlp, actinn, singlecellnet and moana.
    test_fraction
        Test this random share of each type. Without this or one of the next three, it is 0.2.
    folds
        Cross-validate over this many random folds.
    holdout
        Test each group of this column (a donor, a platform) in turn; COLUMN=VALUE tests one group.
    query
        Train on all of DATA and test on this labelled data set.
    query_labels
        The query's labels, if --labels does not name them too.
    label_column
        The column to take from a table of labels.
    batch
        A column of donors or studies, which training balances.
    sample
        The column of the test cells' samples, or none. By default a column such as sample or donor.
    """
    from denota.workflows import evaluate as workflow

    workflow.evaluate(
        data,
        output,
        labels=labels,
        query=query,
        query_labels=query_labels,
        reading=reading or ReadOptions(),
        seed=seed,
        force=force,
        report=not no_report,
        method=method or ["denota"],
        test_fraction=test_fraction,
        folds=folds,
        holdout=holdout,
        label_column=label_column,
        levels=levels,
        type_map=type_map,
        keep_unknown=keep_unknown,
        batch=batch,
        sample=sample,
        sheet=sheet,
        settings=parse_settings(assignments),
        device=device,
    )
