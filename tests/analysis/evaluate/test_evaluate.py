import json

import numpy as np
import pandas as pd
import pytest
from quick import QUICK
from simulated import simulate
from sklearn.metrics import accuracy_score, f1_score

import denota
from denota import Annotator, DenotaError
from denota.analysis.evaluate.pipeline import share_settings
from denota.analysis.evaluate.scoring import describe_mistake


def evaluate(data, **options):
    return denota.evaluate(data, "cell_type", **{"method": "logistic"} | options)


def relabelled(data, changes):
    labels = data.obs["cell_type"].to_numpy(object)
    labels[list(changes)] = list(changes.values())
    data.obs["cell_type"] = labels
    return data


@pytest.fixture
def given(monkeypatch):
    """The `obs` of every data set that an Annotator is given, by the name of the call."""
    seen = {"fit": [], "predict": [], "embed": []}

    def spy(name, real):
        def call(self, cells, *arguments, **options):
            seen[name].append(cells.obs)
            return real(self, cells, *arguments, **options)

        return call

    for name in seen:
        monkeypatch.setattr(Annotator, name, spy(name, getattr(Annotator, name)))
    return seen


def test_the_default_tests_a_fifth_of_each_type():
    evaluation = evaluate(simulate(200))
    assert evaluation.types["cells"].tolist() == [10] * 4
    assert evaluation.summary.loc["logistic", ["accuracy", "macro_f1"]].tolist() == [1, 1]
    assert evaluation.mistakes.empty
    assert evaluation.unscored.empty


def test_the_seed_decides_the_split():
    first, again, other = (evaluate(simulate(80), seed=seed).cells["barcode"].tolist() for seed in (1, 1, 2))
    assert first == again != other


def test_folds_test_each_cell_once_and_score_as_scikit_learn_does():
    data = simulate(depth=25)
    evaluation = evaluate(data, folds=3)
    cells, summary = evaluation.cells, evaluation.summary.loc["logistic"]
    assert sorted(cells["barcode"]) == sorted(data.obs_names)
    assert cells["true"].tolist() == data.obs["cell_type"][cells["barcode"]].tolist()
    assert 0.5 < summary["accuracy"] == pytest.approx(accuracy_score(cells["true"], cells["predicted"]))
    assert 1 > summary["macro_f1"] == pytest.approx(f1_score(cells["true"], cells["predicted"], average="macro"))
    by_fold = (cells["true"] == cells["predicted"]).groupby(cells["fold"]).mean()
    assert summary["accuracy_sd"] == pytest.approx(by_fold.std())
    assert evaluation.mistakes["cells"].sum() == (cells["true"] != cells["predicted"]).sum()


@pytest.mark.parametrize("design", [{}, {"folds": 2}, {"holdout": "batch"}, {"query": simulate(40, seed=1)}])
def test_no_test_cell_trains_and_no_test_label_is_given(given, design):
    evaluate(simulate(120), method="pca-mlp", settings={"components": 5, "classifier_steps": 1}, **design)
    assert given["embed"]
    assert all(list(obs) == ["sample"] for obs in given["predict"] + given["embed"])
    for training, test in zip(given["fit"], given["predict"], strict=True):
        assert training.index.intersection(test.index).empty


def test_a_held_out_group_is_tested_whole_and_cells_of_no_group_stay_out(given):
    data = simulate(120, batches=3)
    data.obs.loc[data.obs_names[:5], "batch"] = np.nan
    evaluation = evaluate(data, holdout="batch=donor1", batch="batch")
    assert list(evaluation.cells["barcode"]) == list(data.obs_names[data.obs["batch"] == "donor1"])
    assert set(given["fit"][0]["batch"]) == {"donor0", "donor2"}
    assert "5 cells with no value in 'batch' were left out." in evaluation.warnings


@pytest.mark.parametrize("design", [{}, {"folds": 3}])
def test_a_type_too_small_to_split_is_reported(design):
    evaluation = evaluate(relabelled(simulate(120), {0: "single", 1: "pair", 2: "pair", 3: None}), **design)
    assert evaluation.unscored.to_numpy().tolist() == [["single", 1, "too small to split"]]
    assert evaluation.types.set_index("type").loc["pair", "cells"] >= 1
    assert evaluation.cells["scored"].all()
    assert all(name in " ".join(evaluation.warnings) for name in ("'single'", "'pair'"))


def test_a_query_is_scored_on_shared_types_and_its_mistakes_are_put_in_words():
    query = relabelled(simulate(100, types=5, seed=1), {0: "type 1", 5: "type 1", 10: "type 1"})
    query.obs = query.obs.rename(columns={"cell_type": "theirs"})
    evaluation = evaluate(simulate(), query=query, query_labels="theirs")
    assert evaluation.unscored.to_numpy().tolist() == [["type 4", 20, "not among the training cells"]]
    assert evaluation.summary["accuracy"].item() == pytest.approx(77 / 80)
    assert evaluation.confusion["logistic"].loc["type 1", "type 0"] == 3
    assert evaluation.mistakes["sentence"].tolist() == ["3 type 1 cells called type 0"]


