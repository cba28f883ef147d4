"""Arguments of `denota train`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from denota.cli.shared import Assignments, Device, Force, NoReport, Output, Reading, Seed, Sheet, parse_settings

Labels = Annotated[
    list[str] | None,
    Parameter(
        consume_multiple=True,
        help="The finest types: a column of the reference, or a CSV, TSV or xlsx file of barcodes and types. With "
        "several references, one for all or one for each.",
    ),
]
Levels = Annotated[
    list[str] | None, Parameter(consume_multiple=True, help="Columns of coarser types, the coarsest first.")
]
TypeMap = Annotated[
    Path | None, Parameter(help="Synonyms and parents, in the layout of the type_map.csv that training writes.")
]
KeepUnknown = Annotated[
    bool, Parameter(help="Train on the labels unknown, unassigned and NA, which otherwise mean unlabelled.")
]
Markers = Annotated[Path | None, Parameter(help="Lists of each type's marker genes, in place of a reference.")]
Tissue = Annotated[str | None, Parameter(help="The tissues to take from a table of markers, separated by commas.")]
Profiles = Annotated[Path | None, Parameter(help="A table of each type's mean expression, in place of a reference.")]


def train(
    *reference: Path,
    output: Output,
    labels: Labels = None,
    levels: Levels = None,
    type_map: TypeMap = None,
    label_column: str | None = None,
    keep_unknown: KeepUnknown = False,
    markers: Markers = None,
    tissue: Tissue = None,
    profiles: Profiles = None,
    method: str = "denota",
    batch: str | None = None,
    sheet: Sheet = None,
    assignments: Assignments = None,
    reading: Reading = None,
    seed: Seed = 0,
    device: Device = "auto",
    no_report: NoReport = False,
    force: Force = False,
) -> None:
    """Train a model on labelled references, on marker lists or on profiles.

    Parameters
    ----------
    reference
        The labelled cells, in any format. Where several name a type differently, the first one's name wins.
    output
        The model file to write.
    label_column
        The column of the label file, if it has several.
    method
        denota, lider, logistic, pca-mlp, actinn, singlecellnet or moana.
    batch
        A column of donors or studies, which training balances and holds out whole.
    """
    reference, labels = untangle(reference, labels)
    from denota.workflows.train import Training, train

    training = Training(
        references=reference,
        labels=labels or (),
        levels=levels or (),
        type_map=type_map,
        label_column=label_column,
        keep_unknown=keep_unknown,
        batch=batch,
        method=method,
        settings=parse_settings(assignments),
        reading=reading,
        markers=markers,
        tissue=tissue,
        profiles=profiles,
        sheet=sheet,
    )
    model = train(training, output, seed=seed, device=device, report=not no_report, force=force)
    cells = sum(model.provenance_.get("cells_per_type", {}).values())
    source = f"{cells:,} cells" if reference else "the markers" if markers else "the profiles"
    print(f"Trained on {source} of {len(model.types_):,} types. The model is {output}.")


def untangle(paths: tuple[Path, ...], labels: list[str] | None) -> tuple[tuple[Path, ...], list[str] | None]:
    """In `--labels cell_type data.h5ad`, with no other file named, the flag has only the first value."""
    return (paths, labels) if paths or not labels else (tuple(map(Path, labels[1:])), labels[:1])
