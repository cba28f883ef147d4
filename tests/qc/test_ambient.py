import numpy as np
import pytest
from droplets import contaminated, depths_of, soup, stacked, tissue
from numpy.testing import assert_allclose
from simulated import simulate

from denota.io.reading import open_cells
from denota.qc.ambient import fit_ambient
from denota.qc.empty_droplets import find_empty_droplets

CLEAN = tissue(800)
TYPES = CLEAN.obs["cell_type"].cat.codes.to_numpy()


def fitted(adata, samples=None):
    cells = open_cells(adata)
    return fit_ambient(cells, samples, find_empty_droplets(cells, samples))


def test_planted_shares_are_recovered():
    planted = np.random.default_rng(0).gamma(3, 0.04, CLEAN.n_obs)
    dirty = contaminated(CLEAN, planted)
    shares = fitted(dirty).shares(dirty.X)
    assert shares.mean() == pytest.approx(planted.mean(), abs=0.015)
    assert np.corrcoef(shares, planted)[0, 1] > 0.9


def test_each_sample_has_its_own_level():
    samples = np.arange(CLEAN.n_obs) // 400
    dirty = contaminated(CLEAN, 0.2 * samples)
    shares = fitted(dirty, samples).shares(dirty.X, samples)
    assert shares[:400].mean() < 0.01
    assert shares[400:].mean() == pytest.approx(0.2, abs=0.03)


def test_removal_clears_other_types_markers_and_keeps_a_cell_s_own():
    dirty = contaminated(CLEAN, 0.15)
    means = np.array([dirty.X[code == TYPES].toarray().mean(axis=0) for code in range(4)])[TYPES]
    means *= (depths_of(dirty) / means.sum(axis=1))[:, None]
    before, some, ambient = means[TYPES == 0].sum(axis=0), means[:, [12, 3]], fitted(dirty)
    ambient.remove(means, dirty.X)
    after, clean = means[TYPES == 0].sum(axis=0), CLEAN.X[TYPES == 0].toarray().sum(axis=0)
    assert after[10:40].sum() < 0.1 * before[10:40].sum()
    assert after[:10].sum() == pytest.approx(clean[:10].sum(), rel=0.03)
    assert after[40:].sum() == pytest.approx(clean[40:].sum(), rel=0.05)
    ambient.remove(some, dirty.X, columns=np.array([12, 3]))
    assert_allclose(some, means[:, [12, 3]], rtol=1e-5)


def test_empty_droplets_show_rna_that_the_cells_alone_cannot():
    lysed = CLEAN.copy()
    lysed.X = lysed.X.multiply(np.where(np.arange(300) == 299, 200, 1)).tocsr()
    cells = CLEAN.X + soup(lysed, 0.15 * depths_of(CLEAN))
    ambient = fitted(stacked(CLEAN, cell=cells, empty=soup(lysed, np.full(2000, 60), seed=1)))
    means = np.outer(depths_of(CLEAN), cells.sum(axis=0)) * 1.15 / cells.sum()
    before = means[:, 299].sum()
    ambient.remove(means, cells)
    assert "from the empty droplets" in ambient.decisions[0]
    assert means[:, 299].sum() < 0.25 * before


def test_what_a_denoiser_spreads_between_clusters_is_removed_too():
    dirty = contaminated(CLEAN, 0.1)
    counts, cells = dirty.X.toarray(), open_cells(dirty)
    means = 0.7 * counts + 0.3 * np.outer(depths_of(dirty), counts.sum(axis=0) / counts.sum()).astype(np.float32)
    ambient = fit_ambient(cells, None, find_empty_droplets(cells), expect=lambda rows, _: means[rows])
    ambient.remove(means, dirty.X)
    after, clean = means[TYPES == 0].sum(axis=0), CLEAN.X[TYPES == 0].toarray().sum(axis=0)
    assert after[:10].sum() == pytest.approx(clean[:10].sum(), rel=0.05)
    assert after[10:40].sum() < 0.3 * counts[TYPES == 0, 10:40].sum()


def test_heavy_contamination_is_measured():
    planted = np.random.default_rng(0).beta(6, 12, CLEAN.n_obs)
    dirty = contaminated(CLEAN, planted)
    assert fitted(dirty).shares(dirty.X).mean() == pytest.approx(planted.mean(), abs=0.05)


@pytest.mark.parametrize("alike", [CLEAN[TYPES == 0].copy(), simulate(600)], ids=["one type", "no gene is silent"])
def test_cells_that_are_alike_are_left_as_they_are(alike):
    ambient, means = fitted(alike), alike.X.toarray()
    ambient.remove(means, alike.X)
    assert (means == alike.X.toarray()).all()
    assert "not measured" in ambient.warnings[0]
