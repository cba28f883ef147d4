"""Moana (Wagner and Yanai 2018), reimplemented flat: a linear SVM on principal components of smoothed counts."""

import warnings
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations, count, takewhile
from typing import Self

import numpy as np
from scipy.sparse import csr_matrix
from scipy.special import softmax

from denota.annotation.contract import Abilities, Block, Fitted, Method, Query, Reference, Scores
from denota.annotation.methods.baselines.moana_smoothing import Smoother
from denota.annotation.methods.expression import found_share, gene_shares
from denota.cells.arithmetic import cell_totals, scaled
from denota.cells.matrix import stack
from denota.errors import DenotaError
from denota.model.file import Arrays
from denota.model.runtime import Runtime
from denota.model.settings import check_ranges

ITERATIONS_PER_CELL = 100
INSIDE_MARGIN = 0.9
"""The margin is 1, within the solver's tolerance."""


@dataclass(frozen=True)
class Settings:
    neighbours: int = 1
    """Each training cell is replaced by the sum of so many."""
    components: int = 20
    nu: float = 0.02
    depth_fraction: float = 0.9
    """A query is smoothed until its median depth is this share of the reference's."""
    depth_floor: float = 500.0

    def __post_init__(self) -> None:
        check_ranges(self, under_one=["nu"])


def freeman_tukey(counts: csr_matrix, depth: float) -> csr_matrix:
    """sqrt(x) + sqrt(x+1) at `depth`, less 1: that keeps zeros zero, and centring would remove it anyway."""
    values = scaled(counts, depth)
    values.data = np.sqrt(values.data) + np.sqrt(values.data + 1) - 1
    return values


@dataclass(frozen=True, eq=False)
class Embedding:
    """Principal components of cells that are scaled to one depth."""

    depth: float
    components: np.ndarray
    """(genes, components)."""
    mean: np.ndarray

    @classmethod
    def fit(cls, counts: csr_matrix, depth: float, components: int, seed: int) -> Self:
        from sklearn.decomposition import PCA

        pca = PCA(min(components, min(counts.shape) - 1), svd_solver="arpack", random_state=seed)
        pca.fit(freeman_tukey(counts, depth))
        return cls(depth, np.ascontiguousarray(pca.components_.T, np.float32), pca.mean_.astype(np.float32))

    def __call__(self, counts: csr_matrix) -> np.ndarray:
        return freeman_tukey(counts, self.depth) @ self.components - self.mean @ self.components


def fit(reference: Reference, settings: Settings, runtime: Runtime) -> Fitted:
    counts = _smooth_reference(reference.counts(), settings, runtime.seed)
    ladder = [float(np.median(cell_totals(counts)))]
    if ladder[0] < settings.depth_floor:
        raise DenotaError(
            f"Moana needs a median of {settings.depth_floor:,.0f} counts a cell, and the reference has "
            f"{ladder[0]:,.0f}. Raise its setting `neighbours` to pool cells, or use another method."
        )
    while ladder[-1] >= settings.depth_floor:
        ladder.append(ladder[-1] / 2)
    embeddings = [Embedding.fit(counts, depth, settings.components, runtime.seed) for depth in ladder]
    arrays = {
        "share": gene_shares(counts),
        "depths": np.array(ladder),
        "components": np.stack([embedding.components for embedding in embeddings]),
        "means": np.stack([embedding.mean for embedding in embeddings]),
    }
    svm = _fit_svm(embeddings[0](counts), reference.codes, settings.nu, runtime.seed)
    return Fitted(np.arange(counts.shape[1]), arrays | svm)


def _smooth_reference(counts: csr_matrix, settings: Settings, seed: int) -> csr_matrix:
    if settings.neighbours > counts.shape[0]:
        raise DenotaError(f"Moana cannot pool {settings.neighbours:,} neighbours among {counts.shape[0]:,} cells.")
    smoother, smoothed = Smoother(counts), counts
    while smoother.size < settings.neighbours:
        embedding = Embedding.fit(smoothed, float(np.median(smoother.depths)), settings.components, seed)
        smoother.grow(embedding, min(2 * smoother.size, settings.neighbours))
        smoothed = stack(list(smoother.smoothed_pool()))
    return smoothed