def test_a_query_that_repeats_the_training_cells_is_pointed_out():
    assert "the scores are too high" in evaluate(simulate(80), query=simulate(80)).warnings[0]


def test_training_keeps_to_the_genes_of_the_query():
    evaluation = evaluate(simulate(80), query=simulate(40, seed=1)[:, :60].copy())
    assert evaluation.summary["accuracy"].item() > 0.95
    assert not [line for line in evaluation.warnings if "genes" in line]


def test_repeated_barcodes_keep_their_own_labels():
    data = simulate(80)
    data.obs.index = ["same"] * 80
    assert evaluate(data, folds=2).summary["accuracy"].item() == 1


@pytest.mark.parametrize(
    ("cells", "name", "expected"),
    [
        (3, "B", "3 B cells"),
        (3, "B cell", "3 B cells"),
        (1, "B cells", "1 B cell"),
        (1200, "NK_cell", "1,200 NK cells"),
    ],
)
def test_a_mistake_reads_well_however_the_type_is_named(cells, name, expected):
    assert describe_mistake(cells, name, "hepatocyte") == f"{expected} called hepatocyte"


def test_a_method_that_cannot_run_says_why_and_the_others_go_on():
    shallow = simulate(depth=100)
    evaluation = evaluate(shallow, method=["moana", "logistic"])
    assert list(evaluation.summary.index) == list(evaluation.confusion) == ["logistic"]
    assert "500 counts a cell" in evaluation.failures["moana"]
    with pytest.raises(DenotaError, match="500 counts a cell"):
        evaluate(shallow, method="moana")


def test_embedded_cells_line_up_with_their_types():
    embedded = evaluate(simulate(), method="pca-mlp", folds=2, settings=QUICK["pca-mlp"]).embeddings["pca-mlp"]
    centres = pd.DataFrame(embedded.values).groupby(embedded.cells["true"].to_numpy()).mean()
    nearest = centres.index[np.linalg.norm(embedded.values[:, None] - centres.to_numpy(), axis=2).argmin(axis=1)]
    assert list(nearest) == list(embedded.cells["true"])


def test_settings_go_to_the_methods_that_have_them():
    shared = share_settings(
        ["pca-mlp", "moana", "logistic"], {"pca_mlp.components": 5, "components": 9, "iterations": 2}
    )
    assert shared == {"pca-mlp": {"components": 5}, "moana": {"components": 9}, "logistic": {"iterations": 2}}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": ["logistic", "magic"]}, "no method 'magic'"),
        ({"method": []}, "No method"),
        ({"settings": {"trees": 5}}, "setting 'trees'"),
        ({"method": ["logistic", "moana"], "settings": {"nu": 7}}, "'nu'"),
        ({"device": "abacus"}, "abacus"),
        ({"folds": 1}, "from 2 to 40"),
        ({"folds": 41}, "from 2 to 40"),
        ({"test_fraction": 1.0}, "between 0 and 1"),
        ({"folds": 2, "holdout": "batch"}, "Give one"),
        ({"holdout": "donor"}, "no column 'donor'"),
        ({"holdout": "batch=donor9"}, "no group 'donor9'"),
        ({"holdout": "cell_type"}, "nothing can be scored"),
        ({"batch": "donor"}, "no column 'donor'"),
        ({"query_labels": "cell_type"}, "no `query=`"),
        ({"query": simulate(20, seed=1), "query_labels": "batch"}, "same names"),
    ],
)
def test_a_mistaken_request_is_refused_before_any_training(given, options, message):
    with pytest.raises(DenotaError, match=message):
        evaluate(simulate(40), **options)
    assert not given["fit"]


def test_the_command_writes_its_tables_and_keeps_an_earlier_result(cli, tmp_path):
    relabelled(simulate(depth=30), {0: "single"}).write_h5ad(tmp_path / "data.h5ad")
    command = ["evaluate", tmp_path / "data.h5ad", "--labels", "cell_type", "-o", tmp_path / "out", "--no-report"]
    result = cli(*command, "--method", "logistic", "moana", "--method", "actinn", "--set", "epochs=2", "--folds", "2")
    assert result.status == 0
    assert "cells called" in result.out
    assert "moana could not run" in result.err
    assert "too small to split: 'single'" in result.err
    summary, cells, confusion = (
        pd.read_csv(tmp_path / "out" / f"{name}.csv") for name in ("summary", "cells", "confusion")
    )
    assert summary["method"].tolist() == ["logistic", "actinn"]
    right = (cells["true"] == cells["predicted"]).groupby(cells["method"]).mean()
    assert summary["accuracy"].tolist() == pytest.approx(right[summary["method"]].tolist())
    assert confusion["cells"].sum() == len(cells) == 2 * 239
    assert list(json.loads((tmp_path / "out" / "run.json").read_text())["results"]["failures"]) == ["moana"]
    assert cli(*command).status == 2
