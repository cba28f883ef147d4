"""The mixture that is fitted to a query recovers what was planted in it."""

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData, concat
from scipy.sparse import csr_matrix
from simulated import simulate

import denota
from denota import DenotaWarning
from denota.annotation.contract import Block, Query
from denota.annotation.methods.default.shrinkage import shrink
from denota.cells.arithmetic import cell_totals

GENES = 600


@pytest.fixture(scope="module")
def model():
    return denota.Annotator().fit(simulate(400, genes=GENES), "cell_type")


def measured_with(log_factors, cells=400, seed=1, **options):
    deep = simulate(cells, genes=GENES, seed=seed, depth=30_000, **options)
    deep.X = csr_matrix(np.random.default_rng(seed).poisson(deep.X.toarray() * np.exp(log_factors) / 20), dtype="f4")
    return deep


def platform(sd, seed):
    return np.random.default_rng(seed).normal(0, sd, GENES)


def adaptation(model, query, samples=None):
    counts, n_samples = query[:, model.genes_].X.copy(), 1 if samples is None else samples.max() + 1
    given = Query(np.ones(counts.shape[1], bool), Block(counts, cell_totals(counts), samples), n_samples=n_samples)
    return model.contract.prepare(model.arrays_, model.settings, given, model.runtime).adaptation


def of_model(model, values):
    return values[[int(gene[3:-1]) for gene in model.genes_]]


def named(table, query):
    return np.mean(table["label"].to_numpy(str) == query.obs["cell_type"].to_numpy(str))


def test_each_samples_gene_factors_are_recovered(model):
    planted = [platform(0.8, 1), platform(0.8, 1) + platform(0.6, 2)]
    query = concat([measured_with(logs, 300, seed) for seed, logs in enumerate(planted)], index_unique="_")
    found = adaptation(model, query, np.repeat([0, 1], 300)).mixture.factors.logs
    for logs, truth in zip(found, planted, strict=True):
        assert np.corrcoef(logs, of_model(model, truth))[0, 1] > 0.95
        assert np.polyfit(of_model(model, truth), logs, 1)[0] == pytest.approx(1, abs=0.2)


def test_small_samples_of_one_study_get_its_factors(model):
    logs = adaptation(model, measured_with(platform(0.8, 1)), np.arange(400) % 40).mixture.factors.logs
    assert logs.std(axis=0).mean() < 0.1 * logs.mean(axis=0).std()


def test_a_query_like_the_reference_is_left_alone(model):
    assert adaptation(model, simulate(400, genes=GENES, seed=1)).mixture.factors.shift < 0.1


def test_proportions_are_recovered(model):
    cells, sizes = measured_with(platform(0.8, 1), 1200), (280, 80, 32, 8)
    query = cells[np.concatenate([np.arange(code, 1200, 4)[:size] for code, size in enumerate(sizes)])]
    assert adaptation(model, query).mixture.structure.proportions[0] == pytest.approx(np.divide(sizes, 400), abs=0.01)


def test_an_outlier_group_is_recovered_on_another_platform(model):
    query = measured_with(platform(0.5, 1), 500, types=5)
    table, new = model.annotate(query).cells, (query.obs["cell_type"] == "type 4").to_numpy()
    assert table["novelty"][new].min() > table["novelty"][~new].quantile(0.99)
    assert (table["status"][new] == "novel").mean() > 0.9
    assert named(table[~new], query[~new]) > 0.98


def test_the_division_into_files_does_not_matter(model):
    query = measured_with(platform(1.2, 1) - 1.5, 800)
    whole, parts = model.predict(query), model.predict([query[at : at + 20].copy() for at in range(0, 800, 20)])
    assert (whole["label"].to_numpy() == parts["label"].to_numpy()).mean() > 0.98


@pytest.mark.parametrize("marked", [True, False])
def test_a_few_cells_of_another_platform_are_named_as_well_as_they_are_apart(model, marked):
    few, many = measured_with(platform(1.3, 3) - 1, 120, seed=2), measured_with(platform(0.3, 1), 900)
    merged = concat([many, few], label="sample" if marked else None, index_unique="_")
    del merged.obs["batch"]
    assert named(model.annotate(merged).cells.iloc[900:], few) >= named(model.annotate(few).cells, few) - 0.03


def test_one_batch_is_not_taken_for_two(model):
    assert adaptation(model, measured_with(platform(0.8, 1))).hidden_batches is None


def test_ambient_markers_in_every_cell_do_not_make_them_that_type():
    reference, query = simulate(400, genes=GENES), simulate(400, genes=GENES, seed=1)
    reference.X = csr_matrix(reference.X.toarray() * (1 + 19 * np.outer(np.arange(400) % 4 == 0, np.arange(GENES) < 3)))
    query = query[query.obs["cell_type"] != "type 0"].copy()
    query.X = csr_matrix(
        query.X.toarray() + np.random.default_rng(0).poisson(100 * (np.arange(GENES) < 3), (300, GENES))
    )
    assert named(denota.Annotator().fit(reference, "cell_type").annotate(query).cells, query) > 0.97


def test_a_state_with_genes_that_the_reference_never_expresses_is_atypical_and_keeps_its_label():
    def with_silent_genes(adata, expressing):
        counts = np.random.default_rng(0).poisson(4 * expressing[:, None], (adata.n_obs, 30)).astype(np.float32)
        silent = AnnData(csr_matrix(counts), adata.obs[[]], pd.DataFrame(index=[f"NEW{gene}X" for gene in range(30)]))
        return concat([adata, silent], axis=1, merge="first")

    reference = with_silent_genes(simulate(400), np.zeros(400))
    changed, cells = np.arange(400) % 8 == 0, simulate(400, seed=1)
    cells.X = csr_matrix(np.rint(cells.X.toarray() * (1 + np.outer(changed, np.arange(300) % 5 == 0))))
    query = with_silent_genes(cells, changed)
    table = denota.Annotator().fit(reference, "cell_type").predict(query)
    assert named(table, query) > 0.98
    assert (table["status"][changed] == "atypical").mean() > 0.9
    assert (table["status"][~changed] == "ok").mean() > 0.9


def test_expected_accuracy_is_withheld_on_a_distant_platform(model):
    assert model.annotate(simulate(200, genes=GENES, seed=1)).expected_accuracy is not None
    assert model.annotate(measured_with(platform(1.2, 1))).expected_accuracy is None


def test_another_tissue_does_not_fit(model):
    query = simulate(300, types=8, genes=GENES + 1, seed=1)[:, :GENES]
    with pytest.warns(DenotaWarning, match="does not fit"):
        model.predict(query[np.arange(300) % 8 > 3].copy())


def test_shrinkage_keeps_a_few_real_differences_and_removes_the_noise():
    truth = np.r_[np.full(10, 2.0), np.zeros(990)][None]
    shrunken = shrink(truth + np.random.default_rng(0).normal(0, 0.3, truth.shape), np.full(truth.shape, 0.09))
    assert shrunken[0, :10].mean() == pytest.approx(2, abs=0.3)
    assert shrunken[0, 10:].std() < 0.3 / 3
