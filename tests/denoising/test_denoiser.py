import pickle

import numpy as np
import pytest
from anndata import AnnData
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_matrix
from simulated import simulate
from torch.overrides import TorchFunctionMode

import denota
from denota import Denoiser, DenotaError, DenotaWarning
from denota.denoising.evidence.results import Evidence
from denota.io.reading import open_cells


def from_counts(counts):
    adata = AnnData(csr_matrix(counts.astype(np.float32)))
    adata.var_names = [f"GEN{gene}X" for gene in range(adata.n_vars)]
    return adata


def true_means(cells=400, genes=200, fold=6, seed=0):
    """Four types, each with twenty raised genes, at about one count for each gene."""
    rng = np.random.default_rng(seed)
    means = np.tile(np.random.default_rng(1).lognormal(-0.5, 0.8, genes), (cells, 1))
    for code in range(4):
        means[code::4, 20 * code : 20 * code + 20] *= fold
    return means * rng.lognormal(0, 0.3, (cells, 1))


def error(values, truth):
    return np.mean((np.log1p(values) - np.log1p(truth)) ** 2)


@pytest.fixture(scope="module")
def adata():
    return from_counts(np.random.default_rng(0).poisson(true_means()))


@pytest.fixture(scope="module")
def model(adata):
    return Denoiser().fit(adata)


@pytest.fixture(scope="module")
def means(model, adata):
    return model.transform(adata)


def test_the_true_means_are_recovered_at_each_cells_depth(adata, means, model):
    assert error(means, true_means()) < error(adata.X.toarray(), true_means()) / 15
    assert means.dtype == np.float32 and means.min() >= 0
    assert_allclose(means.sum(axis=1), np.ravel(adata.X.sum(axis=1)), rtol=1e-4)
    assert model.evidence_.helps and not model.evidence_.approximate


def test_the_evidence_is_what_fresh_molecules_show(adata, means, model):
    fresh, pooled = np.random.default_rng(5).poisson(true_means()), np.ravel(adata.X.sum(axis=0)) / adata.X.sum()
    ratios = means / means.sum(axis=1, keepdims=True) / pooled
    assert model.evidence_.bits == pytest.approx(np.average(np.log2(0.99 * ratios + 0.01), weights=fresh), abs=0.03)


def test_markers_gain_and_flat_genes_do_not(model):
    gains = model.evidence_.genes["gain_over_no_structure"]
    assert gains[:80].mean() > 0.1
    assert abs(gains[80:].mean()) < 0.03


def test_markers_are_supported_and_a_rare_gene_is_flagged(adata):
    counts = adata.X.toarray()
    counts[:, 150] = np.isin(np.arange(400), np.arange(10) * 4)
    with pytest.warns(DenotaWarning, match="do not support the denoised values of 'GEN150X'\\."):
        denota.denoise(rare := from_counts(counts), genes=["GEN150X", "GEN3X"])
    assert rare.var["denoised_supported"][["GEN150X", "GEN3X"]].tolist() == [False, True]
    assert Evidence.from_annotations(rare.uns, rare.var).supported[:80].mean() > 0.9


