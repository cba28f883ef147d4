"""What every annotation method promises, for the abilities that it declares."""

import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from numpy.testing import assert_allclose, assert_array_equal
from quick import QUICK
from scipy.sparse import csr_matrix, vstack
from simulated import simulate

import denota
from denota import DenotaError
from denota.annotation.contract import Block, Query, Reference
from denota.annotation.methods import METHODS
from denota.annotation.methods.lider import checkpoints

every_method = pytest.mark.parametrize("method", list(METHODS))


def methods_that(ability, able=True):
    names = [name for name in METHODS if getattr(METHODS[name].abilities, ability) == able]
    return pytest.mark.parametrize("method", names)


def fit(method, reference, seed=0):
    return denota.Annotator(method, seed=seed, device="cpu", **QUICK[method]).fit(reference, "cell_type")


@cache
def trained(method):
    return fit(method, simulate())


@pytest.fixture
def query():
    return simulate(120, seed=1)


def accuracy(model, query):
    unlabelled = AnnData(query.X, obs=query.obs[[]], var=query.var)
    return np.mean(model.predict(unlabelled)["best_guess"].to_numpy(str) == query.obs["cell_type"].to_numpy(str))


@every_method
def test_planted_types_are_found(method, query):
    assert accuracy(trained(method), query) > 0.95


@every_method
def test_two_types_are_not_swapped(method):
    assert accuracy(fit(method, simulate(100, types=2)), simulate(60, types=2, seed=1)) > 0.95


@every_method
def test_shuffled_labels_fall_to_chance(method):
    data = simulate(400)
    data.obs["cell_type"] = np.random.default_rng(0).permutation(data.obs["cell_type"])
    evaluation = denota.evaluate(data, "cell_type", method=method, test_fraction=0.6, settings=QUICK[method])
    # Chance is 0.25, with a standard error of 0.028 on 240 cells.
    assert evaluation.summary["accuracy"].item() == pytest.approx(0.25, abs=0.09)


@every_method
def test_probabilities_sum_to_one_and_give_the_best_guess(method, query):
    probabilities, table = trained(method).predict_proba(query), trained(method).predict(query)
    assert list(probabilities.index) == list(table.index) == list(query.obs_names)
    assert (probabilities.dtypes == np.float32).all()
    assert probabilities.to_numpy().min() >= 0
    assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)
    assert list(probabilities.idxmax(axis=1)) == list(table["best_guess"])


@every_method
def test_a_loaded_model_answers_as_the_fresh_one(method, query, tmp_path):
    trained(method).save(tmp_path / "model.denota")
    loaded = denota.load(tmp_path / "model.denota", device="cpu")
    pd.testing.assert_frame_equal(loaded.predict_proba(query), trained(method).predict_proba(query), check_exact=True)


@every_method
def test_the_same_seed_gives_the_same_model_and_the_reference_is_untouched(method, query):
    reference = simulate()
    assert_array_equal(fit(method, reference).predict_proba(query), trained(method).predict_proba(query))
    assert (reference.X != simulate().X).nnz == 0


@every_method
def test_gene_order_does_not_change_probabilities(method, query):
    model = trained(method)
    assert_allclose(model.predict_proba(query[:, ::-1].copy()), model.predict_proba(query), atol=1e-4)


@every_method
@pytest.mark.filterwarnings("ignore::denota.DenotaWarning")
def test_types_survive_the_loss_of_a_third_of_the_genes(method, query):
    assert accuracy(trained(method), query[:, np.arange(query.n_vars) % 3 > 0].copy()) > 0.9


@every_method
@pytest.mark.filterwarnings("ignore::denota.DenotaWarning")
def test_types_survive_a_shallower_query(method):
    assert accuracy(trained(method), simulate(120, depth=500, seed=1)) > 0.75


