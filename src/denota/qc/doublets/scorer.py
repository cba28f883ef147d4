"""Fitting the doublet classifier to a sample of cells, and turning its output into a probability.

The classifier estimates the log of the density of artificial doublets over that of the observed cells. Singlets thin
out steadily as that rises, while doublets gather at a high value. The cells beyond what the singlets' tail explains
measure how common doublets are, and so set the prior odds: data without doublets gets hardly any calls.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy.sparse import csr_matrix
from scipy.special import expit

from denota.cells.arithmetic import cell_totals, scaled, with_values
from denota.cells.matrix import spans, take_columns
from denota.qc.clusters import variable_genes
from denota.qc.doublets.classifier import Classifier
from denota.qc.doublets.features import Features

CALL = 0.5
"""A cell with a higher score is called a doublet."""
FEWEST_CELLS, FEWEST_GENES = 100, 20
ARTIFICIAL = 8000
ALIKE = 0.25
"""The share of random pairs that is dropped as too alike. Such doublets look like deep cells, and do little harm."""
LEAST_KEPT = 0.4
"""Each cell of an artificial doublet keeps from this share to all of its molecules: real ones are not twice as deep."""
DEEPEST_GUESS = 100_000
"""Where depth is lost, a cell's smallest value is taken as one count, up to this many in all."""
SINGLET_TAIL = 0.75
"""Without doublets, the cells with a log ratio above 1 are about this share of those between 0 and 1."""
# The log ratio at which a cell is as likely a doublet as not, by the share of cells in excess of that tail.
EXCESS, EVEN_ODDS = (0.012, 0.05), (2.4, 1.2)
STEEPNESS = 1.5
"""Observed doublets train the classifier as negative examples, which flattens its output by about this factor."""
BORROWED_CELLS = 1000
"""A sample's excess counts the study's as this many cells of its own."""
CHUNK_ROWS = 512
"""Dense rows that are worked on at once: few enough to stay in the processor's cache."""


@dataclass(frozen=True, eq=False)
class _Reader:
    """From a block to whole counts of the variable genes, and library sizes."""

    genes: np.ndarray
    depth_known: bool

    def __call__(self, counts: csr_matrix) -> tuple[csr_matrix, np.ndarray]:
        if not self.depth_known:
            counts = _as_counts(counts)
        chosen = take_columns(counts, self.genes)
        np.rint(chosen.data, out=chosen.data)  # artificial doublets are whole, and must not be known by that
        return chosen, np.maximum(cell_totals(counts), 1)


def _as_counts(values: csr_matrix) -> csr_matrix:
    inverses = with_values(values, 1 / np.where(values.data > 0, values.data, np.inf))
    units = 1 / np.maximum(inverses.max(axis=1).toarray().ravel(), 1e-20)
    return scaled(values, sizes=np.maximum(units, cell_totals(values) / DEEPEST_GUESS))


@dataclass(frozen=True, eq=False)
class _Ratio:
    """From chosen genes and library sizes to the log ratio."""

    features: Features
    centre: np.ndarray
    spread: np.ndarray
    classifier: Classifier

    def __call__(self, chosen: csr_matrix, depths: np.ndarray) -> np.ndarray:
        return self.classifier((_describe(self.features, chosen.toarray(), depths) - self.centre) / self.spread)


@dataclass(frozen=True, eq=False)
class DoubletScorer:
    """A pure function from a block and its cells' sample codes to each cell's probability of being a doublet."""

    reader: _Reader | None = None
    ratio: _Ratio | None = None
    """None where there were too few cells or genes to learn from. Every score is then 0."""
    threshold: float = 0.0
    """The log ratio that gets a score of one half."""
    thresholds: dict[int, float] = field(default_factory=dict)
    """By sample code. Other samples have the study's."""

    @property
    def warnings(self) -> tuple[str, ...]:
        line = f"Doublets were not scored: that needs at least {FEWEST_CELLS} cells and {FEWEST_GENES} genes."
        return (line,) if self.ratio is None else ()

    def __call__(self, counts: csr_matrix, samples: np.ndarray | None = None) -> np.ndarray:
        if self.reader is None or self.ratio is None or not counts.shape[0]:
            return np.zeros(counts.shape[0], np.float32)
        thresholds = np.array(self.threshold)
        if samples is not None:
            codes, positions = np.unique(samples, return_inverse=True)
            thresholds = np.array([self.thresholds.get(code, self.threshold) for code in codes.tolist()])[positions]
        scores = expit(STEEPNESS * (self.ratio(*self.reader(counts)) - thresholds))
        return np.where(cell_totals(counts) > 0, scores, 0).astype(np.float32)


