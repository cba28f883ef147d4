import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from studies import study

import denota
from denota import DenotaError, DenotaWarning

COLUMNS = {"condition": "treatment", "sample": "donor"}
RAISED, LOWERED = ({f"GEN{gene}X" for gene in genes} for genes in (range(100, 105), range(105, 110)))


def contrast(data, **options):
    with warnings.catch_warnings(action="ignore", category=DenotaWarning):
        return denota.contrast(data, **{"labels": "cell_type"} | COLUMNS | options)


def annotated(data, **columns):
    own = {"label": data.obs["cell_type"], "best_guess": data.obs["cell_type"], "status": "ok"} | columns
    data.obs = data.obs.assign(**{f"denota_{name}": values for name, values in own.items()})
    return data


@pytest.fixture(scope="module")
def planted():
    return study(donors=6, paired=True, responds=True)


@pytest.fixture
def data(planted):
    return planted.copy()


def test_planted_genes_are_found_with_their_folds_and_patterns(data):
    result = contrast(data)
    assert result.groups == ("stim", "ctrl")
    assert result.types["paired"].all()
    patterns = result.responses.query("p_adj < 0.005").groupby("pattern", observed=True)["gene"].agg(set)
    assert (patterns["all"], patterns["one"]) == (RAISED, LOWERED)
    folds = result.genes.query("label == 'type 1'").set_index("gene")["log2_fold"]
    assert len(folds) == data.n_vars
    assert_allclose(folds, 2.0 * folds.index.isin(RAISED) - 2.0 * folds.index.isin(LOWERED), atol=0.4)


def test_pseudobulks_are_the_sums_whatever_the_order_of_cells_and_groups(data):
    result = contrast(data)
    expected = data.to_df().groupby([data.obs[name] for name in ("cell_type", "donor", "treatment")]).sum()
    bulks = result.pseudobulks
    assert_array_equal(bulks.X, expected.loc[pd.MultiIndex.from_frame(bulks.obs.iloc[:, :3])])
    turned = contrast(data[np.random.default_rng(0).permutation(data.n_obs)].copy(), groups=["CTRL", "stim"])
    for name, keys in [("genes", ["label", "gene"]), ("abundance", ["label"])]:
        both = getattr(result, name).merge(getattr(turned, name), on=keys)
        assert_allclose(both["log2_fold_x"], -both["log2_fold_y"], atol=1e-6)
        assert_allclose(both["p_x"], both["p_y"], rtol=1e-4)


def test_a_donor_as_a_covariate_is_the_paired_test(data):
    data.obs["library"] = data.obs["donor"] + data.obs["treatment"]
    adjusted = contrast(data, sample="library", covariates="donor")
    assert_allclose(adjusted.genes["p"], contrast(data).genes["p"], rtol=1e-4)


def test_a_covariate_takes_its_effect_out_of_the_fold():
    data = study()
    data.obs["batch"] = np.where(data.obs["donor"].isin(["d0", "d1", "d2", "d3", "d4", "d6"]), 7, 9)
    counts = data.X.toarray()
    counts[data.obs["batch"] == 7, 50] *= 8
    data.X = counts
    plain, adjusted = (contrast(data, covariates=names).genes.query("gene == 'GEN50X'") for names in ([], ["batch"]))
    assert (plain["log2_fold"] > 1.5).all()
    assert (adjusted["log2_fold"].abs() < 0.5).all()


def test_nothing_is_found_between_samples_of_one_kind():
    runs = [contrast(study(seed, cells=80, spread=0.3)) for seed in range(20)]
    assert np.mean([(run.genes["p_adj"] < 0.05).any() for run in runs]) <= 0.1
    assert np.mean([(run.abundance["p_adj"] < 0.05).any() for run in runs]) <= 0.1


def test_a_halved_type_is_found():
    rows = pd.DataFrame([contrast(study(seed, cells=500, genes=12, halved=2)).abundance.loc[2] for seed in range(10)])
    assert (rows["p_adj"] < 0.05).mean() >= 0.8
    assert rows["log2_fold"].mean() == pytest.approx(np.log2(0.5 / 0.9), abs=0.15)


@pytest.mark.parametrize(
    ("options", "reason"),
    [({"sample": "none"}, "no replicates"), ({"covariates": ["lane"]}, "confounded with 'lane'")],
)
def test_a_flawed_design_gives_effects_and_says_why_there_are_no_p_values(data, options, reason):
    data.obs["lane"] = data.obs["treatment"].map({"ctrl": "L1", "stim": "L2"})
    with pytest.warns(DenotaWarning, match=reason):
        result = denota.contrast(data, labels="cell_type", **COLUMNS | options)
    assert_allclose(result.genes.query("gene == 'GEN100X'")["log2_fold"], 2, atol=0.3)
    assert result.abundance["log2_fold"].notna().all()
    assert result.genes[["p", "p_adj"]].isna().all(axis=None)
    assert result.abundance[["p", "p_adj"]].isna().all(axis=None)


def test_types_with_too_few_cells_or_samples_are_named(data):
    labels = data.obs["cell_type"].copy()
    labels.iloc[:3] = "rare"
    labels[(data.obs["donor"] == "d1") & (labels == "type 0")] = "of one donor"
    result = contrast(data, labels=labels)
    assert any("not been compared in 'rare'" in line for line in result.warnings)
    assert any("no p-values in 'of one donor'" in line for line in result.warnings)
    assert set(result.genes.dropna()["label"]) == {"type 0", "type 1", "type 2", "type 3"}


