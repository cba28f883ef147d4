"""What `compare` finds where there is nothing, where a change was planted, and in real cells.

python benchmarks/comparison.py --data DIR [--seeds N] [--only nothing donors power agreement memory]
"""

import argparse
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import scanpy
from anndata import AnnData
from large import whole_process
from scipy.sparse import csr_matrix, vstack
from suite import load

import denota
from denota.analysis.graph import leiden, merged, neighbour_graph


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
            adata.obs["own"] = found.clusters["denoised"] if resolution < 1 else adata.obs["own"]
        adata.obs["tutorial"] = leiden(neighbour_graph(tutorial_components(adata.X)), 0.8, seed)
        adata.obs["two"] = merged(adata.obs["own"].array, adata.obsm["X_denoised"], 2)
        for column in ("own", "tutorial", "two"):
            found = denota.compare(adata, groupby=column, seed=seed)
            yield {"cells": name, "given": f"{column} clusters", "genes": len(significant(found))}


def donors(data: Path, seed: int) -> Iterator[dict]:
    """Control cells of one type, with their donors split at random."""
    adata, rng = load(data, "kang_2800:condition=ctrl"), np.random.default_rng(seed)
    adata = adata[adata.obs["cell_type"] == "CD14 Mono"].copy()
    adata.layers["denoised"] = adata.X
    for split in range(5):
        names = rng.permutation(adata.obs["batch"].unique())
        adata.obs["arm"] = adata.obs["batch"].isin(names[: len(names) // 2])
        found = {way: denota.compare(adata, groupby="arm", sample=way, seed=seed) for way in (None, False)}
        yield {"split": split, "genes": found[None].differences, "with cells as replicates": found[False].differences}


def power(data: Path, seed: int) -> Iterator[dict]:
    real, rng = one_type(data), np.random.default_rng(seed)
    for least_mean in (0.2, 0.5, 1):
        genes = rng.choice(np.flatnonzero(real.mean(axis=0) >= least_mean), 30, replace=False)
        adata = denoised(negative_binomial(real, rng, genes), seed)
        adata.obs["planted"] = np.arange(adata.n_obs) < adata.n_obs // 5
        planted = set(adata.var_names[genes])
        ways = {"clusters": {}, "given": {"groupby": "planted"}}
        for way, options in (ways | {"independent": ways["given"] | {"independent": True}}).items():
            found = significant(denota.compare(adata, seed=seed, **options))
            yield {
                "genes": f"30 with a mean of {least_mean} or more",
                "groups": way,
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


def agreement(data: Path, seed: int) -> Iterator[dict]:
    for name in ("pbmc3k", "baron_human", "kang_2800"):
        adata, row = load(data, name), {"data": name}
        denota.denoise(adata, batch="condition" if "condition" in adata.obs else None, seed=seed)
        for space in ("embedding", "components"):
            scores = denota.compare(adata, cluster_on=space, seed=seed).agreement.set_index(["against", "clustering"])
            row["observed"], row[space] = scores["ari"]["cell_type"][["original_equal", "denoised_equal"]]
        yield row


def memory(data: Path, seed: int) -> Iterator[dict]:
    """The command on 12,000 cells of about 3,000 detected genes, among 60,000 genes and 300 groups."""
    rng, groups = np.random.default_rng(seed), np.arange(12_000) // 40
    base = rng.lognormal(0, 1.5, 60_000)
    profiles = (base * np.where(rng.random(len(base)) < 0.01, 8, 1) for _ in range(300))
    counts = vstack([csr_matrix(rng.poisson(4000 * own / own.sum(), (40, len(own))), dtype="f") for own in profiles])
    adata = AnnData(counts.tocsr(), pd.DataFrame({"group": pd.Categorical(groups)}, map(str, range(len(groups)))))
    adata.var_names = [f"gene{number}" for number in range(adata.n_vars)]
    with tempfile.TemporaryDirectory() as folder:
        adata.write_h5ad(given := Path(folder) / "cells.h5ad")
        run = whole_process(
            sys.executable, "-m", "denota", "compare", given, "--groupby", "group", "-o", f"{folder}/out"
        )
    yield {"seconds": run[0], "GB": run[1]}


def main() -> None:
    checks = {check.__name__: check for check in (nothing, donors, power, agreement, memory)}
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
