"""The LIDER paper's experiments on the data at hand, as the tables of docs/benchmarks.md and two figures.

    python benchmarks/paper.py --data ../shared/data

Each result is saved as it arrives and skipped on the next run, and `lider` resumes from its checkpoint, so the command
can be interrupted. Processes that are given different `--tasks` can share a results folder. A task names .h5ad files
in the data folder, whose types are in obs["cell_type"]:

    NAME                 test fold 0 of obs["fold"], or a random fifth where there is no such column
    NAME@COLUMN=VALUE    test the cells of one donor or platform
    NAME@shuffled        as NAME, with the labels shuffled
    REFERENCE,QUERY      train on one file and test on another, over their shared genes
    transfer             the pairs of the transfer suite
"""

import argparse
import json
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
from anndata import AnnData
from suite import load, shared_genes, tasks

import denota
from denota.annotation.methods import METHODS

FURTHER_TASKS = [
    "panc8_small@shuffled",
    "panc8_small@batch=smartseq2",
    "panc8_small@batch=indrop",
    "rnamix_celseq2,rnamix_sortseq",
    "rnamix_sortseq,rnamix_celseq2",
    "tm_10x_limb_muscle@batch=10X_P7_15",
    "baron_human@batch=human1",
]


def design(data: Path, task: str) -> tuple[AnnData, dict]:
    """A task's cells, and the keywords with which `evaluate` divides them."""
    if "," in task:
        reference, query = shared_genes(*(load(data, spec) for spec in task.split(",")))
        return reference, {"query": query}
    name, _, holdout = task.partition("@")
    adata = load(data, name)
    if holdout == "shuffled":
        adata.obs["cell_type"] = np.random.default_rng(0).permutation(adata.obs["cell_type"])
    elif holdout:
        return adata, {"holdout": holdout}
    return adata, {"holdout": "fold=0"} if "fold" in adata.obs else {}


def section(task: str) -> str:
    if task.endswith("@shuffled"):
        return "Shuffled labels"
    return "Other donors and platforms" if "@" in task or "," in task else "Random split"


def measure(data: Path, task: str, method: str, checkpoints: Path, query_cells: int) -> dict:
    """A method's scores on a task, or the reason why it cannot run."""
    adata, keywords = design(data, task)
    if method == "lider":
        keywords["settings"] = {"query_cells": query_cells}
    started = time.process_time()
    try:
        evaluation = denota.evaluate(adata, "cell_type", method=method, checkpoints=checkpoints, **keywords)
    except denota.DenotaError as error:
        return {"failure": str(error)}
    scores = evaluation.summary.loc[method, ["cells", "accuracy", "macro_f1"]].to_dict()
    return scores | {
        "cpu_seconds": time.process_time() - started,
        "largest_type": evaluation.types["cells"].max() / scores["cells"],
        "mistakes": list(evaluation.mistakes["sentence"]),
    }


def table(results: dict[tuple[str, str], dict], names: list[str]) -> str:
    """Accuracy by task and method. A mean is given only for a method that has a score for every task."""

    def scores(key: str) -> pd.DataFrame:
        rows = [[results.get((name, method), {}).get(key, np.nan) for method in METHODS] for name in names]
        return pd.DataFrame(rows, names, list(METHODS))

    def shown(values: pd.Series, gaps: list[str]) -> list[str]:
        return [gap if np.isnan(value) else f"{value:.3f}" for value, gap in zip(values, gaps, strict=True)]

    rows = [["", "test cells", *(f"`{method}`" for method in METHODS)], ["---", *["---:"] * (len(METHODS) + 1)]]
    for name in names:
        gaps = ["cannot run" if (name, method) in results else "not run" for method in METHODS]
        label = name.replace(",", " → ").replace("@", ", ")
        rows.append([label, f"{scores('cells').loc[name].max():,.0f}", *shown(scores("accuracy").loc[name], gaps)])
    if len(names) > 1:
        gaps = ["" if all((name, method) in results for name in names) else "not run" for method in METHODS]
        for key, title in [("accuracy", "**mean accuracy**"), ("macro_f1", "**mean macro-F1**")]:
            rows.append([title, "", *shown(scores(key).mean(skipna=False), gaps)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def draw(results: dict[tuple[str, str], dict], names: list[str], folder: Path) -> None:
    """The paper's figures across data sets, which read no more of an evaluation than its name and summary."""
    evaluations = []
    for name in names:
        scored = {method: result for (task, method), result in results.items() if task == name and "accuracy" in result}
        summary = pd.DataFrame.from_dict(scored, orient="index").rename_axis("method")
        if scored and section(name) == "Random split":
            evaluations.append(SimpleNamespace(name=name, summary=summary))
    if len(evaluations) > 1:
        denota.pl.accuracy(evaluations).savefig(folder / "accuracy.pdf")
        if {"lider", "pca-mlp"} <= {method for evaluation in evaluations for method in evaluation.summary.index}:
            denota.pl.autoencoder_against_pca(evaluations).savefig(folder / "autoencoder_against_pca.pdf")


def report(folder: Path, names: list[str]) -> None:
    paths = {(name, method): folder / f"{name}.{method}.json" for name in names for method in METHODS}
    results = {key: json.loads(path.read_text()) for key, path in paths.items() if path.exists()}
    for title in dict.fromkeys(map(section, names)):
        print(f"\n### {title}\n\n{table(results, [name for name in names if section(name) == title])}")
    for (name, _), result in results.items():
        if "failure" in result:
            print(f"\n{name}: {result['failure']}")
    draw(results, names, folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--results", type=Path, default=Path("paper-results"))
    parser.add_argument("--methods", nargs="*", default=list(METHODS), help="give none to print the tables alone")
    parser.add_argument("--tasks", nargs="+")
    parser.add_argument("--query-cells", type=int, default=0, help="that lider sees; give each value its own --results")
    arguments = parser.parse_args()
    folder = arguments.results
    folder.mkdir(parents=True, exist_ok=True)
    names = arguments.tasks or [*tasks(arguments.data)["paper"], *FURTHER_TASKS]
    if names == ["transfer"]:
        names = [",".join(pair) for pair in tasks(arguments.data)["transfer"]]
    for method in sorted(arguments.methods, key=lambda method: method == "lider"):  # the slow one last
        for task in names:
            if not (path := folder / f"{task}.{method}.json").exists():
                result = measure(arguments.data, task, method, folder / task, arguments.query_cells)
                path.write_text(json.dumps(result))
                print(task, method, result.get("failure") or f"{result['accuracy']:.3f}", flush=True)
    report(folder, names)


if __name__ == "__main__":
    main()
