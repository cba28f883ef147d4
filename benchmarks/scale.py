"""Time and memory of whole processes, without the report.

    python benchmarks/scale.py peers    --data DIR --peers-python PATH    beside CellTypist and actinn-jax
    python benchmarks/scale.py million  --data DIR
    python benchmarks/scale.py commands --data DIR                        every command and function, small and large
    python benchmarks/scale.py formats  --data DIR                        annotate from each format

Large inputs are four fifths of the cells of kang_2800, resampled and thinned. Accuracy is on the other fifth.
"""

import argparse
import gzip
import json
import shutil
import subprocess
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
import suite
from large import whole_process, write_large
from no_reference import top_markers, type_means
from scipy.io import mmwrite

import denota
from denota.cells.arithmetic import log_scaled, scaled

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
    """On a study of eight donors in two conditions, in a file that is not compressed."""
    measure("--help", (*DENOTA, "--help"))
    measure("demo, with its reports", (*DENOTA, "demo", "-o", bench.folder / "demo"))
    files = {"markers": bench.folder / "markers.json", "profiles": bench.folder / "profiles.csv"}
    files["markers"].write_text(json.dumps(top_markers(type_means(bench.real, lambda x: log_scaled(x, 1e4)))))
    type_means(bench.real, lambda x: scaled(x, 1e6)).to_csv(files["profiles"])
    rows = {}
    for cells in options.cells:
        data = bench.folder / f"study_{cells}.h5ad"
        write_large(bench.real, cells, data, ["cell_type", "batch", "condition"])
        for name, command in every_command(bench, data, **files).items():
            cost = whole_process(*DENOTA, *command)
            rows.setdefault(name, {})[cells] = f"{cost.seconds:.1f} s, {cost.gigabytes:.1f} GB"
            print(f"{cells:,} cells, {name}: {rows[name][cells]}", flush=True)
        for name, seconds in every_function(data, bench.model):
            rows.setdefault(name, {})[cells] = f"{seconds:.1f} s"
        data.unlink()
    print(pd.DataFrame(rows).T.to_string())


def every_command(bench, data, markers, profiles):
    labels, model, denoised = ("--labels", "cell_type"), ("--model", bench.model), bench.folder / "denoised.h5ad"

    def command(name, *options, report=False):
        return name, *options, "-o", bench.folder / name, *(["--force"] if report else QUIET)

    return {
        "inspect": ("inspect", data),
        "qc": command("qc", data),
        "train": ("train", data, *labels, "-o", bench.model, *QUIET),
        "annotate": command("annotate", data, *model),
        "annotate, with the report": command("annotate", data, *model, report=True),
        "annotate --h5ad": command("annotate", data, *model, "--h5ad"),
        "annotate --clusters auto": command("annotate", data, *model, "--clusters", "auto"),
        "annotate, built-in model": command("annotate", data),
        "annotate --markers": command("annotate", data, "--markers", markers),
        "annotate --profiles": command("annotate", data, "--profiles", profiles),
        "denoise --remove-ambient": ("denoise", data, "--remove-ambient", "-o", denoised, *QUIET),
        "denoise": ("denoise", data, "-o", denoised, *QUIET),
        "compare": command("compare", denoised, "--groupby", "cell_type"),
        "contrast": command("contrast", data, *labels, "--condition", "condition", "--sample", "batch"),
        "evaluate": command("evaluate", data, *labels),
    }


def every_function(path, saved):
    """With the cells in memory, and the libraries imported."""
    import_module("torch")
    adata, model = denota.read(path), denota.load(saved)
    functions = {
        "denota.read": lambda: denota.read(path),
        "denota.qc": lambda: denota.qc(adata),
        "Annotator.fit": lambda: denota.Annotator().fit(adata, "cell_type"),
        "Annotator.predict": lambda: model.predict(adata),
        "denota.annotate": lambda: denota.annotate(adata, model),
        "denota.contrast": lambda: denota.contrast(adata, labels="cell_type", condition="condition", sample="batch"),
        "denota.evaluate": lambda: denota.evaluate(adata, "cell_type"),
        "denota.denoise": lambda: denota.denoise(adata),
        "denota.compare": lambda: denota.compare(adata, groupby="cell_type"),
    }
    for name, function in functions.items():
        started = time.perf_counter()
        function()
        yield name, time.perf_counter() - started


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
    parser.add_argument("--cells", type=int, nargs="+", default=[2_000, 20_000, 100_000], help="for `commands`")
    parser.add_argument("--scratch", type=Path, help="where large files go for a while")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.scratch) as folder:
        bench = Bench(options.data, Path(folder))
        for part in options.parts:
            parts[part](bench, options)
