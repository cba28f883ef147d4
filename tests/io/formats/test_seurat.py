"""Seurat's assays in .rds files, and the files of SeuratDisk."""

import gzip
from pathlib import Path

import anndata
import h5py
import numpy as np
import pyarrow as pa
import pytest
from files import dense, quiet
from numpy.testing import assert_array_equal
from simulated import simulate

import denota
from denota import DenotaError
from denota.io.formats.r.assays import rna_assay
from denota.io.output.anndata_copy import write_copy
from denota.io.reading import open_cells
from denota.options import ReadOptions

ASSAYS = Path(__file__).parent / "r/assays"
COUNTS = np.outer(np.arange(1, 7), np.arange(1, 9)) % 5
DATA = simulate(30, genes=50, depth=100)


@pytest.mark.parametrize("name", ["feature_types", "unnamed_types", "corrected", "sketch", "latin1", "read10x"])
def test_the_original_rna_counts_are_read(name):
    cells = open_cells(ASSAYS / f"{name}.rds")
    genes = cells.gene_names.get_indexer(["CD3E", "CD19", "HLA-A", "LYZ", "NKG7", "PPBP", "MS4A1", "CD14"])
    assert cells.n_genes == 8
    assert_array_equal(dense(cells)[:, genes], COUNTS)


@pytest.mark.parametrize(
    ("assays", "expected"),
    [
        (["SCT", "BlankCodeword", "Xenium"], "Xenium"),
        (["Spatial.016um", "sketch", "Spatial.008um"], "Spatial.008um"),
        (["integrated", "ADT", "rna"], "rna"),
        (["ADT", "SCT"], "SCT"),
    ],
)
def test_the_assay_that_was_loaded_is_taken_over_the_default(assays, expected):
    assert rna_assay(assays, assays[:1]) == expected


def test_a_cell_that_an_assay_lacks_is_left_out():
    cells = open_cells(ASSAYS / "sketch.rds", ReadOptions(layer="sketch"))
    assert cells.obs.index.tolist() == ["cell2", "cell5"]
    assert_array_equal(dense(cells), COUNTS[[1, 4]])
    assert "left out the 4 cells" in " ".join(cells.decisions)
    assert denota.read(ASSAYS / "sketch.rds").obsm["sketch"].isna().all(axis=1).sum() == 4


def test_text_without_a_mark_may_be_latin1():
    assert set(open_cells(ASSAYS / "latin1.rds").obs["type"]) == {"Naïve"}


def test_zstd_is_read_and_a_truncated_one_is_refused(tmp_path):
    packed = pa.compress(gzip.decompress((ASSAYS / "corrected.rds").read_bytes()), "zstd", asbytes=True)
    (tmp_path / "a.rds").write_bytes(packed)
    assert_array_equal(dense(open_cells(tmp_path / "a.rds")), COUNTS)
    (tmp_path / "a.rds").write_bytes(packed[:-20])
    with pytest.raises(DenotaError, match="truncated"):
        open_cells(tmp_path / "a.rds")


def write_sparse(group, key, matrix, **attributes):
    for name in ("data", "indices", "indptr"):
        group[f"{key}/{name}"] = getattr(matrix, name)
    group[key].attrs.update(attributes)


def texts(values):
    return np.array(list(values), h5py.string_dtype())


def test_h5seurat_gives_counts_metadata_and_embeddings(tmp_path):
    with h5py.File(tmp_path / "a.h5Seurat", "w") as file:
        file.attrs["active.assay"] = texts(["SCT"])
        file["cell.names"] = texts(DATA.obs_names)
        for assay in ("RNA", "SCT"):
            file[f"assays/{assay}/features"] = texts(DATA.var_names)
            write_sparse(file, f"assays/{assay}/data", DATA.X.log1p())
        write_sparse(file, "assays/RNA/counts", DATA.X, dims=[50, 30])
        file["assays/SCT/counts"] = DATA.X.toarray() // 2
        file["meta.data/type/levels"] = texts(["T", "Naïve B"])
        file["meta.data/type/values"] = np.array([2, 1, -(2**31)] * 10, np.int32)
        file["meta.data/passed"] = np.array([1, 0, 2] * 10, np.int32)
        file["meta.data"].attrs.update({"colnames": texts(["type", "passed"]), "logicals": texts(["passed"])})
        file["reductions/umap/cell.embeddings"] = np.arange(60.0).reshape(2, 30)
    adata = denota.read(tmp_path)
    assert_array_equal(adata.X.toarray(), DATA.X.toarray())
    assert adata.obs["type"].tolist()[:3] == ["Naïve B", "T", np.nan]
    assert (adata.obs["passed"].sum(), adata.obs["passed"].isna().sum()) == (10, 10)
    assert adata.obsm["X_umap"][1].tolist() == [1, 31]
    assert_array_equal(denota.read(tmp_path, layer="SCT").X.toarray(), DATA.X.toarray() // 2)


def test_seuratdisks_h5ad_with_bare_tables_is_read_and_copied(tmp_path):
    sparse = {"encoding-type": "csr_matrix", "encoding-version": "0.1.0", "shape": DATA.shape}
    with h5py.File(tmp_path / "a.h5ad", "w") as file:
        file["X"] = DATA.X.toarray()[:, :10] - 1.5
        write_sparse(file, "raw/X", DATA.X, **sparse)
        for key, names in {"obs": DATA.obs_names, "var": DATA.var_names[:10], "raw/var": DATA.var_names}.items():
            file[f"{key}/_index"] = texts(names)
        file["obs/type"], file["obs/__categories/type"] = np.arange(30) % 2, texts(["T", "B"])
    cells = open_cells(tmp_path / "a.h5ad")
    assert_array_equal(dense(cells), DATA.X.toarray())
    write_copy(cells, tmp_path / "copy.h5ad")
    with quiet():
        copy = anndata.read_h5ad(tmp_path / "copy.h5ad")
    assert copy.raw.var_names.tolist() == DATA.var_names.tolist()
    assert copy.obs["type"].tolist()[:2] == ["T", "B"]
