"""One sample's several matrices are one sample. Each layout is as its pipeline documents it."""

import shutil

import h5py
import numpy as np
import pandas as pd
import pytest
from files import dense, write_triplet
from numpy.testing import assert_array_equal
from scipy.io import mmwrite
from scipy.sparse import csr_matrix, hstack
from simulated import simulate

from denota import DenotaError
from denota.cells.samples import concatenate
from denota.io.reading import open_cells, open_samples
from denota.options import ReadOptions

DATA = simulate(40, genes=120, depth=400)
COUNTS = DATA.X.toarray()
RNG = np.random.default_rng(0)
SPLICED = RNG.binomial(COUNTS.astype(int), 0.7)
AMBIGUOUS = RNG.binomial(COUNTS.astype(int) - SPLICED, 0.3)
UNSPLICED = COUNTS - SPLICED - AMBIGUOUS


def with_counts(counts):
    adata = DATA.copy()
    adata.X = csr_matrix(counts.astype(np.float32))
    return adata


def write(path, adata):
    """A matrix in the format that its name suggests."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".h5":
        with h5py.File(path, "w") as file:
            for name in ("data", "indices", "indptr"):
                file[f"matrix/{name}"] = getattr(adata.X, name).astype(int)
            file["matrix/shape"], file["matrix/barcodes"] = adata.shape[::-1], adata.obs_names.to_numpy().astype("S")
            file["matrix/features/name"] = adata.var_names.to_numpy().astype("S")
    elif path.suffix == ".h5ad":
        adata.write_h5ad(path)
    elif path.suffix == ".csv":
        adata.to_df().rename_axis("cell").to_csv(path)
    elif path.suffix == ".zip":
        shutil.make_archive(path.with_suffix(""), "zip", write_triplet(adata, path.with_suffix(".tmp")))
        shutil.rmtree(path.with_suffix(".tmp"))
    else:
        write_triplet(adata, path)


def lines(path, names):
    path.write_text("".join(f"{name}\n" for name in names))


# The matrix to read, the sample's other matrices, and files that are no matrix.
LAYOUTS = {
    "Cell Ranger 6 multi": (
        "outs/per_sample_outs/S/count/sample_feature_bc_matrix.h5",
        ["outs/per_sample_outs/S/count/sample_feature_bc_matrix", "outs/multi/count/raw_feature_bc_matrix.h5"],
        ["outs/per_sample_outs/S/count/sample_molecule_info.h5", "outs/config.csv"],
    ),
    "STARsolo": (
        "S_Solo.out/GeneFull/filtered",
        ["S_Solo.out/GeneFull/raw", "S_Solo.out/Gene/filtered", "S_Solo.out/SJ/raw"],
        ["S_Solo.out/GeneFull/UMIperCellSorted.txt", "S_SJ.out.tab"],
    ),
    "CellBender": ("S_filtered.h5", ["S.h5"], ["S_posterior.h5", "ckpt.tar.gz", "S_cell_barcodes.csv"]),
    "CellBender beside its input": ("S_filtered.h5", ["S.h5", "raw_feature_bc_matrix.h5"], ["S_posterior.h5"]),
    "Xenium": (
        "cell_feature_matrix.h5",
        ["cell_feature_matrix"],
        ["cells.zarr.zip", "analysis.tar.gz", "cells.csv.gz"],
    ),
    "Xenium in GEO": ("GSM1_S_cell_feature_matrix.h5", [], ["GSM1_S_cells.zarr.zip", "GSM1_S_transcripts.csv.gz"]),
    "Visium HD": (
        "outs/binned_outputs/square_008um/filtered_feature_bc_matrix.h5",
        [f"outs/binned_outputs/square_{size}um/filtered_feature_bc_matrix.h5" for size in ("002", "016")],
        ["outs/feature_slice.h5", "outs/probe_set.csv"],
    ),
    "Visium HD, segmented": (
        "segmented_outputs/filtered_feature_cell_matrix.h5",
        ["segmented_outputs/raw_feature_cell_matrix.h5", "binned_outputs/square_008um/filtered_feature_bc_matrix.h5"],
        [],
    ),
    "Parse": ("all-sample/DGE_filtered", ["all-sample/DGE_unfiltered", "s1/DGE_filtered"], ["process/run_proc.csv"]),
    "BD Rhapsody 1": (
        "S_RSEC_MolsPerCell.csv",
        ["S_DBEC_MolsPerCell.csv", "S_RSEC_ReadsPerCell.csv", "S_RSEC_MolsPerCell_Unfiltered.csv"],
        ["S_Sample_Tag_Calls.csv"],
    ),
    "BD Rhapsody 2": ("S_RSEC_MolsPerCell_MEX.zip", ["S_RSEC_MolsPerCell_Unfiltered_MEX.zip"], ["S_Seurat.rds"]),
    "CosMx": ("S_exprMat_file.csv", [], ["S_tx_file.csv", "S_fov_positions_file.csv", "S-polygons.csv"]),
    "MERSCOPE": ("region_0/cell_by_gene.csv", ["region_0/S_region_0.h5ad"], ["region_0/detected_transcripts.csv"]),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_matrix_for_analysis_is_read_and_no_other(tmp_path, layout):
    best, others, clutter = LAYOUTS[layout]
    write(tmp_path / best, DATA)
    for name in others:
        write(tmp_path / name, with_counts(SPLICED))
    for name in clutter:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("no matrix\n")
    assert_array_equal(dense(open_cells(tmp_path)), COUNTS)


def test_the_samples_of_several_runs_are_named_by_what_differs(tmp_path):
    for seed, name in enumerate(["ctrl", "stim"]):
        for features in ("Gene", "GeneFull"):
            write(tmp_path / name / "Solo.out" / features / "filtered", simulate(20, genes=120, seed=seed))
    assert list(open_samples([tmp_path])) == ["ctrl", "stim"]


@pytest.mark.parametrize("states", [["mature", "nascent", "ambiguous"], ["mature", "nascent", "total"], [""]])
def test_kb_gives_all_counts_under_symbols(tmp_path, states):
    values = {"mature": SPLICED, "nascent": UNSPLICED, "ambiguous": AMBIGUOUS, "total": COUNTS, "": COUNTS}
    for folder in (tmp_path / "counts_filtered", tmp_path / "counts_unfiltered"):
        folder.mkdir()
        for state in states:
            mmwrite(folder / f"cells_x_genes.{state}.mtx".replace("..", "."), csr_matrix(values[state]))
        lines(folder / "cells_x_genes.barcodes.txt", DATA.obs_names)
        lines(folder / "cells_x_genes.genes.txt", [f"ENSG{n:011}.1" for n in range(120)])
        lines(folder / "cells_x_genes.genes.names.txt", DATA.var_names)
    cells = open_cells(tmp_path)
    assert_array_equal(dense(cells), COUNTS)
    assert cells.gene_names.equals(DATA.var_names)


@pytest.mark.parametrize("suffixes", [["", "-U", "-A"], [""]])
def test_alevin_frys_three_states_are_summed(tmp_path, suffixes):
    (folder := tmp_path / "af_quant/alevin").mkdir(parents=True)
    mmwrite(folder / "quants_mat.mtx", hstack([csr_matrix(part) for part in (SPLICED, UNSPLICED, AMBIGUOUS)]))
    lines(folder / "quants_mat_rows.txt", DATA.obs_names)
    lines(folder / "quants_mat_cols.txt", [name + suffix for suffix in suffixes for name in DATA.var_names])
    assert_array_equal(dense(open_cells(tmp_path)), COUNTS)
    assert_array_equal(dense(open_cells(tmp_path, ReadOptions(layer="unspliced"))), UNSPLICED)


@pytest.mark.parametrize(("matrix", "genes"), [("count_matrix.mtx", "all_genes.csv"), ("DGE.mtx", "genes.csv")])
def test_parse_is_read_with_its_samples_even_when_square(tmp_path, matrix, genes):
    mmwrite(tmp_path / matrix, DATA.X[:, :40])
    wells = {"bc_wells": [f"01_01_{n:02}" for n in range(40)], "sample": ["a", "b"] * 20}
    pd.DataFrame(wells).to_csv(tmp_path / "cell_metadata.csv", index=False)
    names = {"gene_id": [f"ENSG{n:011}" for n in range(40)], "gene_name": DATA.var_names[:40], "genome": "hg38"}
    pd.DataFrame(names).to_csv(tmp_path / genes, index=False)
    cells = open_cells(tmp_path)
    assert_array_equal(dense(cells), COUNTS[:, :40])
    assert (cells.obs["sample"].iloc[1], cells.gene_names[0]) == ("b", "GEN0X")


def test_versions_under_unknown_names_are_refused_by_their_cells(tmp_path):
    write(tmp_path / "exons", with_counts(SPLICED))
    processed = DATA[::-1, :100][5:].copy()
    processed.obs_names, processed.X = "S_" + processed.obs_names.str[:-2], processed.X.log1p()
    write(tmp_path / "processed.h5ad", processed)
    with pytest.raises(DenotaError, match=r"exons.*processed.* hold the same cells"):
        open_cells(tmp_path)
    joined = concatenate(open_samples(sorted(tmp_path.iterdir())), "both")
    assert joined.n_cells == 75
    assert "count twice" in " ".join(joined.decisions)


def test_a_copy_in_another_format_is_passed_over_for_the_one_with_metadata(tmp_path):
    write(tmp_path / "counts.h5", DATA)
    write(tmp_path / "export.h5ad", DATA)
    cells = open_cells(tmp_path)
    assert (cells.n_cells, "cell_type" in cells.obs) == (40, True)


def test_twins_are_one_sample_even_when_a_pattern_names_both(tmp_path):
    write(tmp_path / "S_raw.h5", DATA)
    write(tmp_path / "S_filtered.h5", DATA[:25].copy())
    assert open_cells(tmp_path / "*.h5").n_cells == 25


@pytest.mark.parametrize("names", [[f"{row}{n}" for row in "ABCD" for n in range(1, 11)], DATA.obs_names])
def test_plates_with_the_same_wells_and_types_are_different_samples(tmp_path, names):
    for seed, name in enumerate(["liver", "lung", "spleen"]):
        plate = simulate(40, genes=120, depth=20_000, seed=seed)
        plate.obs_names = names
        write(tmp_path / f"{name}.h5ad", plate)
    assert open_cells(tmp_path).n_cells == 120


def test_many_files_give_one_summary(tmp_path):
    for seed in range(6):
        adata = simulate(10, genes=50, seed=seed)
        adata.var["feature_types"] = np.where(np.arange(50) <= seed, "Antibody Capture", "Gene Expression")
        adata.X = adata.X.log1p() if seed == 5 else adata.X
        write(tmp_path / f"s{seed}.h5ad", adata)
    counts, aside, logged, joined = open_cells(tmp_path).decisions
    assert counts.startswith("5 files (")
    assert aside == "All 6 files: set aside 1 to 6 antibody features, which leaves 44 to 49 genes."
    assert logged.startswith(f"{tmp_path}/s5.h5ad: reading logged")
    assert "joined 6 samples" in joined
