"""Made-up results, with names that would do harm if they were taken for markup."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from simulated import simulate
from studies import study

import denota
from denota.annotation.results import Annotation, Audit
from denota.denoising.evidence.results import Evidence
from denota.io.reading import open_cells
from denota.report import annotation, comparison, contrast, denoising, evaluation, training

SCRIPT, MATHS, BROKEN = "<script>", "$x_1$", "</script><img src=missing.png>"
NAMES = [SCRIPT, MATHS, BROKEN, "_T细胞 $\\no$"]


def make_annotation(names, cells):
    rng = np.random.default_rng(0)
    codes = np.arange(cells) % len(names)
    guesses, status = np.array(names)[codes], np.where(np.arange(cells) % 10 == 9, "novel", "ok")
    status = np.where(np.arange(cells) % 20 == 4, "ambiguous", status)
    table = pd.DataFrame(
        {
            "label": np.where(status == "novel", "Unknown", guesses),
            "best_guess": guesses,
            "confidence": rng.uniform(0.5, 1, cells),
            "novelty": rng.random(cells),
            "status": status,
            "plausible": np.where(status == "ambiguous", " | ".join(names[:2]), None),
            "novel_group": np.where(status == "novel", "novel 1", None),
            "sample": [f"s{number % 3}" for number in range(cells)],
            "treatment": np.where(np.arange(cells) % 3, SCRIPT, "ctrl"),
        },
        [f"cell{number}" for number in range(cells)],
    )
    dots = pd.MultiIndex.from_product([["reference", "query"], names, names], names=["source", "type", "marker_of"])
    dots = dots.to_frame(index=False)
    level = np.where(dots["type"] == dots["marker_of"], 0.9, 0.1)
    composition = table.groupby([np.where(codes % 2, SCRIPT, MATHS), "label"]).size().rename_axis(["group", "label"])
    probabilities = np.eye(len(names), dtype=np.float32)[codes]
    probabilities[status == "ambiguous", :2] = [0.6, 0.4][: len(names)]
    return Annotation(
        table,
        pd.DataFrame(probabilities, table.index, names),
        pd.DataFrame({"gene": ["A", "B"], "matched": ["A", ""], "how": ["name", "missing"]}),
        rng.normal(0, 3, (len(names), 8))[codes] + rng.normal(size=(cells, 8)),
        expected_accuracy=pd.DataFrame({"recall": 0.9, "precision": 0.8}, pd.Index(names, name="type")),
        novel_groups=pd.DataFrame({"group": ["novel 1"], "cells": [8], "nearest_type": BROKEN, "markers": SCRIPT}),
        composition=composition.reset_index(name="cells").assign(mean_confidence=0.99),
        marker_expression=dots.assign(gene="G" + dots["marker_of"].str[-6:], mean=3 * level, detected=level),
        fits=True,
        verdict="The reference fits.",
        metadata=["treatment"],
        warnings=[f"Beware of {BROKEN}."],
    )


def make_audit(names):
    confusion = pd.DataFrame(20 * np.eye(len(names), dtype=int), names, names)
    confusion.iloc[0, :2] = 10
    types = pd.DataFrame({"cells": 20, "recall": np.diag(confusion) / 20, "precision": 0.9, "calibrated": True}, names)
    confusable = pd.DataFrame({"type": names[:1], "other": names[1], "mixed": 0.5})
    suspects = pd.DataFrame({"barcode": [BROKEN], "label": names[0], "suggested": names[1], "confidence": 0.99})
    return Audit(types, confusion, confusable, suspects)


def make_evidence():
    rng = np.random.default_rng(0)
    genes = pd.DataFrame(rng.normal(0.1, 0.1, (40, 2)), [*NAMES, *map(str, range(36))])
    genes = genes.set_axis(["gain_over_neighbours", "gain_over_no_structure"], axis=1)
    genes.iloc[:2] = 1
    curves = pd.DataFrame({"step": [1, 2, 3], "training": [3, 2, 1], "validation": [3, np.nan, 2]})
    return Evidence(0.4, 0.3, 0.1, 0.01, 0.01, 80, 9000, False, genes.assign(held_out=np.arange(40) + 50), curves)


@pytest.fixture(scope="session")
def results():
    cells = simulate(120)
    cells.obs["cell_type"] = cells.obs["cell_type"].cat.rename_categories(NAMES)
    cells.layers["denoised"] = cells.X.toarray() + 0.5
    comparison = denota.compare(cells, groupby="cell_type")
    comparison.evidence = make_evidence()
    evaluation = denota.evaluate(
        cells, "cell_type", method=["logistic", "pca-mlp"], folds=2, settings={"classifier_steps": 30}
    )
    treated = study(donors=4, paired=True, responds=True)
    names = treated.obs["cell_type"].astype("category").cat.rename_categories(NAMES)
    return SimpleNamespace(
        contrast=denota.contrast(treated, labels=names, condition="treatment", sample="donor"),
        names=NAMES,
        annotation=make_annotation(NAMES, 80),
        audit=make_audit(NAMES),
        evidence=make_evidence(),
        comparison=comparison,
        evaluation=evaluation,
        make_annotation=make_annotation,
    )


@pytest.fixture(scope="session")
def write():
    """Write a page as a run would, and give its path. Keywords replace entries of run.json."""

    def write_page(page, folder, prefix="", **entries):
        record = {"version": "1.2", "seed": 0, "inputs": ["<b>cells"], "settings": {"layer": "<i>"}, "results": {}}
        record |= {"warnings": [], "decisions": [], "libraries": {"torch": "2.5"}} | entries
        page.write(path := folder / f"{prefix}report.html", folder / f"{prefix}report_figures", record)
        return path

    return write_page


@pytest.fixture(scope="session")
def reports(results, write, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    drivers = pd.DataFrame({"type": results.names, "gene": results.names, "weight": 1.0})
    sizes = dict.fromkeys(results.names, 20)
    write(annotation.page(results.annotation, "denota", 0, open_cells(simulate(80))), folder, "annotate.")
    write(training.page(results.audit, drivers, sizes, "denota"), folder, "train.")
    write(denoising.page(results.evidence, "denota"), folder, "denoise.")
    write(comparison.page(results.comparison, 0), folder, "compare.")
    write(evaluation.page(results.evaluation, 0), folder, "evaluate.")
    write(contrast.page(results.contrast), folder, "contrast.")
    return folder
