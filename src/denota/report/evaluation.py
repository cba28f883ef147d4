"""The figures and the page of `evaluate`, which are also those of the LIDER paper."""

from collections.abc import Sequence

import pandas as pd
from scipy import special

from denota.analysis.evaluate.results import Evaluation
from denota.analysis.graph import leiden, neighbour_graph
from denota.analysis.layouts import lay_out, leading_components, sample_keeping_rare
from denota.errors import DenotaError, listing
from denota.report import training
from denota.report.charts import Bars, Points
from denota.report.maps import MAP_CELLS, CellMap, Panel, drawn_cells, placed
from denota.report.page import Page, Table, counted
from denota.report.plot import Plot
from denota.report.style import colours_of, largest, only_largest

AUTOENCODER_AND_PCA = {"lider": "Autoencoder (lider)", "pca-mlp": "PCA (pca-mlp)"}
TIE = 0.05
"""The usual level of significance."""


def _summaries(evaluations: Sequence[Evaluation]) -> pd.DataFrame:
    """A row for each data set and method. Data sets of one name are numbered."""
    names = pd.Series([evaluation.name for evaluation in evaluations])
    names = names.where(~names.duplicated(keep=False), names + " " + (names.groupby(names).cumcount() + 1).astype(str))
    tables = [evaluation.summary for evaluation in evaluations]
    return pd.concat(tables, keys=names, names=["data", "method"]).reset_index()


def _accuracies(table: pd.DataFrame) -> pd.DataFrame:
    return table.pivot_table("accuracy", "data", "method", sort=False)


def accuracy(evaluations: Sequence[Evaluation]) -> Plot:
    """Accuracy by data set and method. For one data set, also macro-F1 and the spread over folds."""
    table, caption = _summaries(evaluations), "Scores on cells that the method did not train on."
    if len(evaluations) > 1:
        return Plot("accuracy", "Accuracy", caption, table, Points(_accuracies(table), "Accuracy"))
    summary, titles = evaluations[0].summary, {"accuracy": "Accuracy", "macro_f1": "Macro-F1"}
    errors = pd.DataFrame({title: summary[f"{score}_sd"] for score, title in titles.items()})
    if errors.notna().any(axis=None):
        caption += " Lines are standard deviations over folds."
    values = summary[list(titles)].rename(columns=titles)
    return Plot("accuracy", "Accuracy", caption, table, Bars(values, errors=errors, shares=values.columns))


def autoencoder_against_pca(evaluations: Sequence[Evaluation]) -> Plot:
    table = _summaries(evaluations)
    table = table[table["method"].isin(list(AUTOENCODER_AND_PCA))]
    if table["method"].nunique() < 2:
        raise DenotaError("This figure needs an evaluation with method=['lider', 'pca-mlp'].")
    values = _accuracies(table).rename(columns=AUTOENCODER_AND_PCA)
    chart = (
        Points(values, "Accuracy")
        if len(values) > 1
        else Bars(values.T.set_axis(["Accuracy"], axis=1), shares=["Accuracy"])
    )
    caption = "The same classifier, on the autoencoder's embedding and on principal components."
    return Plot("autoencoder_against_pca", "Autoencoder against PCA", caption, table, chart)


def recall(evaluation: Evaluation) -> Plot:
    """Each type's recall under each method."""
    types, caption = evaluation.types, "The share of each type's test cells that got their own label."
    if len(evaluation.summary) == 1:
        return training.recall(types.set_index("type"))
    values = types.pivot_table("recall", "type", "method", observed=True, dropna=False)
    shown = largest(types.groupby("type", observed=True)["cells"].max())
    return Plot(
        "types", "Recall of each type", caption + only_largest(len(values)), types, Points(values.loc[shown], "Recall")
    )


def true_and_predicted(evaluation: Evaluation, method: str, layout: str = "umap", seed: int = 0) -> Plot:
    """Test cells in a method's embedding: by true type, by predicted type, and by the embedding's graph clusters."""
    if method not in evaluation.embeddings:
        raise DenotaError(f"There is no embedding from {method!r}. There is from: {listing(evaluation.embeddings)}.")
    embedded = evaluation.embeddings[method]
    rows = sample_keeping_rare(embedded.cells["true"], MAP_CELLS, seed)
    points = leading_components(embedded.values[rows])
    name, places = lay_out(points, layout, seed)
    clusters = leiden(neighbour_graph(points), 0.8, seed).rename_categories("c{}".format) if len(rows) > 1 else "c0"
    cells = placed(embedded.cells.iloc[rows].assign(cluster=clusters), places)
    counts = evaluation.confusion[method]
    colours = colours_of([*counts.index, *counts.columns])
    panels = [
        Panel("True type", "true", palette=colours),
        Panel("Predicted type", "predicted", palette=colours),
        Panel("Graph clusters", "cluster"),
    ]
    caption = (
        f"One fold's test cells in the embedding of {method}. {drawn_cells(len(rows), len(embedded.cells), name)} "
        "The Leiden clusters, of the embedding's neighbour graph, have colours of their own."
    )
    return Plot("true_and_predicted", "True and predicted types", caption, cells, CellMap(cells, panels, name))


