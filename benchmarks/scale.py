"""Time and memory of whole processes, without the report.

    python benchmarks/scale.py peers    --data DIR --peers-python PATH    beside CellTypist and actinn-jax
    python benchmarks/scale.py million  --data DIR
    python benchmarks/scale.py commands --data DIR                        every command and function, small and large
    python benchmarks/scale.py formats  --data DIR                        annotate from each format

Large inputs are four fifths of the cells of kang_2800, resampled and thinned. Accuracy is on the other fifth.
"""

import argparse
import gzip
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
import suite
from large import whole_process, write_large
from scipy.io import mmwrite

DENOTA = (sys.executable, "-m", "denota")
QUIET = ("--no-report", "--force")
PEERS = Path(__file__).parent / "peers" / "annotators.py"


class Bench:
    def __init__(self, data, folder):
        self.folder, self.small, self.model = folder, data / "kang_2800.h5ad", folder / "model.denota"
        real = suite.load(data, "kang_2800")
        self.real, held_out = real[real.obs["fold"] != 0].copy(), real[real.obs["fold"] == 0].copy()
        self.held_out, self.truth = folder / "held_out.h5ad", held_out.obs["cell_type"].to_numpy(str)
        held_out.X = held_out.X.toarray()  # a CellTypist model trained without centring fails on sparse values
        suite.unlabelled(held_out).write_h5ad(self.held_out)

    def large(self, cells):
        path = self.folder / f"{cells}.h5ad"
        if not path.exists():
            write_large(self.real, cells, path)
        return path

    def train(self, reference):
        return *DENOTA, "train", reference, "--labels", "cell_type", "-o", self.model, *QUIET

    def annotate(self, query):
        return *DENOTA, "annotate", query, "--model", self.model, "-o", self.folder / "annotated", *QUIET

    def accuracy(self, command, table, column):
        whole_process(*command)
        print(
            f"    accuracy on held-out real cells {np.mean(pd.read_csv(table)[column] == self.truth):.3f}", flush=True
        )


def measure(name, command):
    cost = whole_process(*command)
    print(f"{name}: {cost.seconds:.2f} s, {cost.gigabytes:.2f} GB", flush=True)


def peers(bench, options):
    large, table = bench.large(100_000), bench.folder / "peer.csv"
    measure("denota train", bench.train(large))
    bench.accuracy(bench.annotate(bench.held_out), bench.folder / "annotated" / "cells.csv", "best_guess")
    measure("denota annotate", bench.annotate(large))
    celltypist, actinn = ((options.peers_python, PEERS, peer) for peer in ("celltypist", "actinn-jax"))
    pickled, saved = bench.folder / "celltypist.pkl", bench.folder / "actinn"
    measure("celltypist train, mini-batch SGD on sparse values", (*celltypist, "train", large, pickled, "--fastest"))
    bench.accuracy((*celltypist, "annotate", bench.held_out, pickled, table), table, "predicted_labels")
    for name, peer, model in [("actinn-jax", actinn, saved), ("celltypist", celltypist, pickled)]:
        whole_process(*peer, "train", bench.small, model)
        measure(f"{name} annotate", (*peer, "annotate", large, model, table))


def million(bench, options):
    large = bench.large(1_000_000)
    measure("denota train", bench.train(large))
    measure("denota annotate", bench.annotate(large))


def commands(bench, options):
    measure("--help", (*DENOTA, "--help"))
    measure("demo, with its reports", (*DENOTA, "demo", "-o", bench.folder / "demo"))
    out, denoised = bench.folder / "out", bench.folder / "denoised.h5ad"
    for data in (bench.small, bench.large(20_000)):
        print(data.name)
        measure("  inspect", (*DENOTA, "inspect", data))
        measure("  train", bench.train(data))
        measure("  annotate", bench.annotate(data))
        measure("  annotate, with the report", (*bench.annotate(data)[:-2], "--force"))
        measure("  denoise", (*DENOTA, "denoise", data, "-o", denoised, *QUIET))
        measure("  compare", (*DENOTA, "compare", denoised, "--groupby", "cell_type", "-o", out / "compare", *QUIET))
        measure("  evaluate", (*DENOTA, "evaluate", data, "--labels", "cell_type", "-o", out / "evaluate", *QUIET))
        functions(data, bench.model)