def fit_doublets(
    counts: csr_matrix, samples: np.ndarray | None = None, *, seed: int = 0, depth_known: bool = True
) -> DoubletScorer:
    """Learn from a sample of cells over all genes. Artificial doublets join cells of one sample."""
    rng = np.random.default_rng(seed)
    samples = np.zeros(counts.shape[0], int) if samples is None else np.asarray(samples)
    if not (filled := cell_totals(counts) > 0).all():
        counts, samples = counts[filled], samples[filled]
    if counts.shape[0] < FEWEST_CELLS or counts.shape[1] < FEWEST_GENES:
        return DoubletScorer()
    reader = _Reader(variable_genes(counts), depth_known)
    chosen, depths = reader(counts)
    dense = chosen.toarray()
    features = Features.fit(dense, depths, rng)
    observed = _describe(features, dense, depths)
    n_components = len(features.spreads)
    first, second = _pairs(observed[:, :n_components] * features.spreads, samples, rng)
    if len(first) < FEWEST_CELLS:
        return DoubletScorer()
    artificial = _artificial(features, *_shares(chosen, depths, rng), first, second)
    centre, spread = observed.mean(axis=0), np.maximum(observed.std(axis=0), 0.01)
    spread[:n_components] = 1
    observed, artificial = (observed - centre) / spread, (artificial - centre) / spread
    classifier = Classifier.fit(observed, artificial, rng)
    ratio = _Ratio(features, centre, spread, classifier)
    return DoubletScorer(reader, ratio, *_thresholds(classifier(observed), samples))


def _describe(features: Features, counts: np.ndarray, depths: np.ndarray) -> np.ndarray:
    likelihoods = counts @ features.log_profiles
    return np.vstack([features(counts[r], depths[r], likelihoods[r]) for r in spans(len(counts), CHUNK_ROWS)])


def _pairs(points: np.ndarray, samples: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Random pairs of cells of one sample, without the most alike."""
    order = np.argsort(samples, kind="stable")
    first = rng.integers(len(points), size=round(ARTIFICIAL / (1 - ALIKE)))
    starts, stops = (np.searchsorted(samples[order], samples[first], side) for side in ("left", "right"))
    second = order[rng.integers(starts, stops)]
    distances = np.square(points[first] - points[second]).sum(axis=1)
    unlike = distances > np.quantile(distances, ALIKE)
    return first[unlike], second[unlike]


def _shares(chosen: csr_matrix, depths: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """What each cell brings to a doublet: dense counts, and a library size."""
    kept = rng.uniform(LEAST_KEPT, 1, len(depths)).astype(np.float32)
    # A binomial draw would take a fifth of the whole fit. This has its mean, nearly its variance, and is exact for 1.
    values, shares = chosen.data, np.repeat(kept, np.diff(chosen.indptr))
    jitter, rounding = rng.random((2, len(values)), np.float32)
    widths = np.sqrt(12 * np.maximum(values - 1, 0) * shares * (1 - shares))
    thinned = with_values(chosen, np.floor(values * shares + widths * (jitter - 0.5) + rounding).clip(0, values))
    return thinned.toarray(), np.maximum(cell_totals(thinned) + kept * (depths - cell_totals(chosen)), 1)


def _artificial(
    features: Features, counts: np.ndarray, depths: np.ndarray, first: np.ndarray, second: np.ndarray
) -> np.ndarray:
    likelihoods, parts = counts @ features.log_profiles, []
    for rows in spans(len(first), CHUNK_ROWS):
        parts.append(
            features(*(values[first[rows]] + values[second[rows]] for values in (counts, depths, likelihoods)))
        )
    return np.vstack(parts)


def _thresholds(ratios: np.ndarray, samples: np.ndarray) -> tuple[float, dict[int, float]]:
    """For the study and for each sample, from the log ratios of the observed cells."""
    excess = np.select([ratios > 1, ratios > 0], [1, -SINGLET_TAIL])
    codes, positions, sizes = np.unique(samples, return_inverse=True, return_counts=True)
    by_sample = (np.bincount(positions, excess) + BORROWED_CELLS * excess.mean()) / (sizes + BORROWED_CELLS)
    study, *thresholds = np.interp([excess.mean(), *by_sample], EXCESS, EVEN_ODDS).tolist()
    return study, dict(zip(codes.tolist(), thresholds, strict=True))
