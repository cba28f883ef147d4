"""Simulated cells with planted doublets, ambient RNA and empty droplets."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import csr_matrix, vstack
from simulated import simulate


def tissue(cells=600, *, depth=1500, seed=0):
    """Four types, each with ten markers that no other type expresses."""
    adata = simulate(cells, depth=depth, seed=seed)
    counts, owners = adata.X.toarray(), np.arange(adata.n_vars) // 10
    counts[(owners < 4) & (owners != adata.obs["cell_type"].cat.codes.to_numpy()[:, None])] = 0
    adata.X = csr_matrix(counts)
    return adata


def soup(adata, depths, seed=0):
    """Draws from the pooled profile."""
    pooled = np.asarray(adata.X.sum(axis=0), float).ravel()
    draws = np.random.default_rng(seed).multinomial(np.asarray(depths).astype(int), pooled / pooled.sum())
    return csr_matrix(draws.astype(np.float32))


def depths_of(adata):
    return np.asarray(adata.X.sum(axis=1)).ravel()


def contaminated(adata, shares, seed=0):
    adata = adata.copy()
    adata.X = adata.X + soup(adata, depths_of(adata) * shares / (1 - shares), seed)
    return adata


def doublets(adata, count, seed=0):
    """Sums of neighbouring rows, which differ in type, with three quarters of their molecules."""
    sums = (adata.X[: 2 * count : 2] + adata.X[1 : 2 * count : 2]).toarray().astype(int)
    return csr_matrix(np.random.default_rng(seed).binomial(sums, 0.75).astype(np.float32))


def stacked(like, **kinds):
    """The matrices one below the other, with their keywords in `obs["kind"]`."""
    names = np.repeat(list(kinds), [matrix.shape[0] for matrix in kinds.values()])
    obs = pd.DataFrame({"kind": pd.Categorical(names)}, index=[f"barcode{row}" for row in range(len(names))])
    return AnnData(vstack(list(kinds.values()), format="csr"), obs=obs, var=like.var[[]])
