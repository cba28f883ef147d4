"""The annotation suites, with the default method at its default settings, and then with each peer.

python benchmarks/annotation.py SUITE ... --data DIR [--seeds 3] [--peers svm logistic ...] [--peers-python PATH]
"""

import argparse
import sys
import time
import warnings
from functools import cache, partial
from pathlib import Path

import anndata
import further_tasks
import label_scores
import numpy as np
import pandas as pd
import suite
from label_scores import predict
from peers.exchange import Peer

import denota

PEERS = (
    "singler",
    "singler-wilcox",
    "seurat",
    "scanvi",
    "logistic",
    "svm",
    "celltypist",
    "celltypist-voted",
    "actinn-jax",
)
read = cache(suite.load)


def fit_denota(task, reference, seed):
    """`task` names the reference, so that an ablation can keep its model."""
    return denota.Annotator(seed=seed).fit(reference, "cell_type")


def fit_peer(name, python, task, reference, seed):
    """A peer keeps one seed. Ours still decides how a suite splits its cells."""
    return Peer(name, python, reference)


def run_pairs(pairs, data, fit, seed, cut=True):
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
        seconds = table.attrs.get("seconds", time.perf_counter() - started)  # a peer times itself
        yield {"task": task, **label_scores.of_known(table), "seconds": seconds}


def run_withheld(pairs, data, fit, seed):
    for first, second in pairs:
        reference, query = suite.shared_genes(read(data, first), read(data, second))
        for name in label_scores.types_to_withhold(reference, query):
            model = fit((first, second, name), label_scores.without(reference, name), seed)
            yield {"task": f"{first} → {second}", **label_scores.of_withheld(predict(model, query), name)}


def paper(data, fit, seed):
    for name in suite.tasks(data)["paper"]:
        adata = read(data, name)
        tested = [adata.obs["fold"] == fold for fold in range(5)]
        tables = [
            predict(fit((name, fold), adata[~test].copy(), seed), adata[test].copy())
            for fold, test in enumerate(tested)
        ]
        yield {"task": name, **label_scores.of_known(pd.concat(tables).assign(known=True))}


def samples(data, fit, seed):
    """Kang's cells, named from pbmc3k, however they are divided into samples or merged with another study's."""
    rng, kang, zheng = np.random.default_rng(seed), read(data, "kang_2800"), read(data, "zheng_sorted")
    model = fit("pbmc3k", read(data, "pbmc3k"), seed)
    real = kang.obs["condition"].astype(str) + " " + kang.obs["batch"].astype(str)
    for task, division in {
        "one file": None,
        "its 16 samples": real,
        "40 at random": rng.integers(40, size=2800),
    }.items():
        table = predict(model, kang, division)
        monocytes = (table["label"] == "CD16 Mono").groupby(kang.obs["condition"].to_numpy(str)).mean()
        yield {"task": task, **label_scores.of_known(table), "cd16_fold": monocytes["stim"] / monocytes["ctrl"]}
    for _ in range(6):  # one draw says little, since in some the stimulated CD14 monocytes tip over to CD16
        merged = anndata.concat([zheng, kang[rng.choice(kang.n_obs, 300, replace=False)]], label="study")
        few = (merged.obs["study"] == "1").to_numpy()
        tables = {
            "300 apart": predict(model, merged[few]),
            "300 merged, as a sample": predict(model, merged, few)[few],
            "300 merged, unmarked": predict(model, merged)[few],
            "300 per cell": predict(model, merged[few], per_cell=True),
        }
        yield from ({"task": task, **label_scores.of_known(table)} for task, table in tables.items())


def sorted_samples(data, fit, seed):
    """A query of one type only, from held-out cells: with that type in the reference, and without."""
    for name in ("pbmc3k", "baron_human"):
        adata = read(data, name)
        reference, rest = adata[adata.obs["fold"] > 1].copy(), adata[adata.obs["fold"] <= 1]
        whole, sizes = fit(name, reference, seed), rest.obs["cell_type"].value_counts()
        for kind in sizes.index[sizes >= 60]:
            query = rest[rest.obs["cell_type"] == kind]
            known = label_scores.of_known(predict(whole, query))
            new = predict(fit((name, kind), label_scores.without(reference, kind), seed), query)
            row = {"named_if_known": known["named"], "ok_if_known": known["ok"]}
            yield {"task": f"{name}: {kind}", **row, **label_scores.of_withheld(new, kind)}


