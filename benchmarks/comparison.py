"""What `compare` finds where there is nothing, where a change was planted, and in real cells.

python benchmarks/comparison.py --data DIR [--seeds N] [--only nothing power agreement]
"""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import scanpy
from anndata import AnnData
from scipy.sparse import csr_matrix
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from suite import load

import denota
from denota.analysis.graph import leiden, merged, neighbour_graph

RUNS = 5
"""A clustering's own seed moves its agreement by several points, so one says little."""


def one_type(data: Path) -> np.ndarray:
    return load(data, "pbmc3k:cell_type=CD4 T").X.toarray()


def negative_binomial(real: np.ndarray, rng: np.random.Generator, planted: np.ndarray | None = None) -> np.ndarray:
    """Cells with the mean profile of `real`, at depths that vary about sevenfold. `planted` genes double in a fifth."""
    means = real.mean(axis=0) * rng.lognormal(0, 0.5, (len(real), 1))
    if planted is not None:
        means[: len(real) // 5, planted] *= 2
    return rng.poisson(means * rng.gamma(5, 0.2, means.shape))


def denoised(counts: np.ndarray, seed: int) -> AnnData:
    adata = AnnData(csr_matrix(counts, dtype=np.float32))
    adata.var_names = [f"gene{number}" for number in range(adata.n_vars)]
    with warnings.catch_warnings(action="ignore", category=denota.DenotaWarning):  # that denoising does not help
        denota.denoise(adata, seed=seed)
    return adata


def significant(comparison) -> set[str]:
    return set(comparison.markers.query("p_adj < 0.05")["gene"])


def nothing(data: Path, seed: int) -> Iterator[dict]:
    real, rng = one_type(data), np.random.default_rng(seed)
    for name, counts in {"shuffled": rng.permuted(real, axis=0), "one type": negative_binomial(real, rng)}.items():
        adata = denoised(counts, seed)
        for resolution in (0.8, 3):
            found = denota.compare(adata, resolution=resolution, seed=seed)
            yield {
                "cells": name,
                "resolution": resolution,
                "clusters": "{original}, {denoised}".format(**found.clusters.nunique()),
                "genes": len(significant(found)),
                "no structure": "no structure was found" in found.verdict[0],
            }


def power(data: Path, seed: int) -> Iterator[dict]:
    real, rng = one_type(data), np.random.default_rng(seed)
    for least_mean in (0.2, 0.5, 1):
        genes = rng.choice(np.flatnonzero(real.mean(axis=0) >= least_mean), 30, replace=False)
        adata = denoised(negative_binomial(real, rng, genes), seed)
        adata.obs["planted"] = np.arange(adata.n_obs) < adata.n_obs // 5
        planted = set(adata.var_names[genes])
        for groupby in (None, "planted"):
            found = significant(denota.compare(adata, groupby=groupby, seed=seed))
            yield {
                "genes": f"30 with a mean of {least_mean} or more",
                "groups": "given" if groupby else "clusters",
                "found": len(found & planted),
                "others": len(found - planted),
            }


def tutorial_components(values: csr_matrix | np.ndarray) -> np.ndarray:
    """Principal components as in scanpy's tutorial: of the matrix's own variable genes, standardised."""
    cells = AnnData(values.copy())
    scanpy.pp.normalize_total(cells, target_sum=1e4)
    scanpy.pp.log1p(cells)
    scanpy.pp.highly_variable_genes(cells, n_top_genes=2000, subset=True)
    return scanpy.pp.pca(scanpy.pp.scale(csr_matrix(cells.X).toarray(), max_value=10), 30, svd_solver="randomized")


def by_joining(scores: np.ndarray, count: int) -> list:
    graph = neighbour_graph(scores)
    return [merged(leiden(graph, 1.6, run), scores, count) for run in range(RUNS)]


def by_resolution(scores: np.ndarray, count: int) -> list:
    """Leiden at a resolution that gives `count` clusters, or as near to that as the graph allows."""
    graph, runs = neighbour_graph(scores), []
    for run in range(RUNS):
        low, high, tried = 1e-3, 1e2, []
        while len(tried) < 14 and not (tried and len(tried[-1].categories) == count):
            resolution = (low * high) ** 0.5
            tried.append(leiden(graph, resolution, run))
            low, high = (resolution, high) if len(tried[-1].categories) < count else (low, resolution)
        runs.append(min(tried, key=lambda clusters: abs(len(clusters.categories) - count)))
    return runs


def by_k_means(scores: np.ndarray, count: int) -> list:
    return [KMeans(count, n_init=5, random_state=run).fit_predict(scores) for run in range(RUNS)]


def agreement(data: Path, seed: int) -> Iterator[dict]:
    for name in ("pbmc3k", "baron_human", "kang_2800"):
        adata = load(data, name)
        denota.denoise(adata, seed=seed)
        found, types = denota.compare(adata, seed=seed), adata.obs["cell_type"]
        markers = " ".join(sorted(significant(found) & {"MS4A1", "LYZ", "NKG7"})) if name == "pbmc3k" else ""
        own = found.scores.values()
        tutorial = [tutorial_components(values) for values in (adata.X, adata.layers["denoised"])]
        trials = [
            ("compare", own, by_joining, found.clusters["original_equal"].nunique()),
            ("resolution", own, by_resolution, types.nunique()),
            ("k-means", own, by_k_means, types.nunique()),
            ("tutorial, joined", tutorial, by_joining, types.nunique()),
            ("tutorial, resolution", tutorial, by_resolution, types.nunique()),
        ]
        for recipe, spaces, cluster, count in trials:
            before, after = (
                np.mean([adjusted_rand_score(types, run) for run in cluster(scores, count)]) for scores in spaces
            )
            yield {
                "data": name,
                "recipe": recipe,
                "clusters": count,
                "before": before,
                "after": after,
                "found": markers,
            }


def main() -> None:
    checks = {check.__name__: check for check in (nothing, power, agreement)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--only", nargs="+", choices=checks, default=list(checks))
    arguments = parser.parse_args()
    for name in arguments.only:
        rows = [{"seed": seed} | row for seed in range(arguments.seeds) for row in checks[name](arguments.data, seed)]
        print(f"\n{name}\n{pd.DataFrame(rows).to_string(index=False, float_format='{:.3f}'.format)}", flush=True)


if __name__ == "__main__":
    main()
