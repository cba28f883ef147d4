import gzip
import json
import shutil
import tarfile
from pathlib import Path

import anndata
import h5py
import numpy as np
import pytest
from files import dense, quiet, write_triplet
from numpy.testing import assert_array_equal
from scipy.io import mmwrite
from simulated import simulate

import denota
from denota import DenotaError
from denota.cells.genes.matching import match_genes
from denota.io.labels.reading import read_labels
from denota.io.output.anndata_copy import write_copy
from denota.io.reading import open_cells, open_samples
from denota.options import ReadOptions

R = Path(__file__).parent / "r"
R_COUNTS = np.outer(np.arange(1, 7), np.arange(1, 9)) % 5
DATA = simulate(30, genes=50, depth=100)


def assert_is_data(cells):
    assert_array_equal(dense(cells), DATA.X.toarray())
    assert cells.obs.index.tolist() == DATA.obs_names.tolist()
    assert cells.var.index.tolist() == DATA.var_names.tolist()


def write_tenx(path):
    with h5py.File(path, "w") as file:
        for name in ("data", "indices", "indptr"):
            file[f"matrix/{name}"] = getattr(DATA.X, name).astype(int)
        file["matrix/shape"], file["matrix/barcodes"] = DATA.shape[::-1], DATA.obs_names.to_numpy().astype("S")
        file["matrix/features/name"] = DATA.var_names.to_numpy().astype("S")
    return path


