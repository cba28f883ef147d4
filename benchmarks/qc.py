"""How well and how fast denota finds doublets, empty droplets and ambient RNA, beside Scrublet and DecontX.

    python benchmarks/qc.py doublets --data DIR [--seeds 0 1 2] [--peers-python PATH]
    python benchmarks/qc.py clean    --data DIR
    python benchmarks/qc.py empty    --data DIR
    python benchmarks/qc.py ambient  --data DIR [--seeds 0 1 2] [--peers-python PATH]
    python benchmarks/qc.py speed    --data DIR [--cells 20000] [--peers-python PATH]

`clean` gives the share called a doublet or empty in every data set as it is. `ambient` scores the output of
`Denoiser(remove_ambient=True)`, and beside it the denoiser on the clean counts, which no correction can be expected to
beat. `speed` times whole processes on cells of pbmc3k that were resampled and thinned.
"""

import argparse
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from droplet_tasks import ambient_scores, with_ambient, with_doublets, with_empty_droplets
from large import whole_process, write_large
from scipy.sparse import load_npz
from sklearn.metrics import average_precision_score
from suite import load, tasks

import denota

PEER = Path(__file__).parent / "peers" / "droplets.py"


def run_peer(name: str, adata: anndata.AnnData, python: Path, folder: Path) -> Path:
    adata.write_h5ad(folder / "counts.h5ad")
    whole_process(python, PEER, name, folder / "counts.h5ad", folder / "peer.npz")
    return folder / "peer.npz"


def suite(options: argparse.Namespace) -> Iterator[tuple[str, anndata.AnnData, int]]:
    for name in tasks(options.data)["droplets"]:
        adata = load(options.data, name)
        yield from ((name, adata, seed) for seed in options.seeds)


def doublets(options: argparse.Namespace, folder: Path) -> Iterator[dict]:
    for name, source, seed in suite(options):
        adata, truth = with_doublets(source, seed)
        table = denota.qc(adata, seed=seed)
        results = {"denota": (table["doublet_score"], table["doublet"].to_numpy())}
        if options.peers_python:
            with np.load(run_peer("scrublet", adata, options.peers_python, folder)) as peer:
                results["scrublet"] = peer["scores"], peer["calls"]
        for method, (scores, calls) in results.items():
            yield {
                "method": method,
                "data": name,
                "average precision": average_precision_score(truth, scores),
                "doublets called": calls[truth].mean(),
                "singlets called": calls[~truth].mean(),
            }


def clean(options: argparse.Namespace, folder: Path) -> Iterator[dict]:
    for path in sorted(options.data.glob("*.h5ad")):
        with warnings.catch_warnings(action="ignore", category=denota.DenotaWarning):
            table = denota.qc(path)
        yield {"method": "denota", "data": path.stem, **table[["doublet", "empty", "ambient"]].mean()}


def empty(options: argparse.Namespace, folder: Path) -> Iterator[dict]:
    for name, source, seed in suite(options):
        adata, kinds = with_empty_droplets(source, seed)
        yield {"method": "denota", "data": name, **denota.qc(adata, seed=seed)["empty"].groupby(kinds).mean()}


def ambient(options: argparse.Namespace, folder: Path) -> Iterator[dict]:
    for name, source, seed in suite(options):
        truth, adata, _ = with_ambient(source, seed)
        spared = anndata.AnnData(truth.X, obs=adata.obs, var=adata.var)
        results = {
            "denota": denota.Denoiser(remove_ambient=True, seed=seed).fit(adata).transform(adata),
            "denoised clean counts": denota.Denoiser(seed=seed).fit(spared).transform(spared),
        }
        if options.peers_python:
            results["decontx"] = load_npz(run_peer("decontx", adata, options.peers_python, folder))
        for method, values in results.items():
            yield {"method": method, "data": name, **ambient_scores(truth, adata.X, values)}


def speed(options: argparse.Namespace, folder: Path) -> Iterator[dict]:
    counts = folder / "large.h5ad"
    write_large(load(options.data, "pbmc3k"), options.cells, counts)
    ours = [sys.executable, "-m", "denota", "qc", counts, "--force", "-o", folder / "qc"]
    commands = {"denota": ours, "denota --no-report": [*ours, "--no-report"]}
    if options.peers_python:
        commands["scrublet"] = [options.peers_python, PEER, "scrublet", counts, folder / "peer.npz"]
    for method, command in commands.items():
        cost = whole_process(*command)
        yield {"method": method, "data": f"{options.cells:,} cells", "seconds": cost.seconds, "GB": cost.gigabytes}


def main() -> None:
    parts = {part.__name__: part for part in (doublets, clean, empty, ambient, speed)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--cells", type=int, default=20_000)
    parser.add_argument("--peers-python", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        table = pd.DataFrame(parts[options.part](options, Path(folder))).groupby(["method", "data"], sort=False).mean()
    print(table.round(4).to_string())
    print(f"\nMeans\n{table.groupby('method').mean().round(4).to_string()}")


if __name__ == "__main__":
    main()
