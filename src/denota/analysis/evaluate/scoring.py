"""From each test cell's true and predicted type to the tables of an `Evaluation`."""

import re

import pandas as pd
from sklearn.metrics import accuracy_score, f1_score

from denota.annotation import metrics
from denota.annotation.types.hierarchy import Hierarchy


def confusion_of(cells: pd.DataFrame) -> pd.DataFrame:
    """The confusion matrix of the scored ones among `cells`."""
    scored = cells[cells["scored"]]
    return metrics.confusion(scored["true"], scored["predicted"])


def scores(cells: pd.DataFrame) -> dict[str, float]:
    """Of the scored ones among `cells`. Macro-F1 is the mean over their true types."""
    true, predicted = cells.loc[cells["scored"], ["true", "predicted"]].to_numpy(str).T
    macro_f1 = f1_score(true, predicted, labels=pd.unique(true), average="macro")
    result = {"cells": len(true), "accuracy": accuracy_score(true, predicted), "macro_f1": macro_f1}
    shares = cells.loc[cells["scored"], cells.columns.intersection(["label_true", "label_finest"])].mean()
    return result | shares.to_dict()


def with_levels(cells: pd.DataFrame, labels: pd.Series, hierarchy: Hierarchy) -> pd.DataFrame:
    """`cells` with the `labels` that a user gets, and with the truth and the prediction at each level."""
    cells = cells.assign(label=labels.to_numpy(object))
    true_of = {name: {name, *hierarchy.ancestors(name)} for name in hierarchy.names}
    cells["label_true"] = [label in true_of.get(true, ()) for true, label in cells[["true", "label"]].to_numpy()]
    cells["label_finest"] = cells["label"].isin(hierarchy.types)
    for level in hierarchy.levels:
        called = hierarchy.at_level(level)
        named = {called[name] for name in hierarchy.types}
        cells[f"true_{level}"] = cells["true"].map(called).where(lambda names, named=named: names.isin(named))
        cells[f"predicted_{level}"] = cells["predicted"].map(called)
    return cells


def level_table(cells: dict[str, pd.DataFrame]) -> pd.DataFrame | None:
    """Each method's scores at each level, and then at the finest, which is `label`."""
    rows = []
    for method, table in cells.items():
        levels = [name.removeprefix("true_") for name in table if name.startswith("true_")]
        for level, suffix in [*((level, f"_{level}") for level in levels), ("label", "")] if levels else []:
            pairs = table[[f"true{suffix}", f"predicted{suffix}"]].set_axis(["true", "predicted"], axis=1)
            scored = pairs["true"].notna() if suffix else table["scored"]
            rows.append({"method": method, "level": level, **scores(pairs.assign(scored=scored.to_numpy()))})
    return pd.DataFrame(rows) if rows else None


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
