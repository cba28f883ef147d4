import json
import shutil
from types import SimpleNamespace

import anndata
import numpy as np
import pandas as pd
import psutil
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import mmread
from simulated import simulate

import denota
from denota.denoising import block_denoiser
from denota.denoising.evidence.results import Evidence


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder, adata = tmp_path_factory.mktemp("denoise"), simulate()
    adata.obsm["X_umap"], adata.uns["note"] = np.ones((adata.n_obs, 2)), "kept"
    adata.write_h5ad(folder / "in.h5ad")
    model = denota.Denoiser().fit(adata)
    model.save(folder / "m.denota")
    apply = ("denoise", folder / "in.h5ad", "--model", folder / "m.denota", "--no-report")
    return SimpleNamespace(data=folder / "in.h5ad", adata=adata, model=model, means=model.transform(adata), apply=apply)


@pytest.fixture(autouse=True)
def several_blocks(monkeypatch):
    monkeypatch.setattr(block_denoiser, "BLOCK_VALUES", 64 * 300)


def test_the_output_is_the_input_with_the_results(cli, job, tmp_path):
    result = cli("denoise", job.data, "-o", tmp_path / "out.h5ad", "--save-model", tmp_path / "m.denota")
    out = anndata.read_h5ad(tmp_path / "out.h5ad")
    assert result.status == 0 and result.out.strip() == job.model.evidence_.verdict
    assert (out.X != job.adata.X).nnz == 0 and out.obs.equals(job.adata.obs) and out.uns["note"] == "kept"
    assert set(out.obsm) == {"X_umap", "X_denoised"}
    assert_allclose(out.layers["denoised"], job.means, rtol=1e-3)
    assert_allclose(denota.load(tmp_path / "m.denota").transform(job.adata), job.means, rtol=1e-3)
    evidence = Evidence.from_annotations(out.uns, out.var)
    assert evidence.summary() == json.loads((tmp_path / "out.run.json").read_text())["results"]["evidence"]
    assert_allclose(evidence.genes, job.model.evidence_.genes, rtol=1e-5)
    assert "Denoising helps" in (tmp_path / "out.report.html").read_text()


@pytest.mark.parametrize(
    "listed", [b"GEN7X\n\nGEN1X\n", "GEN7X\r\nGEN1X".encode("utf-16"), b'"GEN7X"\n"GEN1X"\n', b"GEN7X, GEN1X"]
)
def test_chosen_genes_fill_only_their_columns(cli, job, tmp_path, listed):
    (tmp_path / "genes.txt").write_bytes(listed)
    assert cli(*job.apply, "-o", tmp_path / "out.h5ad", "--genes", "GEN30X,GEN1X", tmp_path / "genes.txt").status == 0
    out = anndata.read_h5ad(tmp_path / "out.h5ad")
    assert_array_equal(np.flatnonzero(out.var["denoised"]), [1, 7, 30])
    assert_allclose(out.layers["denoised"].toarray(), job.means * out.var["denoised"].to_numpy(), rtol=1e-3)


def test_denoising_again_leaves_nothing_of_the_earlier_result(cli, job, tmp_path):
    assert cli(*job.apply, "-o", tmp_path / "first.h5ad").status == 0
    again = ("--method", "poisson-ae", "--set", "epochs=1", "--no-report", "-o", tmp_path / "second.h5ad")
    assert cli("denoise", tmp_path / "first.h5ad", *again).status == 0
    assert set(anndata.read_h5ad(tmp_path / "second.h5ad").obsm) == {"X_umap"}


def test_a_table_for_r(cli, job, tmp_path):
    assert cli(*job.apply, "-o", tmp_path / "out.csv", "--genes", "GEN7X", "GEN1X").status == 0
    table = pd.read_csv(tmp_path / "out.csv", index_col="barcode")
    assert list(table) == ["GEN7X", "GEN1X"] and list(table.index) == list(job.adata.obs_names)
    assert_allclose(table, job.means[:, [7, 1]], rtol=1e-3)


def test_a_10x_folder_for_r(cli, job, tmp_path):
    assert cli(*job.apply, "-o", tmp_path / "out").status == 0
    assert_allclose(mmread(tmp_path / "out" / "matrix.mtx.gz", spmatrix=True).toarray().T, job.means, rtol=1e-3)
    back = denota.read(tmp_path / "out", scale="counts")
    assert list(back.obs_names) == list(job.adata.obs_names) and list(back.var_names) == list(job.adata.var_names)


def test_workers_write_the_same_store(cli, job, tmp_path):
    distributed = pytest.importorskip("distributed")
    options = {"processes": False, "protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        assert cli(*job.apply, "-o", tmp_path / "out.zarr", "--scheduler", cluster.scheduler_address).status == 0
    out = anndata.read_zarr(tmp_path / "out.zarr")
    assert_allclose(out.layers["denoised"], job.means, rtol=1e-3)
    assert_allclose(out.obsm["X_denoised"], job.model.embed(job.adata), atol=1e-4)


@pytest.mark.parametrize("name", ["out.h5ad", "out.csv", "out"])
def test_a_result_that_would_not_fit_is_refused_before_training(cli, job, tmp_path, monkeypatch, name):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1000))
    monkeypatch.setattr(denota.Denoiser, "fit", None)
    result = cli("denoise", job.data, "-o", tmp_path / name)
    assert result.status == 2 and all(part in result.err for part in ("kB", "--genes", "--save-model"))
    assert not list(tmp_path.iterdir())


def test_an_array_that_would_not_fit_is_refused(job, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=10_000))
    with pytest.raises(denota.DenotaError, match=r"288\.0 kB"):
        job.model.transform(job.adata)
    assert_allclose(job.model.transform(job.adata, genes=["GEN1X"]), job.means[:, [1]], rtol=1e-3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "out.loom"], ".h5ad, .zarr or .csv"),
        (["-o", "out.h5ad", "--genes", "CD3E"], "has no 'CD3E'"),
        (["-o", "out.h5ad", "--set", "seed=3"], "method's own settings"),
        (["-o", "out.h5ad", "--model", "m.denota", "--method", "dca"], "for training"),
        (["-o", "out.h5ad", "--save-model", "out.h5ad"], "Choose another name"),
        (["-o", "out.h5ad", "--save-model", "out.run.json"], "Choose another name"),
        (["-o", "out", "--save-model", "out/genes.csv"], "Choose another name"),
    ],
)
def test_a_mistake_gives_a_message_and_no_files(cli, job, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    result = cli("denoise", job.data, *arguments)
    assert result.status == 2 and message in result.err
    assert not list(tmp_path.iterdir())


def test_the_input_is_never_replaced(cli, job):
    result = cli("denoise", job.data, "-o", job.data, "--force")
    assert result.status == 2 and "would replace the input" in result.err
