"""Models of every released format open whole, and give what they gave when they were saved."""

from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose
from simulated import simulate

import denota

DATA = Path(__file__).parent / "data"
STUDY = DATA / "format_1_study.csv.gz"
"""340 cells with a factor on each gene, two genes missing, and 40 cells of a type that no model has."""
METHODS = DATA / "format_1_methods"


def test_an_annotator_of_format_1():
    model, expected = denota.load(DATA / "format_1.denota"), pd.read_csv(DATA / "format_1_scores.csv", index_col=0)
    query = denota.read(DATA / "format_1_query.csv")[:, 2:]  # so that missing genes are estimated too
    assert_allclose(model.predict_proba(query, per_cell=True), expected[model.types_], atol=1e-3)
    assert_allclose(model.predict(query, per_cell=True)["novelty"], expected["novelty"], atol=1e-3)
    assert model.describe()["cells_per_type"] == {"type 0": 40, "type 1": 40, "type 2": 40}


def test_an_annotator_of_format_1_adapts_to_a_query_as_it_did():
    model, expected = (
        denota.load(DATA / "format_1.denota"),
        pd.read_csv(DATA / "format_1_study_scores.csv", index_col=0),
    )
    result = model.annotate(STUDY)
    for column in ("best_guess", "status"):
        assert list(result.cells[column]) == list(expected[column])
    assert_allclose(result.probabilities, expected[model.types_], atol=2e-3)
    assert_allclose(result.cells["novelty"], expected["novelty"], atol=2e-3)


@pytest.mark.parametrize("method", ["lider", "logistic", "pca-mlp", "actinn", "singlecellnet", "moana"])
def test_annotators_of_format_1_by_other_methods(method):
    expected = pd.read_csv(METHODS / "scores.csv", index_col=[0, 1]).loc[method]
    assert_allclose(denota.load(METHODS / f"{method}.denota").predict_proba(STUDY)[:16], expected, atol=2e-3)


@pytest.mark.parametrize("method", ["dca", "poisson-ae"])
def test_denoisers_of_format_1_by_other_methods(method):
    expected = pd.read_csv(METHODS / "denoised.csv", index_col=[0, 1]).loc[method]
    assert_allclose(denota.load(METHODS / f"{method}.denota").transform(STUDY)[:4], expected, atol=2e-3, rtol=1e-3)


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