def test_no_operation_lacks_a_kernel_on_apples_gpus(adata, monkeypatch):
    class Recorder(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            used.add(function.__name__)
            return function(*args, **(kwargs or {}))

    used = set()
    monkeypatch.setattr(Denoiser, "_side_by_side", False)  # other threads would not be recorded
    with Recorder():
        Denoiser(max_steps=2).fit(adata).transform(adata)
    assert "gather" in used and not used & {"take", "put", "put_"}


def test_the_embedding_separates_the_types(model, adata):
    embedding, types = model.embed(adata), np.arange(adata.n_obs) % 4
    centres = np.stack([embedding[types == code].mean(axis=0) for code in range(4)])
    assert_array_equal(np.linalg.norm(embedding[:, None] - centres, axis=2).argmin(axis=1), types)


def test_one_type_at_varying_depth_has_no_structure():
    adata = simulate(1000, types=1, depth=500)
    with pytest.warns(DenotaWarning, match="no structure was found"):
        denota.denoise(adata)
    # A decoder that took the echo of the noise for structure would fall several times further behind.
    assert adata.uns["denoised"]["evidence"]["gain_over_no_structure"] > -0.012


def test_a_burst_stays_in_its_cell():
    counts = np.random.default_rng(0).poisson(true_means())
    counts[:, 150] = 0
    counts[[3, 110, 257], 150] = 60
    gene = Denoiser().fit(adata := from_counts(counts)).transform(adata)[:, 150]
    assert gene[[3, 110, 257]].min() > 45
    assert np.delete(gene, [3, 110, 257]).sum() < 0.1 * 180


def test_batch_keeps_a_small_real_difference_between_samples():
    truth = true_means()
    truth[:200, 190:193] *= 1.6
    adata = from_counts(np.random.default_rng(0).poisson(truth))
    adata.obs["donor"] = np.repeat(["a", "b"], 200)
    model = Denoiser().fit(adata, batch="donor")
    kept, seen = (x[:200, 190:193].sum() / x[200:, 190:193].sum() for x in (model.transform(adata), adata.X))
    assert kept == pytest.approx(seen, rel=0.1)


def test_a_cells_result_depends_on_nothing_but_the_cell(model, adata, means):
    assert_allclose(model.transform(adata[[7]].copy()), means[[7]], rtol=1e-3)
    assert_allclose(model.transform(adata[::-1, ::-1].copy()), means[::-1, ::-1], rtol=1e-3)
    assert_array_equal(model.transform(adata, genes=["GEN9X", "GEN2X"]), means[:, [9, 2]])
    cells = open_cells(adata)
    function = pickle.loads(pickle.dumps(model.prepare(model.call_cells(cells, None))))
    assert_allclose(function(range(50, 90), cells.read(range(50, 90))).means, means[50:90], rtol=1e-3)


@pytest.mark.parametrize(
    ("method", "settings"), [("denota", {}), ("dca", {"epochs": 2}), ("poisson-ae", {"epochs": 2})]
)
def test_the_order_in_which_a_cells_genes_are_stored_changes_nothing(adata, method, settings):
    descending = adata.copy()
    descending.X = adata.X[:, ::-1].sorted_indices()[:, np.arange(adata.n_vars)[::-1]]
    assert not descending.X.has_sorted_indices
    usual, other = (Denoiser(method, **settings).fit(data).transform(data) for data in (adata, descending))
    assert_allclose(other, usual, rtol=1e-3)


def test_the_seed_decides_the_result(adata):
    first, again, other = (Denoiser(seed=seed, max_steps=20).fit(adata).transform(adata) for seed in (1, 1, 2))
    assert_array_equal(first, again)
    assert not np.array_equal(first, other)


def test_a_saved_model_denoises_new_cells_and_is_judged_on_those_alone(model, adata, tmp_path):
    model.save(tmp_path / "m.denota")
    loaded, truth = denota.load(tmp_path / "m.denota"), true_means(120, seed=3)
    new = from_counts(np.random.default_rng(3).poisson(truth))
    assert loaded.describe() == model.describe()
    assert_array_equal(loaded.transform(new), model.transform(new))
    assert error(loaded.transform(new), truth) < error(new.X.toarray(), truth) / 10
    mixed = from_counts(np.vstack([adata.X.toarray(), new.X.toarray()]))
    assert loaded.assess(mixed).cells == 120
    assert loaded.assess(adata).summary() == model.evidence_.summary()


def test_unknown_genes_keep_their_counts_and_missing_ones_take_no_depth(model, adata, means):
    other = adata[:, :195].copy()
    other.var_names = [*other.var_names[:-1], "NEW1"]
    result = model.transform(other)
    assert_array_equal(result[:, -1], other.X.toarray()[:, -1])
    assert_allclose(result.sum(axis=1), np.ravel(other.X.sum(axis=1)), rtol=1e-4)
    assert error(result[:, :194], means[:, :194]) < 0.002
    with pytest.raises(DenotaError, match="Train a denoiser on this data"):
        model.transform(adata[:, 150:].copy())


@pytest.mark.filterwarnings("ignore:Variable names are not unique")
def test_empty_cells_empty_genes_and_repeated_names(adata):
    counts = adata.X.toarray()
    counts[5], counts[:, 100] = 0, 0
    odd = from_counts(counts)
    odd.var_names = [*odd.var_names[:20], "GEN0X", *odd.var_names[21:]]
    model = Denoiser(max_steps=100).fit(odd)
    means = model.transform(odd)
    assert not means[5].any() and not means[:, 100].any()
    assert means[0::4, 0].mean() > 3 * means[1::4, 0].mean() and means[1::4, 20].mean() > 3 * means[0::4, 20].mean()
    with pytest.raises(DenotaError, match="several genes named 'GEN0X'"):
        model.transform(odd, genes=["GEN0X"])


@pytest.mark.parametrize("whole", [True, False])
def test_reads_are_denoised_with_approximate_evidence(adata, whole):
    reads = adata.copy()
    reads.X.data = np.random.default_rng(0).gamma(2 * reads.X.data, 20).astype(np.float32)
    reads.X.data = np.ceil(reads.X.data) if whole else reads.X.data
    model = Denoiser().fit(reads)
    assert model.evidence_.approximate and "approximate" in model.evidence_.verdict
    assert_allclose(model.transform(reads).sum(axis=1), np.ravel(reads.X.sum(axis=1)), rtol=1e-4)
    assert error(model.transform(reads) / 40, true_means()) < error(reads.X.toarray() / 40, true_means()) / 3


def test_logged_data_is_used_only_where_its_counts_come_back(model, adata, means):
    counts = adata.X.toarray()
    logged = from_counts(np.log1p(1e4 * counts / counts.sum(axis=1, keepdims=True)))
    assert_allclose(model.transform(logged), means, rtol=1e-3)
    logged.X.data *= np.random.default_rng(0).uniform(0.8, 1.2, logged.X.nnz).astype(np.float32)
    with pytest.raises(DenotaError, match="cannot be recovered exactly"):
        Denoiser().fit(logged)


def test_training_reads_a_bounded_sample(adata):
    model = Denoiser(max_cells=100).fit(adata)
    assert model.describe()["cells"] == 100
    assert error(model.transform(adata), true_means()) < error(adata.X.toarray(), true_means()) / 4


def test_the_smallest_data_set_that_is_taken_works():
    adata = from_counts(np.random.default_rng(0).poisson(12, (10, 5)))
    assert_allclose(Denoiser().fit(adata).transform(adata).sum(), adata.X.sum(), rtol=1e-4)


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda adata: Denoiser("magic"), "no denoising method 'magic'"),
        (lambda adata: Denoiser(layers=(8, 0)), "'layers' cannot be"),
        (lambda adata: Denoiser().transform(adata), "has not been trained"),
        (lambda adata: Denoiser().fit(adata[:4].copy()), "too small"),
        (lambda adata: Denoiser().fit(adata, batch="donor"), "no column 'donor'"),
        (lambda adata: Denoiser("dca").fit(simulate(), batch="batch"), "cannot use `batch=`"),
        (lambda adata: Denoiser("poisson-ae", max_cells=100).fit(adata), "limit of 100"),
        (lambda adata: denota.denoise(adata, genes=["CD3E"]), "has no 'CD3E'"),
    ],
)
def test_mistakes_are_named(adata, action, message):
    with pytest.raises(DenotaError, match=message):
        action(adata)


