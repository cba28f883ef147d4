"""Time and memory at an atlas's size: a million simulated cells of 500 types in 25 classes.

python benchmarks/atlas.py FOLDER
"""

import argparse
import sys
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
from large import PART, barcodes, whole_process
from scipy.sparse import csr_matrix

GENES, DEPTH, SISTERS = 10_000, 600, 20
DISTINCT_PARTS = 5
"""Later parts of a file repeat these, which makes no difference to the cost."""


def profiles(types: int) -> np.ndarray:
    """Each type's cumulative shares. A class raises 150 genes, and a type 40 more."""
    rng = np.random.default_rng(0)
    levels = np.tile(rng.lognormal(0, 1.2, GENES), (types, 1))
    for first in range(0, types, SISTERS):
        levels[first : first + SISTERS, rng.choice(GENES, 150, replace=False)] *= 8
    for level in levels:
        level[rng.choice(GENES, 40, replace=False)] *= 12
    return levels.cumsum(axis=1) / levels.sum(axis=1, keepdims=True)


def draw(cumulative: np.ndarray, codes: np.ndarray, rng: np.random.Generator) -> csr_matrix:
    depths = rng.lognormal(np.log(DEPTH), 0.3, len(codes)).astype(int)
    genes = [cumulative[code, :-1].searchsorted(rng.random(depth)) for code, depth in zip(codes, depths, strict=True)]
    counts = csr_matrix(
        (np.ones(depths.sum(), np.float32), np.concatenate(genes), np.r_[0, depths.cumsum()]), (len(codes), GENES)
    )
    counts.sum_duplicates()
    return counts


def write(path: Path, cells: int, types: int) -> None:
    rng, cumulative = np.random.default_rng(1), profiles(types)
    codes = np.resize(rng.integers(types, size=DISTINCT_PARTS * PART), cells)
    columns = {"cell_type": ("type", codes), "class": ("class", codes // SISTERS)}
    obs = {name: pd.Categorical(of).rename_categories(f"{word} {{}}".format) for name, (word, of) in columns.items()}
    var = pd.DataFrame(index=[f"GEN{gene}X" for gene in range(GENES)])
    anndata.AnnData(obs=pd.DataFrame(obs, barcodes(cells)), var=var).write_h5ad(path)
    parts = [draw(cumulative, codes[start : start + PART], rng) for start in range(0, cells, PART)[:DISTINCT_PARTS]]
    with h5py.File(path, "r+") as file:
        anndata.io.write_elem(file, "X", parts[0])
        for start in range(PART, cells, PART):
            anndata.io.sparse_dataset(file["X"]).append(parts[start // PART % DISTINCT_PARTS][: cells - start])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cells", type=int, default=1_000_000)
    parser.add_argument("--types", type=int, default=500)
    parser.add_argument("--only", choices=["write", "train", "annotate"])
    arguments = parser.parse_args()
    data, model, out = (arguments.folder / name for name in ("atlas.h5ad", "atlas.denota", "annotated"))
    if not data.exists():
        arguments.folder.mkdir(parents=True, exist_ok=True)
        write(data, arguments.cells, arguments.types)
    commands = {
        "train": ["train", data, "--labels", "cell_type", "--levels", "class", "-o", model],
        "annotate": ["annotate", data, "--model", model, "-o", out],
    }
    for name, command in commands.items():
        if arguments.only in (None, name):
            cost = whole_process(sys.executable, "-m", "denota", *command, "--no-report", "--force")
            print(f"{name}: {cost.seconds:.0f} s, {cost.gigabytes:.2f} GB. {cost.printed[-1]}", flush=True)


if __name__ == "__main__":
    main()
