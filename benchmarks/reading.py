"""How fast denota reads, beside pandas and beside the cost of the bytes alone.

    python benchmarks/reading.py --data DIR [--cells 200000] [--scratch FOLDER] [--only csv|stores|files]

Large inputs are real cells of pbmc3k, resampled and thinned. Each figure is taken in a process of its own.
"""

import argparse
import multiprocessing
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
from large import barcodes, resampled, write_large

from denota.cells.genes.matching import match_genes
from denota.io.reading import open_cells

SCATTERED = 4000


def write_csv(real: anndata.AnnData, cells: int, path: Path) -> None:
    real, names, rng = real[:, :10_000].copy(), barcodes(cells), np.random.default_rng(0)
    with path.open("w") as file:
        print("", *real.var_names, sep=",", file=file)
        for start in range(0, cells, 1000):
            for name, row in zip(
                names[start:], resampled(real, rng.integers(real.n_obs, size=1000), rng), strict=False
            ):
                fields = np.full(real.n_vars, "0", object)
                fields[row.indices] = row.data.astype(int).astype(str)
                file.write(f"{name},{','.join(fields.tolist())}\n")


def write_stores(real: anndata.AnnData, cells: int, folder: Path) -> list[Path]:
    paths = [folder / name for name in ("csr.h5ad", "gzip.h5ad", "csr.zarr", "csc.h5ad")]
    write_large(real, cells, paths[0])
    adata = anndata.read_h5ad(paths[0])
    adata.write_h5ad(paths[1], compression="gzip", compression_opts=1)
    adata.write_zarr(paths[2])
    adata.X = adata.X.tocsc()
    adata.write_h5ad(paths[3])
    return paths


def timed(action, *arguments) -> tuple[float, float]:
    """Wall and processor seconds."""
    wall, processor = time.perf_counter(), time.process_time()
    action(*arguments)
    return time.perf_counter() - wall, time.process_time() - processor


def peak_megabytes() -> float:
    # The kernel's own counter, as getrusage also remembers the parent from before the exec.
    status = Path("/proc/self/status")
    if status.exists():
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) / 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def csv_with_denota(path: Path) -> dict:
    before = peak_megabytes()
    seconds = timed(lambda: sum(block.nnz for _, block in open_cells(path).blocks()))
    return {"denota": seconds, "MB above the imports": peak_megabytes() - before}


def csv_with_pandas(path: Path) -> dict:
    before = peak_megabytes()
    return {"pandas.read_csv": timed(lambda: pd.read_csv(path, index_col=0)), "MB": peak_megabytes() - before}


def bytes_alone(path: Path) -> None:
    """Read the matrix's two long vectors with the storage library, and do nothing with them."""
    import zarr

    group = (zarr.open_group(path, mode="r") if path.is_dir() else h5py.File(path))["X"]
    for name in ("data", "indices"):
        vector = group[name]
        step = vector.chunks[0] * max(1, 4_000_000 // vector.chunks[0])
        for start in range(0, vector.shape[0], step):
            vector[start : start + step]


def store_with_denota(path: Path) -> dict:
    bytes_alone(path)  # so that all figures are from the page cache
    before, opened = peak_megabytes(), []
    figures = {"bytes alone": timed(bytes_alone, path), "open": timed(lambda: opened.append(open_cells(path)))}
    cells = opened[0]
    match = match_genes(cells.var.index[::14].tolist(), cells)
    figures["all blocks"] = timed(lambda: sum(block.nnz for _, block in cells.blocks()))
    figures["blocks, projected"] = timed(lambda: sum(match.project(block).nnz for _, block in cells.blocks()))
    figures[f"{SCATTERED} scattered"] = timed(cells.take, cells.sample(SCATTERED, seed=0))
    return figures | {"MB above the imports": peak_megabytes() - before}


def many_files(real: anndata.AnnData, data: Path, folder: Path) -> None:
    """The whole `annotate` command on 200 files of 100 cells, and on one file of those cells."""

    def denota(*arguments: object) -> float:
        command = [sys.executable, "-m", "denota", *map(str, arguments), "--no-report", "--force"]
        return timed(lambda: subprocess.run(command, check=True, capture_output=True))[0]

    write_large(real, 20_000, folder / "one.h5ad")
    whole = anndata.read_h5ad(folder / "one.h5ad")
    (folder / "many").mkdir()
    for number in range(200):
        whole[100 * number : 100 * (number + 1)].copy().write_h5ad(folder / f"many/sample{number}.h5ad")
    denota("train", data / "pbmc3k.h5ad", "--labels", "cell_type", "-o", folder / "model.denota")
    one, many = (
        denota("annotate", folder / query, "--model", folder / "model.denota", "-o", folder / "annotated")
        for query in ("one.h5ad", "many")
    )
    print(f"annotate: one file {one:.1f} s; 200 files {many:.1f} s, or {many / one:.1f} times as long")


def apart(action, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(action, *arguments).result()


def show(path: Path, figures: dict) -> None:
    parts = [
        f"{name} {value[0]:.2f} s (CPU {value[1]:.2f})" if isinstance(value, tuple) else f"{value:.0f} {name}"
        for name, value in figures.items()
    ]
    print(f"{path.name}: {'; '.join(parts)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--cells", type=int, default=200_000, help="the size of the .h5ad and zarr inputs")
    parser.add_argument("--scratch", type=Path)
    parser.add_argument("--only", choices=["csv", "stores", "files"])
    arguments = parser.parse_args()
    real = anndata.read_h5ad(arguments.data / "pbmc3k.h5ad")
    with tempfile.TemporaryDirectory(dir=arguments.scratch) as scratch:
        for cells in (2000, 20_000) if arguments.only in (None, "csv") else ():
            path = Path(scratch) / f"{cells}x10000.csv"
            write_csv(real, cells, path)
            show(path, apart(csv_with_denota, path) | (apart(csv_with_pandas, path) if cells == 2000 else {}))
        if arguments.only in (None, "stores"):
            for path in write_stores(real, arguments.cells, Path(scratch)):
                show(path, apart(store_with_denota, path))
        if arguments.only in (None, "files"):
            many_files(real, arguments.data, Path(scratch))


if __name__ == "__main__":
    main()
