"""What a report adds to `annotate`, and what its integrated map keeps.

Usage: python benchmarks/reports.py DATA_FOLDER {speed,map}
"""

import argparse
import sys
import tempfile
from pathlib import Path

import pandas as pd
from large import whole_process, write_large
from suite import load

import denota
from denota.analysis.layouts import map_every_cell
from denota.analysis.neighbours import nearest

RUNS = 3
# A reference, the column of its coarse labels, a query with finer ones in `cell_type`, and the query's samples.
MAPS = [
    ("pbmc3k", "class", "kang_2800", "condition"),
    ("pbmc_chemistries:batch=3pv2", "class", "pbmc_chemistries:batch!=3pv2", "batch"),
    ("baron_human:batch=human1", "class", "baron_human:batch!=human1", "batch"),
]
CLASSES = {
    "alpha|beta|delta|gamma|epsilon": "endocrine",
    "acinar|ductal": "exocrine",
    "Mono|DC": "myeloid",
    " T|NK": "T/NK",
}


def speed(data: Path, scratch: Path) -> None:
    """The best of a few runs on 20,000 resampled cells, as one sample."""
    for reference, query in [("pbmc3k", "kang_2800"), ("worm_neurons", "worm_neurons")]:
        denota.Annotator().fit(load(data, reference), "cell_type").save(model := scratch / f"{reference}.denota")
        write_large(load(data, query), 20_000, cells := scratch / "cells.h5ad")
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
        print(f"{query}: {without:.1f} s, and {with_report:.1f} s with the report: {with_report / without:.2f} times")


def integration(data: Path, scratch: Path) -> None:
    """Among 15 neighbours on the map: how well samples mix, and how well types stay apart that the reference joins."""
    for spec, coarse, query_spec, sample in MAPS:
        reference, query = load(data, spec), load(data, query_spec)
        if coarse not in reference.obs:
            names = {f"(?i).*({pattern}).*": name for pattern, name in CLASSES.items()}
            reference.obs[coarse] = reference.obs["cell_type"].astype(str).replace(names, regex=True)
        types, samples = (query.obs[name].astype(str).to_numpy() for name in ("cell_type", sample))
        query.obs = query.obs[[sample]]
        result = denota.Annotator().fit(reference, coarse).annotate(query, sample=sample, markers=False)
        near = nearest(map_every_cell(result.embedding, result.cells["label"], 0), 15)[1]
        shares = pd.DataFrame(
            {
                "own": (types[near] == types[:, None]).mean(axis=1),
                "other": (samples[near] != samples[:, None]).mean(axis=1),
            }
        )
        by_type = shares.groupby(types).mean()
        mixture = pd.crosstab(types, samples, normalize="index")
        mixing = (by_type["other"] / (1 - (mixture**2).sum(axis=1))).clip(upper=1)
        common = pd.Series(types).value_counts() >= 20
        print(f"{query_spec}: mixing {mixing[common].mean():.2f}, own finer type {by_type['own'][common].mean():.2f}")


if __name__ == "__main__":
    parts = {"speed": speed, "map": integration}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("part", choices=parts)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        parts[given.part](given.data, Path(folder))
