"""Arguments of `denota train`."""

from pathlib import Path

from denota.cli.shared import Assignments, Device, Force, NoReport, Output, Reading, Seed, parse_settings


def train(
    reference: Path,
    /,
    *,
    labels: str,
    output: Output,
    label_column: str | None = None,
    method: str = "denota",
    batch: str | None = None,
    assignments: Assignments = None,
    reading: Reading = None,
    seed: Seed = 0,
    device: Device = "auto",
    no_report: NoReport = False,
    force: Force = False,
) -> None:
    """Train a model on a labelled reference.

    Parameters
    ----------
    reference
        The labelled cells, in any format.
    labels
        A column of the reference, or a CSV, TSV or xlsx file of barcodes and types.
    output
        The model file to write.
    label_column
        The column of the label file, if it has several.
    method
        denota, lider, logistic, pca-mlp, actinn, singlecellnet or moana.
    batch
        A column of donors or studies, which training balances and holds out whole.
    """
    from denota.workflows.train import Training, train

    training = Training(reference, labels, label_column, batch, method, parse_settings(assignments), reading)
    model = train(training, output, seed=seed, device=device, report=not no_report, force=force)
    cells = sum(model.provenance_["cells_per_type"].values())
    print(f"Trained on {cells:,} cells of {len(model.types_):,} types. The model is {output}.")
