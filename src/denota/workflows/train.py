"""`denota train`: from labelled references, marker lists or profiles to a model file."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from denota.annotation.annotator import Annotator
from denota.annotation.methods import METHODS
from denota.cells.cells import Cells
from denota.errors import DenotaError, DenotaWarning
from denota.io.labels.reading import label_files
from denota.io.output.tables import write_table
from denota.io.reading import open_cells
from denota.options import ReadOptions, ReferenceOptions
from denota.workflows.run import Run

if TYPE_CHECKING:
    from denota.report.page import Page


@dataclass(frozen=True)
class Training:
    """What to train on, and how."""

    references: Sequence[Path] = ()
    labels: Sequence[str] = ()
    """One for all references, or one for each."""
    levels: Sequence[str] = ()
    type_map: Path | None = None
    label_column: str | None = None
    keep_unknown: bool = False
    batch: str | None = None
    method: str = "denota"
    settings: Mapping[str, str] = field(default_factory=dict)
    reading: ReadOptions | None = None
    markers: Path | None = None
    tissue: str | None = None
    profiles: Path | None = None
    sheet: Path | None = None

    def __post_init__(self) -> None:
        if sum(map(bool, [self.references, self.markers, self.profiles])) != 1:
            raise DenotaError("Give one thing to train on: a reference with --labels, --markers or --profiles.")
        if self.references and not self.labels:
            raise DenotaError("Give the reference's --labels: a column, or a file of barcodes and types.")
        if not self.references and any(
            [self.labels, self.levels, self.label_column, self.keep_unknown, self.batch, self.sheet]
        ):
            raise DenotaError(
                "--labels, --levels, --label-column, --keep-unknown, --batch and --sheet describe a reference's cells. "
                "Leave them out with --markers and --profiles."
            )
        if self.tissue and not self.markers:
            raise DenotaError("--tissue picks rows of a --markers table, and there is none.")

    @property
    def inputs(self) -> list[Path]:
        return [
            *self.references,
            *label_files(*self.labels),
            *filter(None, [self.type_map, self.markers, self.profiles, self.sheet]),
        ]

    def fit(self, run: Run, device: str, query: Cells | None = None) -> Annotator:
        """Train, and tell `run` what was decided and found."""
        resumes = METHODS[self.method].abilities.resumes
        checkpoint = run.folder / f"{run.prefix}checkpoint" if resumes else None
        model = Annotator(
            self.method, seed=run.seed, device=device, progress=True, checkpoint=checkpoint, **self.settings
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DenotaWarning)  # `run` tells them
            if self.markers is not None:
                model.fit_markers(self.markers, tissue=self.tissue, type_map=self.type_map)
            elif self.profiles is not None:
                reading = asdict(self.reading or ReadOptions())
                model.fit_profiles(self.profiles, type_map=self.type_map, query=query, **reading)
            else:
                self._fit_references(model, run, query)
        run.decide(model.decisions_)
        run.warn(model.warnings_)
        return model

    def _fit_references(self, model: Annotator, run: Run, query: Cells | None) -> None:
        reading = self.reading if query is None else ReferenceOptions.of(self.reading)
        references = [open_cells(path, reading) for path in self.references]
        run.decide(line for cells in references for line in cells.decisions)
        model.fit(
            references,
            list(self.labels),
            levels=self.levels,
            type_map=self.type_map,
            batch=self.batch,
            sheet=self.sheet,
            label_column=self.label_column,
            keep_unknown=self.keep_unknown,
            query=query,
        )


def train(
    training: Training, output: Path, *, seed: int = 0, device: str = "auto", report: bool = True, force: bool = False
) -> Annotator:
    """Write the model, and beside it the type map and the audit of the reference."""
    settings, beside = asdict(training) | {"device": device}, ["types.csv", "suspects.csv", "type_map.csv"]
    # The user may edit the type map where it lies and pass it back. It is then an input, and stays as it is.
    own_map = output.with_name(f"{output.stem}.type_map.csv")
    if training.type_map is not None and training.type_map.resolve() == own_map.resolve():
        beside.pop()
    run = Run("train", output, training.inputs, settings, seed, force, beside=beside)
    with run.writing() as stage:
        model = training.fit(run, device)
        model.save(stage / output.name)
        run.results |= model.describe()
        if model.type_map_ is not None and "type_map.csv" in beside:
            write_table(model.type_map_, stage / f"{run.prefix}type_map.csv")
        if model.audit_ is not None:
            write_table(model.audit_.types.round(4), stage / f"{run.prefix}types.csv", index=True)
            write_table(model.audit_.suspects.round(4), stage / f"{run.prefix}suspects.csv")
        if report:
            run.report(lambda: _page(training, model))
    return model


def _page(training: Training, model: Annotator) -> "Page":
    from denota.annotation.sources.profiles.reading import read_profiles
    from denota.report.sources import markers_page, profiles_page
    from denota.report.training import page

    if training.markers is not None:
        return markers_page(model)
    if training.profiles is not None:
        return profiles_page(model, read_profiles(training.profiles, training.reading))
    drivers = None if model.markers_ is None else model.drivers()
    return page(model.audit_, drivers, model.provenance_["cells_per_type"], model.method, model.type_map_)
