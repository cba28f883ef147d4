"""The tutorial of a whole study and the Snakemake example, run as they stand."""

import gzip
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy.io import mmwrite
from studies import study

ROOT = Path(__file__).parents[1]
RESPONDING = {f"GEN{gene}X" for gene in range(100, 110)}


def code(language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs/study.md").read_text("utf-8"), re.DOTALL))


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("samples.csv").write_text(code("csv"))
    study(1, donors=2).write_h5ad("reference.h5ad")
    data, rng = study(donors=4, paired=True, responds=True), np.random.default_rng(0)
    for (donor, treatment), rows in data.obs.groupby(["donor", "treatment"]).indices.items():
        folder = Path(f"runs/{donor}_{treatment}/outs/filtered_feature_bc_matrix")
        folder.mkdir(parents=True)
        with gzip.open(folder / "matrix.mtx.gz", "wb") as file:
            mmwrite(file, data.X[rows].T.astype(np.int32))
        features = pd.DataFrame({"id": data.var_names, "name": data.var_names, "type": "Gene Expression"})
        features.to_csv(folder / "features.tsv.gz", sep="\t", header=False, index=False)
        barcodes = pd.Series(["".join(rng.choice(list("ACGT"), 16)) + "-1" for _ in rows])
        barcodes.to_csv(folder / "barcodes.tsv.gz", header=False, index=False)


def test_the_tutorial_finds_the_planted_response(cli):
    for line in re.findall("^denota (.*)", code("sh"), re.MULTILINE):
        run = cli(*shlex.split(line), "--no-report")
        assert run.status == 0, run.err
    exec(code("python"), names := {})
    assert set(names["responding"].query("label == 'type 1' and abs(log2_fold) > 1")["gene"]) == RESPONDING
    assert set(names["ranked"]["type 1"].index[:5]) == {f"GEN{gene}X" for gene in range(105, 110)}
    annotated = anndata.read_h5ad("annotated/annotated.h5ad")
    assert annotated.obsm["X_denota_umap"].shape == (annotated.n_obs, 2)


@pytest.mark.skipif(not (shutil.which("snakemake") and shutil.which("denota")), reason="Snakemake is not here")
def test_the_snakemake_example_finds_it_too():
    shutil.copytree(ROOT / "examples/snakemake", ".", dirs_exist_ok=True)
    run = subprocess.run(["snakemake", "--cores", "1"], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert set(pd.read_csv("results/contrast/responses.csv").query("abs(log2_fold) > 1")["gene"]) == RESPONDING