def functions(path, saved):
    import denota

    def timed(name, function, *arguments, **keywords):
        started = time.perf_counter()
        result = function(*arguments, **keywords)
        print(f"  {name}: {time.perf_counter() - started:.2f} s", flush=True)
        return result

    adata = timed("denota.read", denota.read, path)
    timed("Annotator.fit", denota.Annotator().fit, adata, "cell_type")
    model = timed("denota.load", denota.load, saved)
    timed("Annotator.predict", model.predict, adata)
    timed("denota.annotate", denota.annotate, adata, model)
    timed("denota.denoise", denota.denoise, adata)
    timed("denota.compare", denota.compare, adata, groupby="cell_type")
    timed("denota.evaluate", denota.evaluate, adata, "cell_type")


def formats(bench, options):
    whole_process(*bench.train(bench.small))
    for cells in (1_000, 10_000):
        folder = bench.folder / str(cells)
        for path in write_formats(anndata.read_h5ad(bench.large(cells)), folder):
            measure(f"{cells:,} cells, {path.name}", bench.annotate(path))
        shutil.rmtree(folder)


def write_formats(adata, folder):
    tenx, counts = folder / "10x_folder", adata.X.astype(np.int32)
    tenx.mkdir(parents=True)
    genes, barcodes = adata.var_names.to_numpy("S"), adata.obs_names.to_numpy("S")
    adata.write_h5ad(folder / "csr.h5ad")
    adata.write_h5ad(folder / "gzip.h5ad", compression="gzip")
    adata.write_zarr(folder / "store.zarr")
    anndata.AnnData(adata.X.tocsc(), adata.obs, adata.var).write_h5ad(folder / "csc.h5ad")
    with gzip.open(tenx / "matrix.mtx.gz", "wb", compresslevel=1) as file:
        mmwrite(file, counts.T)
    (tenx / "genes.tsv").write_bytes(b"\n".join(genes))
    (tenx / "barcodes.tsv").write_bytes(b"\n".join(barcodes))
    with h5py.File(folder / "10x.h5", "w") as file:
        arrays = {"data": counts.data, "indices": counts.indices, "indptr": counts.indptr, "shape": counts.shape[::-1]}
        for name, array in (arrays | {"barcodes": barcodes, "genes": genes, "gene_names": genes}).items():
            file.create_dataset(f"GRCh38/{name}", data=array, compression="gzip")
    dense = counts.T.astype(np.int16).toarray()
    with h5py.File(folder / "data.loom", "w") as file:
        file.create_dataset("matrix", data=dense, chunks=(64, 64), compression="gzip", compression_opts=2)
        file["row_attrs/Gene"], file["col_attrs/CellID"] = genes, barcodes
    words = np.arange(dense.max() + 1).astype("S").astype(object)
    with (folder / "table.csv").open("wb") as file:
        file.write(b",".join([b"", *barcodes]) + b"\n")
        file.writelines(b",".join([gene, *words[row]]) + b"\n" for gene, row in zip(genes, dense, strict=True))
    if shutil.which("Rscript"):
        script = """m <- as(Matrix::readMM(gzfile("matrix.mtx.gz")), "CsparseMatrix")
            dimnames(m) <- list(readLines("genes.tsv"), readLines("barcodes.tsv")); saveRDS(m, "../matrix.rds")"""
        subprocess.run(["Rscript", "-e", script.replace("\n", ";")], cwd=tenx, check=True, capture_output=True)
    return sorted(folder.iterdir())


if __name__ == "__main__":
    parts = {part.__name__: part for part in (peers, million, commands, formats)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--peers-python", help="the Python that has CellTypist and actinn-jax")
    parser.add_argument("--scratch", type=Path, help="where large files go for a while")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.scratch) as folder:
        bench = Bench(options.data, Path(folder))
        for part in options.parts:
            parts[part](bench, options)
