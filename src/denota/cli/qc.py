"""Arguments of `denota qc`."""

from pathlib import Path

from denota.cli.shared import Force, NoReport, Output, Reading, Scheduler, Seed, Sheet
from denota.errors import DenotaError


def qc(
    *data: Path,
    output: Output,
    sample: str | None = None,
    sheet: Sheet = None,
    reading: Reading = None,
    scheduler: Scheduler = None,
    seed: Seed = 0,
    no_report: NoReport = False,
    force: Force = False,
) -> None:
    """Find empty droplets, doublets and ambient RNA, by cell and by sample.

    Parameters
    ----------
    data
        One or more files or folders, in any format, filtered or not.
    output
        The folder for cells.csv, samples.csv and the report.
    sample
        The column of samples, or none. By default the files, or a column such as sample or donor.
    """
    if not data:
        raise DenotaError("Name at least one file or folder.")
    from denota.workflows.qc import qc

    samples = qc(
        data,
        output,
        sample=sample,
        sheet=sheet,
        reading=reading,
        scheduler=scheduler,
        seed=seed,
        report=not no_report,
        force=force,
    )
    cells, doublets, empty = (samples[name].sum() for name in ("cells", "doublets", "empty"))
    print(
        f"Cells: {cells:,}, of which doublets: {doublets:,}. Empty droplets: {empty:,}. "
        f"The tables are {output / 'cells.csv'} and {output / 'samples.csv'}."
    )
