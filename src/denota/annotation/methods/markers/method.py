"""Prediction from marker lists. The model is a signed weight for each type and gene; the rest comes from the query."""

from dataclasses import dataclass, replace

import numpy as np

from denota.annotation.contract import Abilities, Block, Markers, Method, Query, Scorer, Scores
from denota.annotation.methods.default.arrays import softmax
from denota.annotation.methods.markers.evidence import evidence_alone, evidence_in, marker_weights, sharpness
from denota.annotation.methods.markers.notes import gene_notes
from denota.annotation.sources.query.adaptation import EvidenceScale, adapt, judged
from denota.annotation.sources.query.evidence import Evidence
from denota.annotation.sources.query.sample import QuerySample
from denota.model.file import Arrays
from denota.model.runtime import Runtime

USUAL_LENGTH = 10
SCALE = EvidenceScale(prior=35, confidence=17, present=0.06, typical=0.37)
"""Fitted on the `wide` benchmark, whose lists have the usual length."""
LONE_CONFIDENCE = 0.7
"""A cell that is judged alone has noisier evidence, which is worth this share."""


@dataclass(frozen=True)
class Settings:
    """There is nothing to set."""


@dataclass(frozen=True, eq=False)
class _LoneScorer:
    evidence: Evidence

    def __call__(self, block: Block) -> Scores:
        evidence = self.evidence(block)
        probabilities = softmax(LONE_CONFIDENCE * SCALE.confidence * evidence)
        return judged(block, probabilities, evidence, evidence.max(axis=1) / SCALE.typical)


def _prepare(arrays: Arrays, settings: Settings, query: Query, runtime: Runtime) -> Scorer:
    weights, sample = marker_weights(arrays, query.found), QuerySample.of(query.sample, query.n_samples)
    if sample is None:
        return _LoneScorer(evidence_alone(weights))
    # A longer list reaches into genes that few cells show.
    length = np.median((arrays["weights"] > 0).sum(axis=1))
    scale = replace(SCALE, typical=SCALE.typical * min(1.0, USUAL_LENGTH / length) ** 0.3)
    return adapt(evidence_in(sample, weights, arrays["organs"]), scale, sample, sharpness(weights, arrays["lineages"]))


def _facts(arrays: Arrays) -> dict[str, int]:
    return {"markers": int((arrays["weights"] > 0).sum()), "negative_markers": int(np.sum(arrays["weights"] < 0))}


METHOD = Method(
    Settings,
    None,
    _prepare,
    "Each marker's log count is scaled by its highest level in the query and pooled over neighbourhoods. A type's "
    "score is the mean of its markers, less its negative markers.",
    Abilities(adapts=True, embeds=True, side_by_side=True),
    markers=lambda arrays: Markers(arrays["weights"]),
    facts=_facts,
    gene_notes=gene_notes,
)
