"""A query's principal components, and each cell's neighbours among them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_matrix

from denota.cells.arithmetic import gene_moments, log_scaled, principal_axes
from denota.cells.matrix import spans

VARIABLE_GENES = 1500
COMPONENTS = 30
NEIGHBOURS = 15
MOST_DEPTH = 10_000
"""Reads are scaled down to this, or the logarithm would make far too much of a stray one."""
_LEAST_VARIANCE = 0.05
"""Added to each gene's before standardising, so that a gene seen in three cells does not become a component."""
_CHUNK = 512
"""Rows of a table of similarities that are held at once."""


def typical_depth(totals: np.ndarray) -> float:
    return float(np.clip(np.median(totals), 1, MOST_DEPTH))


@dataclass(frozen=True, eq=False)
class QuerySpace:
    """From counts over all of a query's genes to directions among its principal components."""

    genes: np.ndarray
    depth: float
    axes: np.ndarray
    """(genes, components), for log counts."""
    origin: np.ndarray

    @classmethod
    def fit(cls, counts: csr_matrix, totals: np.ndarray) -> Self:
        depth = typical_depth(totals)
        logged = log_scaled(counts, depth, totals)
        mean, sd = gene_moments(logged)
        genes = _variable_genes(mean, sd)
        scale = ((sd[genes] ** 2 + _LEAST_VARIANCE) ** -0.5).astype(np.float32)
        centre = mean[genes].astype(np.float32) * scale
        standard = logged[:, genes].toarray()
        standard *= scale
        standard -= centre
        axes = principal_axes(standard, min(COMPONENTS, max(2, len(standard) // 5)), rounds=3)
        return cls(genes, depth, scale[:, None] * axes, centre @ axes)

    def locate(self, counts: csr_matrix, totals: np.ndarray) -> np.ndarray:
        """Unit vectors (cells, components). A direction varies less with sequencing depth than a position does."""
        positions = log_scaled(counts[:, self.genes], self.depth, totals) @ self.axes - self.origin
        return unit_rows(positions)


def unit_rows(rows: np.ndarray) -> np.ndarray:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(min=1e-9)


def _variable_genes(mean: np.ndarray, sd: np.ndarray, bins: int = 20) -> np.ndarray:
    """The genes whose dispersion most exceeds that of genes with a like mean."""
    by_mean = np.argsort(mean, kind="stable")[np.count_nonzero(mean == 0) :]
    if len(by_mean) <= VARIABLE_GENES:
        return np.sort(by_mean)
    dispersions = np.array_split(sd[by_mean] ** 2 / mean[by_mean], bins)
    # The spread of this ratio shrinks as the mean grows, and so its excess counts for more there.
    excess = np.concatenate([part / max(np.median(part), 1e-9) - 1 for part in dispersions])
    excess *= np.minimum(mean[by_mean], 0.1) ** 0.5
    return np.sort(by_mean[np.argsort(-excess, kind="stable")[:VARIABLE_GENES]])


def neighbours(directions: np.ndarray, count: int = NEIGHBOURS) -> np.ndarray:
    """The cells (cells, count) most like each cell, itself among them. A small query gets fewer."""
    count = min(count, max(2, len(directions) // 10))
    chunks = (directions[rows] @ -directions.T for rows in spans(len(directions), _CHUNK))
    return np.concatenate([np.argpartition(distances, count - 1, axis=1)[:, :count].copy() for distances in chunks])


def averaging(near: np.ndarray) -> csr_matrix:
    """The matrix that gives each cell the mean of its `neighbours`."""
    cells, count = near.shape
    shares = np.full(near.size, 1 / count, np.float32)
    return csr_matrix((shares, near.ravel(), np.arange(cells + 1) * count), shape=(cells, cells))


def nearest(directions: np.ndarray, known: np.ndarray) -> np.ndarray:
    """For each of `directions`, the most alike among those `known`."""
    return np.concatenate([(directions[rows] @ known.T).argmax(axis=1) for rows in spans(len(directions), _CHUNK)])
