"""The default method: what it promises beyond the contract of every method."""

import warnings

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData, concat
from numpy.testing import assert_allclose
from scipy.sparse import csr_matrix
from simulated import simulate

import denota
from denota import DenotaError, DenotaWarning
from denota.annotation.methods.default.calibration import Calibration, thin_to
from denota.annotation.methods.default.networks.missing_genes import Imputation
from denota.annotation.methods.default.networks.power_transform import roots_of
from denota.annotation.sampling import assign_folds, draw_weights, stratified


@pytest.fixture(scope="module")
def model():
    return denota.Annotator().fit(simulate(400), "cell_type")


def accuracy(table, query):
    return np.mean(table["best_guess"].to_numpy(str) == query.obs["cell_type"].to_numpy(str))


def on_another_platform(adata, sd, seed=0):
    rng = np.random.default_rng(seed)
    adata.X = csr_matrix(rng.poisson(adata.X.toarray() * rng.lognormal(0, sd, adata.n_vars)).astype(np.float32))
    return adata


@pytest.mark.filterwarnings("ignore:This reference does not fit")
def test_refinement_mends_a_change_of_platform(model):
    query = on_another_platform(simulate(400, depth=250, seed=1), sd=1.5)
    alone, refined = (accuracy(model.predict(query, per_cell=alone), query) for alone in (True, False))
    assert refined > max(alone, 0.95)


@pytest.mark.parametrize("sizes", [(200, 0, 0, 0), (4, 130, 130, 136)])
def test_refinement_keeps_a_lone_type_and_a_rare_one(model, sizes):
    cells = on_another_platform(simulate(800, seed=1), sd=0.7)
    query = cells[np.concatenate([np.arange(code, 800, 4)[:size] for code, size in enumerate(sizes)])].copy()
    assert (model.predict(query)["label"].iloc[: sizes[0]] == "type 0").mean() > 0.97


def test_confidence_matches_accuracy_where_cells_are_too_shallow_to_be_sure(model):
    query = simulate(1500, depth=35, seed=1)
    # One seed alone moves the gap by 0.02.
    tables = [denota.Annotator(seed=seed).fit(simulate(400), "cell_type").predict(query) for seed in range(6)]
    right = np.mean([accuracy(table, query) for table in tables])
    assert 0.5 < right < 0.97
    assert pd.concat(tables)["confidence"].mean() == pytest.approx(right, abs=0.04)
    table, expected = tables[0], model.annotate(query).expected_accuracy["recall"].mean()
    assert expected == pytest.approx(accuracy(table, query), abs=0.07)
    ambiguous = table[table["status"] == "ambiguous"]
    assert all(row.plausible.startswith(f"{row.best_guess} | {row.second_guess}") for row in ambiguous.itertuples())
    assert table.loc[table["status"] == "ok", "plausible"].isna().all()


def test_a_type_that_the_reference_lacks_becomes_unknown_and_gets_its_markers(model):
    query = on_another_platform(simulate(500, types=5, seed=1), sd=0.5)
    result, new = model.annotate(query), (query.obs["cell_type"] == "type 4").to_numpy()
    assert (result.cells["label"][new] == "Unknown").mean() > 0.9
    assert (result.cells["label"][~new] == "Unknown").mean() < 0.03
    assert result.cells["best_guess"].isin(model.types_).all()
    assert len(result.novel_groups) == 1
    assert set(result.novel_groups["markers"][0].split(", ")[:5]) <= {f"GEN{gene}X" for gene in range(40, 50)}
    assert any("like no type" in line for line in result.warnings)


@pytest.mark.filterwarnings("ignore:This reference does not fit")
def test_a_foreign_tissue_is_not_put_down_to_the_platform(model):
    query = simulate(200, types=8, seed=1)
    query = query[query.obs["cell_type"] == "type 7"].copy()
    query.X = query.X.multiply(np.where(np.arange(query.n_vars) < 40, 0.02, 1)).rint().astype(np.float32).tocsr()
    assert (model.predict(concat([query] * 4, index_unique="_"))["status"] == "novel").all()


