"""The annotation suites, with the default method at its default settings.

python benchmarks/annotation.py [SUITE ...] --data DIR [--seeds 3] [--peers-python PATH]
"""

import argparse
import json
import subprocess
import time
import warnings
from functools import cache
from importlib import import_module
from pathlib import Path

import further_tasks
import numpy as np
import pandas as pd
import suite
from sklearn.metrics import roc_auc_score

import denota
from denota.annotation import metrics

read = cache(suite.load)


def fit(task, reference, seed):
    return denota.Annotator(seed=seed).fit(reference, "cell_type")


def predict(model, query, **options):
    """The model's table, with the truth added afterwards and only for types that the model knows."""
    table = model.predict(suite.unlabelled(query), **options)
    truth = query.obs["cell_type"].to_numpy(str)
    return table.assign(truth=truth, known=np.isin(truth, model.types_), right=truth == table["best_guess"].astype(str))


def scores(table):
    table = table[table["known"]]
    confusion = metrics.confusion(table["truth"], table["best_guess"])
    ok = table[table["status"] == "ok"]
    bins = np.array_split(np.argsort(table["confidence"].to_numpy(), kind="stable"), 10)
    gaps = (table["confidence"] - table["right"]).to_numpy(float)
    return {
        "accuracy": metrics.accuracy(confusion),
        "macro_f1": metrics.macro_f1(confusion),
        "calibration_error": np.mean([abs(gaps[rows].mean()) for rows in bins]) if len(table) >= 500 else np.nan,
        "unknown": table["status"].isin(["novel", "low_counts"]).mean(),
        "ok": len(ok) / len(table),
        "error_when_ok": 1 - ok["right"].mean(),
    }


def run_pairs(data, pairs, seed, cut=True):
    for first, second, *change in pairs:
        task = " ".join([first, "→", second, *(f"({text})" for text in change if text)])
        reference, query = read(data, first), read(data, second)
        if change:
            reference, query = further_tasks.alter(reference.copy(), query.copy(), *change)
        # A panel tests a model that was trained without knowing of it.
        if cut and change != ["panel"]:
            reference, query = suite.shared_genes(reference, query)
        started = time.perf_counter()
        table = predict(fit((task, cut), reference, seed), query)
        yield {"task": task, **scores(table), "seconds": time.perf_counter() - started}


def transfer(data, seed):
    return run_pairs(data, suite.tasks(data)["transfer"], seed)


def saved_model(data, seed):
    return run_pairs(data, suite.tasks(data)["transfer"], seed, cut=False)


def further(data, seed):
    return run_pairs(data, further_tasks.DEVELOPMENT, seed)


def broad(data, seed):
    return run_pairs(data, further_tasks.BROAD, seed)


def sealed(data, seed):
    return run_pairs(data, further_tasks.SEALED, seed)


def paper(data, seed):
    for name in suite.tasks(data)["paper"]:
        adata = read(data, name)
        tested = [adata.obs["fold"] == fold for fold in range(5)]
        tables = [
            predict(fit((name, fold), adata[~test].copy(), seed), adata[test].copy())
            for fold, test in enumerate(tested)
        ]
        yield {"task": name, **scores(pd.concat(tables).astype({"best_guess": str}).assign(known=True))}


def novelty(data, seed, tasks=None, sizes=None):
    for first, second, types in tasks or suite.tasks(data)["novelty"]:
        reference, query = suite.shared_genes(read(data, first), read(data, second))
        for withheld in types:
            task = f"{first} → {second} without {withheld}"
            model = fit(task, reference[reference.obs["cell_type"] != withheld].copy(), seed)
            table = predict(model, query if sizes is None else draw(query, [[withheld], model.types_], sizes, seed))
            new, known = table[table["truth"] == withheld], table[table["known"]]
            yield {
                "task": task,
                "auroc": roc_auc_score([1] * len(new) + [0] * len(known), [*new["novelty"], *known["novelty"]]),
                "withheld_unknown": (new["label"] == "Unknown").mean(),
                "known_unknown": (known["label"] == "Unknown").mean(),
                "withheld_cells": len(new),
            }


