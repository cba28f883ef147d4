"""Models of every released format open whole, and give what they gave when they were saved."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from safetensors.numpy import load_file
from simulated import simulate

import denota

DATA = Path(__file__).parent / "data"
STUDY = DATA / "format_1_study.csv.gz"
"""340 cells with a factor on each gene, two genes missing, and 40 cells of a type that no model has."""
METHODS, FORMAT_2 = DATA / "format_1_methods", DATA / "format_2"


def test_an_annotator_of_format_1():
    model, expected = denota.load(DATA / "format_1.denota"), pd.read_csv(DATA / "format_1_scores.csv", index_col=0)
    query = denota.read(DATA / "format_1_query.csv")[:, 2:]  # so that missing genes are estimated too
    assert_allclose(model.predict_proba(query, per_cell=True), expected[model.types_], atol=1e-3)
    novelty = model.predict(query, per_cell=True)["novelty"]
    assert novelty.corr(expected["novelty"]) > 0.9  # it was a score, and is now a probability
    assert model.describe()["cells_per_type"] == {"type 0": 40, "type 1": 40, "type 2": 40}


def test_an_annotator_of_format_1_gives_a_study_the_labels_that_it_did():
    model, expected = (
        denota.load(DATA / "format_1.denota"),
        pd.read_csv(DATA / "format_1_study_scores.csv", index_col=0),
    )
    result = model.annotate(STUDY)
    for column in ("best_guess", "status"):
        assert list(result.cells[column]) == list(expected[column])
    known = expected["status"] == "ok"
    assert_allclose(result.probabilities[known], expected.loc[known, model.types_], atol=0.08)


def test_an_annotator_of_format_1_keeps_its_networks_and_is_saved_again_without_its_cells(tmp_path):
    released = load_file(DATA / "format_1.denota")
    model = denota.load(DATA / "format_1.denota")
    model.save(tmp_path / "again.denota")
    again = denota.load(tmp_path / "again.denota")
    for name in [name for name in released if name.startswith(("member", "drivers", "embedding", "type_"))]:
        assert_array_equal(again.arrays_[name], released[name])
    assert "held_out.values" in released
    assert {name for name in again.arrays_ if name.startswith("held_out")} == {"held_out.types", "held_out.calls"}
    assert_allclose(again.predict_proba(STUDY), model.predict_proba(STUDY))
    assert again.annotate(simulate(90, 3, 60, seed=1)).expected_accuracy["recall"].min() > 0.9


@pytest.mark.parametrize("method", ["lider", "logistic", "pca-mlp", "actinn", "singlecellnet", "moana"])
def test_annotators_of_format_1_by_other_methods(method):
    expected = pd.read_csv(METHODS / "scores.csv", index_col=[0, 1]).loc[method]
    assert_allclose(denota.load(METHODS / f"{method}.denota").predict_proba(STUDY)[:16], expected, atol=2e-3)


@pytest.mark.parametrize("method", ["dca", "poisson-ae"])
def test_denoisers_of_format_1_by_other_methods(method):
    expected = pd.read_csv(METHODS / "denoised.csv", index_col=[0, 1]).loc[method]
    assert_allclose(denota.load(METHODS / f"{method}.denota").transform(STUDY)[:4], expected, atol=2e-3, rtol=1e-3)


@pytest.mark.filterwarnings("ignore:2 of 30 markers are not in the query")
@pytest.mark.parametrize("name", ["annotator", "markers"])
def test_annotators_of_format_2(name):
    model = denota.load(FORMAT_2 / f"{name}.denota")
    expected = pd.read_csv(FORMAT_2 / f"{name}.csv.gz", index_col=0)
    assert_allclose(model.predict_proba(STUDY, per_cell=True), expected[model.types_], atol=1e-3)
    assert (model.predict(STUDY)["label"] == expected["label"]).mean() > 0.99


def test_an_annotator_of_format_2_keeps_its_levels_and_its_audit():
    model = denota.load(FORMAT_2 / "annotator.denota")
    assert model.hierarchy_.parents == {"type 0": "first", "type 1": "first", "type 2": "second"}
    assert model.hierarchy_.levels == {"class": ["first", "second"]}
    assert model.audit_.passed
    assert model.type_map_ is not None


def test_a_denoiser_of_format_2():
    model, cells = denota.load(FORMAT_2 / "denoiser.denota"), simulate(120, 3, 60)
    expected = pd.read_csv(FORMAT_2 / "denoiser.csv.gz", index_col=0)
    assert_allclose(np.hstack([model.transform(cells), model.embed(cells)])[:8], expected, atol=2e-3, rtol=1e-3)


def test_a_loaded_model_has_the_attributes_of_a_fitted_one(tmp_path):
    data = simulate(60, 3, 60)
    for model in (denota.Annotator().fit(data, "cell_type"), denota.Denoiser(max_steps=20).fit(data)):
        model.save(tmp_path / "model.denota")
        loaded = denota.load(tmp_path / "model.denota")
        assert vars(loaded).keys() == vars(model).keys()
        assert loaded.describe() == model.describe()


def test_a_denoiser_of_format_1():
    model = denota.load(DATA / "format_1_denoiser.denota")
    expected = pd.read_csv(DATA / "format_1_denoised.csv", index_col=0)
    assert_allclose(model.transform(DATA / "format_1_query.csv"), expected, atol=1e-3)
    assert model.describe()["cells"] == 120
