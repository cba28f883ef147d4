"""Real data sets with planted doublets, ambient RNA and empty droplets, and the scores for finding them."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import csr_matrix, vstack


def thinned(counts: csr_matrix, share: float | np.ndarray, rng: np.random.Generator) -> csr_matrix:
    counts = csr_matrix(counts, copy=True)
    shares = np.repeat(np.broadcast_to(share, counts.shape[0]), np.diff(counts.indptr))
    counts.data = rng.binomial(np.rint(counts.data).astype(int), shares).astype(np.float32)
    counts.eliminate_zeros()
    return counts


def totals(counts: csr_matrix, axis: int) -> np.ndarray:
    return np.asarray(counts.sum(axis=axis), float).ravel()


def soup(profile: np.ndarray, depths: np.ndarray, rng: np.random.Generator) -> csr_matrix:
    """A row of molecules drawn from `profile` for each of `depths`."""
    rows = np.repeat(np.arange(len(depths)), depths)
    genes = rng.permutation(np.repeat(np.arange(len(profile)), rng.multinomial(len(rows), profile / profile.sum())))
    return csr_matrix((np.ones(len(rows), np.float32), (rows, genes)), shape=(len(depths), len(profile)))


def _data(counts: csr_matrix, like: AnnData) -> AnnData:
    return AnnData(counts, obs=pd.DataFrame(index=[f"cell{row}" for row in range(counts.shape[0])]), var=like.var[[]])


def with_doublets(adata: AnnData, seed: int) -> tuple[AnnData, np.ndarray]:
    """The data without labels, and whether each row is a doublet: by hashing if that is known, else planted."""
    if "hashing" in adata.obs:
        adata = adata[adata.obs["second_line"].astype(str) != adata.obs["cell_type"].astype(str)]
        return _data(csr_matrix(adata.X), adata), (adata.obs["hashing"] == "Doublet").to_numpy()
    rng, types = np.random.default_rng(seed), adata.obs["cell_type"].to_numpy()
    order, pairs = rng.permutation(adata.n_obs), adata.n_obs // 12
    first, second, singlets = order[:pairs], order[pairs : 2 * pairs], np.sort(order[2 * pairs :])
    differ = types[first] != types[second]
    doublets = thinned(adata.X[first[differ]] + adata.X[second[differ]], 0.75, rng)
    counts = vstack([adata.X[singlets], doublets], format="csr")
    return _data(counts, adata), np.arange(counts.shape[0]) >= len(singlets)
