"""How well and how fast denota denoises, beside MAGIC and scVI.

    python benchmarks/denoising.py scores --data DIR [--seeds 0 1 2] [--method M] [--peers magic scvi]
    python benchmarks/denoising.py safety --data DIR
    python benchmarks/denoising.py speed  --data DIR [--peers magic scvi]
    python benchmarks/denoising.py large  --data DIR [--cells 20000] [--peers magic scvi]

`safety` checks the defaults on a knocked-out gene, empty droplets and a rare gene.
`speed` times training and denoising on the suite, without imports and files. `large` times whole processes on cells of
pbmc3k that were resampled and thinned. scVI takes minutes a data set, and over an hour for `scores`.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from denoising_scores import OTHERS, Denoise, bits, leaks, mixture_error, protein_agreement, thin
from large import whole_process, write_large
from scipy.sparse import csr_matrix, vstack
from suite import load, tasks

import denota
from denota.cells.arithmetic import gene_totals
from denota.denoising.contract import Block
from denota.denoising.evidence import assessment
from denota.denoising.inputs.sampling import split_cells
from denota.model.runtime import Runtime

PEER = Path(__file__).parent / "peers" / "denoisers.py"


def with_denota(adata: anndata.AnnData, method: str = "denota", seed: int = 0) -> np.ndarray:
    return denota.Denoiser(method, seed=seed).fit(adata).transform(adata)


def without_structure(adata: anndata.AnnData) -> np.ndarray:
    """The baseline of denota's evidence: each cell's counts, shrunk towards the pooled profile."""
    block = Block(csr_matrix(adata.X, dtype=np.float32), np.zeros(adata.n_obs, int))
    split, pooled = split_cells(block, 1, 0, umis=True), gene_totals(block.counts)
    expect = assessment.without_structure(split.sample, pooled[split.genes] / pooled.sum(), Runtime(0, "cpu", False))
    means = np.zeros(adata.shape, np.float32)
    means[:, split.genes] = expect(split.whole)
    return means


def with_peer(adata: anndata.AnnData, peer: str, python: Path, folder: Path) -> np.ndarray:
    adata.write_h5ad(folder / "counts.h5ad")
    whole_process(python, PEER, peer, folder / "counts.h5ad", folder / "peer.h5ad")
    return anndata.read_h5ad(folder / "peer.h5ad").layers["denoised"]


def score(denoise: Denoise, data: Path) -> dict[str, float]:
    suite = {name: bits(denoise, data, name) for name in tasks(data)["denoise"]}
    return {
        **suite,
        "mean bits": np.mean(list(suite.values())),
        "protein agreement": protein_agreement(denoise, data),
        "mixture error": mixture_error(denoise, data),
        **leaks(denoise, data),
        **{name: bits(denoise, data, name) for name in OTHERS},
        "mixture error, rnamix_sortseq": mixture_error(denoise, data, "rnamix_sortseq"),
    }


def scores(options: argparse.Namespace, folder: Path) -> pd.DataFrame:
    methods = {f"seed {seed}": partial(with_denota, method=options.method, seed=seed) for seed in options.seeds}
    methods["no structure"] = without_structure
    for peer in options.peers:
        methods[peer] = partial(with_peer, peer=peer, python=options.peers_python, folder=folder)
    return pd.DataFrame({name: score(denoise, options.data) for name, denoise in methods.items()})


def safety(options: argparse.Namespace, folder: Path) -> pd.DataFrame:
    real, rng = load(options.data, "pbmc3k"), np.random.default_rng(0)
    counts, second = real.X.toarray(), np.arange(real.n_obs) % 2 == 1
    out, halved = real.var_names.get_indexer(["CD52", "LDHB"])
    counts[second, out], counts[second, halved] = 0, rng.binomial(counts[second, halved].astype(int), 0.5)
    means = with_denota(anndata.AnnData(csr_matrix(counts), real.obs[[]].assign(sample=np.where(second, "b", "a"))))
    rows = {"knocked-out gene, over the other sample": means[second, out].mean() / means[~second, out].mean()}
    for name, values in {"observed": counts, "denoised": means}.items():
        rows[f"fold change of a halved gene, {name}"] = values[~second, halved].mean() / values[second, halved].mean()

    model = denota.Denoiser().fit(real)
    filtered, pooled = model.transform(real), np.ravel(real.X.sum(axis=0)) / real.X.sum()
    depths = rng.lognormal(np.log(40), 0.8, 60_000).astype(int) + 1
    molecules = np.repeat(np.arange(len(depths)), depths), rng.choice(len(pooled), depths.sum(), p=pooled)
    empty = csr_matrix((np.ones(depths.sum(), np.float32), molecules), (len(depths), len(pooled)))
    raw = with_denota(anndata.AnnData(vstack([real.X, empty], format="csr"), var=real.var))[: real.n_obs]
    rows["with empty droplets: mean absolute change, over the mean"] = abs(raw - filtered).mean() / filtered.mean()
    rows |= {f"{gene} is supported": model.evidence_.supported[gene] for gene in ("FOXP3", "IL2RA", "MS4A1", "PPBP")}
    return pd.Series(rows, dtype=float).to_frame("pbmc3k")


def speed(options: argparse.Namespace, folder: Path) -> pd.DataFrame:
    with_denota(load(options.data, "ding_dropseq"))  # imports
    rows, counts = {}, folder / "counts.h5ad"
    for name in tasks(options.data)["denoise"]:
        given, _ = thin(load(options.data, name), 0.9)
        start = time.perf_counter()
        with_denota(given)
        rows[name] = {"denota": time.perf_counter() - start}
        given.write_h5ad(counts)
        for peer in options.peers:
            cost = whole_process(options.peers_python, PEER, peer, counts, folder / "peer.h5ad")
            rows[name][peer] = float(cost.printed[-1])
    table = pd.DataFrame(rows).T
    return pd.concat([table, table.mean().to_frame("mean").T])


def _large(options: argparse.Namespace, folder: Path) -> Iterator[tuple[str, float]]:
    counts, output = folder / "counts.h5ad", folder / "out.h5ad"
    write_large(load(options.data, "pbmc3k"), options.cells, counts)
    commands = {"denota": (sys.executable, "-m", "denota", "denoise", counts, "-o", output, "--no-report")}
    commands |= {peer: (options.peers_python, PEER, peer, counts, output) for peer in options.peers}
    for name, command in commands.items():
        yield from zip((f"{name} seconds", f"{name} GB"), whole_process(*command), strict=False)
        output.unlink()


def large(options: argparse.Namespace, folder: Path) -> pd.DataFrame:
    return pd.DataFrame({f"{options.cells:,} cells": dict(_large(options, folder))})


def main() -> None:
    parts = {"scores": scores, "safety": safety, "speed": speed, "large": large}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--method", default="denota")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--cells", type=int, default=20_000)
    parser.add_argument("--peers", nargs="+", choices=["magic", "scvi"], default=[], help="see peers/README.md")
    parser.add_argument("--peers-python", default=sys.executable, help="the Python that has them, if not this one")
    parser.add_argument("--scratch", type=Path, help="where large files go for a while")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.scratch) as folder:
        print(parts[options.part](options, Path(folder)).round(5).to_string())


if __name__ == "__main__":
    main()
