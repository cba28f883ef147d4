"""The code of the tutorials and of the README, run as it stands."""

import gzip
import re
import shlex
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scanpy
from families import simulate_families
from matplotlib import pyplot
from scipy.io import mmwrite
from simulated import simulate

import denota

ROOT = Path(__file__).parents[1]


def code(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


def commands(page):
    return [line for line in "".join(code(page, "sh")).splitlines() if line.startswith("denota ")]


def run_commands(page, cli, first=0):
    for line in commands(page)[first:]:
        arguments = shlex.split(line, comments=True)[1:]
        result = cli(*arguments, *([] if arguments[0] == "inspect" else ["--no-report"]))
        assert result.status == 0, result.err


def run_python(page, **names):
    exec("".join(code(page, "python")), names)
    pyplot.close("all")
    return names


def normalised(adata):
    scanpy.pp.normalize_total(adata, target_sum=1e4)
    scanpy.pp.log1p(adata)
    return adata


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def sample():
    """A Cell Ranger run and a reference in CELLxGENE's layout, on disk. Gives the run's cells."""
    reference, query = simulate(), simulate(160, seed=1)
    ids = [f"ENSG{900_000 + gene:011d}" for gene in range(reference.n_vars)]
    reference.var = pd.DataFrame({"feature_name": reference.var_names}, index=ids)
    reference.obs = reference.obs.rename(columns={"batch": "donor_id"})
    reference.raw = reference.copy()
    normalised(reference).write_h5ad("reference.h5ad")

    folder = Path("sample/outs/filtered_feature_bc_matrix")
    folder.mkdir(parents=True)
    with gzip.open(folder / "matrix.mtx.gz", "wb") as file:
        mmwrite(file, query.X.T.astype(np.int32))
    features = pd.DataFrame({"id": ids, "name": query.var_names, "type": "Gene Expression"})
    features.to_csv(folder / "features.tsv.gz", sep="\t", header=False, index=False)
    query.obs[[]].to_csv(folder / "barcodes.tsv.gz", header=False)
    return query


def test_cell_ranger_and_cellxgene(cli, sample):
    run_commands("docs/cellranger.md", cli)
    trusted = run_python("docs/cellranger.md")["trusted"]
    assert len(trusted) > 140
    assert list(trusted["label"]) == list(sample.obs["cell_type"][trusted.index])


@pytest.mark.filterwarnings("ignore::UserWarning:scanpy")
def test_notebook():
    adata = normalised(simulate(160, seed=1))
    logged = adata.X.copy()
    names = run_python("docs/scanpy.md", reference=normalised(simulate()), adata=adata)
    assert list(adata.obs["denota_label"]) == list(adata.obs["cell_type"])
    assert (logged != adata.X).nnz == 0
    found = names["comparison"].markers.query("p_adj < 0.05 and group == 'type 0'")["gene"]
    assert {f"GEN{gene}X" for gene in range(10)} <= set(found)


def test_the_readme_begins_without_a_reference(cli):
    example = str(files("denota") / "data" / "baron_pancreas.h5ad")
    assert cli(*shlex.split(commands("README.md")[0].replace("sample/outs", example))[1:], "--no-report").status == 0
    beta = (denota.read(example).obs["cell_type"] == "beta").to_numpy()
    assert pd.read_csv("first-look/cells.csv")["best_guess"][beta].str.contains("beta", case=False).mean() > 0.9


def test_readme(cli, sample):
    run_commands("README.md", cli, first=1)
    assert list(run_python("README.md")["query"].obs["denota_label"]) == list(sample.obs["cell_type"])
    assert list(pd.read_csv("annotated/cells.csv")["label"]) == list(sample.obs["cell_type"])


def test_levels_and_several_references(cli):
    atlas, study, query = (simulate_families(each=24, seed=seed) for seed in range(3))
    atlas.obs["class"], study.obs["author_label"] = atlas.obs["family"], "our " + study.obs["cell_type"]
    query.obs = query.obs[[]]
    for name, cells in {"atlas": atlas, "study": study, "query": query}.items():
        cells.write_h5ad(f"{name}.h5ad")
    run_commands("docs/hierarchy.md", cli)
    assert set(pd.read_csv("both.type_map.csv")["type"]) == set(atlas.obs["cell_type"])
    assert pd.read_csv("corrected.types.csv")["cells"].min() > 40