def draw(query, groups, sizes, seed):
    """So many cells of each group of types."""
    rng = np.random.default_rng(seed)
    rows = [rng.permutation(np.flatnonzero(query.obs["cell_type"].isin(types))) for types in groups]
    return query[np.concatenate([own[:size] for own, size in zip(rows, sizes, strict=True)])].copy()


def mostly_novel(data, seed):
    return novelty(data, seed, sizes=(200, 40))


def small_novel(data, seed):
    return novelty(data, seed, sizes=(15, 85))


def further_novelty(data, seed):
    return novelty(data, seed, further_tasks.NOVELTY)


def refinement(data, seed, draws=20):
    """Recall with and without refinement, for each type as a whole query and as 1% of one."""
    rng, rows = np.random.default_rng(seed), []
    for first, second in suite.tasks(data)["transfer"]:
        reference, query = suite.shared_genes(read(data, first), read(data, second))
        if query.n_obs < 1200:
            continue
        model = fit((f"{first} → {second}", True), reference, seed)
        query, alone = query[:, model.genes_].copy(), predict(model, query, per_cell=True)
        for name in [name for name in model.types_ if (alone["truth"] == name).sum() >= 10]:
            own, rest = np.flatnonzero(alone["truth"] == name), np.flatnonzero(alone["truth"] != name)
            queries = [("one type only", rng.permutation(own)[:500], [])]
            queries += [
                ("1% of a query", rng.choice(own, 6, False), rng.choice(rest, 594, False)) for _ in range(draws)
            ]
            for task, chosen, others in queries:
                refined = predict(model, query[[*chosen, *others]].copy())["right"].iloc[: len(chosen)]
                rows += [(task, *pair) for pair in zip(refined, alone["right"].iloc[chosen], strict=True)]
    return (
        pd.DataFrame(rows, columns=["task", "refined", "per_cell"])
        .groupby("task")
        .mean()
        .reset_index()
        .to_dict("records")
    )


def audit(data, seed):
    """How well the audit finds labels of which 5% were swapped at random."""
    for name in ("pbmc3k", "baron_human", "zeisel_1000g"):
        reference, rng = read(data, name).copy(), np.random.default_rng(seed)
        swapped = further_tasks.swap_labels(reference, 0.05, rng)
        found = reference.obs_names.isin(fit((name, "swapped"), reference, seed).audit_.suspects["barcode"])
        yield {"task": name, "recall": found[swapped].mean(), "precision": found[swapped].sum() / found.sum()}


def peer_transfer(data, python, peer):
    command = [python, Path(__file__).parent / "peers" / "annotators.py", peer, "transfer", data]
    results = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.splitlines()[-1])
    for (first, second), result in zip(suite.tasks(data)["transfer"], results, strict=True):
        truth = read(data, second).obs["cell_type"]
        known = truth.isin(read(data, first).obs["cell_type"]).to_numpy()
        confusion = metrics.confusion(truth[known], np.array(result["called"])[known])
        row = {"accuracy": metrics.accuracy(confusion), "macro_f1": metrics.macro_f1(confusion)}
        yield {"task": f"{first} → {second}", **row, "seconds": result["seconds"]}


def show(title, rows):
    table = pd.DataFrame(rows).groupby("task", sort=False).mean()
    table.loc["mean"] = table.mean()
    print(f"\n{title}\n{table.round(3).to_string()}", flush=True)


SUITES = {
    function.__name__.replace("_", "-"): function
    for function in (
        *(transfer, saved_model, paper, refinement, audit, further, broad),
        *(novelty, further_novelty, mostly_novel, small_novel, sealed),
    )
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)}; all but the last if none"
    )
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--peers-python", help="the Python that has CellTypist and actinn-jax")
    parser.add_argument("--peers", nargs="+", choices=["celltypist", "actinn-jax"], default=["celltypist"])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", denota.DenotaWarning)
    import_module("torch")  # as for the peers, imports are not timed
    for name in arguments.suites or list(SUITES)[:-1]:
        show(name, [row for seed in range(arguments.seeds) for row in SUITES[name](arguments.data, seed)])
    for peer in arguments.peers if arguments.peers_python else ():
        show(f"transfer: {peer}", peer_transfer(arguments.data, arguments.peers_python, peer))
