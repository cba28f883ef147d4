"""`evaluate`: how accurate each method is on the user's own labelled cells."""

import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from denota.analysis.evaluate import scoring, splits
from denota.analysis.evaluate.copies import find_copies
from denota.analysis.evaluate.results import EmbeddedCells, Evaluation
from denota.analysis.evaluate.splits import Design, Fold, LabelledCells
from denota.annotation.annotator import Annotator
from denota.annotation.methods import METHODS
from denota.annotation.prediction import UNKNOWN
from denota.annotation.prediction.study import SampleColumn
from denota.annotation.references.reading import TERM_COLUMN
from denota.annotation.types.type_map import TypeMap, TypeMapSource, read_type_map
from denota.cells.samples import find_samples
from denota.errors import DenotaError, DenotaWarning, listing
from denota.io.labels.reading import LabelSource, read_labels
from denota.io.output.tables import samples_of_repeats
from denota.io.reading import Data, open_cells
from denota.io.sheet import Sheet, join_sheet
from denota.progress import say

EMBEDDED_CELLS = 5000
FEW_TEST_CELLS = 5


def evaluate(
    data: Data,
    labels: LabelSource,
    *,
    method: str | Sequence[str] = "denota",
    test_fraction: float | None = None,
    folds: int | None = None,
    holdout: str | None = None,
    query: Data | None = None,
    query_labels: LabelSource | None = None,
    levels: str | Sequence[str] | None = None,
    type_map: TypeMapSource | None = None,
    label_column: str | None = None,
    keep_unknown: bool = False,
    batch: str | None = None,
    sample: SampleColumn = None,
    sheet: Sheet | None = None,
    settings: Mapping[str, object] | None = None,
    seed: int = 0,
    device: str = "auto",
    progress: bool = False,
    checkpoints: str | PathLike[str] | None = None,
) -> Evaluation:
    """Train each method on some labelled cells and score its `best_guess` on the others.

    Give at most one of `test_fraction`, `folds`, `holdout` and `query`; with none, a random fifth is tested.
    A method that cannot run on the data is listed in `failures`, and the others go on.

    Parameters
    ----------
    data, labels
        The cells, and their types as a column of `obs`, a table or a Series. Unlabelled cells are left out.
    method
        One annotation method or several.
    test_fraction
        Test this random share of each type.
    folds
        Cross-validate over so many random folds.
    holdout
        A column of `obs`, each of whose groups is tested in turn; or `COLUMN=VALUE` for one group.
    query, query_labels
        Train on all of `data` and test on these cells. Their labels are by default found as `labels` are.
    levels, type_map, label_column, keep_unknown
        As for `Annotator.fit`. With a hierarchy, each level is scored too.
    sheet
        A table with a row for each sample of `data`, whose columns `holdout` and `batch` may name.
    sample
        The column of the test cells' samples, as for `Annotator.predict`.
    batch
        The column of donors or studies that training is told of.
    settings
        `NAME` sets it for each method that has it, and `METHOD.NAME` for one.
    checkpoints
        A folder in which a long training run keeps its state, so that it can resume.
    """
    chosen = share_settings([method] if isinstance(method, str) else method, settings or {})
    _check_one_design(test_fraction=test_fraction, folds=folds, holdout=holdout, query=query)
    if query is None and query_labels is not None:
        raise DenotaError("`query_labels=` names the labels of a query, but there is no `query=`.")

    def annotator(name: str, fold: int) -> Annotator:
        resumes = checkpoints is not None and METHODS[name].abilities.resumes
        checkpoint = Path(checkpoints or "", f"{name}-{fold}.checkpoint") if resumes else None
        return Annotator(name, seed=seed, device=device, progress=progress, checkpoint=checkpoint, **chosen[name])

    for name in chosen:  # a bad setting or device is a mistake in the request, and no failure of one method
        _ = annotator(name, 0).runtime.device
    levels = [levels] if isinstance(levels, str) else list(levels or ())
    data = join_sheet(open_cells(data), sheet, sample).cells
    training = _Training(levels, read_type_map(type_map), batch)
    reading = {"column": label_column, "keep_unknown": keep_unknown}
    labelled, decisions = _labelled(data, labels, "labels", sample if query is None else False, training, **reading)
    for column, parameter in [*((level, "levels") for level in levels), *([] if batch is None else [(batch, "batch")])]:
        labelled.cells.column(column, parameter)
    identities, about_copies = find_copies(labelled.cells) if query is None else (None, [])
    if identities is not None:
        labelled = replace(labelled, identities=identities).subset(identities >= 0)
        decisions += about_copies
    if query is not None:
        source = labels if query_labels is None else query_labels
        tested, about_query = _labelled(query, source, "query_labels", sample, training, **reading)
        design, decisions = splits.separate_query(labelled, tested), decisions + about_query
    elif holdout is not None:
        design = splits.held_out_groups(labelled, holdout)
    elif folds is not None:
        design = splits.cross_validation(labelled, folds, seed)
    else:
        design = splits.random_split(labelled, 0.2 if test_fraction is None else test_fraction, seed)
    splits.check_folds(design)
    results = {name: _run_method(name, annotator, design, training, seed) for name in chosen}
    return _assemble(labelled, design, results, decisions)