def fine_types(data, fit, seed):
    """Many close types."""
    merfish, worm = read(data, "merfish_hypothalamus_fine"), read(data, "worm_neurons")
    tested = np.random.default_rng(seed).random(merfish.n_obs) < 0.2
    tasks = {
        "200 simulated types": [further_tasks.sister_types(cells, seed) for cells in (6000, 2000)],
        "worm_neurons": (worm[worm.obs["fold"] != seed].copy(), worm[worm.obs["fold"] == seed]),
        "merfish_hypothalamus_fine": (merfish[~tested].copy(), merfish[tested]),
    }
    for task, (reference, query) in tasks.items():
        yield {"task": task, **label_scores.of_known(predict(fit(task, reference, seed), query))}


def tiny_types(data, fit, seed):
    """The cells of a type of which the reference has only three."""
    for name, kind in further_tasks.TINY:
        adata = read(data, name)
        reference, query = adata[adata.obs["fold"] > 1], adata[adata.obs["fold"] <= 1]
        surplus = np.random.default_rng(seed).permutation(reference.obs_names[reference.obs["cell_type"] == kind])[3:]
        table = predict(fit((name, kind), reference[~reference.obs_names.isin(surplus)].copy(), seed), query)
        yield {"task": f"{name}: {kind}", **label_scores.of_known(table[table["truth"] == kind])}


def audit(data, fit, seed):
    """How well the audit finds labels of which 5% were swapped at random."""
    for name in ("pbmc3k", "baron_human", "zeisel_1000g"):
        reference, rng = read(data, name).copy(), np.random.default_rng(seed)
        swapped = further_tasks.swap_labels(reference, 0.05, rng)
        found = reference.obs_names.isin(fit((name, "swapped"), reference, seed).audit_.suspects["barcode"])
        yield {"task": name, "recall": found[swapped].mean(), "precision": found[swapped].sum() / found.sum()}


def means(rows):
    """By task, then over tasks."""
    table = pd.DataFrame(rows).groupby("task", sort=False).mean()
    table.loc["mean"] = table.mean()
    return table


def show(title, rows):
    print(f"\n{title}\n{means(rows).dropna(axis=1, how='all').round(3).to_string()}", flush=True)


def listed(name, run, **options):
    """A suite whose pairs are in suite.json."""
    return lambda data, fit, seed: run(suite.tasks(data)[name], data, fit, seed, **options)


SUITES = {
    "wide": listed("wide", run_pairs),
    "wide-withheld": listed("wide", run_withheld),
    "transfer": listed("transfer", run_pairs),
    "transfer-withheld": listed("transfer", run_withheld),
    "saved-model": listed("transfer", run_pairs, cut=False),
    "further": partial(run_pairs, further_tasks.DEVELOPMENT),
    "broad": partial(run_pairs, further_tasks.BROAD),
    "stress": partial(run_pairs, further_tasks.STRESS),
    "paper": paper,
    "samples": samples,
    "sorted": sorted_samples,
    "fine-types": fine_types,
    "tiny-types": tiny_types,
    "audit": audit,
}
WITHOUT_PEERS = ("saved-model", "further", "stress", "samples", "audit")
"""These use what only denota has, or give the reference genes that the query lacks."""

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="+", metavar="SUITE", choices=SUITES, help=f"any of {', '.join(SUITES)}")
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=[], help="see peers/README.md")
    parser.add_argument("--peers-python", default=sys.executable, help="the Python that has them, if not this one")
    parser.add_argument("--only-peers", action="store_true")
    arguments = parser.parse_args()
    if arguments.peers and set(arguments.suites) & set(WITHOUT_PEERS):
        parser.error(f"peers cannot run {', '.join(WITHOUT_PEERS)}")
    warnings.simplefilter("ignore", denota.DenotaWarning)
    methods = {} if arguments.only_peers else {"denota": fit_denota}
    methods |= {peer: partial(fit_peer, peer, arguments.peers_python) for peer in arguments.peers}
    for name in arguments.suites:
        for method, fit in methods.items():
            rows = [row for seed in range(arguments.seeds) for row in SUITES[name](arguments.data, fit, seed)]
            show(f"{name}: {method}", rows)
