import numpy as np
import pytest
from anndata import AnnData, concat
from droplets import soup, stacked, tissue
from scipy.sparse import csr_matrix
from simulated import simulate

from denota.io.reading import open_cells
from denota.qc.ambient_likeness import overdispersion
from denota.qc.empty_droplets import find_empty_droplets

CELLS = tissue(300, depth=2500)


def empty_shares(adata, samples=None):
    empty = find_empty_droplets(open_cells(adata), samples).empty
    return adata.obs.assign(empty=empty).groupby("kind", observed=True)["empty"].mean()


def lognormal(median, spread, count):
    return np.random.default_rng(0).lognormal(np.log(median), spread, count)


@pytest.fixture(scope="module")
def raw():
    small, deep = tissue(100, depth=250, seed=1).X, soup(CELLS, lognormal(400, 0.1, 100), seed=1)
    return stacked(CELLS, cell=CELLS.X, small=small, deep=deep, shallow=soup(CELLS, lognormal(40, 0.6, 3000)))


def test_small_cells_are_kept_and_deeper_droplets_are_not(raw):
    shares = empty_shares(raw)
    assert shares["cell"] == 0
    assert shares["small"] < 0.03
    assert min(shares["deep"], shares["shallow"]) > 0.97


def test_molecules_that_were_counted_twice_do_not_make_droplets_cells():
    wide = simulate(300, genes=4000, depth=3000)
    droplets = soup(wide, lognormal(130, 0.2, 1500))
    droplets.data += np.random.default_rng(0).binomial(droplets.data.astype(int), 0.02)
    shares = empty_shares(stacked(wide, cell=wide.X, droplet=droplets))
    assert shares["cell"] < 0.01
    assert shares["droplet"] > 0.99


def test_the_profile_alone_finds_droplets_where_none_is_nearly_empty():
    shares = empty_shares(stacked(CELLS, cell=CELLS.X, deep=soup(CELLS, lognormal(400, 0.2, 500))))
    assert shares["cell"] == 0
    assert shares["deep"] > 0.98


def test_a_small_type_that_no_deep_cell_has_is_kept():
    platelets = soup(CELLS, np.full(30, 100)).toarray()
    platelets[:, 200:203] += 40
    adata = stacked(CELLS, cell=CELLS.X, odd=csr_matrix(platelets), shallow=soup(CELLS, lognormal(60, 0.6, 2000)))
    assert empty_shares(adata)["odd"] == 0


@pytest.mark.parametrize("types", [slice(None), slice(0, None, 4)], ids=["every type", "one type"])
def test_shallow_cells_in_a_filtered_matrix_are_cells(types):
    adata = stacked(CELLS, cell=CELLS.X, small=tissue(1200, depth=150, seed=1).X[types])
    assert not empty_shares(adata).any()


def whole_genome(adata):
    silent = AnnData(csr_matrix((adata.n_obs, 10_000), dtype=np.float32), adata.obs[[]])
    return concat([adata, silent], axis=1, merge="first")


def test_in_a_whole_genome_nearly_empty_barcodes_are_empty_whatever_they_hold():
    adata = stacked(CELLS, cell=CELLS.X, shallow=tissue(1000, depth=10, seed=1).X)
    assert empty_shares(whole_genome(adata)).tolist() == [0, 1]


@pytest.mark.parametrize("depth", [0, 2])
def test_a_shallow_type_is_not_taken_for_the_ambient_profile(depth):
    small, specks = tissue(2400, depth=300, seed=1).X[::4], soup(CELLS, np.full(800, depth))
    adata = stacked(CELLS, cell=CELLS.X, small=small, specks=specks)
    assert empty_shares(whole_genome(adata)).tolist() == [0, 0, 1]


def test_a_failed_run_has_no_cells():
    assert empty_shares(whole_genome(stacked(CELLS, empty=soup(CELLS, lognormal(10, 1, 5000))))).tolist() == [1]


def test_a_filtered_sample_beside_a_raw_one_keeps_its_shallow_cells(raw):
    both = stacked(CELLS, raw=raw.X, filtered=tissue(300, depth=80, seed=2).X)
    found = find_empty_droplets(open_cells(both), both.obs["kind"].cat.codes.to_numpy())
    assert not found.empty[raw.n_obs :].any()
    assert (found.empty[: raw.n_obs] == find_empty_droplets(open_cells(raw)).empty).all()


@pytest.mark.parametrize("division", ["droplets have no sample", "many small files"])
def test_how_barcodes_are_divided_matters_little(raw, division):
    rows = np.arange(raw.n_obs)
    samples = rows % 40 if division == "many small files" else np.where(rows < 400, rows % 2, -1)
    assert np.allclose(empty_shares(raw, samples), empty_shares(raw), atol=0.02)


def test_a_filtered_matrix_is_only_probed(monkeypatch):
    cells, read = open_cells(tissue(3000)), []
    take = type(cells).take
    monkeypatch.setattr(type(cells), "take", lambda self, index: read.append(len(index)) or take(self, index))
    assert not find_empty_droplets(cells).empty.any()
    assert sum(read) < 400


@pytest.mark.parametrize("variance", [0, 0.05])
def test_overdispersion_is_the_squared_coefficient_of_variation(variance):
    rng = np.random.default_rng(0)
    noise = rng.gamma(1 / variance, variance, (1000, 500)) if variance else np.ones((1000, 500))
    counts = csr_matrix(rng.poisson(0.6 * noise).astype(np.float32))
    assert overdispersion([counts]) == pytest.approx(variance, abs=0.01)