def test_empty_and_nearly_empty_cells_keep_their_rows(model):
    query = simulate(60, seed=1)
    counts = query.X.toarray()
    counts[3], counts[4] = 0, np.eye(query.n_vars)[0]
    table = model.predict(AnnData(counts, query.obs, query.var))
    assert list(table.index[table["status"] == "low_counts"]) == list(query.obs_names[3:5])
    assert list(table["label"].iloc[3:5]) == ["Unknown"] * 2


def test_the_table_can_be_compared_with_known_labels(model):
    query = simulate(40, types=2, seed=1)
    table = model.predict(query)
    assert ((table["label"] == table["best_guess"]) & (table["label"] == query.obs["cell_type"])).all()


def test_a_single_cell_is_named(model):
    assert model.predict(simulate(8, seed=1)[[2]].copy())["label"].tolist() == ["type 2"]


def test_drivers_are_the_planted_markers(model):
    for row in model.drivers(3).itertuples():
        assert int(row.gene[3:-1]) // 10 == int(row.type[-1])


def test_losing_a_types_markers_is_a_warning(model):
    with pytest.warns(DenotaWarning, match="marker genes of 'type 0'"):
        model.predict(simulate(60, seed=1)[:, 10:].copy())


def test_the_audit_finds_wrong_labels():
    reference = simulate(600)
    reference.obs.loc[reference.obs_names[0:40:4], "cell_type"] = "type 1"
    suspects = denota.Annotator().fit(reference, "cell_type").audit_.suspects
    assert set(suspects["barcode"]) <= set(reference.obs_names[0:40:4])
    assert suspects["suggested"].tolist()[:7] == ["type 0"] * 7


def test_the_audit_names_twin_types_and_small_types_and_blames_no_cell_for_them():
    reference = simulate(600)
    labels = reference.obs["cell_type"].to_numpy(object)
    labels[3::8], labels[42] = "twin", "lonely"
    audit = denota.Annotator().fit(reference, list(labels)).audit_
    assert set(audit.confusable[["type", "other"]].to_numpy().ravel()) == {"twin", "type 3"}
    assert list(audit.types.index[~audit.types["calibrated"]]) == ["lonely"]
    assert audit.suspects.empty


def test_without_held_out_cells_there_is_no_expected_accuracy():
    query = simulate(seed=1)
    result = denota.Annotator(held_out_cells=0).fit(simulate(), "cell_type").annotate(query)
    assert result.expected_accuracy is None
    assert accuracy(result.cells, query) > 0.95


def test_a_large_reference_is_sampled_without_losing_a_rare_type():
    reference = simulate(1200)
    reference = reference[(reference.obs["cell_type"] != "type 0") | (np.arange(1200) < 40)].copy()
    model = denota.Annotator(max_cells=200).fit(reference, "cell_type")
    assert model.audit_.confusion.sum(axis=1).to_dict() == pytest.approx(
        {"type 0": 10, "type 1": 63, "type 2": 63, "type 3": 63}, abs=1
    )
    assert accuracy(model.predict(simulate(seed=1)), simulate(seed=1)) > 0.95


def test_a_known_query_limits_the_genes_to_its_own():
    query = simulate(60, seed=1)[:, ::2].copy()
    model = denota.Annotator(steps=30).fit(simulate(), "cell_type", query=query)
    assert set(model.genes_) <= set(query.var_names)
    assert accuracy(model.predict(query), query) > 0.95


def test_votes_name_the_types_that_they_remove_and_groups_the_worst_sample(model):
    query = concat([simulate(200, seed=1), simulate(200, depth=25, seed=2)], label="sample", keys=["good", "poor"])
    query.obs["cluster"] = np.where(np.arange(400) % 4 == 0, "a", np.where(np.arange(400) % 8 < 7, "b", "c"))
    result = model.annotate(query, clusters="cluster", groupby="sample")
    assert set(result.cells["cluster_label"][query.obs["cluster"].to_numpy() == "a"]) == {"type 0"}
    winners = set(result.clusters["label"])
    removal = next(line for line in result.warnings if "vote" in line)
    assert all((name in removal) != (name in winners) for name in model.types_)
    assert any(line.startswith("Far more cells") and " in 'poor' (" in line for line in result.warnings)
    assert_allclose(result.composition.groupby("group", observed=True)["fraction"].sum(), 1)