def _fit_svm(embedded: np.ndarray, codes: np.ndarray, nu: float, seed: int) -> Arrays:
    """A plane for each pair of types, with every type oversampled to the largest."""
    rng, sizes = np.random.default_rng(seed), np.bincount(codes)
    members = (rng.permutation(np.flatnonzero(codes == code)) for code in range(len(sizes)))
    balanced = [embedded[np.resize(cells, sizes.max())] for cells in members]
    planes = np.column_stack([_fit_plane(first, second, nu) for first, second in combinations(balanced, 2)])
    return {"planes": planes[:-1], "offsets": planes[-1], "n_types": np.array([len(sizes)])}


def _fit_plane(first: np.ndarray, second: np.ndarray, nu: float) -> np.ndarray:
    """The normal and then the offset of a nu-SVM's plane, which is positive on the side of `first`.

    At most a share `nu` of cells may lie inside the margin. For types that overlap by more, no such plane exists and
    the solver returns noise, so `nu` is doubled until its promise is kept.
    """
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import NuSVC

    cells, sides = np.vstack([first, second]), np.repeat([1, -1], len(first))
    for share in takewhile(lambda share: share < 1, (nu * 2**step for step in count())):
        # Where there is no plane, the solver may also run on for minutes, or raise for want of a finite answer.
        with suppress(ValueError), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            svm = NuSVC(nu=share, kernel="linear", max_iter=ITERATIONS_PER_CELL * len(cells)).fit(cells, sides)
            plane = np.append(svm.coef_, svm.intercept_)
            if np.mean(sides * (cells @ plane[:-1] + plane[-1]) < INSIDE_MARGIN) <= share:
                return plane
    return np.zeros(cells.shape[1] + 1)  # the two types cannot be told apart


@dataclass(frozen=True, eq=False)
class MarginScorer:
    smoother: Smoother | None
    embedding: Embedding
    planes: np.ndarray
    offsets: np.ndarray
    n_types: int

    def __call__(self, block: Block) -> Scores:
        parts = [block.counts] if self.smoother is None else self.smoother.smooth(block.counts)
        embedded = np.concatenate([self.embedding(part) for part in parts])
        margins = embedded @ self.planes + self.offsets
        # A type that wins all its contests is the only one whose worst margin is positive.
        first, second = np.triu_indices(self.n_types, 1)
        sides = [(first == code).astype(int) - (second == code) for code in range(self.n_types)]
        worst = np.column_stack([(margins[:, side != 0] * side[side != 0]).min(axis=1) for side in sides])
        return Scores(softmax(worst, axis=1).astype(np.float32), embedded)


def prepare(arrays: Arrays, settings: Settings, query: Query, runtime: Runtime) -> MarginScorer:
    share = found_share(arrays, query.found)
    main, *helpers = (
        Embedding(depth * share, components, mean * query.found)  # a missing gene stands at its mean
        for depth, components, mean in zip(arrays["depths"], arrays["components"], arrays["means"], strict=True)
    )
    smoother = None
    if query.sample is not None and query.has_depth:
        smoother = _deepen(query.sample.counts, main.depth, helpers, settings.depth_fraction)
    return MarginScorer(smoother, main, arrays["planes"], arrays["offsets"], arrays["n_types"].item())


def _deepen(pool: csr_matrix, depth: float, helpers: list[Embedding], fraction: float) -> Smoother | None:
    """Double the neighbourhoods of the `pool` until they are about as deep as the reference's cells."""
    smoother = Smoother(pool)
    while (reached := np.median(smoother.depths)) < fraction * depth:
        if 2 * smoother.size > pool.shape[0]:
            raise DenotaError(
                f"Moana pools the query's cells up to the reference's {depth:,.0f} counts a cell, but "
                f"{pool.shape[0]:,} cells with a median of {np.median(cell_totals(pool)):,.0f} are too few for that. "
                "Use another method."
            )
        helper = next((helper for helper in helpers if fraction * helper.depth <= reached), helpers[-1])
        smoother.grow(helper, 2 * smoother.size)
    return smoother if smoother.size > 1 else None


METHOD = Method(
    Settings,
    fit,
    prepare,
    "Shallow cells are summed with their neighbours, scaled to the reference's depth and Freeman-Tukey transformed.",
    Abilities(per_cell=False, adapts=True, embeds=True),
)
