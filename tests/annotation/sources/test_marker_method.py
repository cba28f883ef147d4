"""Annotation from marker lists, on planted types and on the bundled pancreas."""

import runpy
import warnings
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData, concat
from numpy.testing import assert_allclose, assert_array_equal
from simulated import simulate

import denota
from denota import Annotator, DenotaWarning
from denota.annotation.sources.clustering import find_clusters
from denota.annotation.types.ontology import is_under
from denota.cells.genes.table import look_up
from denota.io.reading import open_cells


def lists(codes, genes=5):
    return {f"type {code}": [f"GEN{10 * code + place}X" for place in range(genes)] for code in codes}


def model_of(markers):
    return Annotator().fit_markers(markers)


@pytest.fixture(scope="module")
def query():
    return simulate(400, 4)


def test_types_are_found_and_those_listed_in_vain_stay_empty(query):
    table = model_of(lists(range(12))).predict(query)
    assert (table["label"] == query.obs["cell_type"]).mean() > 0.99
    assert set(table["best_guess"]) == set(query.obs["cell_type"])
    assert (table["status"] == "ok").mean() > 0.9


def test_cells_of_an_unlisted_type_are_not_ok(query):
    table, unlisted = model_of(lists([0, 1, 2, 7])).predict(query), query.obs["cell_type"] == "type 3"
    assert (table["status"][unlisted] == "ok").mean() < 0.05 < 0.9 < (table["status"][~unlisted] == "ok").mean()
    assert table["novelty"][unlisted].min() > table["novelty"][~unlisted].quantile(0.95)


def test_a_negative_marker_parts_two_types_with_the_same_positive_ones(query):
    query = query.copy()
    counts = query.X.toarray()
    counts[query.obs["cell_type"] == "type 1", :10] = counts[query.obs["cell_type"] == "type 0", :10]
    query.X = counts
    markers = lists([0, 2, 3])
    markers["type 1"] = markers["type 0"] + lists([1], 1)["type 1"]
    markers["type 0"] = markers["type 0"] + [f"GEN{gene}X-" for gene in range(11, 16)]
    table = model_of(markers).predict(query)
    assert (table["label"] == query.obs["cell_type"]).mean() > 0.97
    assert (table["status"][query.obs["cell_type"] == "type 1"] == "ok").mean() > 0.9


def test_missing_markers_and_types_left_alike_are_named(query):
    markers = lists(range(4)) | {"twin": [*lists([0])["type 0"], "ABSENT1"], "lost": ["ABSENT2"]}
    with pytest.warns(DenotaWarning) as caught:
        table = model_of(markers).predict(query)
    said = " ".join(str(warning.message) for warning in caught)
    assert all(part in said for part in ["'ABSENT1', 'ABSENT2'", "no marker of 'lost'", "type 0 and twin"])
    assert not (table["status"][query.obs["cell_type"] == "type 0"] == "ok").any()


def test_the_order_of_markers_and_saving_change_nothing(query, tmp_path):
    model = model_of(lists(range(4)))
    model.save(tmp_path / "m.denota")
    turned = model_of({name: genes[::-1] for name, genes in lists(range(4)).items()})
    for other in (turned, denota.load(tmp_path / "m.denota")):
        assert_allclose(other.predict_proba(query), model.predict_proba(query), atol=1e-4)


def test_cells_beyond_the_sample_are_named_and_clustered_as_well(query, monkeypatch):
    monkeypatch.setattr("denota.annotation.prediction.phases.SAMPLE_CELLS", 120)
    monkeypatch.setattr("denota.annotation.sources.clustering.CLUSTERED_CELLS", 120)
    assert (model_of(lists(range(4))).predict(query)["label"] == query.obs["cell_type"]).mean() > 0.98
    crossed = pd.crosstab(find_clusters(open_cells(query), 0), query.obs["cell_type"].to_numpy())
    assert crossed.max(axis=1).sum() > 0.98 * query.n_obs
    assert len(crossed) <= 8


@pytest.fixture(scope="module")
def pancreas():
    return denota.read(Path(str(files("denota") / "data/baron_pancreas.h5ad")))


TERMS = {"alpha": "CL:0000171", "beta": "CL:0000169", "acinar": "CL:0002064", "endothelial": "CL:0000115"}


def test_the_general_model_names_a_pancreas_whole_sorted_and_cell_by_cell(pancreas):
    model, wanted = denota.load("general"), pancreas.obs["cell_type"].astype(str).map(TERMS)

    def share_right(called):
        pairs = pd.concat([called.map(model.hierarchy_.terms), wanted], axis=1).dropna()
        return np.mean([is_under(term, ancestor) for term, ancestor in pairs.to_numpy()])

    assert share_right(model.predict(pancreas)["best_guess"]) > 0.95
    assert share_right(model.predict(pancreas[wanted == TERMS["beta"]])["best_guess"]) > 0.95
    alone = model.predict_proba(pancreas[:100], per_cell=True)
    assert_allclose(model.predict_proba(pancreas[:3], per_cell=True), alone[:3], atol=1e-5)
    assert share_right(alone.idxmax(axis=1)) > 0.85


