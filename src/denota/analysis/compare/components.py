"""Variable genes and principal components, as scanpy finds them, in a form that can place further cells."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd
import scanpy
from scipy.sparse import csr_matrix

from denota.analysis.graph import nearest

Values: TypeAlias = csr_matrix | np.ndarray
"""Cells by genes: sparse as observed, dense as denoised."""

VARIABLE_GENES = 2000
SELECTION_CELLS = 4000
"""Variable genes are chosen on at most this many cells, because scanpy makes copies of them."""
DEPTH = 10_000
"""The total of a normalised cell."""


def logged(values: Values) -> Values:
    return values.log1p() if isinstance(values, csr_matrix) else np.log1p(values)


def variable_genes(normalised: Values) -> np.ndarray:
    """The positions of the genes that vary most for their mean."""
    if normalised.shape[1] <= VARIABLE_GENES:
        return np.arange(normalised.shape[1])
    rows = np.linspace(0, normalised.shape[0] - 1, min(normalised.shape[0], SELECTION_CELLS)).round().astype(int)
    cells = scanpy.AnnData(logged(normalised[rows]))
    scanpy.pp.highly_variable_genes(cells, n_top_genes=VARIABLE_GENES)
    return np.flatnonzero(cells.var["highly_variable"])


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

    def nearest_cells(self, normalised: Values, count: int = 15) -> np.ndarray:
        """For each further cell, the nearest of those that the components were found on."""
        centred = _dense_logs(normalised, self.genes, self.depth) - self.centre
        return nearest(self.scores, count, centred @ self.loadings)[1]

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


def find_components(normalised: Values, genes: np.ndarray, depths: np.ndarray, count: int, seed: int) -> Components:
    """Principal components of log(1 + x) of the `genes`, at the typical one of the cells' `depths`.

    Genes are not standardised. That would give a rare gene's noise, or the faintest trace that a denoiser left in it,
    the weight of a marker, and hides groups that differ in a few dozen genes.
    """
    values = _dense_logs(normalised, genes, depth := typical_depth(depths))
    values -= (centre := values.mean(axis=0))
    with np.errstate(invalid="ignore"):  # identical cells have no variance to share out
        _, axes, variance, _ = scanpy.pp.pca(
            values, min(count, min(values.shape) - 1), svd_solver="randomized", random_state=seed, return_info=True
        )
    return Components(genes, depth, centre, axes.T, np.nan_to_num(variance), values @ axes.T)


def typical_depth(depths: np.ndarray) -> float:
    """The median, up to `DEPTH`: at the depth of read counts, a logarithm would leave little but the zeros."""
    return float(np.clip(np.median(depths), 1, DEPTH))


def _dense_logs(normalised: Values, genes: np.ndarray, depth: float) -> np.ndarray:
    values = logged(normalised[:, genes] * np.float32(depth / DEPTH))
    return values.toarray() if isinstance(values, csr_matrix) else values
