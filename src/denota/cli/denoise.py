"""`denota denoise`."""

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


def denoise(
    data: Path,
    /,
    *,
    output: Output,
    method: str | None = None,
    batch: str | None = None,
    sheet: Sheet = None,
    remove_ambient: bool = False,
    genes: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    model: Path | None = None,
    save_model: Path | None = None,
    assignments: Assignments = None,
    scheduler: Scheduler = None,
    seed: Seed = 0,
    device: Device = "auto",
    no_report: NoReport = False,
    force: Force = False,
    reading: Reading = None,
) -> None:
    """Estimate expected counts, and check by cross-validation whether that helped.

    Parameters
    ----------
    data
        UMI counts, read counts or fractional counts.
    output
        An .h5ad or .zarr copy of the data with a denoised layer; for R, a .csv table or a 10x-style folder.
    method
        denota (the default), poisson-ae or dca.
    batch
        The column of samples, or none. The counts keep their differences, and the embedding loses them. Without it,
        the files or a column such as sample or donor.
    remove_ambient
        Take each cell's share of ambient RNA out of its expected counts.
    genes
        Write only these genes: names, or a .txt file with one on each line.
    model
        Apply this saved denoiser instead of training one.
    save_model
        Keep the trained denoiser in this file.
    """
    from denota.workflows import denoise as workflow

    workflow.denoise(
        data,
        output,
        method=method,
        batch=batch,
        sheet=sheet,
        remove_ambient=remove_ambient,
        genes=genes,
        model=model,
        save_model=save_model,
        settings=parse_settings(assignments),
        reading=reading,
        scheduler=scheduler,
        seed=seed,
        device=device,
        force=force,
        report=not no_report,
    )
