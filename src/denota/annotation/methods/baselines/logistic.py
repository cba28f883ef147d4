"""Multinomial logistic regression with an L2 penalty, fitted by scikit-learn."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from denota.annotation.contract import Block, Fitted, Method, Query, Reference, Scores
from denota.annotation.methods.expression import found_share, gene_shares, log_expression
from denota.cells.arithmetic import gene_moments
from denota.model.file import Arrays
from denota.model.runtime import Runtime
from denota.model.settings import check_ranges


@dataclass(frozen=True)
class Settings:
    iterations: int = 1000

    def __post_init__(self) -> None:
        check_ranges(self)


def fit(reference: Reference, settings: Settings, runtime: Runtime) -> Fitted:
    from sklearn.linear_model import LogisticRegression

    counts = reference.counts()
    share, values = gene_shares(counts), log_expression(counts)
    model = LogisticRegression(max_iter=settings.iterations).fit(values, reference.codes)
    weights, bias = model.coef_, model.intercept_
    if len(reference.types) == 2:  # scikit-learn keeps only the second type's log odds
        weights, bias = np.pad(weights, ((1, 0), (0, 0))), np.pad(bias, (1, 0))
    arrays = {"weights": weights.T, "bias": bias, "mean": gene_moments(values)[0]}
    arrays = {name: array.astype(np.float32) for name, array in arrays.items()}
    return Fitted(np.arange(counts.shape[1]), arrays | {"share": share})


@dataclass(frozen=True, eq=False)
class LinearScorer:
    weights: np.ndarray
    """(genes, types)."""
    bias: np.ndarray
    share_found: float

    def __call__(self, block: Block) -> Scores:
        return Scores(softmax(log_expression(block.counts, self.share_found) @ self.weights + self.bias, axis=1))


def prepare(arrays: Arrays, settings: Settings, query: Query, runtime: Runtime) -> LinearScorer:
    missing_at_mean = (arrays["mean"] * ~query.found) @ arrays["weights"]
    return LinearScorer(arrays["weights"], arrays["bias"] + missing_at_mean, found_share(arrays, query.found))


METHOD = Method(Settings, fit, prepare, "Counts are scaled to 10,000 a cell and log1p-transformed.")
