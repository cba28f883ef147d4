"""Annotation without reference cells: marker lists, profiles, the built-in model and CellTypist's models.

python benchmarks/no_reference.py SUITE ... --data DIR [--peers] [--peers-python PATH] [--immune Immune_All_Low.pkl]

`--peers` scores ScType's rule on `markers`, SingleR on `profiles` and actinn-jax on `lineages`. The suites
`celltypist`, `immune` and `speed` always need CellTypist, and the last two its published model.
"""

import argparse
import re
import subprocess
import sys
import time
import warnings
from contextlib import suppress
from functools import partial
from pathlib import Path

import label_scores
import large
import numpy as np
import pandas as pd
import suite
from anndata import AnnData
from label_scores import predict
from peers.exchange import Peer

import denota
from denota.annotation.types.ontology import is_under
from denota.cells.arithmetic import group_means, log_scaled, scaled
from denota.cells.genes.table import look_up

HERE = Path(__file__).parent
ANNOTATORS = HERE / "peers/annotators.py"
BLOOD = ["pbmc3k", "kang_2800", "zheng_sorted"]
# The first that fits a name, for both the data's labels and the model's types. Model-labelled.
BLOOD_LINEAGES = {
    "pDC": r"^pDC",
    "progenitor": r"CD34|HSC|CMP|GMP|MEMP|ELP|ETP|progenitor",
    "platelet": r"latelet|Megakaryocyte|Early MK",
    "NK": r"\bNK\b",
    "B": r"\bB\b|Plasma",
    "T": r"\bT\b|Treg|MAIT|NKT|CD8a",
    "mononuclear phagocyte": r"[Mm]ono|acrophage|DC|MNP|Kupffer|Hofbauer",
}


def type_means(reference, transform):
    types = pd.Categorical(reference.obs["cell_type"].astype(str))
    means = group_means(transform(reference.X.astype(np.float32)), types.codes, len(types.categories))
    return pd.DataFrame(means.T, reference.var_names, types.categories)


def top_markers(means):
    """The ten genes whose mean log count most exceeds that of the highest other type."""
    return {name: (means[name] - means.drop(columns=name).max(axis=1)).nlargest(10).index.tolist() for name in means}


def from_markers(means, seed):
    return denota.Annotator(seed=seed).fit_markers(top_markers(means))


def from_profiles(means, seed):
    return denota.Annotator(seed=seed).fit_profiles(means)


def pairs(options, name):
    for number, names in enumerate(suite.tasks(options.data)[name]):
        yield number, names, *suite.shared_genes(*(suite.load(options.data, spec) for spec in names))


def scores(table, types):
    return label_scores.of_known(table.assign(known=table["truth"].isin(types)))


def as_cells(table):
    """A table of genes by types, as a reference of one cell for each."""
    return AnnData(table.T, pd.DataFrame({"cell_type": table.columns}, table.columns))


def sctype(means, python):
    listed = {name: means.index.isin(genes) for name, genes in top_markers(means).items()}
    return Peer("sctype", python, as_cells(pd.DataFrame(listed, means.index)))


def singler(means, python):
    return Peer("singler", python, as_cells(means))


