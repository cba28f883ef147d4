"""`denota train`: from a labelled reference to a model file."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

from denota.annotation.annotator import Annotator
from denota.annotation.methods import METHODS
from denota.cells.cells import Cells
from denota.io.labels.reading import label_files
from denota.io.output.tables import write_table
from denota.io.reading import open_cells
from denota.options import ReadOptions, ReferenceOptions
from denota.workflows.run import Run


@dataclass(frozen=True)
class Training:
    """What to train on, and how."""

    reference: Path
    labels: str
    label_column: str | None = None
    batch: str | None = None
    method: str = "denota"
    settings: Mapping[str, str] = field(default_factory=dict)
    reading: ReadOptions | None = None

    @property
    def inputs(self) -> list[Path]:
        return [self.reference, *label_files(self.labels)]

    def fit(self, run: Run, device: str, query: Cells | None = None) -> Annotator:
        """Train, and tell `run` what was decided and found."""
        resumes = METHODS[self.method].abilities.resumes
        checkpoint = run.folder / f"{run.prefix}checkpoint" if resumes else None
        model = Annotator(
            self.method, seed=run.seed, device=device, progress=True, checkpoint=checkpoint, **self.settings
        )
        cells = open_cells(self.reference, self.reading if query is None else ReferenceOptions.of(self.reading))
        run.decide(cells.decisions)
        model.fit(cells, self.labels, batch=self.batch, label_column=self.label_column, query=query)
        run.decide(model.decisions_)
        run.warn([] if model.audit_ is None else model.audit_.warnings)
        return model


def train(
    training: Training, output: Path, *, seed: int = 0, device: str = "auto", report: bool = True, force: bool = False
) -> Annotator:
    """Write the model, and beside it the audit of the reference."""
    settings = asdict(training) | {"device": device}
    run = Run("train", output, training.inputs, settings, seed, force, beside=("types.csv", "suspects.csv"))
    with run.writing() as stage:
        model = training.fit(run, device)
        model.save(stage / output.name)
        run.results |= model.describe()
        if model.audit_ is not None:
            write_table(model.audit_.types.round(4), stage / f"{run.prefix}types.csv", index=True)
            write_table(model.audit_.suspects.round(4), stage / f"{run.prefix}suspects.csv")
    if report:
        from denota.report.training import page

        drivers = None if model.markers_ is None else model.drivers()
        run.report(page(model.audit_, drivers, model.provenance_["cells_per_type"], model.method))
    return model
