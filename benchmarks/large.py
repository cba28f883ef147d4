"""Large inputs, which are good for measuring speed only, and the cost of a whole process."""

import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import anndata
import h5py
import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

PART = 20_000
# A child's peak memory starts from its parent's, so a small process in between starts it and reports.
_LAUNCHER = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))"""


class Cost(NamedTuple):
    seconds: float
    gigabytes: float
    printed: list[str]


def whole_process(*command: object) -> Cost:
    """Run a command. Its messages show only if it fails."""
    for part in command:  # so that every program finds its input in the page cache
        if isinstance(part, Path) and part.is_file():
            with part.open("rb") as file:
                while file.read(2**24):
                    pass
    started = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", _LAUNCHER, *map(str, command)], capture_output=True, text=True)
    seconds = time.perf_counter() - started
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stderr}")
    *printed, peak = done.stdout.splitlines()
    return Cost(seconds, int(peak) / 1e9, printed)


def resampled(real: anndata.AnnData, rows: np.ndarray, rng: np.random.Generator) -> csr_matrix:
    """Real cells, each with a different four fifths of its molecules."""
    block = real.X[rows].astype(np.float32)
    block.data = rng.binomial(block.data.astype(np.int64), 0.8).astype(np.float32)
    block.eliminate_zeros()
    return block


def barcodes(count: int) -> list[str]:
    digits = np.random.default_rng(0).choice(4**16, count, replace=False)[:, None] >> np.arange(0, 32, 2) & 3
    return [f"{barcode}-1" for barcode in np.array(list("ACGT"))[digits].view("U16").ravel()]


def write_large(real: anndata.AnnData, cells: int, path: Path, columns: Sequence[str] = ("cell_type",)) -> None:
    """An .h5ad of resampled cells with `columns` of their obs, written in parts. After five, the parts repeat."""
    rng = np.random.default_rng(0)
    rows = np.resize(rng.integers(real.n_obs, size=5 * PART), cells)
    obs = real.obs.iloc[rows][list(columns)].set_axis(pd.Index(barcodes(cells)))
    anndata.AnnData(obs=obs, var=real.var).write_h5ad(path)
    parts = [resampled(real, rows[start : start + PART], rng) for start in range(0, min(cells, 5 * PART), PART)]
    offsets = np.int64 if parts[0].nnz * cells / PART > 2e9 else np.int32
    with h5py.File(path, "r+") as file:
        anndata.io.write_elem(file, "X", parts[0], dataset_kwargs={"indptr_dtype": offsets})
        for start in range(PART, cells, PART):
            anndata.io.sparse_dataset(file["X"]).append(parts[start // PART % 5][: cells - start])