def test_denoise_writes_beside_the_counts(model, adata, means):
    copy = adata.copy()
    denota.denoise(copy, model)
    assert (copy.X != adata.X).nnz == 0
    assert_array_equal(copy.layers["denoised"], means)
    assert_allclose(copy.obsm["X_denoised"], model.embed(adata), atol=1e-5)
    assert copy.var["denoised"].all()
    assert Evidence.from_annotations(copy.uns, copy.var).summary() == model.evidence_.summary()


@pytest.mark.parametrize("loss", ["nb", "zinb"])
def test_dca_recovers_the_means_and_can_be_saved(adata, loss, tmp_path):
    model = Denoiser("dca", loss=loss, epochs=25, rate=3e-3).fit(adata)
    assert error(model.transform(adata), true_means()) < error(adata.X.toarray(), true_means()) / 4
    assert model.embed(adata).shape == (400, 32)
    model.save(tmp_path / "m.denota")
    assert_array_equal(denota.load(tmp_path / "m.denota").transform(adata), model.transform(adata))


@pytest.mark.filterwarnings("ignore:Denoising does not help")
def test_the_poisson_autoencoder_restores_variable_genes_of_its_own_cells(adata):
    model, copy = Denoiser("poisson-ae", variable_genes=80, epochs=100, threshold=0.02).fit(adata), adata.copy()
    denota.denoise(copy, model)
    chosen, means, counts = copy.var["denoised"].to_numpy(), copy.layers["denoised"], adata.X.toarray()
    assert chosen.sum() == 80 and chosen[:80].mean() > 0.75
    assert_array_equal(means[:, ~chosen], counts[:, ~chosen])
    shares = means[:, chosen] / counts[:, chosen].max(axis=1, keepdims=True)
    assert shares.max() <= 1 and shares[shares > 0].min() >= 0.0199 and (shares == 0).any()
    assert np.corrcoef(means[:, chosen].ravel(), true_means()[:, chosen].ravel())[0, 1] > 0.7
    assert_allclose(model.transform(adata[9:3:-1].copy()), means[9:3:-1], rtol=1e-4)
    with pytest.raises(DenotaError, match="cannot denoise other cells"):
        model.transform(from_counts(counts + 1))
    with pytest.raises(DenotaError, match="no embedding"):
        model.embed(adata)