@every_method
@pytest.mark.filterwarnings("ignore::denota.DenotaWarning")
def test_empty_cells_silent_genes_and_a_type_of_one_cell_are_harmless(method, query):
    reference = simulate()
    counts = reference.X.toarray()
    counts[0], counts[:, -5:] = 0, 0
    reference.X = csr_matrix(counts)
    reference.obs["cell_type"] = [*reference.obs["cell_type"].iloc[:-1], "lonely"]
    query.X = vstack([csr_matrix((1, query.n_vars), dtype=np.float32), query.X[1:]], format="csr")
    model = fit(method, reference)
    assert np.isfinite(model.predict_proba(query).to_numpy()).all()
    assert accuracy(model, query) > 0.9


@every_method
def test_the_scorer_can_be_pickled_and_does_not_depend_on_the_block(method):
    model, specification, shallow = trained(method), METHODS[method], simulate(90, depth=500, seed=2)

    def block(rows):
        return Block(shallow[rows, model.genes_].X.copy(), np.asarray(shallow.X[rows].sum(axis=1)).ravel())

    known = Query(np.ones(len(model.genes_), bool), block(slice(60)) if specification.abilities.adapts else None)
    scorer = specification.prepare(model.arrays_, model.settings, known, model.runtime)
    copy = pickle.loads(pickle.dumps(scorer))
    parts = [copy(block(rows)).probabilities for rows in (slice(1), slice(1, 50), slice(50, None))]
    assert_allclose(np.concatenate(parts), scorer(block(slice(None))).probabilities, atol=1e-4)


@methods_that("per_cell")
def test_a_cell_alone_gets_the_answer_that_it_gets_among_others(method, query):
    model = trained(method)
    alone = model.predict_proba(query[[7]].copy(), per_cell=True)
    assert_allclose(alone, model.predict_proba(query, per_cell=True).iloc[[7]], atol=1e-4)


@methods_that("per_cell", able=False)
def test_a_method_that_needs_the_other_cells_says_so(method, query):
    with pytest.raises(DenotaError, match=method):
        trained(method).predict(query, per_cell=True)


@methods_that("embeds")
def test_neighbours_in_the_embedding_share_their_type(method, query):
    embedding, types = trained(method).embed(query), query.obs["cell_type"].to_numpy()
    distances = np.linalg.norm(embedding[:, None] - embedding, axis=2) + np.diag(np.full(len(types), np.inf))
    assert embedding.dtype == np.float32
    assert np.mean(types[distances.argmin(axis=1)] == types) > 0.9


@methods_that("embeds", able=False)
def test_a_method_without_an_embedding_says_so(method, query):
    with pytest.raises(DenotaError, match=method):
        trained(method).embed(query)


@methods_that("resumes")
def test_an_interrupted_fit_resumes_to_the_same_model(method, query, tmp_path, interrupt_at_checkpoint):
    model = denota.Annotator(method, device="cpu", checkpoint=tmp_path / "state", **QUICK[method])
    with pytest.raises(KeyboardInterrupt):
        model.fit(simulate(), "cell_type")
    with pytest.raises(DenotaError, match="not the checkpoint of a run with this data"):
        model.fit(simulate(seed=5), "cell_type")
    assert_array_equal(model.fit(simulate(), "cell_type").predict_proba(query), trained(method).predict_proba(query))
    assert not list(tmp_path.iterdir())


@pytest.fixture
def interrupt_at_checkpoint(monkeypatch):
    """Press Ctrl-C once, just after the first checkpoint."""
    save = checkpoints.Checkpoint.save

    def save_then_stop(*arguments, **tensors):
        save(*arguments, **tensors)
        monkeypatch.undo()
        raise KeyboardInterrupt

    monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr(checkpoints.Checkpoint, "save", save_then_stop)


@methods_that("streams")
def test_a_method_that_streams_holds_a_bounded_part_of_its_reference(method, monkeypatch):
    sizes, counts = [], Reference.counts

    def counted(reference, index):
        sizes.append(len(index))
        return counts(reference, index)

    monkeypatch.setattr(Reference, "counts", counted)
    fit(method, simulate(9000, genes=40))
    assert 0 < sum(sizes) <= 8000