def write_loom(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("matrix", data=DATA.X.T.toarray(), chunks=(8, 8))
        file["row_attrs/Gene"] = DATA.var_names.to_numpy().astype("S")
        file["col_attrs/CellID"] = DATA.obs_names.to_numpy().astype("S")
        file["col_attrs/Type"] = np.array([b"na&#239;ve"] * 30)
    return path


@pytest.mark.parametrize("inside", ["", "outs", "outs/filtered_feature_bc_matrix/barcodes.tsv.gz"])
def test_cell_rangers_filtered_matrix_is_found_from_anywhere(tmp_path, inside):
    write_triplet(DATA, tmp_path / "run1/outs/filtered_feature_bc_matrix")
    write_triplet(DATA[:5], tmp_path / "run1/outs/raw_feature_bc_matrix")
    (name, cells), *others = open_samples([tmp_path / "run1" / inside]).items()
    assert (name, others) == ("run1", [])
    assert_is_data(cells)


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_archives_are_read(tmp_path, kind):
    write_triplet(DATA, tmp_path / "first/a")
    write_tenx((tmp_path / "second").mkdir() or tmp_path / "second/b.h5")
    for folder in ("first", "second"):
        assert_is_data(open_cells(shutil.make_archive(tmp_path / folder, kind, tmp_path / folder)))


def test_hdf5_formats_are_told_by_content(tmp_path):
    assert_is_data(open_cells(write_tenx(tmp_path / "really_10x.h5ad")))
    loom = open_cells(write_loom(tmp_path / "really_loom.h5"))
    assert_is_data(loom)
    assert set(loom.obs["Type"]) == {"naïve"}
    (tmp_path / "a.loom.gz").write_bytes(gzip.compress((tmp_path / "really_loom.h5").read_bytes()))
    assert_is_data(open_cells(tmp_path / "a.loom.gz"))


def test_matrix_market_with_cells_in_rows_and_headed_lists(tmp_path):
    mmwrite(tmp_path / "counts.mtx", DATA.X)
    DATA.obs.rename_axis("barcode").to_csv(tmp_path / "cells.csv")
    DATA.var_names.to_series(name="x").reset_index(drop=True).to_csv(tmp_path / "genes.csv")
    cells = open_cells(tmp_path)
    assert_is_data(cells)
    assert cells.obs["cell_type"].tolist() == DATA.obs["cell_type"].tolist()


def test_samples_in_one_folder_keep_their_barcodes_and_gain_a_column(tmp_path):
    write_triplet(DATA, tmp_path, "GSM1_ctrl_")
    write_triplet(DATA[:10, :4:-1], tmp_path, "GSM2_stim_")
    assert_is_data(open_cells(tmp_path / "GSM1_ctrl_"))
    assert list(open_samples(sorted(tmp_path.iterdir()))) == ["GSM1_ctrl", "GSM2_stim"]
    cells, counts = open_cells(tmp_path), DATA.X.toarray()
    assert cells.obs["sample"].tolist() == ["GSM1_ctrl"] * 30 + ["GSM2_stim"] * 10
    assert cells.obs.index.tolist() == [*DATA.obs_names, *DATA.obs_names[:10]]
    assert_array_equal(dense(cells), np.vstack([counts, counts[:10] * (np.arange(50) > 4)]))
    assert "5 genes are not in all" in cells.decisions[-1]


def test_antibodies_are_set_aside_and_not_lost(tmp_path):
    folder = write_triplet(DATA, tmp_path / "a", types=["Gene Expression"] * 47 + ["Antibody Capture"] * 3)
    write_copy(open_cells(folder), tmp_path / "copy.h5ad")
    for adata in (denota.read(folder), anndata.read_h5ad(tmp_path / "copy.h5ad")):
        assert_array_equal(adata.X.toarray(), DATA.X[:, :47].toarray())
        assert_array_equal(adata.obsm["antibody"], DATA.X[:, 47:].toarray())


@pytest.mark.parametrize(
    "name", ["seurat", "experiment", "triplets", "cells_by_genes", "data_frame", "workspace", "cluttered", "converted"]
)
def test_r_objects(name):
    cells = open_cells(*R.glob(f"{name}.rd?"))
    assert_array_equal(dense(cells), R_COUNTS)
    assert (cells.obs.index[1], cells.var.index[2]) == ("ACGTACGTACGTAC-1", "HLA-A")


@pytest.mark.parametrize("name", ["seurat.rds", "experiment.rds"])
def test_r_metadata_survives_with_its_missing_values(tmp_path, name):
    write_copy(open_cells(R / name), tmp_path / "copy.h5ad")
    obs = anndata.read_h5ad(tmp_path / "copy.h5ad").obs
    assert obs["cell_type"].tolist() == ["T", "Naïve B", np.nan, "T", "NA", "T"]
    assert (obs["donor"].isna().tolist().index(True), obs["passed"].sum()) == (2, 4)


def test_split_layers_are_joined_by_barcode():
    expected = R_COUNTS.copy()
    expected[1::2, 7] = 0
    assert_array_equal(dense(open_cells(R / "seurat_v5_split.rds")), expected)


def test_other_assays_and_objects_are_chosen_with_layer():
    assert dense(open_cells(R / "seurat.rds", ReadOptions(layer="ADT")))[0].tolist() == [101, 102]
    for layer in ("RNA", "RNA/counts"):
        assert_array_equal(dense(open_cells(R / "seurat.rds", ReadOptions(layer=layer))), R_COUNTS)
    assert denota.read(R / "seurat.rds").obsm["ADT"]["CD8"].iloc[0] == 102
    with pytest.raises(DenotaError, match=r"'first', 'second'.*`layer=`"):
        open_cells(R / "list.rds")
    assert_array_equal(dense(open_cells(R / "list.rds", ReadOptions(layer="second"))), 2 * R_COUNTS)
    with pytest.raises(DenotaError, match="class 'character'"):
        open_cells(R / "letters.rds")


@pytest.mark.parametrize("kept", [0, 0.02, 0.5, 0.9])
def test_a_truncated_file_of_any_format_gets_a_message_that_names_it(tmp_path, kept):
    with quiet():
        DATA.write_h5ad(tmp_path / "a.h5ad")
    DATA.to_df().to_csv(tmp_path / "a.csv.gz")
    DATA.to_df().to_excel(tmp_path / "a.xlsx")
    plain = write_triplet(DATA, tmp_path / "plain") / "matrix.mtx.gz"
    plain.write_bytes(gzip.decompress(plain.read_bytes()))
    paths = [write_tenx(tmp_path / "a.h5"), write_loom(tmp_path / "a.loom"), plain]
    paths += [write_triplet(DATA, tmp_path / name) / f"{name}.gz" for name in ("matrix.mtx", "barcodes.tsv")]
    paths += [Path(shutil.copy(R / name, tmp_path)) for name in ("seurat.rds", "cells_by_genes.rds")]
    for path in [*paths, tmp_path / "a.h5ad", tmp_path / "a.csv.gz", tmp_path / "a.xlsx"]:
        path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
        with pytest.raises(DenotaError, match=path.name):
            dense(open_cells(path))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("2000000000 2000000000 4000000000000\n1 1 1\n", "declares 4,000,000,000,000 entries"),
        ("2000000000 30 1\n1 1 1\n", "declares 2,000,000,000 rows"),
        ("50 30 2\n1 1 1\n51 1 1\n", "Line 4"),
        ("50 30 2\n1 1 1\n2 1 x\n", "Line 4"),
        ("fifty\n", "no size line"),
    ],
)
def test_a_matrix_market_file_is_not_taken_at_its_word(tmp_path, body, message):
    matrix = write_triplet(DATA, tmp_path) / "matrix.mtx.gz"
    matrix.write_text(f"%%MatrixMarket matrix coordinate integer general\n{body}")
    with pytest.raises(DenotaError, match=message):
        open_cells(tmp_path)


def test_fractions_in_a_file_that_declares_integers_are_not_cut_off(tmp_path):
    matrix = write_triplet(DATA, tmp_path) / "matrix.mtx.gz"
    matrix.write_text("%%MatrixMarket matrix coordinate integer general\n50 30 2\n1 1 1e+05\n2 1 2.5\n")
    assert dense(open_cells(tmp_path, ReadOptions(scale="counts")))[0, :2].tolist() == [100_000, 2.5]


def test_what_is_no_data_is_refused(tmp_path):
    (tmp_path / "picture.png").write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(range(256)))
    (tmp_path / "download/empty").mkdir(parents=True)
    (tmp_path / "download/a.h5ad").write_text("<html> 404 </html>")
    with h5py.File(tmp_path / "molecule_info.h5", "w") as file:
        file["umi"] = [1]
    for name, message in {
        "picture.png": "not a format",
        "molecule_info.h5": "not a 10x matrix",
        "download/a.h5ad": "not a .h5ad file: it begins b'<html>",
        "download/empty": "no count matrix",
        "absent": "no file or folder",
    }.items():
        with pytest.raises(DenotaError, match=message):
            open_cells(tmp_path / name)