def share_settings(methods: Sequence[str], settings: Mapping[str, object]) -> dict[str, dict[str, Any]]:
    """Each method's own settings, from names that are bare or `METHOD.NAME`."""
    if not methods or (unknown := [name for name in methods if name not in METHODS]):
        found = f"There is no method {unknown[0]!r} to train" if methods else "No method was named"
        raise DenotaError(f"{found}. Choose from {', '.join(METHODS)}.")
    offered = {name: [setting.name for setting in fields(METHODS[name].settings)] for name in methods}
    shared: dict[str, dict[str, Any]] = {name: {} for name in methods}
    for key in sorted(settings, key=lambda key: "." in key):  # a method's own value overrides a bare one
        owner, _, setting = key.rpartition(".")
        takers = [name for name in offered if owner.replace("_", "-") in ("", name) and setting in offered[name]]
        if not takers:
            choices = "; ".join(f"{name} has {listing(names, 30)}" for name, names in offered.items())
            raise DenotaError(f"None of the chosen methods has the setting {key!r}: {choices}.")
        for name in takers:
            shared[name][setting] = settings[key]
    return shared


def _check_one_design(**options: object) -> None:
    given = [f"`{name}=`" for name, value in options.items() if value is not None]
    if len(given) > 1:
        raise DenotaError(f"{' and '.join(given)} are different ways to choose the test cells. Give one.")


@dataclass(frozen=True)
class _Training:
    """What each fit is told besides the labels."""

    levels: list[str]
    type_map: TypeMap
    batch: str | None

    def synonyms(self) -> dict[str, str]:
        return {label: name for (_, label), name in self.type_map.types.items()}

    def fit(self, model: Annotator, fold: Fold) -> None:
        obs, told = fold.training.cells.obs, [*self.levels, self.batch, TERM_COLUMN]
        cells = replace(fold.training.cells, obs=obs[obs.columns.intersection(told)], parts=())
        type_map = TypeMap(tree=self.type_map.tree)  # the labels have their synonyms already
        options: dict[str, Any] = {
            "levels": self.levels,
            "type_map": type_map,
            "batch": self.batch,
            "keep_unknown": True,
        }
        model.fit(cells, fold.training.labels, query=fold.test.unlabelled(), **options)


def _labelled(
    data: Data, source: LabelSource, parameter: str, sample: SampleColumn, training: _Training, **reading: Any
) -> tuple[LabelledCells, list[str]]:
    cells = open_cells(data)
    labels = read_labels(source, cells, parameter=parameter, **reading)
    samples = find_samples(cells, sample)
    if "sample" not in cells.obs and (repeats := samples_of_repeats(cells)) is not None:
        cells = replace(cells, obs=cells.obs.assign(sample=repeats))
    if isinstance(source, str) and source == samples.column:
        samples = find_samples(cells, False)
    synonyms = training.synonyms()
    names = [synonyms.get(label, label) for label in labels.values.categories]
    everything = LabelledCells(cells, np.array([*names, None], object)[labels.values.codes], samples.codes)
    left_out = labels.values.isin([label for label, name in synonyms.items() if name == UNKNOWN])
    decisions = [*cells.decisions, *labels.decisions, *samples.decisions]
    return everything.subset((labels.values.codes >= 0) & ~left_out), decisions


@dataclass
class MethodResult:
    """What one method did on all folds."""

    cells: list[pd.DataFrame] = field(default_factory=list)
    folds: list[dict[str, object]] = field(default_factory=list)
    embedded: EmbeddedCells | None = None
    failure: str | None = None


