"""How far each type's markers are switched on in a cell: 0 for none, and about 0.4 in the type's own cells."""

from dataclasses import replace

import numpy as np

from denota.annotation.sources.query.adaptation import leads
from denota.annotation.sources.query.evidence import Evidence
from denota.annotation.sources.query.sample import QuerySample, typical_depth
from denota.cells.arithmetic import log_scaled
from denota.model.file import Arrays

NOISE = 0.5
"""Added to a gene's highest level, in log counts, so that one that is nowhere really expressed cannot count as on."""
AMBIENT = 3.0
"""A gene this far below its highest level, in log counts, is off: that much leaks from cell to cell."""
OFF_QUANTILE = 0.05
"""A level this low among the query's cells stands for off."""
MIXTURE = (0.15, 0.25)
"""A query is one population, or a mixture, if a third of its cells have this much more of some type than is usual."""
NEGATIVE_SHARE = 0.4
"""A type's negative markers together weigh this much of its positive ones. Ambient RNA makes them less sure."""
LACKING = 0.3
"""Of what a type loses in cells that have its negative markers, it gains up to this share where they are off."""
MOST_SHARPNESS = 2.8
"""See `sharpness`. Fitted on six of the `lineages` sets."""
LONE_DEPTH, LONE_LEVEL = 3000.0, 2.2
"""A cell that is judged alone is scaled to this depth. This log count stands for every marker's highest level, and a
marker counts at most double that."""
ORGAN_LEADS, ORGAN_HANDICAP = (0.06, 0.12), 0.08
"""An organ's types all lose the handicap, unless one of them leads all other types by the greater lead. For the
likeliest organ the lesser is enough."""


def marker_weights(arrays: Arrays, found: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """(genes, types), scaled so that a type's evidence is the weighted mean of its markers, which weigh `totals`."""
    weights = arrays["weights"].T * found[:, None]
    positive, negative = weights.clip(min=0), weights.clip(max=0)
    negative *= NEGATIVE_SHARE / (-negative.sum(axis=0)).clip(min=1e-9)
    return ((positive / totals + negative) * positive.any(axis=0)).astype(np.float32)


def evidence_alone(weights: np.ndarray) -> Evidence:
    genes, types = weights.shape
    floor, ceiling = np.zeros(genes, np.float32), np.full(genes, 2 * LONE_LEVEL, np.float32)
    return Evidence(LONE_DEPTH, floor, ceiling, weights / np.float32(LONE_LEVEL), np.zeros(types, np.float32))


def evidence_in(
    sample: QuerySample,
    weights: np.ndarray,
    organs: np.ndarray,
    unmeasured: float = 0.0,
    gains: np.ndarray | None = None,
) -> Evidence:
    """Each gene is scaled by its highest level in a neighbourhood. Unlike a z-score, that ignores how common it is."""
    totals, kept = sample.block.totals, None if sample.missing is None else sample.missing.kept
    depth = typical_depth(totals)
    whole = totals if kept is None else totals / kept[sample.block.sample_codes]
    levels = sample.means(log_scaled(sample.block.counts, depth, whole))
    sizes = np.bincount(sample.groups, minlength=len(levels)).astype(np.float32)[:, None]
    # A neighbourhood of a cell or two can be high by chance.
    low, high = np.quantile(levels, OFF_QUANTILE, axis=0), (levels * sizes / (sizes + 1)).max(axis=0)
    floor = (high - AMBIENT).clip(min=0)
    slopes = weights / (high - floor + NOISE)[:, None]
    # Of two types with the same markers, one that should lack a gene would otherwise never lead.
    twinned = (_shared(weights) * (1 - np.eye(weights.shape[1], dtype=np.float32))).max(axis=1) ** 4
    lacking = -LACKING * twinned * ((high - np.maximum(low, floor)).clip(min=0) @ slopes.clip(max=0))
    evidence = Evidence(depth, floor, np.full_like(floor, np.inf), slopes, lacking, kept, gains)
    pooled = sample.pooled(evidence)
    shift = -_backgrounds(pooled)
    if (organs >= 0).any():
        shift -= _handicaps(pooled + shift, organs, unmeasured)
    return replace(evidence, bias=lacking + shift.astype(np.float32))


def _backgrounds(evidence: np.ndarray) -> np.ndarray:
    """Each type's evidence in the cells that have least of it, as far as the query is a mixture.

    In a mixture, genes that are on in every cell mark nothing. In a sorted sample they are the very markers.
    """
    low, usual = np.quantile(evidence, [OFF_QUANTILE, 0.4], axis=0)
    contrast = np.quantile((evidence - usual).max(axis=1), 0.7)
    return np.interp(contrast, MIXTURE, (0, 1)) * low.clip(min=0)


def sharpness(weights: np.ndarray, lineages: np.ndarray) -> np.ndarray:
    """What a difference in evidence between two types is worth (types, types), against that of unrelated lists.

    Markers that both have dilute it. Types of different lineages are seldom confused, where a flat list may well hold
    types that are as close as two states.
    """
    undiluted = (1 / (1 - _shared(weights)).clip(min=1 / MOST_SHARPNESS)).astype(np.float32)
    return np.where(lineages[:, None] == lineages, undiluted, np.float32(MOST_SHARPNESS))


def _shared(weights: np.ndarray) -> np.ndarray:
    """How much of each two types' evidence (types, types) comes from markers that they have in common."""
    roots = np.sqrt(weights.clip(min=0))
    return roots.T @ roots


def _handicaps(evidence: np.ndarray, organs: np.ndarray, unmeasured: float) -> np.ndarray:
    """A pancreatic duct cell has a bile duct cell's markers, and only the cells beside it tell which it is."""
    bound = organs >= 0
    lead = leads(evidence, np.where(bound, organs, -1 - np.arange(len(organs))))
    least, most = ORGAN_LEADS
    # A type whose own markers were not measured can lead by chance, on the few that it shares with a common type.
    caution = min(1 / max(1 - unmeasured, 1e-9), most / least)
    supported = organs[bound & (lead >= np.clip(lead[bound].max(), caution * least, most))]
    return np.float32(caution * ORGAN_HANDICAP) * (bound & ~np.isin(organs, supported))