def test_inspect_reports_the_values_as_stored(tmp_path, cli):
    logged = np.log1p(DATA.to_df())
    logged.assign(cell_type=DATA.obs["cell_type"]).to_csv(tmp_path / "a.csv")
    facts = json.loads(cli("inspect", tmp_path / "a.csv", "--json").out)
    assert (facts["cells"], facts["genes"], facts["scale"]) == (30, 50, "logged")
    assert facts["total"] == pytest.approx(logged.to_numpy().sum())
    assert "cell_type (4)" in cli("inspect", tmp_path / "a.csv").out
    assert cli("inspect", tmp_path / "a.csv", "--layer", "raw").status == 2


def test_public_files_give_their_true_sizes_and_sums(shared, cli):
    for entry in json.loads((shared / "formats/public/truth.json").read_text()):
        path, _, genome = entry["path"].removesuffix("]").partition(" [")
        result = cli("inspect", shared / "formats/public" / path, "--json", *(["--genome", genome] if genome else []))
        facts, expected = json.loads(result.out), entry["expect"]
        expected.pop("needs", None)
        assert {key: facts[key] for key in expected} == expected, path


def test_one_matrix_is_the_same_from_every_tool(shared):
    folder = shared / "formats/one_matrix"
    truth = anndata.read_h5ad(folder / "counts_csc.h5ad")
    paths = [path for path in folder.iterdir() if not path.name.startswith(("celltypist", "labels", "README"))]
    assert len(paths) == 15
    model = denota.Annotator().fit(truth, folder / "labels.csv")
    guesses = model.predict(truth)["best_guess"].tolist()
    for path in paths:
        cells = open_cells(path)
        assert model.predict(path)["best_guess"].tolist() == guesses, path.name
        counts = match_genes(truth.var_names.tolist(), cells).project(cells.take(np.arange(120)))
        assert_array_equal(counts.toarray(), truth.X.toarray(), path.name)
        for labels in ("labels.csv", "labels_title_row.xlsx"):
            assert read_labels(folder / labels, cells).values.value_counts()["CD4 T"] == 30


def test_a_series_in_two_formats_loses_no_sample(tmp_path):
    write_triplet(DATA, tmp_path, "GSM1_a_")
    write_tenx(tmp_path / "GSM1_a_filtered_feature_bc_matrix.h5")
    write_tenx(tmp_path / "GSM2_b_filtered_feature_bc_matrix.h5")
    assert list(open_samples([tmp_path])) == ["GSM1_a", "GSM2_b"]


def test_a_run_without_its_matrix_is_not_passed_over(tmp_path):
    for name in "ab":
        write_triplet(DATA, tmp_path / name / "outs" / "filtered_feature_bc_matrix")
    next(tmp_path.glob("b/*/*/matrix.mtx.gz")).unlink()
    with pytest.raises(DenotaError, match=r"b/outs.*matrix\.mtx is missing"):
        open_cells(tmp_path)


def test_earlier_results_among_the_runs_are_not_samples(tmp_path):
    write_triplet(DATA, tmp_path / "a")
    (tmp_path / "annotated").mkdir()
    for copy, record in [("annotated/annotated.h5ad", "annotated/run.json"), ("denoised.h5ad", "denoised.run.json")]:
        write_copy(open_cells(DATA), tmp_path / copy)
        (tmp_path / record).write_text(json.dumps({"command": "annotate", "outputs": [Path(copy).name]}))
    write_triplet(simulate(30, genes=50, seed=1), tmp_path / "denoised")
    assert list(open_samples([tmp_path])) == ["a", "denoised"]
    assert_is_data(open_cells(tmp_path / "annotated"))


def test_rs_dates_and_long_integers_keep_their_values(tmp_path):
    denota.read(R / "classed.rds").write_h5ad(tmp_path / "a.h5ad")
    obs = anndata.read_h5ad(tmp_path / "a.h5ad").obs
    assert obs.iloc[0][["day", "time", "reads"]].tolist() == ["2024-02-29", "2024-02-29T12:30:00Z", 2**53 + 1]
    assert obs.iloc[1][["day", "time", "reads"]].isna().all()
    assert obs["day"].iloc[2] == "1969-12-31"


def test_links_in_a_tar_are_followed_only_within_it(tmp_path):
    genes = write_triplet(DATA, tmp_path / "run/a") / "features.tsv.gz"
    genes.rename(tmp_path / "run/.genes")
    genes.symlink_to("../.genes")
    assert_is_data(open_cells(shutil.make_archive(tmp_path / "run", "gztar", tmp_path / "run")))
    with tarfile.open(tmp_path / "astray.tar", "w") as tar:
        tar.add(tmp_path / "run/.genes", "../genes.tsv.gz")
    with pytest.raises(DenotaError, match="outside the archive"):
        open_cells(tmp_path / "astray.tar")
