"""Prediction from marker lists. The model is a signed weight for each type and gene; the rest comes from the query."""

from dataclasses import dataclass, replace

import numpy as np

from denota.annotation.contract import Abilities, Block, Markers, Method, Query, Scorer, Scores
from denota.annotation.methods.default.arrays import softmax
from denota.annotation.methods.markers.coverage import Coverage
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
    sample = QuerySample.of(query.sample, query.n_samples)
    if sample is None:
        totals = Coverage.of(arrays, query.found).totals_alone()
        return _LoneScorer(evidence_alone(marker_weights(arrays, query.found, totals)))
    unmeasured, totals, gains = _allow_for_missing_genes(arrays, query.found, sample)
    weights = marker_weights(arrays, query.found, totals)
    # A longer list reaches into genes that few cells show.
    length = np.median((arrays["weights"] > 0).sum(axis=1))
    scale = replace(
        SCALE,
        typical=SCALE.typical * min(1.0, USUAL_LENGTH / length) ** 0.3,
        # With fewer markers, a type has fewer of its own to lead by, and a mean of them has a greater standard error.
        present=SCALE.present * (1 - unmeasured),
        confidence=SCALE.confidence * (1 - unmeasured) ** 0.5,
    )
    evidence = evidence_in(sample, weights, arrays["organs"], unmeasured, gains)
    lineages = arrays["lineages"]
    return adapt(evidence, scale, sample, sharpness(weights, lineages), lineages if lineages.any() else None)


def _allow_for_missing_genes(
    arrays: Arrays, found: np.ndarray, sample: QuerySample
) -> tuple[float, np.ndarray, np.ndarray | None]:
    """The share of genes that were not measured, the weight of each type's markers, and `Evidence.gains`."""
    coverage = Coverage.of(arrays, found)
    if not coverage.missing.any() and sample.missing is None:
        return 0.0, coverage.totals(0.0), None
    first_weights = marker_weights(arrays, found, coverage.totals(0.0))
    called = sample.pooled(evidence_in(sample, first_weights, arrays["organs"])).argmax(axis=1)
    unmeasured = coverage.unmeasured_share(called)
    totals = coverage.totals(unmeasured)
    if sample.missing is None:
        return unmeasured, totals, None
    gains = np.ones((sample.n_samples, len(totals)), np.float32)
    for number, rows, seen in sample.gaps():
        own = Coverage.of(arrays, seen)
        gains[number] = totals / own.totals(own.unmeasured_share(called[rows]))
    return unmeasured, totals, gains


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