def test_the_shipped_model_is_what_its_table_builds():
    built = runpy.run_path(str(Path(__file__).parents[3] / "scripts/build_general_model.py"))["build"]()
    shipped = denota.load("general")
    assert (shipped.types_, shipped.genes_) == (built.state["types"], built.state["genes"])
    assert shipped.hierarchy_.to_dict() == built.state["hierarchy"]
    for name, array in built.method_arrays.items():
        assert_array_equal(shipped.arrays_[name], array)
    assert len(shipped.types_) >= 50


def test_the_embedding_joins_samples_that_a_batch_effect_parts(query):
    query, second = query.copy(), (query.obs["batch"] == "donor1").to_numpy()
    counts = query.X.toarray()
    counts[second, 100:200] *= 3
    query.X = counts
    embedding, of_type = model_of(lists(range(4))).embed(query, sample="batch"), query.obs["cell_type"] == "type 0"
    centres = [embedding[rows].mean(axis=0) for rows in (of_type & second, of_type & ~second, ~of_type)]
    assert np.linalg.norm(centres[0] - centres[1]) < 0.25 * np.linalg.norm(centres[0] - centres[2])


@pytest.mark.filterwarnings("ignore:.*markers are not in the query")
def test_a_marker_that_was_not_measured_is_not_off_but_one_dropped_as_unexpressed_is(query, pancreas):
    query, names = query.copy(), pancreas.var_names[look_up(pancreas.var_names.to_numpy(), "mouse").current][:300]
    query.var_names = names
    listed = {f"type {code}": list(names[10 * code : 10 * code + 10]) for code in range(4)}
    table = model_of(listed).predict(query[:, np.arange(300) % 10 < 6].copy())
    assert table["novelty"].mean() == pytest.approx(model_of(listed).predict(query)["novelty"].mean(), abs=0.02)
    # All that the file has of this type's markers is on in type 0, but it alone has lost most of them.
    listed["absent"] = [*names[:5], *names[290:]]
    table = model_of(listed).predict(query[:, :290].copy())
    assert ((table["label"] == query.obs["cell_type"]) & (table["status"] == "ok")).mean() > 0.9


@pytest.mark.filterwarnings("ignore:The query has only")
@pytest.mark.parametrize("zero_filled", [False, True])
def test_a_sample_that_lacks_genes_is_annotated_as_the_rest_of_its_study(pancreas, zero_filled):
    model, rng = denota.load("general"), np.random.default_rng(0)
    third, kept = np.arange(pancreas.n_obs) % 3 == 0, rng.random(pancreas.n_vars) > 0.4
    study = {"cut": pancreas[third, kept].copy(), "whole": pancreas[~third].copy()}
    table = model.predict(concat(study, join="outer", label="sample") if zero_filled else study, sample="sample")
    cut, whole = table[: third.sum()], model.predict(pancreas)[third]
    assert (cut["best_guess"] == whole["best_guess"].to_numpy()).mean() > 0.9
    assert (cut["status"] == "ok").mean() > 0.85 * (whole["status"] == "ok").mean()


@pytest.mark.parametrize(("donors", "seed"), [(".*", 0), (".*", 4), ("1039", 3), ("107", 0), ("107", 3)])
def test_blood_that_lacks_genes_has_no_cell_of_an_organ(shared, donors, seed):
    blood, model = denota.read(shared / "data/kang_2800.h5ad"), denota.load("general")
    blood = blood[blood.obs["batch"].str.fullmatch(donors)]
    with warnings.catch_warnings(action="ignore", category=DenotaWarning):
        called = model.predict_proba(blood[:, np.random.default_rng(seed).random(blood.n_vars) > 0.4].copy())
    assert (model.arrays_["organs"][called.to_numpy().argmax(axis=1)] >= 0).mean() < 0.02
    assert called.idxmax(axis=1)[blood.obs["cell_type"] == "CD4 T"].str.endswith("T cell").mean() > 0.75


def test_few_cells_are_ok_where_their_own_markers_often_contradict_their_neighbours():
    """One population, whose cells all have the markers of six types at the same level."""
    rng, genes = np.random.default_rng(0), [f"GEN{gene}X" for gene in range(60)]
    cells = AnnData(pd.DataFrame(rng.poisson(rng.gamma(0.5, 4, (600, 60))), columns=genes).rename(str))
    with warnings.catch_warnings(action="ignore", category=DenotaWarning):
        assert (model_of(lists(range(6), 3)).predict(cells)["status"] == "ok").mean() < 0.05