def _run_method(
    method: str, annotator: Callable[[str, int], Annotator], design: Design, training: _Training, seed: int
) -> MethodResult:
    result = MethodResult()
    for number, fold in enumerate(design.folds):
        if not fold.scored.any():
            continue
        model = annotator(method, number)
        if model.runtime.progress:
            say(f"{method}, fold {number + 1} of {len(design.folds)}")
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", DenotaWarning)  # they guess at what is measured here
                cells, seconds = _fit_and_predict(model, fold, training)
                if result.embedded is None and METHODS[method].abilities.embeds:
                    result.embedded = _embed(model, fold, cells, seed)
        except DenotaError as error:
            # Scores from the other folds alone could not be set beside those of a method that ran on all.
            return MethodResult(failure=f"In fold {fold.name!r}: {error}" if len(design.folds) > 1 else str(error))
        result.cells.append(cells)
        scores = scoring.scores(cells)
        result.folds.append({"method": method, "fold": fold.name, **scores, **seconds})
    return result


def _fit_and_predict(model: Annotator, fold: Fold, training: _Training) -> tuple[pd.DataFrame, dict[str, float]]:
    started = time.perf_counter()
    training.fit(model, fold)
    fitted = time.perf_counter()
    answers = model.predict(fold.test.unlabelled(), sample="sample")
    seconds = {"fit_seconds": fitted - started, "predict_seconds": time.perf_counter() - fitted}
    cells = {
        "method": model.method,
        "fold": fold.name,
        "barcode": fold.test.cells.obs.index,
        "true": fold.test.labels,
        "predicted": answers["best_guess"].to_numpy(object),
        "confidence": answers["confidence"].to_numpy(),
        "scored": pd.Index(fold.test.labels).isin(model.types_),
    }
    if "sample" in fold.test.cells.obs:
        cells["sample"] = fold.test.cells.obs["sample"].to_numpy(object)
    table = pd.DataFrame(cells)
    return table if model.hierarchy_.is_flat else scoring.with_levels(
        table, answers["label"], model.hierarchy_
    ), seconds


def _embed(model: Annotator, fold: Fold, cells: pd.DataFrame, seed: int) -> EmbeddedCells:
    shown = fold.test.cells.sample(EMBEDDED_CELLS, seed)
    values = np.asarray(model.embed(fold.test.unlabelled().subset(shown), sample="sample"))
    return EmbeddedCells(values, cells.iloc[shown].set_index("barcode").filter(["sample", "true", "predicted"]))


def _assemble(
    data: LabelledCells, design: Design, results: dict[str, MethodResult], decisions: list[str]
) -> Evaluation:
    failures = {name: result.failure for name, result in results.items() if result.failure is not None}
    failed = [f"{name} could not run. {reason}" for name, reason in failures.items()]
    cells = {name: pd.concat(result.cells) for name, result in results.items() if name not in failures}
    if not cells:
        raise DenotaError(" ".join(failed))
    confusion = {name: scoring.confusion_of(table) for name, table in cells.items()}
    folds = pd.DataFrame([row for result in results.values() for row in result.folds])
    unscored = splits.unscored_types(data, design, next(iter(cells.values())))
    return Evaluation(
        name=Path(data.cells.name).name,
        design=design.sentence,
        summary=scoring.summarise(cells, folds),
        folds=folds,
        types=scoring.type_table(confusion),
        confusion=confusion,
        mistakes=scoring.mistake_table(confusion),
        cells=pd.concat(cells.values(), ignore_index=True),
        unscored=unscored,
        levels=scoring.level_table(cells),
        embeddings={name: result.embedded for name, result in results.items() if result.embedded is not None},
        failures=failures,
        decisions=[*decisions, design.sentence],
        warnings=[*design.warnings, *_type_warnings(unscored, next(iter(confusion.values()))), *failed],
    )


def _type_warnings(unscored: pd.DataFrame, confusion: pd.DataFrame) -> list[str]:
    lines = [
        f"Not scored, as {reason}: {listing(types['type'], 10)} ({types['cells'].sum():,} of the cells)."
        for reason, types in unscored.groupby("reason")
    ]
    tested = confusion.sum(axis=1)
    if len(few := tested.index[tested.between(1, FEW_TEST_CELLS - 1)]):
        lines.append(f"Under {FEW_TEST_CELLS} test cells stand behind the scores of {listing(few, 10)}.")
    return lines
