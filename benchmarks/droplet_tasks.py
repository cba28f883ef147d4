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


def with_ambient(adata: AnnData, seed: int) -> tuple[AnnData, AnnData, np.ndarray]:
    """The clean cells with their types, the same with ambient RNA and without labels, and each one's ambient share."""
    if "hashing" in adata.obs:
        adata = adata[adata.obs["hashing"] == "Singlet"]
    types = adata.obs["cell_type"].astype(str)
    clean, rng = adata[types.map(types.value_counts()) >= 30].copy(), np.random.default_rng(seed)
    depths = totals(clean.X, 1)
    added = rng.poisson(depths * rng.gamma(3, 0.15 / 3, len(depths)))
    return clean, _data(clean.X + soup(totals(clean.X, 0), added, rng), clean), added / (depths + added)


def ambient_scores(clean: AnnData, before: csr_matrix, after: csr_matrix | np.ndarray) -> dict[str, float]:
    """How much of the error is left, how much of the markers is kept, and the error in genes that all types share."""
    members = csr_matrix(pd.get_dummies(clean.obs["cell_type"].astype(str)).to_numpy(np.float32).T)

    def levels(values: csr_matrix | np.ndarray) -> np.ndarray:
        sums = csr_matrix(members @ values).toarray().astype(float)
        return np.log1p(1e4 * sums / sums.sum(axis=1, keepdims=True))

    truth, before, after = levels(clean.X), levels(before), levels(after)
    kept = []
    for row, own in enumerate(truth):
        markers = np.argsort(np.delete(truth, row, axis=0).max(axis=0) - own)[:10]
        kept.append(after[row, markers].sum() / own[markers].sum())
    shared = (truth.min(axis=0) > 0.5) & (np.ptp(truth, axis=0) < 0.7)
    return {
        "left": np.square(np.maximum(after - truth, 0)).sum() / np.square(np.maximum(before - truth, 0)).sum(),
        "markers_kept": min(kept),
        "shared_error": np.abs(after - truth)[:, shared].mean(),
    }


def with_empty_droplets(adata: AnnData, seed: int) -> tuple[AnnData, np.ndarray]:
    """The cells, 300 of them again at 250 counts, and 60,000 draws from their pooled counts. Gives each row's kind."""
    rng, depths, pooled = np.random.default_rng(seed), totals(adata.X, 1), totals(adata.X, 0)
    chosen = rng.choice(adata.n_obs, 300, replace=False)
    kinds = {
        "cells": adata.X,
        "cells of 250": thinned(adata.X[chosen], np.minimum(1, 250 / depths[chosen]), rng),
        "droplets of 400": soup(pooled, np.full(300, 400), rng),
        "droplets": soup(pooled, rng.lognormal(np.log(30), 0.8, 59_700).astype(int), rng),
    }
    sizes = [counts.shape[0] for counts in kinds.values()]
    return _data(vstack(list(kinds.values()), format="csr"), adata), np.repeat(list(kinds), sizes)
