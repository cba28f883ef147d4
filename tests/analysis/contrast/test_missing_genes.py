"""Samples whose files lack genes, as after alignment to another genome annotation."""

import pandas as pd
import pytest
from numpy.testing import assert_allclose
from studies import study

import denota

COLUMNS = {"labels": "cell_type", "condition": "treatment", "sample": "donor"}
LOST = [f"GEN{gene}X" for gene in range(95, 103)]


def write_files(data, folder, lacking):
    for donor, obs in data.obs.groupby("donor"):
        genes = data.var_names.difference(LOST, sort=False) if donor in lacking else data.var_names
        data[obs.index, genes].copy().write_h5ad(folder / f"{donor}.h5ad")


def test_a_gene_is_tested_among_the_samples_that_have_it(tmp_path):
    data = study(donors=8, responds=True)
    write_files(data, tmp_path, ["d0"])
    with pytest.warns(denota.DenotaWarning, match="8 genes are not in every sample's file"):
        found = denota.contrast(tmp_path, **COLUMNS).genes
    expected = denota.contrast(data[data.obs["donor"] != "d0"].copy(), **COLUMNS).genes
    both = found[found["gene"].isin(LOST)].merge(expected, on=["label", "gene"])
    assert len(both) >= 3 * len(LOST)
    assert_allclose(both[["log2_fold_x", "p_x"]], both[["log2_fold_y", "p_y"]], rtol=1e-4)


def test_genes_that_one_condition_lacks_do_not_respond_in_an_annotated_copy(cli, tmp_path):
    data, runs, out = study(donors=8), tmp_path / "runs", tmp_path / "out"
    runs.mkdir()
    write_files(data, runs, ["d0", "d1", "d2", "d3"])
    (tmp_path / "markers.csv").write_text("type,gene\n" + "".join(f"t{g // 10},GEN{g}X\n" for g in range(40)))
    options = ["--markers", tmp_path / "markers.csv", "--h5ad", "--no-report"]
    assert cli("annotate", runs, *options, "-o", out).status == 0
    options = ["--condition", "treatment", "--sample", "donor", "--labels", "cell_type", "--no-report"]
    assert cli("contrast", out / "annotated.h5ad", *options, "-o", tmp_path / "contrast").status == 0
    genes = pd.read_csv(tmp_path / "contrast" / "genes.csv")
    assert set(genes["gene"]) == set(data.var_names) - set(LOST)
    assert genes["p_adj"].min() > 0.05