def confusion(evaluation: Evaluation, method: str) -> Plot:
    if method not in evaluation.confusion:
        raise DenotaError(f"There is no result from {method!r}. There is from: {listing(evaluation.confusion)}.")
    return training.confusion(evaluation.confusion[method], method)


def best_embedding(evaluation: Evaluation) -> str | None:
    """The most accurate method among those that embed."""
    return next((method for method in evaluation.summary.index if method in evaluation.embeddings), None)


def _tied_with_best(evaluation: Evaluation) -> list[str]:
    """The best method, and those that McNemar's test cannot tell from it on the same cells."""
    cells = evaluation.cells[evaluation.cells["scored"]]
    is_right = cells["true"].astype(str) == cells["predicted"].astype(str)
    right = {name: rows.to_numpy() for name, rows in is_right.groupby(cells["method"], observed=True)}
    best, *others = evaluation.summary.index
    tied = [best]
    for name in others:
        wins, losses = (right[best] & ~right[name]).sum(), (~right[best] & right[name]).sum()
        if 2 * special.bdtr(losses, wins + losses, 0.5) > TIE:
            tied.append(name)
    return tied


def verdict(evaluation: Evaluation) -> list[str]:
    summary = evaluation.summary
    best, scores = summary.index[0], summary.iloc[0]
    tested = counted(int(scores["cells"]), "test cell")
    tied = _tied_with_best(evaluation)
    if len(tied) > 1:
        accuracies = " and ".join(f"{name} ({summary['accuracy'][name]:.1%})" for name in tied)
        sentences = [f"It is a tie on {tested}: {accuracies} differ by no more than chance."]
    else:
        sentences = [
            f"{best} {'is' if len(summary) == 1 else 'does best: it is'} right for {scores['accuracy']:.1%} of "
            f"{tested}, with a macro-F1 of {scores['macro_f1']:.3f}."
        ]
    if len(others := summary["accuracy"].drop(tied)):
        sentences.append(f"Next is {others.index[0]}, at {others.iloc[0]:.1%}.")
    if mistakes := evaluation.mistakes.loc[evaluation.mistakes["method"] == best, "sentence"].head(3).tolist():
        sentences.append(f"The commonest mistakes of {best}: {'; '.join(mistakes)}.")
    return [*sentences, evaluation.design]


def page(evaluation: Evaluation, seed: int) -> Page:
    methods = evaluation.summary.index
    parts: list[Plot | Table] = [
        accuracy([evaluation]),
        Table("Scores and times", "Times are means over the folds.", evaluation.summary.dropna(axis=1).reset_index()),
    ]
    if evaluation.levels is not None:
        parts.append(Table("Scores at each level", "From the coarsest level to the finest.", evaluation.levels))
    if set(AUTOENCODER_AND_PCA) <= set(methods):
        parts.append(autoencoder_against_pca([evaluation]))
    if embedder := best_embedding(evaluation):
        parts.append(true_and_predicted(evaluation, embedder, seed=seed))
    commonest = evaluation.mistakes.groupby("method", sort=False, observed=True).head(5)
    parts += [
        recall(evaluation),
        confusion(evaluation, methods[0]),
        Table("Commonest mistakes", "Up to five for each method.", commonest[["method", "true", "predicted", "cells"]]),
        Table("Types left out of the scores", "Wholly or in part.", evaluation.unscored),
    ]
    failures = [
        f"{method} could not run: {reason}"
        for method, reason in evaluation.failures.items()
        if not any(reason in warning for warning in evaluation.warnings)
    ]
    described = (
        f"Accuracy was measured on {evaluation.name}, for {listing(methods, 10)}. {evaluation.design} Macro-F1 is the "
        "mean F1 score over the types of the test cells."
    )
    if len(methods) > 1:
        described += (
            " A method ties with the most accurate if an exact McNemar test (McNemar 1947) on the same cells gives "
            f"p > {TIE}."
        )
    return Page("Accuracy", verdict(evaluation), parts, described, [*evaluation.warnings, *failures])
