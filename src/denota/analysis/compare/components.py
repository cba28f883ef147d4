"""Variable genes and principal components, by scanpy's recipe, in a form that can place further cells."""

from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from denota.cells.arithmetic import principal_axes, scaled
from denota.cells.matrix import spans

Values: TypeAlias = csr_matrix | np.ndarray
"""Cells by genes: sparse as observed, dense as denoised."""

VARIABLE_GENES, MEAN_BINS = 2000, 20
BLOCK_CELLS = 1024
DEPTH = 10_000
"""The total of a normalised cell."""


@dataclass(eq=False)
class Moments:
    """Of each gene, over the blocks of normalised cells that were added."""

    cells: int
    sums: np.ndarray
    squares: np.ndarray

    @classmethod
    def empty(cls, genes: int) -> Self:
        return cls(0, np.zeros(genes), np.zeros(genes))

    def add(self, values: Values) -> None:
        self.cells += values.shape[0]
        self.sums += np.ravel(values.sum(axis=0))
        self.squares += np.ravel((values.power(2) if isinstance(values, csr_matrix) else np.square(values)).sum(axis=0))

    def variable_genes(self) -> np.ndarray:
        means = self.sums / self.cells
        return _most_dispersed(means, self.squares / self.cells - means**2)


def variable_genes(counts: csr_matrix) -> np.ndarray:
    moments = Moments.empty(counts.shape[1])
    for rows in spans(counts.shape[0], BLOCK_CELLS):
        moments.add(scaled(counts[rows], DEPTH))
    return moments.variable_genes()


def _most_dispersed(means: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """The positions of the genes that vary most for their mean: scanpy's default, which needs the matrix in memory."""
    if len(means) <= VARIABLE_GENES:
        return np.arange(len(means))
    dispersions = pd.Series(np.log(np.where(variances > 0, variances, np.nan) / np.maximum(means, 1e-12)))
    bins = dispersions.groupby(pd.cut(np.log1p(means), MEAN_BINS, labels=False))
    scores = ((dispersions - bins.transform("mean")) / bins.transform("std")).mask(bins.transform("size") == 1, 1)
    return np.sort(np.argsort(-scores.fillna(-np.inf).to_numpy(), kind="stable")[:VARIABLE_GENES])


@dataclass(frozen=True, eq=False)
class Components:
    genes: np.ndarray
    depth: float
    centre: np.ndarray
    loadings: np.ndarray
    """(genes, components)."""
    variance: np.ndarray
    """Each component's share."""
    scores: np.ndarray
    """(cells, components), of the cells that they were found on."""

    def project(self, normalised: Values) -> np.ndarray:
        """The scores of further cells, given over `genes`."""
        return (dense_logs(normalised, self.depth) - self.centre) @ self.loadings

    def table(self, names: pd.Index, top: int = 5) -> pd.DataFrame:
        order = names.to_numpy()[self.genes][np.argsort(-self.loadings, axis=0)].astype(str)
        return pd.DataFrame(
            {
                "component": np.arange(len(self.variance)) + 1,
                "variance": self.variance,
                "positive": [", ".join(genes) for genes in order[:top].T],
                "negative": [", ".join(genes) for genes in order[::-1][:top].T],
            }
        )


def find_components(normalised: Values, genes: np.ndarray, depths: np.ndarray, count: int) -> Components:
    """Principal components of log(1 + x) of cells given over `genes`, at the typical one of their `depths`.

    Genes are not standardised. That would give a rare gene's noise, or the faintest trace that a denoiser left in it,
    the weight of a marker, and hides groups that differ in a few dozen genes.
    """
    values = dense_logs(normalised, depth := typical_depth(depths))
    centre = values.mean(axis=0)
    values -= centre
    axes = principal_axes(values, min(count, min(values.shape) - 1))
    axes *= np.where(axes.max(axis=0) >= -axes.min(axis=0), 1, -1)  # the gene that weighs most is positive
    scores = values @ axes
    variance = np.square(scores).sum(axis=0) / max(np.vecdot(values, values).sum(), 1e-12)
    return Components(genes, depth, centre, axes, variance, scores)


def typical_depth(depths: np.ndarray) -> float:
    """The median, up to `DEPTH`: at the depth of read counts, a logarithm would leave little but the zeros."""
    return float(np.clip(np.median(depths), 1, DEPTH))


def dense_logs(normalised: Values, depth: float) -> np.ndarray:
    values = normalised * np.float32(depth / DEPTH)
    return values.log1p().toarray() if isinstance(values, csr_matrix) else np.log1p(values, out=values)
