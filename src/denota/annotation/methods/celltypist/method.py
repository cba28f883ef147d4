"""Prediction with a CellTypist model: adapted to the query, or for each cell alone with CellTypist's own scores."""

from dataclasses import dataclass, replace

import numpy as np

from denota.annotation.contract import Abilities, Block, Markers, Method, Query, Scorer, Scores
from denota.annotation.methods.celltypist.cut_genes import TOTAL, with_cut_counts
from denota.annotation.sources.query.adaptation import EvidenceScale, adapt
from denota.annotation.sources.query.evidence import Evidence
from denota.annotation.sources.query.sample import QuerySample
from denota.model.file import Arrays
from denota.model.runtime import Runtime

CAP = 10
"""CellTypist's limit on a standardised value."""
RECENTRING = 0.4
"""The query's mean differs from the training data's by its batch effect, which should go, and by its mix of types,
which should stay. This share of the difference is taken off."""
INTERCEPT_SHARE = 0.15
"""An intercept mostly says how common a type was in training, so little of it is kept."""
SCALE = EvidenceScale(prior=1.5, confidence=0.8, present=0.8, typical=3.5)
"""Fitted on the `transfer` and `wide` benchmarks, as the two shares were."""


@dataclass(frozen=True)
class Settings:
    """There is nothing to set: the model was trained elsewhere."""


@dataclass(frozen=True, eq=False)
class _ExactScorer:
    evidence: Evidence

    def __call__(self, block: Block) -> Scores:
        decision = self.evidence(block)
        probabilities = np.exp(-np.logaddexp(0, -decision)).astype(np.float32)
        # Sigmoids that all round to 0 or 1 would tie, where CellTypist goes by the score before them.
        rows, best = np.arange(len(decision)), decision.argmax(axis=1)
        top = np.maximum(probabilities[rows, best], np.finfo(np.float32).tiny)
        np.minimum(probabilities, np.nextafter(top, np.float32(0))[:, None], out=probabilities)
        probabilities[rows, best] = top
        return Scores(probabilities, decision)


def _prepare(arrays: Arrays, settings: Settings, query: Query, runtime: Runtime) -> Scorer:
    # Standardising would make a block dense, so the means are folded into the bias and the cap into a ceiling.
    # A gene that the query lacks is left out, which is not the same as being zero.
    weights = arrays["weights"] * (query.found / arrays["sd"])[:, None]
    centring, ceiling = -arrays["mean"] @ weights, arrays["mean"] + CAP * arrays["sd"]
    sample = QuerySample.of(query.sample, query.n_samples)
    if sample is None:
        return _ExactScorer(Evidence(TOTAL, np.zeros_like(ceiling), ceiling, weights, centring + arrays["bias"]))
    parts = (part.astype(np.float32) for part in (np.zeros_like(ceiling), ceiling, weights, centring))
    centred = Evidence(TOTAL, *parts)
    shift = INTERCEPT_SHARE * (arrays["bias"] - arrays["bias"].mean()) - RECENTRING * centred(sample.block).mean(axis=0)
    return adapt(replace(centred, bias=centred.bias + shift.astype(np.float32)), SCALE, sample)


METHOD = Method(
    Settings,
    None,
    _prepare,
    "log1p of counts per 10,000, standardised as in the model's training and capped at 10; a linear score for each "
    "type, which is recentred on the query and pooled over neighbourhoods unless cells are judged alone.",
    Abilities(adapts=True, embeds=True, side_by_side=True, literal_genes=True),
    # A weight is for a standardised value, which flatters a gene that few cells have.
    markers=lambda arrays: Markers(arrays["weights"].T * arrays["sd"] ** 2),
    view=with_cut_counts,
)
