import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.sparse import csr_matrix

from denota.analysis.compare.components import find_components
from denota.analysis.compare.markers import Grouping
from denota.analysis.compare.significance import cell_test, cross_fitted_test
from denota.analysis.graph import leiden, neighbour_graph
from denota.analysis.pseudobulk import library_sizes, pseudobulk_test
from denota.cells.arithmetic import scaled

GENES = 400
PROFILE = np.random.default_rng(0).lognormal(0, 1.2, GENES)


def draw(means, rng, dispersion=0.3):
    return csr_matrix(rng.poisson(means * rng.gamma(1 / dispersion, dispersion, means.shape)), dtype=np.float32)


def at_varying_depth(cells, rng):
    return PROFILE * rng.lognormal(0, 0.6, (cells, 1))


def against_the_rest(inside):
    return np.where(inside, 1, -1)[:, None]


def forced_clusters(counts):
    depths = counts.sum(axis=1).A1
    scores = find_components(scaled(counts, 1e4), np.arange(GENES), depths, 5).scores
    return leiden(neighbour_graph(scores), 0.8, seed=0)


def test_p_values_of_random_groups_are_uniform():
    rng = np.random.default_rng(0)
    p = cell_test(draw(5 * at_varying_depth(600, rng), rng), against_the_rest(rng.random(600) < 0.4))
    assert stats.kstest(p.ravel(), "uniform").statistic < 0.1


def test_groups_that_differ_only_in_depth_have_no_markers():
    rng = np.random.default_rng(0)
    deep = np.arange(1000) < 500
    counts = draw(at_varying_depth(1000, rng) * np.where(deep, 1, 0.3)[:, None], rng)
    assert cell_test(counts, np.hstack([against_the_rest(deep), against_the_rest(~deep)])).min() > 0.05 / GENES


def test_one_molecule_of_a_rare_gene_in_a_small_group_is_no_evidence():
    counts = np.zeros((1000, 2), np.float32)
    counts[:, 0], counts[[0, 500, 900], 1] = 100, 1
    counts[:, 0] -= counts[:, 1]
    p = cell_test(csr_matrix(counts), against_the_rest(np.arange(1000) < 10))[1, 0]
    assert p > stats.hypergeom.sf(0, 1000, 3, 10) / 10  # the normal approximation gives 1e-8


@pytest.mark.parametrize("kind", ["shuffled", "overdispersed", "wildly overdispersed", "amplified"])
def test_clusters_of_noise_fool_the_plain_test_but_not_the_cross_fitted_one(kind):
    rng = np.random.default_rng(1)
    counts = draw(at_varying_depth(800, rng), rng, dispersion=3 if kind.startswith("wildly") else 0.5)
    if kind == "shuffled":
        counts = csr_matrix(rng.permuted(counts.toarray(), axis=0))
    if kind == "amplified":
        counts.data *= rng.geometric(0.1, counts.nnz)
    contrasts = Grouping.of("clusters", forced_clusters(counts)).contrasts
    assert (cell_test(counts, contrasts).min(axis=1) < 0.05 / GENES).sum() > 5
    assert cross_fitted_test(counts, contrasts, np.arange(GENES), seed=0).min() > 0.05 / GENES


def test_real_types_lend_no_significance_to_the_noise_that_splits_them():
    rng = np.random.default_rng(2)
    means = at_varying_depth(800, rng)
    means[:400, :20] *= 4
    means[400:, 20:40] *= 4
    counts = draw(means, rng)
    clusters = forced_clusters(counts)
    first, second = np.argsort(-np.bincount(clusters.codes[:400]))[:2]
    contrast = ((clusters.codes == first) * 1 - (clusters.codes == second))[:, None]
    p = np.maximum(cell_test(counts, contrast), cross_fitted_test(counts, contrast, np.arange(GENES), seed=0))
    assert cell_test(counts, contrast).min() < 0.05 / GENES < p.min()


def donors(rng, count, effect):
    """Cells of `count` donors with profiles of their own. The first 20 genes rise by `effect` in odd cells."""
    donor = np.repeat(np.arange(count), 60)
    means = at_varying_depth(len(donor), rng) * rng.lognormal(0, 0.4, (count, GENES))[donor]
    means[1::2, :20] *= effect
    return draw(means, rng), donor


def test_pseudobulks_do_not_take_donors_for_conditions():
    counts, donor = donors(np.random.default_rng(0), 8, effect=1)
    treated = against_the_rest(donor < 4)
    assert (cell_test(counts, treated) < 0.01).mean() > 0.1
    assert stats.kstest(pseudobulk_test(counts, treated, donor).ravel(), "uniform").statistic < 0.1


def test_pairing_finds_a_change_smaller_than_that_between_donors():
    counts, donor = donors(np.random.default_rng(0), 8, effect=1.6)
    p = pseudobulk_test(counts, against_the_rest(np.arange(len(donor)) % 2), donor).ravel()
    assert (p[:20] < 0.01).sum() >= 15
    assert (p[20:] < 0.01).mean() < 0.03


def test_many_donors_give_the_p_values_of_a_t_test():
    counts, donor = donors(np.random.default_rng(0), 40, effect=1)
    counts = counts[:, PROFILE > 0.5]
    sums = np.stack([counts[donor == one].sum(axis=0).A1 for one in range(40)])
    logs = np.log((sums + 0.5) / library_sizes(sums)[:, None])
    expected = stats.ttest_ind(logs[:20], logs[20:], alternative="greater").pvalue
    assert_allclose(pseudobulk_test(counts, against_the_rest(donor < 20), donor).ravel(), expected, atol=0.15)


def test_a_side_with_one_sample_gets_no_p_values():
    counts, donor = donors(np.random.default_rng(0), 3, effect=1)
    assert np.isnan(pseudobulk_test(counts, against_the_rest(donor < 1), donor)).all()
