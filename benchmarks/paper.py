"""The LIDER paper's experiments on the data at hand.

    python benchmarks/paper.py --data ../shared/data --results paper-results

Each result is saved as it arrives and skipped on the next run, and `lider` resumes from its checkpoint, so the command
can be interrupted. Processes that are given different `--tasks` can share a results folder.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData
from suite import load, shared_genes, tasks, unlabelled

import denota
from denota.annotation import metrics
from denota.annotation.methods import METHODS

# Reference and query, cheapest first.
BATCH_EXPERIMENTS = {
    "panc8_platform": ("panc8_small:batch!=smartseq2", "panc8_small:batch=smartseq2"),
    "rnamix_to_sortseq": ("rnamix_celseq2", "rnamix_sortseq"),
    "rnamix_to_celseq2": ("rnamix_sortseq", "rnamix_celseq2"),
    "baron_donor": ("baron_human:batch=human1", "baron_human:batch!=human1"),
}


def split(data: Path, task: str) -> tuple[AnnData, AnnData]:
    """The training and test cells of a batch experiment, or of fold 0 of a data set."""
    if task in BATCH_EXPERIMENTS:
        return shared_genes(*(load(data, spec) for spec in BATCH_EXPERIMENTS[task]))
    adata = load(data, task)
    test = adata.obs["fold"] == 0
    return adata[~test].copy(), adata[test].copy()


def measure(reference: AnnData, query: AnnData, method: str, checkpoint: Path) -> dict:
    """Scores on the query cells whose type is in the reference, or the reason why the method cannot run."""
    started = time.process_time()
    try:
        model = denota.Annotator(method, checkpoint=checkpoint if method == "lider" else None)
        predicted = model.fit(reference, "cell_type").predict(unlabelled(query))["best_guess"].to_numpy()
    except denota.DenotaError as error:
        return {"failure": str(error)}
    truth = query.obs["cell_type"].astype(str).to_numpy()
    scored = np.isin(truth, reference.obs["cell_type"].astype(str))
    confusion = metrics.confusion(truth[scored], predicted[scored])
    return {
        "accuracy": metrics.accuracy(confusion),
        "macro_f1": metrics.macro_f1(confusion),
        "cells": int(scored.sum()),
        "cpu_seconds": time.process_time() - started,
        "predicted": list(predicted),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--results", type=Path, default=Path("paper-results"))
    parser.add_argument("--methods", nargs="*", default=list(METHODS))
    parser.add_argument("--tasks", nargs="*")
    arguments = parser.parse_args()
    arguments.results.mkdir(parents=True, exist_ok=True)
    for task in arguments.tasks or [*tasks(arguments.data)["paper"], *BATCH_EXPERIMENTS]:
        for method in arguments.methods:
            path = arguments.results / f"{task}.{method}.json"
            if not path.exists():
                result = measure(*split(arguments.data, task), method, path.with_suffix(".checkpoint"))
                path.write_text(json.dumps({"task": task, "method": method, **result}))
                print(task, method, result.get("accuracy", result.get("failure")), flush=True)


if __name__ == "__main__":
    main()
