"""limma is the oracle. To remake its stored answers, run this file: `PYTHONPATH=tests python FILE`."""

import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import anndata
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import false_discovery_control

import denota
from denota.analysis.linear_models import Design, adjusted
from denota.analysis.pseudobulk import differential_expression

SCRIPT = Path(__file__).parents[3] / "benchmarks/peers/contrast_limma.R"
ANSWERS = Path(__file__).with_name("limma_answers.csv")
SAMPLES = pd.DataFrame({"sample": np.arange(10) // 2, "inside": np.arange(10) % 2 == 1, "age": np.arange(10) ** 2 % 7})
DESIGNS = {
    "~inside": Design(SAMPLES["inside"].to_numpy(), np.zeros(10)),
    "~sample+age+inside": Design(SAMPLES["inside"].to_numpy(), np.arange(10) // 2, [SAMPLES["age"].to_numpy()]),
}


def generated_counts():
    """Pseudobulks by genes, of uneven depth. NumPy promises never to change this generator's stream."""
    rng = np.random.RandomState(0)
    means = rng.lognormal(4.5, 0.9, 200).clip(min=30) * rng.lognormal(0, 0.5, (10, 1))
    means *= rng.lognormal(0, rng.uniform(0.05, 0.3, 200), means.shape)
    means[1::2, :30] *= rng.lognormal(0.5, 0.8, 30)
    return pd.DataFrame(rng.poisson(means)).add_prefix("g")


def limma(counts, samples, formula, *more):
    with TemporaryDirectory() as folder:
        counts.T.to_csv(f"{folder}/counts.csv")
        samples.to_csv(f"{folder}/samples.csv")
        files = [f"{folder}/counts.csv", f"{folder}/samples.csv", formula, f"{folder}/limma.csv"]
        subprocess.run(["Rscript", SCRIPT, *files, *more], check=True)
        return pd.read_csv(files[-1])


@pytest.mark.parametrize("formula", DESIGNS)
def test_folds_and_p_values_are_those_that_limma_gave(formula):
    expected = pd.read_csv(ANSWERS).query("formula == @formula")
    found = differential_expression(generated_counts().to_numpy(), DESIGNS[formula])
    assert_allclose(found.log2_fold, expected["limma_fold"], atol=0.005)
    assert_allclose(np.log(found.p), np.log(expected["limma_p"]), rtol=0.02, atol=0.02)


def test_adjusted_p_values_are_scipys_and_leave_out_missing_ones():
    p_values = np.random.default_rng(0).random(50) ** 3
    assert_allclose(adjusted(np.insert(p_values, 7, np.nan)), np.insert(false_discovery_control(p_values), 7, np.nan))


@pytest.fixture
def kang(shared):
    data = anndata.read_h5ad(shared / "data/kang_2800.h5ad")
    with pytest.warns(denota.DenotaWarning):
        return denota.contrast(data, labels="cell_type", condition="condition", sample="batch")


def test_interferon_raises_isg15_in_most_types(kang):
    assert len(kang.genes.query("gene == 'ISG15' and p_adj < 0.05 and log2_fold > 2")) >= 5


def test_real_pseudobulks_agree_with_limma(kang):
    if (
        not shutil.which("Rscript")
        or subprocess.run(["Rscript", "-e", "library(edgeR)"], capture_output=True).returncode
    ):
        pytest.skip("R with edgeR is not here")
    bulks = kang.pseudobulks[kang.pseudobulks.obs["label"] == "CD14 Mono"]
    expected = limma(bulks.to_df(), bulks.obs.eval("inside = condition == 'stim'"), "~sample+inside", "filter")
    both = kang.genes.query("label == 'CD14 Mono'").merge(expected)
    assert len(both) > 1000
    assert min(both["log2_fold"].corr(both[name]) for name in ("limma_fold", "edger_fold")) >= 0.98
    assert np.log(both["p"]).corr(np.log(both["limma_p"])) >= 0.98


if __name__ == "__main__":
    tables = [limma(generated_counts(), SAMPLES, formula).assign(formula=formula) for formula in DESIGNS]
    pd.concat(tables).to_csv(ANSWERS, index=False, float_format="%.5g")
