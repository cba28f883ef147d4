"""Types at several levels, and several references.

python benchmarks/hierarchy.py ../shared/data levels parents pairs --seeds 3
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import suite

import denota

WITH_CLASSES = {
    "bassez_breast": None,
    "haber_intestine": None,
    "merfish_hypothalamus": "animal1",
    "merfish_hypothalamus_fine": None,
    "moncada_pdac": None,
    "pbmc_chemistries": "3pv1",
    "starmap_mpfc": "BZ5",
    "tms_liver": "OLD",
    "tumour_t_cells": "cohort=MSK",
}
"""The batch that is tested. A set without batches has a random third of its cells tested."""
LEFT_OUT_OF_MEANS = "tumour_t_cells"
PAIRS = [
    ("pbmc3k", "zheng_sorted", "kang_2800"),
    ("pbmc3k", "kang_2800", "zheng_sorted"),
    ("zheng_sorted", "kang_2800", "pbmc3k"),
    ("kang_2800", "zheng_sorted", "pbmc3k"),
    ("zheng_sorted", "pbmc3k", "kang_2800"),
    ("panc8_small:batch!=indrop", "baron_human:batch=human1", "baron_human:batch!=human1"),
    ("zeisel_550_allgenes", "starmap_visual", "starmap_mpfc_class"),
    ("starmap_mpfc_class", "zeisel_550_allgenes", "starmap_visual"),
    ("tm_droplet_immune", "zilionis_human_lung", "zilionis_mouse_lung"),
    ("bassez_breast_class", "zilionis_human_lung", "zilionis_mouse_lung"),
    ("zilionis_mouse_lung", "bassez_breast_class", "zilionis_human_lung"),
    (
        "mca_intestine_epithelium:batch=SmallIntestine_1",
        "haber_intestine_class",
        "mca_intestine_epithelium:batch!=SmallIntestine_1",
    ),
]
"""The first reference under harmonised names, the second under its authors' own, and the query."""


def split(data: Path, name: str, seed: int):
    cells, batch = suite.load(data, name), WITH_CLASSES[name]
    if batch is None:
        tested = np.random.default_rng(seed).random(cells.n_obs) < 1 / 3
    else:
        column, _, value = batch.rpartition("=")
        tested = (cells.obs[column or "batch"] == value).to_numpy()
    reference, query = cells[~tested].copy(), cells[tested]
    return reference, query[query.obs["cell_type"].isin(reference.obs["cell_type"])].copy()


def text(column) -> np.ndarray:
    return np.asarray(column, str)


def levels(data: Path, name: str, seed: int) -> dict:
    """A model with classes beside a flat one, and what becomes of a subtype that the reference lacks."""
    reference, query = split(data, name, seed)
    types, classes, unlabelled = text(query.obs["cell_type"]), text(query.obs["class"]), suite.unlabelled(query)
    flat = denota.Annotator(seed=seed).fit(reference, "cell_type").predict(unlabelled)
    model = denota.Annotator(seed=seed).fit(reference, "cell_type", levels=["class"])
    table = model.predict(unlabelled)
    scores = {
        "flat accuracy": np.mean(flat["best_guess"] == types),
        "accuracy": np.mean(table["best_guess"] == types),
        "flat label true": np.mean(flat["label"] == types),
        "label true": np.mean((table["label"] == types) | (table["label"] == classes)),
        "flat ok": np.mean(flat["status"] == "ok"),
        "finest": table["label"].isin(model.types_).mean(),
    }
    sisters = query.obs.groupby("class", observed=True)["cell_type"].transform("nunique").to_numpy() > 1
    new = pd.Series(types[sisters]).value_counts().index[0]
    without = reference[reference.obs["cell_type"] != new].copy()
    table = denota.Annotator(seed=seed).fit(without, "cell_type", levels=["class"]).predict(unlabelled)[types == new]
    own = classes[types == new]
    return scores | {
        "new: label_class": np.mean(table["label_class"] == own),
        "new: label": np.mean(table["label"] == own),
    }


