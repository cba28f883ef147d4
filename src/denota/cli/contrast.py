"""`denota contrast`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from denota.cli.shared import Force, NoReport, Output, Reading, Sheet


def contrast(
    data: Path,
    /,
    *,
    output: Output,
    condition: str,
    sample: str | None = None,
    groups: Annotated[tuple[str, str] | None, Parameter(allow_leading_hyphen=True)] = None,
    covariates: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    sheet: Sheet = None,
    labels: str | None = None,
    level: str | None = None,
    label_column: str | None = None,
    no_report: NoReport = False,
    force: Force = False,
    reading: Reading = None,
) -> None:
    """Test which types change in abundance between two conditions, and which genes respond in each type.

    Parameters
    ----------
    data
        Observed counts with cell types, such as annotated.h5ad.
    output
        The folder for the tables and the report.
    condition
        The column of conditions.
    sample
        The column of biological replicates, such as donors. The test is paired where they have both conditions.
    groups
        The two conditions, A and B. A fold change is A over B.
    covariates
        Columns to adjust for, such as sex, age or batch.
    labels
        The types: a column, or a table such as cells.csv. Without it, those of denota annotate.
    level
        A coarser level of the annotation's hierarchy.
    label_column
        The column of a table of labels.
    """
    from denota.workflows import contrast as workflow

    workflow.contrast(
        data,
        output,
        reading=reading,
        force=force,
        report=not no_report,
        condition=condition,
        sample=sample,
        groups=groups,
        covariates=covariates or [],
        sheet=sheet,
        labels=labels,
        level=level,
        label_column=label_column,
    )