def test_annotating_in_place_adds_slots_that_can_be_saved(tmp_path):
    reference, query = simulate(), simulate(80, seed=1)
    names = {"type 0": "T/NK", "type 1": "Unknown", "type 2": "NA", "type 3": "β, mature"}
    model = denota.Annotator().fit(reference, reference.obs["cell_type"].map(names), keep_unknown=True)
    before = query.X.copy()
    denota.annotate(query, model, groupby="batch")
    assert list(query.obs["denota_label"]) == list(query.obs["cell_type"].map(names))
    assert set(query.obs["denota_status"]) <= {"ok", "ambiguous"}
    assert (before != query.X).nnz == 0
    query.write_h5ad(tmp_path / "saved.h5ad")
    saved = denota.read(tmp_path / "saved.h5ad")
    called = np.array(saved.uns["denota"]["types"])[saved.obsm["denota_probabilities"].argmax(axis=1)]
    assert list(called) == list(query.obs["denota_label"])
    assert saved.obsm["X_denota"].shape == (80, 32)


def test_an_untrained_model_says_so():
    with pytest.raises(DenotaError, match="not been trained"):
        denota.Annotator().predict(simulate())


def test_donors_are_held_out_whole_unless_a_type_would_go_with_them():
    batches = np.repeat(np.arange(8), 30)
    codes = np.where(np.arange(240) < 12, 2, np.arange(240) % 2)
    codes[100:103] = 3
    folds = assign_folds(codes, batches, 4, np.random.default_rng(0))
    assert pd.Series(folds[codes < 2]).groupby(batches[codes < 2]).nunique().eq(1).all()
    assert list(np.bincount(folds[codes == 2])) == [3, 3, 3, 3]
    assert list(folds[codes == 3]) == [-1] * 3


def test_draws_balance_batches_and_skip_unseen_cells():
    batches, seen = np.repeat([0, 1, 2], [400, 100, 10]), np.arange(510) < 500
    weights = draw_weights(np.zeros(510, int), batches, np.ones(1), seen)
    assert_allclose(np.bincount(batches, weights), [2 / 3, 1 / 3, 0])


def test_a_stratified_sample_takes_only_from_the_largest_groups():
    codes = np.repeat([0, 1, 2], [500, 5, 300])
    assert list(np.bincount(codes[stratified(codes, 105, np.random.default_rng(0))])) == [50, 5, 50]


def test_calibration_undoes_a_known_overconfidence():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, (20_000, 4))
    truth = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    fitted = Calibration().fit(logits * np.e, np.full(len(truth), 300.0), truth)
    assert (fitted.level, fitted.slope) == pytest.approx((-1, 0), abs=0.05)


def test_thinning_reaches_the_depth_and_never_deepens():
    counts = simulate(200).X
    totals = thin_to(counts, np.tile([100, 1e9], 100), np.random.default_rng(0)).sum(axis=1).A1
    assert totals[::2].mean() == pytest.approx(100, rel=0.05)
    assert_allclose(totals[1::2], counts.sum(axis=1).A1[1::2])


def test_real_cells_of_another_study_are_named(shared):
    reference, query = (denota.read(shared / "data" / f"{name}.h5ad") for name in ("kang_2800", "pbmc3k"))
    assert accuracy(denota.Annotator().fit(reference, "cell_type", query=query).predict(query), query) > 0.93


def test_genes_that_a_query_lacks_are_estimated_from_the_others(model):
    query = simulate(80, seed=5)
    roots = roots_of(query[:, model.genes_].X.copy())
    found = ~np.isin(model.genes_, [f"GEN{gene}X" for gene in range(7)])
    filled = Imputation.of(model.arrays_, found[None])(roots * found, np.zeros(80, int))
    assert_allclose(filled[:, found], roots[:, found], rtol=1e-5)
    marked = (query.obs["cell_type"] == "type 0").to_numpy()
    assert filled[marked][:, ~found].mean() > 1.3 * filled[~marked][:, ~found].mean()


