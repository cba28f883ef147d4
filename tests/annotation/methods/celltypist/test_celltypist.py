import json
import os
import pickle
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from simulated import simulate
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

import denota
from denota import DenotaError
from denota.annotation.methods.celltypist.model_file import read_celltypist
from denota.model.file import model_format, write_model


def logged(adata):
    counts = adata.X.toarray().astype(float)
    return np.log1p(counts / counts.sum(axis=1, keepdims=True) * 1e4)


@pytest.mark.filterwarnings("ignore:.*lacks most of the marker genes")
@pytest.mark.parametrize(("types", "protocol"), [(2, 4), (4, 5), (3, 3)])
def test_scores_are_scikit_learns_with_missing_genes_left_out(tmp_path, types, protocol):
    reference, query = simulate(80, types, 60), simulate(20, types, 60, seed=1)[:, 5:].copy()
    scaler = StandardScaler().fit(logged(reference))
    scaler.scale_[10] = 0.01  # so that the cap matters
    model = LogisticRegression().fit(scaler.transform(logged(reference)).clip(-10, 10), reference.obs["cell_type"])
    model.features = reference.var_names.to_numpy(object)
    (tmp_path / "m.pkl").write_bytes(pickle.dumps({"Model": model, "Scaler_": scaler, "description": {}}, protocol))
    standard = np.minimum((logged(query) - scaler.mean_[5:]) / scaler.scale_[5:], 10)
    scores = model.decision_function(np.pad(standard, [(0, 0), (5, 0)]))
    expected = expit(np.column_stack([-scores, scores]) if types == 2 else scores)
    assert_allclose(denota.load(tmp_path / "m.pkl").predict_proba(query, per_cell=True), expected, atol=1e-5)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    reference, path = simulate(200, 5), tmp_path_factory.mktemp("model") / "m.pkl"
    scaler = StandardScaler().fit(logged(reference))
    model = LogisticRegression().fit(scaler.transform(logged(reference)), reference.obs["cell_type"])
    model.features = reference.var_names.to_numpy(object)
    path.write_bytes(pickle.dumps({"Model": model, "Scaler_": scaler}))
    return SimpleNamespace(model=model, scaler=scaler, ours=denota.load(path))


def test_logged_data_that_was_cut_to_fewer_genes_is_not_normalised_again(trained):
    query = simulate(30, 5, seed=1)
    query.X = logged(query).astype(np.float32)
    standard = trained.scaler.transform(query.X)
    standard[:, 200:] = 0
    cut = query[:, :200].copy()
    for data in (cut, [cut[:10].copy(), cut[10:].copy()]):
        scores = trained.ours.predict_proba(data, per_cell=True)
        assert_allclose(scores, expit(trained.model.decision_function(standard)), atol=1e-4)


def test_adaptation_mends_the_labels_of_shallow_cells_and_adds_the_usual_results(trained):
    query = simulate(400, 4, depth=120, seed=1)
    alone, result = trained.ours.predict(query, per_cell=True), trained.ours.annotate(query)
    errors = [(table["best_guess"].astype(str) != query.obs["cell_type"]).mean() for table in (alone, result.cells)]
    assert errors[1] < errors[0] / 2
    assert "type 4" not in set(result.cells["best_guess"])
    assert len(result.embedding) == 400
    assert set(result.marker_expression.query("marker_of == 'type 0'")["gene"]) < {f"GEN{n}X" for n in range(10)}


def test_a_pickle_that_names_another_callable_is_refused_and_not_run(tmp_path):
    class Planted:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    for protocol in (0, 4):
        (tmp_path / "m.pkl").write_bytes(pickle.dumps({"Model": Planted()}, protocol))
        with pytest.raises(DenotaError, match=r"refused.*mkdir"):
            denota.load(tmp_path / "m.pkl")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("contents", [pickle.dumps([1]), pickle.dumps({"Model": 1, "Scaler_": 2}), b"\x80\x04\x95"])
def test_other_pickles_get_a_message(tmp_path, contents):
    (tmp_path / "m.pkl").write_bytes(contents)
    with pytest.raises(DenotaError, match="CellTypist model"):
        read_celltypist(tmp_path / "m.pkl")


def test_inspect_describes_a_model(tmp_path, cli):
    denota.Annotator("logistic").fit(simulate(40, genes=60), "cell_type").save(tmp_path / "m.denota")
    assert json.loads(cli("inspect", tmp_path / "m.denota", "--json").out)["method"] == "logistic"
    assert "type 3" in cli("inspect", tmp_path / "m.denota").out


def test_models_are_told_from_data_by_content(tmp_path):
    write_model(tmp_path / "a.pkl", {"kind": "annotator"}, {"w": np.ones(2)})
    (tmp_path / "b.denota").write_bytes(pickle.dumps({}))
    (tmp_path / "c.pkl").write_text("cell\nabc\n")
    assert [model_format(path) for path in sorted(tmp_path.iterdir())] == ["denota", "celltypist", None]


def test_the_published_model_gives_celltypists_own_answers(shared):
    folder = shared / "formats/celltypist"
    theirs = pd.read_csv(folder / "Immune_All_Low_on_first_300_of_pbmc3k.csv", index_col=0)
    ours = denota.load(folder / "Immune_All_Low.pkl").predict(
        denota.read(shared / "data/pbmc3k.h5ad")[:300], per_cell=True
    )
    assert ours["best_guess"].tolist() == theirs["predicted_labels"].tolist()
    assert_allclose(ours["confidence"], theirs["score"], atol=1e-4)


@pytest.mark.parametrize("name", ["celltypist_default", "celltypist_sgd"])
def test_models_that_users_trained_give_celltypists_own_scores(shared, name):
    folder = shared / "formats/one_matrix"
    theirs = pd.read_csv(folder / f"{name}_probability_matrix.csv", index_col=0)
    ours = denota.load(folder / f"{name}.pkl").predict_proba(folder / "pandas_cells_by_genes.csv", per_cell=True)
    assert_allclose(ours[theirs.columns], theirs, atol=1e-4)
