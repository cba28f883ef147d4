"""`contrast`: agreement with limma and edgeR, false findings, power, and cost.

Usage: python benchmarks/contrast.py DATA_FOLDER {agreement,null,power,speed,million} [--peers-python PYTHON]
"""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
from large import whole_process, write_large
from scipy.sparse import csr_matrix, vstack
from suite import load

import denota

PEERS = Path(__file__).parent / "peers"
KANG = {"labels": "cell_type", "condition": "condition", "sample": "batch"}
SHARES = np.array([0.3, 0.2, 0.15, 0.12, 0.1, 0.06, 0.05, 0.02])


def agreement(arguments: argparse.Namespace, scratch: Path) -> None:
    """Correlations on the paired pseudobulks of kang_2800. The peers filter and normalise the genes themselves."""
    result = denota.contrast(load(arguments.data, "kang_2800"), **KANG)
    print("ISG15 responds in", (result.genes.query("gene == 'ISG15'")["p_adj"] < 0.05).sum(), "types")
    rows = []
    for label in result.types.query("note == '' and paired")["label"]:
        bulks = result.pseudobulks[result.pseudobulks.obs["label"] == label]
        bulks.to_df().T.to_csv(scratch / "counts.csv")
        bulks.obs.assign(inside=bulks.obs["condition"] == "stim").to_csv(scratch / "samples.csv")
        files = [scratch / "counts.csv", scratch / "samples.csv", "~sample+inside", scratch / "peer.csv"]
        subprocess.run(["Rscript", PEERS / "contrast_limma.R", *files, "filter"], check=True)
        both = result.genes[result.genes["label"] == label].merge(pd.read_csv(scratch / "peer.csv"))
        row = {"label": label, "genes": len(both)}
        for peer in ("limma", "edger"):
            row[f"{peer} fold"] = both["log2_fold"].corr(both[f"{peer}_fold"])
            row[f"{peer} log p"] = np.log(both["p"]).corr(np.log(both[f"{peer}_p"]))
        rows.append(row)
    print(pd.DataFrame(rows).round(3).to_string(index=False))


def simulated(seed: int, cells: int, spread: float, halved: int | None = None, genes: int = 1) -> anndata.AnnData:
    """Twelve samples of about `cells` cells, six in each condition. Shares differ between them by `spread` (log)."""
    rng = np.random.default_rng(seed)
    profiles = rng.lognormal(-1, 1.3, genes) * rng.lognormal(0, 0.4, (len(SHARES), genes))
    parts, facts = [], []
    for sample in range(12):
        shares = SHARES * rng.lognormal(0, spread, len(SHARES))
        if halved is not None and sample < 6:
            shares[halved] /= 2
        types = rng.choice(len(SHARES), int(cells * rng.lognormal(0, 0.4)), p=shares / shares.sum())
        means = (profiles * rng.lognormal(0, 0.2, genes) * rng.lognormal(0, 0.1, profiles.shape))[types]
        parts.append(csr_matrix(rng.poisson(means * rng.lognormal(0, 0.4, (len(types), 1))) + (genes == 1), dtype="f"))
        facts.append(pd.DataFrame({"cell_type": types, "batch": sample, "condition": "ba"[sample >= 6]}))
    return anndata.AnnData(vstack(parts, "csr"), pd.concat(facts, ignore_index=True).rename(str))


def findings(data: anndata.AnnData) -> dict[str, bool]:
    result = denota.contrast(data, **KANG, scale="counts")
    return {name: (getattr(result, name)["p_adj"] < 0.05).any() for name in ("genes", "abundance")}


def null(arguments: argparse.Namespace, scratch: Path) -> None:
    """The share of runs that report anything, where there is nothing to report."""

    def report(name: str, runs: list[dict[str, bool]]) -> None:
        print(f"{name}, {len(runs)} runs:", pd.DataFrame(runs).mean().round(3).to_dict(), flush=True)

    for spec in ("kang_2800:condition=ctrl", "kang_2800:condition=stim", "kang_ctrl_12k"):
        data, runs = load(arguments.data, spec), []
        first, *others = data.obs["batch"].unique()
        for chosen in itertools.combinations(others, (len(others) - 1) // 2):
            data.obs["condition"] = data.obs["batch"].isin([first, *chosen])
            runs.append(findings(data))
        report(f"{spec}, every even split of the donors", runs)
    data, runs = load(arguments.data, "kang_2800:condition=ctrl"), []
    for seed in range(40):
        data.obs["condition"] = np.random.default_rng(seed).integers(2, size=data.n_obs)
        runs.append(findings(data))
    report("kang_2800:condition=ctrl, each donor's cells split at random (paired)", runs)
    report("simulated samples", [findings(simulated(seed, 200, 0.2, genes=500)) for seed in range(100)])


def power(arguments: argparse.Namespace, scratch: Path) -> None:
    """How often a type is found that is halved in six of twelve samples."""
    for cells, spread, halved in itertools.product((500, 2000), (0.2, 0.3), (1, 4, 6)):
        runs = [denota.contrast(simulated(seed, cells, spread, halved), **KANG, scale="counts") for seed in range(50)]
        found = np.mean([run.abundance["p_adj"][halved] < 0.05 for run in runs])
        print(f"{cells} cells a sample, spread {spread}, share {SHARES[halved]}: {found:.2f}", flush=True)


def speed(arguments: argparse.Namespace, scratch: Path) -> None:
    """All of `denota.contrast` from cells in memory, against PyDESeq2's tests of the same pseudobulks and genes."""
    data, contrast = load(arguments.data, "kang_2800"), denota.contrast
    started = time.perf_counter()
    result = contrast(data, **KANG)
    print(f"denota: {time.perf_counter() - started:.2f} s")
    tested = result.genes.dropna().groupby("label")["gene"]
    result.pseudobulks.uns["genes"] = {label: list(genes) for label, genes in tested}
    result.pseudobulks.write_h5ad(scratch / "bulks.h5ad")
    peer = whole_process(arguments.peers_python, PEERS / "contrast_pydeseq2.py", scratch / "bulks.h5ad")
    print(f"PyDESeq2: {float(peer.printed[-1]):.1f} s")


def million(arguments: argparse.Namespace, scratch: Path) -> None:
    """The whole command, with its report, on a million cells of 100 donors in two conditions."""
    path = scratch / "million.h5ad"
    write_large(load(arguments.data, "kang_2800"), 1_000_000, path)
    with h5py.File(path, "r+") as file:
        obs, sample = anndata.io.read_elem(file["obs"]), np.arange(1_000_000) // 5000
        anndata.io.write_elem(file, "obs", obs.assign(batch=sample // 2, condition=sample % 2))
    os.sync()  # or the command would be timed while the file is still being written
    flags = [part for name, value in KANG.items() for part in (f"--{name}", value)]
    cost = whole_process(sys.executable, "-m", "denota", "contrast", path, *flags, "-o", scratch / "out")
    print(f"{cost.seconds:.1f} s, {cost.gigabytes:.2f} GB")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (agreement, null, power, speed, million)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--peers-python", default=sys.executable, help="a Python that has pydeseq2")
    given = parser.parse_args()
    warnings.simplefilter("ignore", denota.DenotaWarning)
    with tempfile.TemporaryDirectory() as folder:
        parts[given.part](given, Path(folder))