def test_cells_under_a_broad_label_are_not_novel():
    reference, query = simulate(600, types=6), simulate(420, types=7, seed=1)
    reference.obs["broad"] = np.where(reference.obs["cell_type"] == "type 0", "one", "several")
    table = denota.Annotator().fit(reference, "broad").predict(query)
    known = (query.obs["cell_type"] != "type 6").to_numpy()
    assert (table["status"][known] == "novel").mean() < 0.02
    assert table["novelty"][~known].median() > table["novelty"][known].quantile(0.95)


def test_a_column_of_identifiers_is_not_taken_for_types():
    reference = simulate()
    with pytest.raises(DenotaError, match="240 types among 240 cells"):
        denota.Annotator().fit(reference, list(reference.obs_names))


def test_empty_droplets_get_no_type(model):
    cells, droplets = simulate(100, seed=1), [simulate(600, depth=depth, seed=depth) for depth in (3, 60)]
    pooled = np.asarray(cells.X.sum(axis=0)).ravel() / cells.X.sum()
    for part, depth in zip(droplets, (3, 60), strict=True):
        part.X = csr_matrix(np.random.default_rng(depth).poisson(depth * pooled, part.shape).astype(np.float32))
    panel = concat([cells, *droplets])
    silent = AnnData(csr_matrix((panel.n_obs, 10_000), dtype=np.float32), panel.obs[[]])
    table = model.predict(concat([panel, silent], axis=1))
    assert (table["status"].iloc[100:] == "low_counts").all()
    assert (table["label"].iloc[:100] == cells.obs["cell_type"].astype(str)).mean() > 0.97


def test_a_second_annotation_leaves_nothing_of_the_first(model):
    query = simulate(seed=1)
    denota.annotate(query, model, clusters="cell_type")
    denota.annotate(query, denota.Annotator("logistic").fit(simulate(), "cell_type"))
    assert "denota_cluster_label" not in query.obs
    assert "X_denota" not in query.obsm


def test_clusters_come_from_cell_ranger_s_table(model, tmp_path):
    query = simulate(seed=1)
    clusters = query.obs["cell_type"].cat.codes.rename("Cluster").rename_axis("Barcode")
    clusters.iloc[::-1].to_csv(tmp_path / "clusters.csv")
    voted = model.annotate(query, clusters=tmp_path / "clusters.csv").cells["cluster_label"]
    assert voted.tolist() == query.obs["cell_type"].tolist()


def test_several_objects_are_several_samples(model):
    assert model.predict([simulate(40, seed=1), simulate(50, seed=2)])["sample"].tolist() == ["0"] * 40 + ["1"] * 50


def test_genes_that_were_filled_with_zeros_count_as_missing(model):
    query = simulate(seed=1)
    lost = np.isin(query.var_names, model.genes_[::3])
    zeroed = query.copy()
    zeroed.X = csr_matrix(query.X.toarray() * ~lost)
    with warnings.catch_warnings(action="ignore", category=DenotaWarning):
        assert_allclose(model.predict_proba(zeroed), model.predict_proba(query[:, ~lost]), atol=1e-4)
    assert f"{lost.sum()} of the model's genes are zero" in " ".join(model.annotate(zeroed).decisions)
    assert "zero in every cell" not in " ".join(model.annotate(query).decisions)


@pytest.mark.parametrize(("new", "known"), [(8, 52), (200, 30)])
def test_a_new_type_is_found_in_a_small_query_and_where_it_is_the_commonest(model, new, known):
    query = simulate(1000, types=5, seed=1)
    is_new = (query.obs["cell_type"] == "type 4").to_numpy()
    table = model.annotate(query[[*np.flatnonzero(is_new)[:new], *np.flatnonzero(~is_new)[:known]]]).cells
    assert (table["status"].iloc[:new] == "novel").mean() > 0.8
    assert table["label"].iloc[new:].tolist() == query.obs["cell_type"][~is_new].iloc[:known].tolist()
