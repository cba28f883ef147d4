"""Each published method against an outside oracle, or against its own specification."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from quick import QUICK
from scipy.sparse import csr_matrix, vstack
from simulated import simulate
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from sklearn.svm import NuSVC

from denota import Annotator, DenotaError
from denota.annotation.methods.baselines import actinn, singlecellnet
from denota.annotation.methods.baselines.forest import UNKNOWN, Forest
from denota.annotation.methods.baselines.moana_smoothing import Smoother
from denota.annotation.methods.expression import ZScores, fit_z_scores

pytestmark = pytest.mark.filterwarnings("ignore::denota.DenotaWarning")


def scaled(adata, total=10_000):
    counts = adata.X.toarray().astype(float)
    return counts / counts.sum(axis=1, keepdims=True) * total


@pytest.mark.parametrize("types", [2, 4])
def test_logistic_equals_scikit_learn(types):
    reference, query = simulate(types=types, depth=60), simulate(100, types=types, depth=60, seed=1)
    oracle = LogisticRegression(max_iter=1000).fit(np.log1p(scaled(reference)), reference.obs["cell_type"])
    ours = Annotator("logistic").fit(reference, "cell_type").predict_proba(query)
    assert_allclose(ours[oracle.classes_], oracle.predict_proba(np.log1p(scaled(query))), atol=1e-3)


def test_z_scores_come_from_the_training_cells_alone():
    reference, query = simulate(), simulate(50, depth=400, seed=1)
    oracle = StandardScaler().fit(np.log1p(scaled(reference))).transform(np.log1p(scaled(query)))
    assert_allclose(ZScores.restore(fit_z_scores(reference.X)[1])(query.X), oracle, atol=1e-4)


def test_a_missing_gene_stands_at_its_mean_and_leaves_the_others_in_place():
    counts = simulate().X
    arrays, found = fit_z_scores(counts)[1], np.arange(300) % 2 == 0
    partial = ZScores.restore(arrays, found)(csr_matrix(counts.multiply(found)))
    assert not partial[:, ~found].any()
    assert np.abs(partial - ZScores.restore(arrays)(counts))[:, found].mean() < 0.06


def test_lider_has_the_published_shape():
    model = Annotator("lider", pretrain_epochs=0, finetune_epochs=1, classifier_steps=1).fit(simulate(20), "cell_type")
    shapes = [array.shape for name, array in sorted(model.arrays_.items()) if name.endswith("weight")]
    assert shapes == [(528, 1000), (256, 528), (4, 256), (500, 300), (500, 500), (2000, 500), (1000, 2000)]


def test_pca_mlp_embeds_as_scikit_learn_does():
    reference, query = simulate(), simulate(50, seed=1)
    scaler = StandardScaler().fit(np.log1p(scaled(reference)))
    pca = PCA(3, svd_solver="full").fit(scaler.transform(np.log1p(scaled(reference))))
    ours = Annotator("pca-mlp", **QUICK["pca-mlp"]).fit(reference, "cell_type").embed(query)
    assert_allclose(ours[:, :3], pca.transform(scaler.transform(np.log1p(scaled(query)))), atol=0.02)


def test_actinn_drops_silent_genes_then_the_extremes_of_mean_and_of_variation():
    mean = np.r_[np.zeros(50), np.arange(1.0, 101)]
    variation = np.ones(150)
    variation[[70, 80]] = 0.5, 2
    assert set(range(150)) - set(actinn.select_genes(mean, mean * variation)) == {*range(50), 50, 149, 70, 80}


def test_a_stored_forest_votes_as_scikit_learns_trees_do():
    rng = np.random.default_rng(0)
    features, classes = rng.integers(2, size=(350, 12), dtype=np.uint8), rng.integers(3, size=200)
    oracle = RandomForestClassifier(15, random_state=4).fit(features[:200], classes)
    votes = np.mean([np.eye(3)[tree.predict(features[200:]).astype(int)] for tree in oracle], axis=0)
    assert_allclose(Forest.fit(features[:200], classes, 15, 4).vote_shares(features[200:], 3), votes, atol=1e-6)


def test_a_forest_that_knows_no_feature_votes_by_the_size_of_the_classes():
    classes = (np.arange(100) < 30).astype(np.uint8)
    shares = Forest.fit(classes[:, None], classes, 300, 0).vote_shares(np.array([[UNKNOWN]]), 2)
    assert_allclose(shares, [[0.7, 0.3]], atol=0.08)


def test_singlecellnet_pairs_hold_the_planted_markers():
    reference = simulate(types=2)
    pairs = singlecellnet.select_pairs(
        reference.X, reference.obs["cell_type"].cat.codes.to_numpy(), singlecellnet.Settings()
    )
    assert 25 <= len(pairs) <= 50
    assert np.mean(pairs < 20) > 0.9
    assert np.bincount(pairs.ravel()).max() <= 2 * 3


def test_singlecellnet_calls_cells_without_structure_novel():
    model, query = Annotator("singlecellnet", trees=100).fit(simulate(), "cell_type"), simulate(100, seed=1)
    usual = model.predict(query)
    query.X = csr_matrix(np.random.default_rng(0).permuted(query.X.toarray(), axis=1))
    assert (usual["status"] == "novel").mean() < 0.05
    assert (model.predict(query)["status"] == "novel").mean() > 0.7


def test_moana_labels_as_a_nu_svm_on_the_components_does():
    reference, query = simulate(depth=600), simulate(200, depth=2000, seed=1)
    reference, query = reference[:, 7:].copy(), query[:, 7:].copy()
    depth = np.median(reference.X.sum(axis=1).A1)
    training, test = (np.sqrt(scaled(data, depth)) + np.sqrt(scaled(data, depth) + 1) for data in (reference, query))
    pca = PCA(20, svd_solver="full").fit(training)
    oracle = NuSVC(nu=0.02, kernel="linear").fit(pca.transform(training), reference.obs["cell_type"])
    model = Annotator("moana").fit(reference, "cell_type")
    assert_allclose(model.embed(query), pca.transform(test), atol=0.01)
    assert list(model.predict(query)["best_guess"]) == list(oracle.predict(pca.transform(test)))


def test_moana_holds_up_where_types_overlap_by_more_than_nu():
    reference, query = simulate(600, types=2), simulate(200, types=2, seed=1)
    labels = reference.obs["cell_type"].to_numpy(str)
    labels[:90] = labels[1:91]
    reference.obs["cell_type"] = labels
    predicted = Annotator("moana").fit(reference, "cell_type").predict(query)["best_guess"]
    assert np.mean(predicted.to_numpy(str) == query.obs["cell_type"].to_numpy(str)) > 0.97


def test_smoothing_sums_raw_counts_and_counts_a_cell_once():
    pool = csr_matrix(np.array([[1, 0], [3, 0], [0, 10], [0, 14]], np.float32))
    smoother = Smoother(pool)
    smoother.grow(csr_matrix.toarray, 2)
    stranger = csr_matrix(np.array([[0, 9]], np.float32))
    assert_array_equal(next(smoother.smoothed_pool()).toarray(), [[4, 0], [4, 0], [0, 24], [0, 24]])
    assert_array_equal(next(smoother.smooth(vstack([pool[2], stranger]))).toarray(), [[0, 24], [0, 19]])
    smoother.grow(csr_matrix.toarray, 4)
    assert_array_equal(smoother.depths, [28] * 4)


def test_moana_explains_shallow_cells_and_its_remedy_works():
    reference, query = simulate(depth=200), simulate(120, depth=200, seed=1)
    with pytest.raises(DenotaError, match="median of 500 counts a cell"):
        Annotator("moana").fit(reference, "cell_type")
    model = Annotator("moana", neighbours=4).fit(reference, "cell_type")
    assert np.mean(model.predict(query)["best_guess"].to_numpy(str) == query.obs["cell_type"].to_numpy(str)) > 0.9
    with pytest.raises(DenotaError, match="too few"):
        model.predict(query[:2].copy())


@pytest.mark.parametrize(
    ("method", "name", "value"),
    [
        ("lider", "batch_size", 0),
        ("lider", "corruption", 1.0),
        ("lider", "layers", ()),
        ("lider", "layers", (10, 0)),
        ("lider", "decay_epochs", 0),
        ("actinn", "rate", "inf"),
        ("pca-mlp", "classifier_batch_size", 0),
        ("actinn", "epochs", 0),
        ("singlecellnet", "trees", 0),
        ("moana", "nu", 2.0),
    ],
)
def test_a_setting_out_of_range_is_refused_at_once(method, name, value):
    with pytest.raises(DenotaError, match=name):
        Annotator(method, **{name: value})
