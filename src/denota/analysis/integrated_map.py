"""One map of all the samples of an annotated query.

The model's embedding sees only the reference's genes, so a finer state can be invisible in it. The query's principal
components show such states, and its batch effects too. The map is of both, after the samples are aligned.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from denota.analysis.layouts import LEAST_OF_A_GROUP, lay_out, sample_keeping_rare
from denota.analysis.umap import place_among
from denota.annotation.prediction import UNKNOWN
from denota.annotation.results import Annotation
from denota.cells.arithmetic import cell_totals, gene_moments, group_means, log_scaled, principal_axes
from denota.cells.cells import Cells
from denota.denoising.inputs.variable_genes import variable_genes
from denota.denoising.integration.atlas import Atlas

MOST_LANDMARKS = 20_000
"""Among this many, a state of one cell in a thousand has enough for an island of its own."""
VARIABLE_GENES, COMPONENTS = 2000, 25
MODEL_WEIGHT = 0.7
"""The spread of the model's embedding, against that of the components: it has a third of the variance."""
FEWEST_TO_ALIGN = 100
"""A sample with fewer of the landmarks has too few to pair, and is moved as a whole to where its types lie."""
SMALL_MAP = 5000
"""The samples of a map of so many cells mix as well when they are paired with half the cells, in half the time."""


def landmarks(annotation: Annotation, limit: int, seed: int) -> np.ndarray:
    """The positions of at most `limit` cells, with some of each label, each novel group and each status."""
    columns = [name for name in ("label", "novel_group") if name in annotation.cells]
    groups = annotation.cells.groupby(columns, observed=True, dropna=False).ngroup().to_numpy()
    statuses = pd.factorize(annotation.cells["status"], use_na_sentinel=False)[0]
    # Topping up each status of each label would crowd the map with doubtful cells.
    is_rare = np.bincount(statuses) * limit < LEAST_OF_A_GROUP * len(statuses)
    is_named = (annotation.cells["label"] != UNKNOWN).to_numpy()  # novel groups keep their own places
    return sample_keeping_rare(np.where(is_rare[statuses] & is_named, -1 - statuses, groups), limit, seed)


def model_points(annotation: Annotation, rows: np.ndarray) -> np.ndarray:
    """The cells at `rows` as the model sees them: in its embedding, or else by their types' probabilities."""
    if annotation.embedding is not None:
        return annotation.embedding[rows]
    if annotation.probabilities is not None:
        return np.sqrt(annotation.probabilities.iloc[rows].to_numpy())
    guesses = annotation.cells["best_guess"].astype("category")
    return np.eye(len(guesses.cat.categories), dtype=np.float32)[guesses.cat.codes.iloc[rows]]


@dataclass(frozen=True, eq=False)
class _Features:
    """The model's view of a cell beside its principal components, each scaled to its share of the variance."""

    annotation: Annotation
    depth: float
    axes: np.ndarray
    """(genes, components), zero for a gene that is not variable."""
    model_scale: float

    @classmethod
    def fit(cls, annotation: Annotation, rows: np.ndarray, counts: csr_matrix) -> Self:
        depth = max(1.0, float(np.median(cell_totals(counts))))
        genes = variable_genes(counts, VARIABLE_GENES)
        logged = log_scaled(counts, depth)[:, genes]
        found = principal_axes(logged, COMPONENTS, gene_moments(logged)[0].astype(np.float32))
        axes = np.zeros((counts.shape[1], found.shape[1]), np.float32)
        axes[genes] = found / _spread(logged @ found)
        return cls(annotation, depth, axes, MODEL_WEIGHT / _spread(model_points(annotation, rows)))

    def __call__(self, rows: np.ndarray, counts: csr_matrix) -> np.ndarray:
        parts = [self.model_scale * model_points(self.annotation, rows), log_scaled(counts, self.depth) @ self.axes]
        return np.hstack(parts, dtype=np.float32)


def _spread(points: np.ndarray) -> float:
    return float(np.sqrt(points.var(axis=0).sum())) or 1.0


@dataclass(frozen=True, eq=False)
class _Alignment:
    offsets: np.ndarray
    """(samples, dimensions), zero but for the small samples."""
    batches: np.ndarray
    """Each sample's place in the atlas, where the small ones are one."""
    atlas: Atlas | None

    @classmethod
    def fit(cls, points: np.ndarray, samples: np.ndarray, n_samples: int, types: np.ndarray, seed: int) -> Self:
        is_small = np.bincount(samples, minlength=n_samples) < FEWEST_TO_ALIGN
        residuals = points - group_means(points, types, types.max() + 1)[types]
        offsets = group_means(residuals, samples, n_samples) * is_small[:, None]
        batches = pd.factorize(np.where(is_small, -1, np.arange(n_samples)))[0]
        if not batches.any():
            return cls(offsets, batches, None)
        thinning = 2 if len(points) <= SMALL_MAP else 1
        atlas, _ = Atlas.of(points - offsets[samples], batches[samples], batches.max() + 1, seed, thinning=thinning)
        return cls(offsets, batches, atlas)

    def __call__(self, points: np.ndarray, samples: np.ndarray) -> np.ndarray:
        points = points - self.offsets[samples]
        return points if self.atlas is None else self.atlas.place(points, self.batches[samples])


@dataclass(frozen=True, eq=False)
class IntegratedSpace:
    """The space that the map is a UMAP of, fitted to some landmarks."""

    points: np.ndarray
    """Of the landmarks."""
    features: _Features
    alignment: _Alignment
    samples: np.ndarray
    """A code for each cell of the query."""

    @classmethod
    def fit(cls, annotation: Annotation, query: Cells, rows: np.ndarray, seed: int) -> Self:
        cells, counts = annotation.cells, query.take(rows)
        samples = (
            pd.factorize(cells["sample"], use_na_sentinel=False)[0] if "sample" in cells else np.zeros(len(cells), int)
        )
        features = _Features.fit(annotation, rows, counts)
        points, types = features(rows, counts), pd.factorize(cells["best_guess"].iloc[rows])[0]
        alignment = _Alignment.fit(points, samples[rows], samples.max() + 1, types, seed)
        return cls(alignment(points, samples[rows]), features, alignment, samples)

    def __call__(self, rows: range, counts: csr_matrix) -> np.ndarray:
        return self.alignment(self.features(np.asarray(rows), counts), self.samples[rows.start : rows.stop])


def without_droplets(annotation: Annotation) -> np.ndarray:
    """The positions of the cells worth showing. In a raw matrix, those with too few counts would swamp the rest."""
    is_judged = (annotation.cells["status"] != "low_counts").to_numpy()
    return np.flatnonzero(is_judged) if 0 < is_judged.mean() < 0.5 else np.arange(len(is_judged))


def map_every_cell(annotation: Annotation, query: Cells, seed: int) -> np.ndarray:
    """A UMAP (cells, 2) of any number of cells. The landmarks are laid out, and the rest placed among them."""
    kept = without_droplets(annotation)
    rows = kept[landmarks(replace(annotation, cells=annotation.cells.iloc[kept]), MOST_LANDMARKS, seed)]
    space = IntegratedSpace.fit(annotation, query, rows, seed)
    laid_out = lay_out(space.points, "umap", seed)[1].astype(np.float32)
    if len(rows) == query.n_cells:
        return laid_out
    points = np.empty((query.n_cells, space.points.shape[1]), np.float32)
    for span, counts in query.blocks():
        points[span.start : span.stop] = space(span, counts)
    places = place_among(points, space.points, laid_out)
    places[rows] = laid_out
    return places
