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
ENOUGH_MARKERS = 4.0
"""A type that a panel leaves with fewer cannot reach full evidence."""
NEGATIVE_SHARE = 0.4
"""A type's negative markers together weigh this much of its positive ones. Ambient RNA makes them less sure."""
LACKING = 0.3
"""Of what a type loses in cells that have its negative markers, it gains up to this share where they are off."""
MOST_SHARPNESS = 2.8
"""See `sharpness`. Fitted on six of the `lineages` sets."""
LONE_DEPTH, LONE_LEVEL = 3000.0, 2.2
"""A cell that is judged alone is scaled to this depth. This log count stands for every marker's highest level, and a
marker counts at most double that."""
ORGAN_LEAD, ORGAN_HANDICAP = 0.12, 0.08
"""Unless one of an organ's types leads all others by the first, they all lose the second."""


def marker_weights(arrays: Arrays, found: np.ndarray) -> np.ndarray:
    """(genes, types), scaled so that a type's evidence is the weighted mean of its markers."""
    weights = arrays["weights"].T
    positive, conserved = weights.clip(min=0), arrays["conserved"]
    # Where most markers are found, a gene that both species have was left out for being unexpressed, so it counts
    # as off. In a small panel it was not measured.
    coverage = found[conserved].mean() if conserved.any() else 0.0
    present, missing = found @ positive, (conserved & ~found) @ positive
    totals = np.maximum(present + coverage * missing, np.minimum(present + missing, ENOUGH_MARKERS))
    negative = weights.clip(max=0) * found[:, None]
    negative *= NEGATIVE_SHARE / (-negative.sum(axis=0)).clip(min=1e-9)
    scaled = positive * found[:, None] / totals.clip(min=1e-9) + negative
    return (scaled * (present > 0)).astype(np.float32)


def evidence_alone(weights: np.ndarray) -> Evidence:
    genes, types = weights.shape
    floor, ceiling = np.zeros(genes, np.float32), np.full(genes, 2 * LONE_LEVEL, np.float32)
    return Evidence(LONE_DEPTH, floor, ceiling, weights / np.float32(LONE_LEVEL), np.zeros(types, np.float32))


def evidence_in(sample: QuerySample, weights: np.ndarray, organs: np.ndarray) -> Evidence:
    """Each gene is scaled by its highest level in a neighbourhood. Unlike a z-score, that ignores how common it is."""
    depth = typical_depth(sample.block.totals)
    levels = sample.means(log_scaled(sample.block.counts, depth, sample.block.totals))
    sizes = np.bincount(sample.groups, minlength=len(levels)).astype(np.float32)[:, None]
    # A neighbourhood of a cell or two can be high by chance.
    low, high = np.quantile(levels, OFF_QUANTILE, axis=0), (levels * sizes / (sizes + 1)).max(axis=0)
    floor = (high - AMBIENT).clip(min=0)
    slopes = weights / (high - floor + NOISE)[:, None]
    # Of two types with the same markers, one that should lack a gene would otherwise never lead.
    twinned = (_shared(weights) * (1 - np.eye(weights.shape[1], dtype=np.float32))).max(axis=1) ** 4
    lacking = -LACKING * twinned * ((high - np.maximum(low, floor)).clip(min=0) @ slopes.clip(max=0))
    evidence = Evidence(depth, floor, np.full_like(floor, np.inf), slopes, lacking)
    pooled = sample.pooled(evidence)
    shift = -_backgrounds(pooled)
    if (organs >= 0).any():
        shift -= _handicaps(pooled + shift, organs)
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


def _handicaps(evidence: np.ndarray, organs: np.ndarray) -> np.ndarray:
    """A pancreatic duct cell has a bile duct cell's markers, and only the cells beside it tell which it is."""
    bound = organs >= 0
    lead = leads(evidence, np.where(bound, organs, -1 - np.arange(len(organs))))
    supported = organs[bound & (lead >= min(ORGAN_LEAD, lead[bound].max()))]
    return np.float32(ORGAN_HANDICAP) * (bound & ~np.isin(organs, supported))
