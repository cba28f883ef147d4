import inspect
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from droplets import doublets, soup, stacked, tissue
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import denota
from denota.cells.cells import BLOCK_ROWS

CELLS = tissue(400)
COLUMNS = ["counts", "genes", "mito_share", "empty", "doublet_score", "doublet", "ambient"]


@pytest.fixture(scope="module")
def raw():
    droplets = soup(CELLS, np.arange(BLOCK_ROWS) % 80)
    adata = stacked(CELLS, singlet=CELLS.X, empty=droplets, doublet=doublets(tissue(seed=1), 30))
    adata.var_names = [*adata.var_names[:-2], "MT-CO1", "MT1A"]
    return adata


def test_each_barcode_gets_its_measures(raw):
    table, counts = denota.qc(raw), raw.X.toarray()
    assert list(table.columns) == COLUMNS
    assert table.index.equals(raw.obs_names)
    assert (table["counts"] == counts.sum(axis=1)).all()
    assert (table["genes"] == (counts > 0).sum(axis=1)).all()
    assert_allclose(table["mito_share"], counts[:, -2] / np.maximum(counts.sum(axis=1), 1), rtol=1e-5)
    assert (table["empty"] == (raw.obs["kind"] == "empty")).all()
    assert (table["doublet"] != (raw.obs["kind"] == "doublet")).sum() < 10
    summary = denota.qc.by_sample(table).loc["all"]
    assert (summary["cells"], summary["median_counts"]) == (430, table["counts"][~table["empty"]].median())


@pytest.mark.parametrize(
    "name", ["mt-Co1", "MT.ND1", "mt:CoI", "GRCh38_MT-CO1", "ENSG00000198804.2", "ENSMUSG00000064351"]
)
def test_mitochondrial_genes_are_known_under_other_names(name):
    adata = CELLS[:120].copy()
    adata.var_names = [*adata.var_names[:-1], name]
    assert_allclose(denota.qc(adata)["mito_share"], adata.X[:, -1].toarray()[:, 0] / adata.X.toarray().sum(1), 1e-5)


@pytest.mark.parametrize("first", ["import denota", "import denota.qc.ambient", "from denota.qc import doublets"])
def test_the_call_works_whatever_was_imported_first(first):
    code = f"{first}; import sys, denota; from denota import qc; assert callable(denota.qc) and callable(qc)"
    subprocess.run([sys.executable, "-c", f"{code}; assert 'torch' not in sys.modules"], check=True)


def test_the_call_describes_itself():
    assert "sample" in inspect.signature(denota.qc).parameters
    assert "doublet_score" in denota.qc.__doc__


def test_the_command_sums_up_files_with_their_sheet(cli, raw, tmp_path):
    raw.write_h5ad(tmp_path / "a.h5ad")
    raw[:400].copy().write_h5ad(tmp_path / "b.h5ad")
    (tmp_path / "sheet.csv").write_text("sample,treatment,genes\nb,drug,x\na,none,y\n")
    done = cli("qc", *sorted(tmp_path.glob("*.h5ad")), "--sheet", tmp_path / "sheet.csv", "-o", tmp_path / "out")
    assert done.status == 0
    assert "Cells: 830" in done.out
    cells, samples = (pd.read_csv(tmp_path / "out" / name, index_col=0) for name in ("cells.csv", "samples.csv"))
    assert list(cells.columns) == ["sample", *COLUMNS, "treatment", "genes_in_sheet"]
    assert samples[["cells", "empty", "treatment"]].to_numpy().tolist() == [[430, BLOCK_ROWS, "none"], [400, 0, "drug"]]
    assert json.loads((tmp_path / "out" / "run.json").read_text())["results"]["empty"] == BLOCK_ROWS
    assert "830 cells in 2 samples" in (tmp_path / "out" / "report.html").read_text()


def test_a_handful_of_cells_is_measured_with_a_warning(cli, tmp_path):
    CELLS[:5].copy().write_h5ad(tmp_path / "few.h5ad")
    done = cli("qc", tmp_path / "few.h5ad", "-o", tmp_path / "out")
    assert "Doublets were not scored" in done.err
    assert pd.read_csv(tmp_path / "out" / "cells.csv")["counts"].sum() == CELLS[:5].X.sum()
    assert (tmp_path / "out" / "report.html").exists()


def test_a_missing_column_is_named(cli, tmp_path):
    CELLS.write_h5ad(tmp_path / "cells.h5ad")
    done = cli("qc", tmp_path / "cells.h5ad", "--sample", "donor", "-o", tmp_path / "out")
    assert done.status == 2
    assert "--sample" in done.err
    assert not (tmp_path / "out" / "cells.csv").exists()


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_cluster_gives_the_same_table(raw, tmp_path):
    distributed = pytest.importorskip("distributed")
    raw.write_h5ad(tmp_path / "raw.h5ad")
    loopback = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0", "silence_logs": 60}
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=1, **loopback) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        assert_frame_equal(denota.qc(tmp_path / "raw.h5ad", client=client), denota.qc(raw), atol=1e-4)
