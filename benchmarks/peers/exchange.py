"""How a task reaches a peer's process, in Python or R, and how its labels come back.

A task is a folder. For the reference and the query it holds `NAME.mtx` (cells by genes) and `NAME.genes`, and for the
reference alone `reference.types`. A file `model` may name a trained model in the reference's place. The process reads
the folder's path from its input, writes `labels.csv` there, and prints `seconds N`: its time for normalising, fitting
and predicting, without imports and files.
"""

import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from scipy.io import mmread, mmwrite
from scipy.sparse import csr_matrix

IN_R = ("singler", "singler-wilcox", "seurat")


class Peer:
    """Stands in for a fitted `denota.Annotator`, so that the same code scores both."""

    def __init__(self, name, python, reference=None, model=None):
        self.name, self.python, self.reference, self.model = name, python, reference, model
        self.types_ = [] if reference is None else np.unique(reference.obs["cell_type"].to_numpy(str))

    def predict(self, query):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            _write(folder / "query", query)
            if self.model:
                (folder / "model").write_text(str(self.model))
            else:
                _write(folder / "reference", self.reference)
                (folder / "reference.types").write_text("".join(f"{it}\n" for it in self.reference.obs["cell_type"]))
            seconds = self._run(folder)
            table = pd.read_csv(folder / "labels.csv", dtype={"best_guess": str, "label": str})
        table = table.reindex(columns=["best_guess", "label", "confidence", "novelty"]).set_axis(query.obs_names)
        table["label"] = table["best_guess"].where(table["label"].isna(), table["label"])
        table["status"] = np.where(table["label"] == "Unknown", "unknown", "ok")
        table.attrs["seconds"] = seconds
        return table

    def _run(self, folder):
        process = _process(self.name, self.python)
        print(folder, file=process.stdin, flush=True)
        for line in process.stdout:
            if line.startswith("seconds "):
                return float(line.split()[1])
        sys.exit(f"{self.name} failed. benchmarks/peers/README.md says what it needs.")


@cache
def _process(name, python):
    """One process serves all of a peer's tasks, and ends with ours."""
    here = Path(__file__).parent
    program = ["Rscript", here / "annotators.R"] if name in IN_R else [python, here / "annotators.py"]
    return subprocess.Popen([*program, name, "serve"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def _write(stem, adata):
    mmwrite(stem.with_suffix(".mtx"), csr_matrix(adata.X, dtype=np.float32), symmetry="general")
    stem.with_suffix(".genes").write_text("".join(f"{gene}\n" for gene in adata.var_names))


def _read(stem):
    adata = anndata.AnnData(csr_matrix(mmread(stem.with_suffix(".mtx")), dtype=np.float32))
    adata.var_names = stem.with_suffix(".genes").read_text().splitlines()
    return adata


def serve(peer):
    """The peer's side. Its `predict` gives `best_guess`, and any of `label`, `confidence` and `novelty` that it has."""
    for line in sys.stdin:
        folder = Path(line.strip())
        query, trained = _read(folder / "query"), folder / "model"
        if trained.exists():
            make, source = peer.load, trained.read_text()
        else:
            make, source = peer.fit, _read(folder / "reference")
            source.obs["cell_type"] = (folder / "reference.types").read_text().splitlines()
        started = time.perf_counter()
        labels = peer.predict(make(source), query)
        seconds = time.perf_counter() - started
        pd.DataFrame(labels).to_csv(folder / "labels.csv", index=False)
        print(f"\nseconds {seconds}", flush=True)