def parents(data: Path, name: str, seed: int) -> dict:
    """A random half of each family's cells has only its class for a label."""
    reference, query = split(data, name, seed)
    coarse = np.random.default_rng(seed + 100).random(reference.n_obs) < 0.5
    coarse &= reference.obs.groupby("class", observed=True)["cell_type"].transform("nunique").to_numpy() > 1
    reference.obs["half"] = np.where(coarse, text(reference.obs["class"]), text(reference.obs["cell_type"]))
    trained = {"all labels": (reference, "cell_type"), "half": (reference, "half")}
    trained["other half dropped"] = (reference[~coarse].copy(), "cell_type")
    models = {key: denota.Annotator(seed=seed).fit(*given, levels=["class"]) for key, given in trained.items()}
    called = {key: model.predict_proba(suite.unlabelled(query)).idxmax(axis=1) for key, model in models.items()}
    return {key: np.mean(labels == text(query.obs["cell_type"])) for key, labels in called.items()}


def pairs(data: Path, names: tuple[str, str, str], seed: int) -> dict:
    """Scored on the query's cells of a type that both references have, and as `either` on those that one has."""
    first, second, query = (suite.load(data, name) for name in names)
    truth, ours, theirs = (text(cells.obs["cell_type"]) for cells in (query, first, second))
    # Marked, so that no label is matched by its name.
    second.obs["own"] = np.char.add(text(second.obs["author_label"]), " *")
    harmonised = dict(zip(second.obs["own"], theirs, strict=True))
    unlabelled = suite.unlabelled(query)
    models = {
        "first": denota.Annotator(seed=seed).fit(first, "cell_type", query=unlabelled),
        "second": denota.Annotator(seed=seed).fit(second, "cell_type", query=unlabelled),
        "harmonised": denota.Annotator(seed=seed).fit([first, second], "cell_type", query=unlabelled),
        "own names": denota.Annotator(seed=seed).fit([first, second], ["cell_type", "own"], query=unlabelled),
    }
    tables = {key: model.predict(unlabelled) for key, model in models.items()}
    right = {
        key: text([harmonised.get(it, it) for it in table["best_guess"]]) == truth for key, table in tables.items()
    }
    both, either = np.isin(truth, np.intersect1d(ours, theirs)), np.isin(truth, np.union1d(ours, theirs))
    scores = {key: hits[both].mean() for key, hits in right.items()}
    scores["better"] = max(scores["first"], scores["second"])
    scores["either: better"] = max(right[key][either].mean() for key in ("first", "second"))
    scores["either: own names"] = right["own names"][either].mean()
    scores["ambiguous"] = np.mean(tables["own names"]["status"] == "ambiguous")
    rows = models["own names"].type_map_.set_index("label").loc[list(harmonised)]
    hierarchy = models["own names"].hierarchy_
    matched = {}
    for label, name in rows["type"].items():
        related = {name, *hierarchy.ancestors(name), *(it for it in ours if name in hierarchy.ancestors(it))}
        matched[label] = related & set(ours) == {harmonised[label]} & set(ours)
    if wrong := [
        f"{label} ({' '.join(rows.loc[label, ['relation', 'type', 'parent']])})"
        for label in matched
        if not matched[label]
    ]:
        print(f"{names[0]} + {names[1]}, seed {seed}, matched wrongly: {'; '.join(wrong)}")
    return scores | {"types": len(matched), "matched": sum(matched.values())}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="+", choices=["levels", "parents", "pairs"])
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--only", default="", help="the tasks whose name has this in it")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", denota.DenotaWarning)
    for part in arguments.parts:
        tasks = {name: name for name in WITH_CLASSES}
        if part == "pairs":
            tasks = {" + ".join(name.partition(":")[0] for name in names[:2]): names for names in PAIRS}
        score = {"levels": levels, "parents": parents, "pairs": pairs}[part]
        rows = {
            name: pd.DataFrame([score(arguments.data, task, seed) for seed in range(arguments.seeds)]).mean()
            for name, task in tasks.items()
            if arguments.only in name
        }
        table = pd.DataFrame(rows).T
        table.loc["mean"] = table.drop(index=LEFT_OUT_OF_MEANS, errors="ignore").mean()
        print(table.to_string(float_format="{:.3f}".format), flush=True)


if __name__ == "__main__":
    main()
