"""Unfiltered matrices and ambient RNA."""

import anndata
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_matrix, vstack
from simulated import simulate

import denota
from denota import Denoiser


@pytest.fixture(scope="module")
def cells():
    cells = simulate(400, batches=1)
    cells.obs_names = [f"cell{row}" for row in range(400)]
    return cells


@pytest.fixture(scope="module")
def raw(cells):
    """The cells, in their order, scattered among 4,000 empty droplets."""
    rng, pooled = np.random.default_rng(0), cells.X.sum(axis=0).A1 / cells.X.sum()
    empty = csr_matrix(rng.poisson(rng.lognormal(2.7, 0.7, (4000, 1)) * pooled), dtype=np.float32)
    order = np.argsort(np.r_[np.arange(400) * 10, np.arange(4000)], kind="stable")
    names = np.r_[cells.obs_names, [f"empty{row}" for row in range(4000)]]
    return anndata.AnnData(vstack([cells.X, empty], format="csr")[order], pd.DataFrame(index=names[order]), cells.var)


@pytest.fixture(scope="module")
def filtered_result(cells):
    return Denoiser().fit(cells).transform(cells)


def test_empty_droplets_change_no_cell(raw, filtered_result):
    adata, is_cell = raw.copy(), raw.obs_names.str.startswith("cell")
    denota.denoise(adata)
    assert_array_equal(adata.obs["denoised_empty"], ~is_cell)
    assert_allclose(adata.layers["denoised"][is_cell], filtered_result, rtol=1e-3)
    assert not adata.layers["denoised"][~is_cell].any() and not adata.obsm["X_denoised"][~is_cell].any()


@pytest.mark.parametrize("name", ["out.h5ad", "out.zarr"])
def test_a_file_stores_nothing_for_empty_droplets_and_compare_leaves_them_out(
    raw, filtered_result, cli, tmp_path, name
):
    raw.write_h5ad(tmp_path / "raw.h5ad")
    assert cli("denoise", tmp_path / "raw.h5ad", "-o", tmp_path / name, "--no-report").status == 0
    written = (anndata.read_h5ad if name.endswith("h5ad") else anndata.read_zarr)(tmp_path / name)
    layer, is_cell = written.layers["denoised"], raw.obs_names.str.startswith("cell")
    assert layer.nnz == filtered_result.size
    assert_allclose(layer[is_cell].toarray(), filtered_result, rtol=1e-3)
    found = denota.compare(tmp_path / name)
    assert found.clusters.index.equals(raw.obs_names[is_cell]) and found.evidence.helps
    assert_allclose(found.scores["denoised"], written.obsm["X_denoised"][is_cell])


def test_ambient_rna_is_taken_out_of_the_types_that_do_not_express_it(tmp_path):
    adata, rng = simulate(600, batches=1), np.random.default_rng(0)
    counts = adata.X.toarray()
    foreign = np.arange(40) // 10 != np.arange(600)[:, None] % 4
    counts[:, :40][foreign] = 0
    adata.X = csr_matrix(counts + rng.poisson(0.15 * counts.mean(axis=0), counts.shape), dtype=np.float32)
    Denoiser(remove_ambient=True).fit(adata).save(tmp_path / "model.denota")
    cleaned = denota.load(tmp_path / "model.denota").transform(adata)[:, :40]
    assert cleaned[foreign].sum() < 0.3 * adata.X[:, :40].toarray()[foreign].sum()
    assert cleaned[~foreign].sum() == pytest.approx(counts[:, :40][~foreign].sum(), rel=0.1)