def test_an_annotation_gives_the_labels_and_levels_and_leaves_out_bad_cells(data):
    status = np.resize(["ok"] * 8 + ["doublet", "low_counts"], data.n_obs)
    family = np.where(data.obs["cell_type"] < "type 2", "low", "high")
    annotated(data, status=status, label_family=family)
    result, clean = contrast(data, labels=None), contrast(data[status == "ok"].copy())
    pd.testing.assert_frame_equal(result.genes, clean.genes)
    coarse = contrast(data, labels=None, level="family").abundance
    assert (list(coarse["label"]), coarse["cells"].sum()) == (["high", "low"], (status == "ok").sum())


def test_a_change_that_rests_on_doubtful_cells_is_flagged_and_a_true_one_is_not():
    data = study(cells=600, genes=12, halved=3, spread=0.05)
    turned = data.obs.eval("treatment == 'stim' and cell_type == 'type 2'") & (np.arange(data.n_obs) % 2 == 0)
    annotated(data, label=data.obs["cell_type"].mask(turned, "Unknown"), status=np.where(turned, "novel", "ok"))
    result = contrast(data, labels=None)
    assert set(result.abundance.query("p_adj < 0.05")["label"]) >= {"type 2", "type 3", "Unknown"}
    assert set(result.abundance.query("doubtful")["label"]) == {"type 2", "Unknown"}
    assert any("'type 2', 'Unknown' rests on cells with uncertain" in line for line in result.warnings)
    assert result.verdict[1].endswith(
        "Rarer in stim: 'type 3'. Changes of share that rest on uncertain labels: 'Unknown', 'type 2'."
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"condition": "cell_type"}, "Choose two with `groups=`"),
        ({"groups": ["stim", "placebo"]}, "two different values"),
        ({"labels": None}, "has not been annotated.*'cell_type'"),
        ({"covariates": ["cell_type"]}, "'cell_type' varies within 'd0'"),
        ({"covariates": ["age"]}, "'age' is missing for 'd2'"),
        ({"sample": "patient"}, "no column 'patient'"),
    ],
)
def test_a_mistake_is_named(data, options, message):
    data.obs["age"] = np.where(data.obs["donor"] == "d2", np.nan, 40)
    with pytest.raises(DenotaError, match=message):
        contrast(data, **options)


def test_the_command_takes_a_sheet_and_a_table_of_cells(data, cli, tmp_path):
    data.obs["sample"] = data.obs["donor"] + "_" + data.obs["treatment"]
    expected = contrast(data[1:].copy())
    data.obs[["sample", "donor", "treatment"]].drop_duplicates().to_csv(tmp_path / "sheet.csv", index=False)
    table = pd.DataFrame({"label": data.obs["cell_type"], "best_guess": data.obs["cell_type"], "status": "ok"})
    table.iloc[0, 2] = "doublet"
    table.rename_axis("barcode").to_csv(tmp_path / "cells.csv")
    data.obs = data.obs[["sample"]]
    data.write_h5ad(tmp_path / "data.h5ad")
    files = ["--sheet", tmp_path / "sheet.csv", "--labels", tmp_path / "cells.csv", "-o", tmp_path / "out"]
    run = cli(
        "contrast", tmp_path / "data.h5ad", "--condition", "treatment", "--sample", "donor", *files, "--no-report"
    )
    assert run.status == 0, run.err
    assert "5 respond in all types" in run.out
    assert_allclose(pd.read_csv(tmp_path / "out/genes.csv")["p"], expected.genes["p"])
    counts, samples = (
        pd.read_csv(tmp_path / f"out/pseudobulk_{name}.csv", index_col=0) for name in ("counts", "samples")
    )
    assert list(counts) == list(samples.index)
    assert_array_equal(counts.T, expected.pseudobulks.X)


def test_a_gene_too_low_to_test_elsewhere_is_of_one_type_only_if_it_is_flat_there(data):
    counts, rng = data.X.toarray(), np.random.default_rng(0)
    is_stim, is_high = (data.obs["treatment"] == "stim").to_numpy(), (data.obs["cell_type"] == "type 0").to_numpy()
    counts[:, 60] = rng.poisson(np.where(is_high, 3, 0.015) * np.where(is_stim, 8, 1))
    counts[:, 61] = rng.poisson(np.where(is_high, 3 * np.where(is_stim, 8, 1), 0.12))
    data.X = counts
    found = contrast(data).responses.set_index("gene").loc[["GEN60X", "GEN61X"]]
    assert (list(found["tested"]), list(found["pattern"])) == ([1, 1], ["some", "one"])


def test_by_default_donors_are_the_replicates_and_not_their_libraries(data):
    data.obs["sample"] = data.obs["donor"] + data.obs["treatment"] + (np.arange(data.n_obs) % 2).astype(str)
    pd.testing.assert_frame_equal(contrast(data, sample=None).genes, contrast(data).genes)


def test_an_ancestor_of_cells_in_doubt_is_tested_with_a_warning(data):
    in_doubt = np.arange(data.n_obs) % 4 == 0
    annotated(data, label=data.obs["cell_type"].mask(in_doubt, "class"), status=np.where(in_doubt, "ambiguous", "ok"))
    result = contrast(data, labels=None)
    assert "class" in set(result.genes["label"])
    assert [line.split(",")[0] for line in result.warnings] == ["No cell of 'class' has the status ok"]
