"""Samples whose files lack genes, as after alignment to another genome annotation."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from studies import study

import denota
from denota.analysis.linear_models import Design, fit

COLUMNS = {"labels": "cell_type", "condition": "treatment", "sample": "donor"}
LOST = [f"GEN{gene}X" for gene in range(95, 103)]


def write_files(data, folder, lacking):
    """Each file also lacks a gene of its own, so that no two have the same list."""
    folder.mkdir(exist_ok=True)
    for donor, obs in data.obs.groupby("donor"):
        genes = data.var_names.difference([f"GEN6{donor[1:]}X", *LOST * (donor in lacking)], sort=False)
        data[obs.index, genes].copy().write_h5ad(folder / f"{donor}.h5ad")


def test_a_missing_value_is_as_if_its_observation_were_left_out():
    rng, inside, donors = np.random.default_rng(0), np.arange(12) % 2 == 1, np.arange(12) // 2
    values, weights = rng.normal(size=(12, 200)), rng.uniform(1, 3, (12, 200)) * (rng.random((12, 200)) < 0.6)
    lane = rng.random(12) < 0.3
    found = fit(values, Design(inside, donors, [lane]), weights)
    terms = np.column_stack([np.eye(6)[donors], lane, inside])
    assert 0 < np.isnan(found.effects).sum() < 100
    for gene, roots in enumerate(np.sqrt(weights.T)):
        weighted, response = terms * roots[:, None], values[:, gene] * roots
        coefficients, _, rank, _ = np.linalg.lstsq(weighted, response)
        freedom = np.count_nonzero(roots) - rank
        effect = coefficients[-1] if rank > np.linalg.matrix_rank(weighted[:, :-1]) else np.nan
        variance = np.square(response - weighted @ coefficients).sum() / max(freedom, 1)
        own = found.effects[gene], found.freedom[gene], found.variances[gene]
        assert_allclose(own, [effect, freedom, variance], atol=1e-8)


def test_a_gene_is_tested_among_the_samples_that_have_it(tmp_path):
    data = study(donors=8, responds=True)
    write_files(data, tmp_path, ["d0"])
    with pytest.warns(denota.DenotaWarning, match="16 genes are not in every sample's file"):
        found = denota.contrast(tmp_path, **COLUMNS).genes
    expected = denota.contrast(data[data.obs["donor"] != "d0"].copy(), **COLUMNS).genes
    both = found[found["gene"].isin(LOST)].merge(expected, on=["label", "gene"])
    assert len(both) >= 3 * len(LOST)
    assert_allclose(both["log2_fold_x"], both["log2_fold_y"], atol=0.05)
    assert_allclose(both["t_x"], both["t_y"], rtol=0.15, atol=0.2)


@pytest.mark.parametrize("paired", [False, True])
def test_files_that_share_hardly_a_gene_give_the_planted_responses_alone(tmp_path, paired):
    data, rng = study(donors=12, paired=paired, responds=True), np.random.default_rng(0)
    for (donor, treatment), obs in data.obs.groupby(["donor", "treatment"]):
        kept = rng.random(data.n_vars) < (0.7 if treatment == "stim" else 0.9)
        data[obs.index, kept].copy().write_h5ad(tmp_path / f"{donor}_{treatment}.h5ad")
    with pytest.warns(denota.DenotaWarning, match="not in every sample's file"):
        found = denota.contrast(tmp_path, **COLUMNS).genes.query("p_adj < 0.05")
    number = found["gene"].str[3:-1].astype(int)
    raised, lowered = number.between(100, 104), number.between(105, 109) & (found["label"] == "type 1")
    assert (raised.sum(), lowered.sum()) == (20, 5)
    assert (~raised & ~lowered).sum() <= 2
    assert found["log2_fold"][raised].mean() == pytest.approx(2, abs=0.2)


def test_genes_that_one_condition_lacks_do_not_respond_in_an_annotated_copy(cli, tmp_path):
    data, runs, out = study(donors=8), tmp_path / "runs", tmp_path / "out"
    write_files(data, runs, ["d0", "d1", "d2", "d3"])
    (tmp_path / "markers.csv").write_text("type,gene\n" + "".join(f"t{g // 10},GEN{g}X\n" for g in range(40)))
    options = ["--markers", tmp_path / "markers.csv", "--h5ad", "--no-report"]
    assert cli("annotate", runs, *options, "-o", out).status == 0
    options = ["--condition", "treatment", "--sample", "donor", "--labels", "cell_type", "--no-report"]
    run = cli("contrast", out / "annotated.h5ad", *options, "-o", tmp_path / "contrast")
    assert run.status == 0
    assert all(gene in run.err for gene in LOST)
    genes = pd.read_csv(tmp_path / "contrast" / "genes.csv")
    assert set(genes["gene"]) == set(data.var_names) - set(LOST)
    assert genes["p_adj"].min() > 0.05
    counts = pd.read_csv(tmp_path / "contrast" / "pseudobulk_counts.csv", index_col=0)
    assert (counts.loc[LOST[0]].isna() == counts.columns.str.endswith("stim")).all()


def test_a_joined_copy_that_is_joined_again_keeps_its_missing_genes(tmp_path):
    data = study(donors=8)
    first = data.obs["donor"].isin(["d0", "d1", "d4", "d5"])
    (tmp_path / "both").mkdir()
    for name, half in {"first": data[first], "second": data[~first]}.items():
        write_files(half, tmp_path / name, ["d0", "d1", "d2", "d3"])
        denota.read(tmp_path / name).write_h5ad(tmp_path / "both" / f"{name}.h5ad")
    with pytest.warns(denota.DenotaWarning, match="One condition has none for 8"):
        assert denota.contrast(tmp_path / "both", **COLUMNS).responses.empty
