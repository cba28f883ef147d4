"""Models of every released format open whole, and give what they gave when they were saved."""

from pathlib import Path

import pandas as pd
from numpy.testing import assert_allclose

import denota

DATA = Path(__file__).parent / "data"


def test_an_annotator_of_format_1():
    model, expected = denota.load(DATA / "format_1.denota"), pd.read_csv(DATA / "format_1_scores.csv", index_col=0)
    query = denota.read(DATA / "format_1_query.csv")[:, 2:]  # so that missing genes are estimated too
    assert_allclose(model.predict_proba(query, per_cell=True), expected[model.types_], atol=1e-3)
    assert_allclose(model.predict(query, per_cell=True)["novelty"], expected["novelty"], atol=1e-3)
    assert model.describe()["cells_per_type"] == {"type 0": 40, "type 1": 40, "type 2": 40}


def test_a_denoiser_of_format_1():
    model = denota.load(DATA / "format_1_denoiser.denota")
    expected = pd.read_csv(DATA / "format_1_denoised.csv", index_col=0)
    assert_allclose(model.transform(DATA / "format_1_query.csv"), expected, atol=1e-3)
    assert model.describe()["cells"] == 120
