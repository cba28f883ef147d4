"""From each test cell's true and predicted type to the tables of an `Evaluation`."""

import re

import pandas as pd
from sklearn.metrics import accuracy_score, f1_score

from denota.annotation import metrics


def confusion_of(cells: pd.DataFrame) -> pd.DataFrame:
    """The confusion matrix of the scored ones among `cells`."""
    scored = cells[cells["scored"]]
    return metrics.confusion(scored["true"], scored["predicted"])


def scores(cells: pd.DataFrame) -> dict[str, float]:
    """Of the scored ones among `cells`. Macro-F1 is the mean over their true types."""
    true, predicted = cells.loc[cells["scored"], ["true", "predicted"]].to_numpy(str).T
    macro_f1 = f1_score(true, predicted, labels=pd.unique(true), average="macro")
    return {"cells": len(true), "accuracy": accuracy_score(true, predicted), "macro_f1": macro_f1}


def summarise(cells: dict[str, pd.DataFrame], folds: pd.DataFrame) -> pd.DataFrame:
    """Each method's pooled scores, their spread over folds and the mean times, best first."""
    pooled = pd.DataFrame.from_dict({name: scores(table) for name, table in cells.items()}, orient="index")
    by_method = folds.groupby("method")
    spread = by_method[["accuracy", "macro_f1"]].std().add_suffix("_sd")
    summary = pooled.join(spread).join(by_method[["fit_seconds", "predict_seconds"]].mean())
    return summary.sort_values(["accuracy", "macro_f1"], ascending=False).rename_axis("method")


def type_table(confusions: dict[str, pd.DataFrame]) -> pd.DataFrame:
    tables = {method: metrics.per_type(matrix) for method, matrix in confusions.items()}
    return pd.concat(tables, names=["method"]).reset_index()


def long_confusion(confusions: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """`method`, `true`, `predicted` and `cells`, for each pair of types that has any."""
    counts = pd.concat({method: matrix.T.unstack() for method, matrix in confusions.items()}, names=["method"])
    return counts[counts > 0].rename("cells").reset_index()


def mistake_table(confusions: dict[str, pd.DataFrame]) -> pd.DataFrame:
    pairs = long_confusion(confusions)
    wrong = pairs[pairs["true"] != pairs["predicted"]].sort_values(["method", "cells"], ascending=[True, False])
    sentences = [describe_mistake(*row) for row in wrong[["cells", "true", "predicted"]].itertuples(index=False)]
    return wrong.assign(sentence=pd.Series(sentences, wrong.index, dtype=object)).reset_index(drop=True)


def describe_mistake(cells: int, true: str, predicted: str) -> str:
    """As in `3 B cells called hepatocyte`, whether the type is named `B`, `B cell` or `B cells`."""
    name = re.sub(r"[ _]cells?$", "", true, flags=re.IGNORECASE)
    return f"{cells:,} {name} {'cell' if cells == 1 else 'cells'} called {predicted}"