def test_shuffled_real_cells_have_no_structure(shared):
    pbmc = denota.read(shared / "data" / "pbmc3k.h5ad")
    counts = np.random.default_rng(0).permuted(pbmc[pbmc.obs["cell_type"] == "CD4 T"].X.toarray(), axis=0)
    assert "no structure was found" in Denoiser().fit(from_counts(counts)).evidence_.verdict


def test_a_sample_that_nearly_lacks_a_gene_is_not_lent_it():
    means, treated = true_means(), np.arange(400) >= 200
    means[:, 100:130] = np.where(treated[:, None], 3, 0.5)
    means[:, 100] = np.where(treated, 5, 0.03)
    adata = from_counts(np.random.default_rng(0).poisson(means))
    adata.obs["treated"] = treated
    values = Denoiser().fit(adata, batch="treated").transform(adata)
    assert values[~treated, 100].sum() < 1.5 * adata.X[~treated, 100].sum() + 2


def test_results_from_raw_reach_the_right_genes_of_x(adata):
    whole = adata.copy()
    whole.var["gene_ids"] = [f"id{gene}" for gene in range(whole.n_vars)]
    whole.raw = whole
    part = whole[:, [3, 150, 7]].copy()
    part.X = -part.X
    part.var_names = ["renamed", "GEN3X", "GEN7X"]
    denota.denoise(part)
    assert_allclose(part.layers["denoised"].sum(axis=0), adata.X[:, [3, 150, 7]].toarray().sum(axis=0), rtol=0.1)
    with pytest.raises(DenotaError, match="X lacks 'GEN9X'"):
        denota.denoise(part, genes=["GEN7X", "GEN9X"])
    del part.var["gene_ids"]
    with pytest.warns(DenotaWarning, match="no match, or several: 'renamed'"):
        denota.denoise(part)


def test_a_model_of_other_cells_is_blamed_and_not_the_data(model):
    other = from_counts(np.random.default_rng(1).poisson(true_means(seed=1)[:, ::-1]))
    assert "with this model" in model.assess(other).verdict
