"""Scores from a confusion matrix, for the audit that every training run makes.

Importing scikit-learn's metrics would add over a tenth to that run. `evaluate` takes its scores from there.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd


def confusion(truth: Iterable[str], predicted: Iterable[str]) -> pd.DataFrame:
    """Cell counts, with true types as rows and predicted types as columns. Both list every type that occurs, sorted."""
    truth, predicted = list(truth), list(predicted)
    codes, types = pd.factorize(np.array(truth + predicted, dtype=object), sort=True)
    pairs = codes[: len(truth)] * len(types) + codes[len(truth) :]
    counts = np.bincount(pairs, minlength=len(types) ** 2).reshape(len(types), len(types))
    return pd.DataFrame(counts, pd.Index(types, name="true"), pd.Index(types, name="predicted"))


def per_type(confusion: pd.DataFrame) -> pd.DataFrame:
    """`cells`, `recall`, `precision` and `f1` by `type`. Recall with no cells and precision with no calls are NaN."""
    right = pd.Series(np.diag(confusion), confusion.index)
    cells, calls = confusion.sum(axis=1), confusion.sum(axis=0)
    scores = {"cells": cells, "recall": right / cells, "precision": right / calls, "f1": 2 * right / (cells + calls)}
    return pd.DataFrame(scores).rename_axis("type")


def accuracy(confusion: pd.DataFrame) -> float:
    return float(np.trace(confusion) / confusion.to_numpy().sum())


def macro_f1(confusion: pd.DataFrame) -> float:
    """The mean F1 of the types that are present in the truth."""
    types = per_type(confusion)
    return float(types["f1"][types["cells"] > 0].mean())
