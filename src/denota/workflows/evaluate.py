"""`denota evaluate`: read, train and score each method, write the tables, report."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from denota.analysis.evaluate import pipeline as analysis
from denota.analysis.evaluate.results import Evaluation
from denota.analysis.evaluate.scoring import long_confusion
from denota.annotation.methods import METHODS
from denota.io.labels.reading import label_files
from denota.io.output.tables import write_table
from denota.io.reading import open_cells
from denota.options import ReadOptions
from denota.workflows.run import Run

TABLES = ("summary", "folds", "types", "confusion", "mistakes", "cells", "unscored", "levels")
MISTAKES_SHOWN = 3


def evaluate(
    data: Path,
    output: Path,
    *,
    labels: str,
    query: Path | None,
    query_labels: str | None,
    reading: ReadOptions,
    seed: int,
    force: bool,
    report: bool,
    **choices: Any,
) -> None:
    """`choices` are the further keywords of `denota.evaluate`."""
    inputs = [data, *([] if query is None else [query]), *label_files(labels, query_labels)]
    inputs += filter(None, [choices.get("type_map"), choices.get("sheet")])
    settings = {"labels": labels, "query_labels": query_labels, **choices, **asdict(reading)}
    run = Run("evaluate", output, inputs, settings, seed, force, names=[f"{name}.csv" for name in TABLES])
    with run.writing() as folder:
        cells, tested = open_cells(data, reading), None if query is None else open_cells(query, reading)
        run.decide([*cells.decisions, *(() if tested is None else tested.decisions)])
        evaluation = analysis.evaluate(
            cells,
            labels,
            query=tested,
            query_labels=query_labels,
            seed=seed,
            progress=True,
            checkpoints=output,
            **choices,
        )
        run.decide(evaluation.decisions)
        run.warn(evaluation.warnings)
        for name, table in _tables(evaluation).items():
            write_table(table, folder / f"{name}.csv")
        run.results |= _results(evaluation)
        if report:
            from denota.report.evaluation import page

            run.report(lambda: page(evaluation, seed))
    print(_overview(evaluation))


def _tables(evaluation: Evaluation) -> dict[str, pd.DataFrame]:
    reshaped = {"summary": evaluation.summary.reset_index(), "confusion": long_confusion(evaluation.confusion)}
    return {name: getattr(evaluation, name) for name in TABLES if getattr(evaluation, name) is not None} | reshaped


def _results(evaluation: Evaluation) -> dict[str, Any]:
    methods = list(evaluation.summary.index)
    return {
        "method": ", ".join(methods),
        "preprocessing": " ".join(f"{name}: {METHODS[name].preprocessing}" for name in methods),
        "design": evaluation.design,
        "scores": evaluation.summary[["cells", "accuracy", "macro_f1"]].to_dict("index"),
        "failures": evaluation.failures,
    }


def _overview(evaluation: Evaluation) -> str:
    """The summary, then each method's commonest mistakes."""
    table = evaluation.summary.dropna(axis=1, how="all").reset_index()
    lines = [table.to_string(index=False, float_format="{:.3f}".format)]
    if evaluation.levels is not None:
        lines.append(evaluation.levels.to_string(index=False, float_format="{:.3f}".format))
    for method in evaluation.summary.index:
        sentences = evaluation.mistakes["sentence"][evaluation.mistakes["method"] == method]
        lines.append(f"{method}: {'; '.join(sentences.iloc[:MISTAKES_SHOWN]) or 'no mistakes'}.")
    return "\n".join(lines)