def withholding(fit, means, query, seed):
    """The share of `ok` among the cells of a type that is not listed, for the largest type and a middling one."""
    sizes = query.obs["cell_type"].astype(str).value_counts().sort_index().sort_values(ascending=False, kind="stable")
    shared = [name for name, size in sizes.items() if size >= 20 and name in means]
    passed = []
    for name in {shared[0], shared[len(shared) // 2]} if means.shape[1] >= 4 else ():
        table = predict(fit(means.drop(columns=name), seed), query)
        passed.append((table["status"][table["truth"] == name] == "ok").mean())
    return {"passed": np.mean(passed) if passed else np.nan}


def wide(options, fit, peer, transform):
    for _, names, reference, query in pairs(options, "wide"):
        means = type_means(reference, transform)
        row = {"task": " → ".join(names), **scores(predict(fit(means, options.seed), query), means.columns)}
        if options.peers:
            row[peer.__name__] = scores(predict(peer(means, options.peers_python), query), means.columns)["accuracy"]
        yield row if options.quick else row | withholding(fit, means, query, options.seed)


def markers(options):
    return wide(options, from_markers, sctype, lambda counts: log_scaled(counts, 1e4))


def profiles(options):
    return wide(options, from_profiles, singler, lambda counts: scaled(counts, 1e6))


def longer_lists(options):
    """Twice as many types listed as the query holds, in two ways: lists of random genes are added, or the query is cut
    to every other type, by size, and scored with and without the lists of those that it then lacks."""
    rng = np.random.default_rng(options.seed)
    for _, names, reference, query in pairs(options, "wide"):
        lists = top_markers(type_means(reference, lambda counts: log_scaled(counts, 1e4)))
        truth = query.obs["cell_type"].astype(str)
        held = [name for name in truth.value_counts().index if name in lists]
        decoys = {
            f"decoy {number}": list(rng.choice(query.var_names, 10, replace=False)) for number in range(len(held))
        }
        own, half = {name: lists[name] for name in held}, held[:: 2 if len(held) > 2 else 1]
        cut = query[truth.isin(half)].copy()
        runs = {
            "own": (own, query),
            "with_decoys": (own | decoys, query),
            "half": ({name: lists[name] for name in half}, cut),
            "half_with_all": (own, cut),
        }
        tables = {run: predict(denota.Annotator().fit_markers(listed), cells) for run, (listed, cells) in runs.items()}
        yield {"task": " → ".join(names), **{run: scores(table, held)["accuracy"] for run, table in tables.items()}}


def with_human_ids(query):
    """The genes that are, or have as their ortholog, a human gene, under its Ensembl ID."""
    genes = pd.Index(look_up(query.var_names.to_numpy(), "human").gene)
    kept = (genes > 0) & ~genes.duplicated()
    return AnnData(query.X[:, kept], query.obs, pd.DataFrame(index=[f"ENSG{gene:011}" for gene in genes[kept]]))


def lineage_terms(options):
    return pd.read_csv(options.data / "lineages.csv", index_col="cell_type")["terms"].str.split()


def are_under(terms, ids, truth):
    """Whether each of `ids` is, or lies under, one of the `terms` of the cell's true type."""
    pairs = zip(ids, truth, strict=True)
    return np.array([isinstance(it, str) and any(is_under(it, term) for term in terms[name]) for it, name in pairs])


def lineages(options):
    terms = lineage_terms(options)
    model, peer = denota.load("general"), Peer("actinn-jax-bundled", options.peers_python, model="panhuman_distill_v1")
    right = partial(are_under, terms)
    for name in options.sets or suite.tasks(options.data)["lineages"]:
        query = suite.load(options.data, name)
        table = predict(model, query).query("truth in @terms.index")
        named, ok = right(table["ontology_id"], table["truth"]), (table["status"] == "ok").to_numpy()
        guessed = right(table["best_guess"].map(model.hierarchy_.terms), table["truth"])
        row = {"right": named.mean(), "best_guess": guessed.mean(), "ok": ok.mean(), "ok_errors": 1 - named[ok].mean()}
        if options.peers:
            theirs = predict(peer, with_human_ids(query)).query("truth in @terms.index")
            refused = (theirs["label"] == "Unknown").all()
            row["actinn-jax"] = np.nan if refused else right(theirs["label"], theirs["truth"]).mean()
        yield {"task": name, **row}


def with_missing_genes(model, query, rng):
    """Each case's name and table. A random 40% of the genes are lost, three times over: by the whole query, or by a
    third of its cells as one sample of a study. Then 250 cells, and the commonest type, keep their expressed genes."""
    cases = [("whole", [query])]
    for _ in range(3):
        kept, third = rng.random(query.n_vars) > 0.4, rng.random(query.n_obs) < 1 / 3
        cases += [("cut", [query[:, kept]]), ("cut in a study", [query[third, kept], query[~third]])]
    commonest = np.flatnonzero(query.obs["cell_type"] == query.obs["cell_type"].mode()[0])
    for case, rows in {"small, filtered": rng.permutation(query.n_obs), "sorted, filtered": commonest}.items():
        cells = query[rows[:250]]
        cases.append((case, [cells[:, cells.X.getnnz(axis=0) >= 3]]))
    for case, samples in cases:
        with suppress(denota.DenotaError):  # short lists are refused where over half of their genes are missing
            table = model.predict([suite.unlabelled(sample.copy()) for sample in samples])[: samples[0].n_obs]
            yield case, table.assign(truth=samples[0].obs["cell_type"].to_numpy(str))


def missing_genes(options):
    """The built-in model on the sets of `lineages`, and marker lists on `wide`."""
    rng, terms, general = np.random.default_rng(options.seed), lineage_terms(options), denota.load("general")

    def row(case, task, table, right):
        shares = {status: (table["status"] == status).mean() for status in ("ok", "atypical")}
        return {"suite": case, "task": task, "accuracy": np.mean(right), **shares}

    for name in options.sets or suite.tasks(options.data)["lineages"]:
        for case, table in with_missing_genes(general, suite.load(options.data, name), rng):
            if len(known := table[table["truth"].isin(terms.index)]):
                right = are_under(terms, known["best_guess"].map(general.hierarchy_.terms), known["truth"])
                yield row(f"general: {case}", name, known, right)
    for _, names, reference, query in pairs(options, "wide"):
        model = from_markers(type_means(reference, lambda counts: log_scaled(counts, 1e4)), options.seed)
        for case, table in with_missing_genes(model, query, rng):
            if len(known := table[table["truth"].isin(model.types_)]):
                yield row(f"markers: {case}", " → ".join(names), known, known["best_guess"] == known["truth"])


def celltypist(options):
    """CellTypist's models, which are kept in the results folder. annotation.py scores its own use of them."""
    for name in ("transfer", "wide"):
        for number, names, reference, query in pairs(options, name):
            path = options.results / f"{name}_{number}.pkl"
            if not path.exists():
                reference.write_h5ad(cells := options.results / "reference.h5ad")
                large.whole_process(options.peers_python, ANNOTATORS, "celltypist", "train", cells, path)
            yield {"suite": name, "task": " → ".join(names), **label_scores.of_known(predict(denota.load(path), query))}


def immune(options):
    def lineage(name):
        return next((key for key, pattern in BLOOD_LINEAGES.items() if re.search(pattern, name)), None)

    for name in BLOOD:
        query = suite.load(options.data, name)
        table = predict(denota.load(options.immune), query)
        called = pd.DataFrame({"denota": table["label"]})
        for peer in ("celltypist", "celltypist-voted"):
            called[peer] = predict(Peer(peer, options.peers_python, model=options.immune), query)["label"]
        truth = table["truth"].map(lineage)
        right = called.map(lineage).eq(truth, axis=0)[truth.notna()].mean().to_dict()
        yield {"task": name, **right, "types": table["best_guess"].nunique(), "ok": (table["status"] == "ok").mean()}


def speed(options):
    """Whole commands on 10,000 blood cells, from the file to the labels."""
    blood = suite.unlabelled(suite.load(options.data, "pbmc3k"))
    blood = blood[np.arange(10_000) % blood.n_obs].copy()
    blood.obs_names = [f"cell{number}" for number in range(blood.n_obs)]
    blood.write_h5ad(query := options.results / "blood.h5ad")
    ours = [
        sys.executable,
        "-m",
        "denota",
        "annotate",
        query,
        "-o",
        options.results / "annotated",
        "--force",
        "--quiet",
    ]
    theirs = [options.peers_python, ANNOTATORS, "celltypist", "annotate", query, options.immune]
    commands = {
        "CellTypist, Immune_All_Low": [*theirs, options.results / "blood.csv"],
        "denota, general, --no-report": [*ours, "--no-report"],
        "denota, Immune_All_Low, --no-report": [*ours, "--no-report", "--model", options.immune],
        "denota, general, with the report": ours,
    }
    for name, command in commands.items():
        started = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        yield {"task": name, "seconds": time.perf_counter() - started}


def million(options):
    path = options.results / "million.h5ad"
    large.write_large(suite.load(options.data, "kang_2800"), 1_000_000, path)
    command = [sys.executable, "-m", "denota", "annotate", path, "-o", options.results / "annotated", "--force"]
    cost = large.whole_process(*command)
    path.unlink()
    yield {"task": "general, a million cells, with the report", "seconds": cost.seconds, "gigabytes": cost.gigabytes}


SUITES = {
    run.__name__: run
    for run in (markers, longer_lists, profiles, lineages, missing_genes, celltypist, immune, speed, million)
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="+", choices=SUITES)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--peers", action="store_true", help="see peers/README.md")
    parser.add_argument("--peers-python", default=sys.executable, help="the Python that has them, if not this one")
    parser.add_argument("--immune", type=Path)
    parser.add_argument("--results", type=Path, default=HERE / "results/no_reference")
    parser.add_argument("--sets", nargs="+", help="of `lineages`, if not all")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--quick", action="store_true", help="withhold no type")
    options = parser.parse_args()
    options.results.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")
    for name in options.suites:
        table = pd.DataFrame(SUITES[name](options))
        means = table.groupby(table.get("suite", np.full(len(table), "mean")), sort=False).mean(numeric_only=True)
        print(name, table.round(3).to_string(index=False), means.round(3).to_string(), sep="\n", end="\n\n")


if __name__ == "__main__":
    main()
