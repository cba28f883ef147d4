"""Queries with copies of cells, and studies with a failed run."""

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from numpy.testing import assert_allclose
from scipy.sparse import csr_matrix
from simulated import simulate

import denota


@pytest.fixture(scope="module")
def model():
    return denota.Annotator().fit(simulate(), "cell_type")


def failed_run(like):
    return AnnData(csr_matrix((20, like.n_vars), dtype=np.float32), var=like.var)


@pytest.mark.parametrize("distinct", [1, 2, 40])
def test_copies_of_a_few_cells_get_those_cells_answers(model, distinct):
    cells = simulate(distinct, seed=1)
    copies = AnnData(cells.X[np.arange(60 * distinct) % distinct], var=cells.var)
    assert_allclose(model.predict_proba(copies)[:distinct], model.predict_proba(cells), atol=0.01)
    assert (model.predict(copies)["status"] == "ok").mean() > 0.9


def test_a_failed_run_does_not_stop_a_study(model, tmp_path):
    good = simulate(60, seed=1)
    samples = {"failed": failed_run(good), "good": good}
    for name, data in samples.items():
        data.write_h5ad(tmp_path / f"{name}.h5ad")
    for query in (samples, tmp_path):
        table = model.predict(query)
        assert (table["status"] == "low_counts").tolist() == [True] * 20 + [False] * 60
        assert table["best_guess"][20:].tolist() == good.obs["cell_type"].tolist()


def test_a_study_of_failed_runs_is_refused(model):
    like = simulate(1)
    with pytest.raises(denota.DenotaError, match="not one count"):
        model.predict({"a": failed_run(like), "b": failed_run(like)})


def test_predict_takes_a_sheet_whose_column_can_name_the_samples(model):
    query = {"a": simulate(40, seed=1), "b": simulate(40, seed=2)}
    sheet = pd.DataFrame({"sample": ["b", "a"], "donor": ["second", "first"]})
    table = model.predict(query, sheet=sheet, sample="donor")
    assert table["donor"].tolist() == ["first"] * 40 + ["second"] * 40
    assert_allclose(model.predict_proba(query, sheet=sheet, sample="donor").max(axis=1), table["confidence"])
