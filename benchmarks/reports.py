"""What a report adds to `annotate`, and what its integrated map keeps.

Usage: python benchmarks/reports.py DATA_FOLDER {speed,map}
"""

import argparse
import sys
import tempfile
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.io import read_elem, write_elem
from large import whole_process, write_large
from scipy.sparse import csr_matrix
from suite import load

import denota
from denota.analysis.integrated_map import map_every_cell
from denota.analysis.layouts import umap
from denota.analysis.neighbours import nearest
from denota.io.reading import open_cells

RUNS = 2
# A reference, a query with finer types than the reference's classes, its samples, and a type to plant a state in.
MAPS = [
    ("pbmc3k", "kang_2800", ["condition"], "CD4 T"),
    ("pbmc3k", "kang_2800", ["condition", "batch"], "CD4 T"),
    ("pbmc_chemistries:batch=3pv2", "pbmc_chemistries:batch!=3pv2", ["batch"], None),
    ("baron_human:batch=human1", "baron_human:batch!=human1", ["batch"], "alpha"),
    ("tms_liver:batch=OLD", "tms_liver", ["batch"], None),
    ("tumour_t_cells:cohort=MSK", "tumour_t_cells:cohort!=MSK", ["batch"], None),
]
CLASSES = {
    "alpha|beta|delta|gamma|epsilon": "endocrine",
    "acinar|ductal": "exocrine",
    "Mono|DC": "myeloid",
    " T|NK": "T/NK",
}


def speed(data: Path, scratch: Path) -> None:
    """The best of a few runs on 20,000 resampled cells."""
    for reference, query, samples in [
        ("pbmc3k", "kang_2800", 1),
        ("pbmc3k", "kang_2800", 16),
        ("worm_neurons", "worm_neurons", 1),
    ]:
        denota.Annotator().fit(load(data, reference), "cell_type").save(model := scratch / f"{reference}.denota")
        write_large(load(data, query), 20_000, cells := scratch / "cells.h5ad")
        if samples > 1:
            with h5py.File(cells, "r+") as file:
                obs, sample = read_elem(file["obs"]), np.arange(20_000) * samples // 20_000
                write_elem(file, "obs", obs.assign(sample=pd.Categorical(sample), condition=sample % 2))
        command = [
            sys.executable,
            "-m",
            "denota",
            "annotate",
            cells,
            "--model",
            model,
            "-o",
            scratch / "out",
            "--force",
        ]
        without, with_report = (
            min(whole_process(*command, *flags).seconds for _ in range(RUNS)) for flags in (["--no-report"], [])
        )
        times = f"{without:.1f} s, and {with_report:.1f} s with the report"
        print(f"{query}, {samples} sample(s): {times}: {with_report / without:.2f} times")


def with_a_state(query: AnnData, within: str) -> np.ndarray:
    """Raise 40 random genes eightfold in three tenths of one type. Gives the types, with `state` among them."""
    rng, counts, own = np.random.default_rng(0), query.X.toarray(), (query.obs["cell_type"] == within).to_numpy()
    means, changed = counts[own].mean(axis=0), own & (rng.random(len(own)) < 0.3)
    genes = rng.choice(np.flatnonzero((means > 0.05) & (means < 1)), 40, replace=False)
    counts[np.ix_(changed, genes)] += rng.poisson(7 * means[genes], (changed.sum(), 40))
    query.X = csr_matrix(counts)
    return np.where(changed, "state", query.obs["cell_type"].astype(str))


def scores(places: np.ndarray, types: np.ndarray, samples: np.ndarray) -> str:
    """Among 15 neighbours, the share from other samples against that expected, and the share of the cell's own type."""
    near, common = nearest(places, 15)[1], pd.Series(types).value_counts() >= 20
    own = pd.Series((types[near] == types[:, None]).mean(axis=1)).groupby(types).mean()
    other = pd.Series((samples[near] != samples[:, None]).mean(axis=1)).groupby(types).mean()
    mixing = (other / (1 - (pd.crosstab(types, samples, normalize="index") ** 2).sum(axis=1))).clip(upper=1)
    return f"mixing {mixing[common].mean():.2f}, types {own[common].mean():.2f}, state {own.get('state', np.nan):.2f}"


def integration(data: Path, scratch: Path) -> None:
    """Whether samples mix on the map, and types stay apart that the reference joins or lacks."""
    for spec, query_spec, columns, within in MAPS:
        reference, query = load(data, spec), load(data, query_spec)
        if "class" not in reference.obs:
            names = {f"(?i).*({pattern}).*": name for pattern, name in CLASSES.items()}
            reference.obs["class"] = reference.obs["cell_type"].astype(str).replace(names, regex=True)
        types = with_a_state(query, within) if within else query.obs["cell_type"].astype(str).to_numpy()
        judged = query.obs[columns[0]].astype(str).to_numpy()
        query.obs = query.obs.groupby(columns, observed=True).ngroup().to_frame("library")
        result = denota.Annotator().fit(reference, "class").annotate(query, sample="library", markers=False)
        print(f"{query_spec} by {' and '.join(columns)}")
        print("  map:", scores(map_every_cell(result, open_cells(query), 0), types, judged))
        print("  the model's embedding alone:", scores(umap(result.embedding, 0), types, judged), flush=True)


if __name__ == "__main__":
    parts = {"speed": speed, "map": integration}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("part", choices=parts)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        parts[given.part](given.data, Path(folder))
