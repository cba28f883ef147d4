"""Prediction with a CellTypist model, giving the scores that CellTypist gives."""

from dataclasses import dataclass

import numpy as np

from denota.annotation.contract import Abilities, Block, Method, Query, Scores
from denota.model.file import Arrays
from denota.model.runtime import Runtime


@dataclass(frozen=True)
class Settings:
    """There is nothing to set: the model was trained elsewhere."""


@dataclass(frozen=True, eq=False)
class _Scorer:
    """Standardising would make a block dense, so the means are folded into the bias and the cap into a ceiling."""

    weights: np.ndarray
    bias: np.ndarray
    ceiling: np.ndarray

    def __call__(self, block: Block) -> Scores:
        logged = block.counts.astype(np.float64)
        logged.data *= np.repeat(1e4 / np.maximum(block.totals, 1e-12, dtype=np.float64), np.diff(logged.indptr))
        logged.data = np.minimum(np.log1p(logged.data), self.ceiling[logged.indices])
        decision = logged @ self.weights + self.bias
        probabilities = np.exp(-np.logaddexp(0, -decision)).astype(np.float32)
        # Sigmoids that all round to 0 or 1 would tie, where CellTypist goes by the score before them.
        rows, best = np.arange(len(decision)), decision.argmax(axis=1)
        top = np.maximum(probabilities[rows, best], np.finfo(np.float32).tiny)
        np.minimum(probabilities, np.nextafter(top, np.float32(0))[:, None], out=probabilities)
        probabilities[rows, best] = top
        return Scores(probabilities)


def _prepare(arrays: Arrays, settings: Settings, query: Query, runtime: Runtime) -> _Scorer:
    # A gene that the query lacks is left out, which is not the same as being zero.
    weights = arrays["weights"] * (query.found / arrays["sd"])[:, None]
    return _Scorer(weights, arrays["bias"] - arrays["mean"] @ weights, arrays["mean"] + 10 * arrays["sd"])


METHOD = Method(
    Settings,
    None,
    _prepare,
    "log1p of counts per 10,000, standardised as in the model's training and capped at 10; one sigmoid for each type.",
    Abilities(literal_genes=True),
)
