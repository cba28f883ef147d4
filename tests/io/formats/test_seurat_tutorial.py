"""The code of docs/seurat.md, run as it stands."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from simulated import simulate

PAGE = (Path(__file__).parents[3] / "docs/seurat.md").read_text(encoding="utf-8")
TYPES = {"type 0": "Naïve T, CD4/8", "type 1": "TRUE", "type 2": "-/- B", "type 3": "T"}
MAKE = """
object <- function(name) {
  counts <- t(read.csv(paste0(name, ".csv"), row.names = 1))
  labels <- read.csv(paste0(name, "_labels.csv"), row.names = 1, na.strings = "", encoding = "UTF-8")
  CreateSeuratObject(counts, meta.data = labels)
}
reference <- object("reference")
query <- object("query")
"""


def code(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def run_r(*scripts):
    Path("script.R").write_text("\n".join(["library(SeuratObject)", *scripts]), encoding="utf-8")
    return subprocess.run(
        ["Rscript", "script.R"], capture_output=True, text=True, env=os.environ | {"LC_ALL": "C.UTF-8"}
    )


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sets = {"reference": simulate(160, genes=100), "query": simulate(40, genes=100, seed=1)}
    for adata in sets.values():
        adata.obs["cell_type"] = adata.obs["cell_type"].cat.rename_categories(TYPES)
    return sets


def run_shell(cli):
    for line in code("sh")[0].splitlines():
        arguments = shlex.split(line)[1:]
        result = cli(*arguments, *([] if arguments[0] == "inspect" else ["--no-report"]))
        assert result.status == 0, result.err


def test_the_commands_name_the_cells(data, cli):
    for name, adata in data.items():
        adata.write_h5ad(f"{name}.rds")  # R may not be here, and a format is told by its content
    run_shell(cli)
    cells = pd.read_csv("annotated/cells.csv", keep_default_na=False)
    assert cells["best_guess"].str.lstrip("'").tolist() == data["query"].obs["cell_type"].tolist()


@pytest.mark.skipif(shutil.which("Rscript") is None, reason="R is not here")
def test_labels_go_from_seurat_and_back(data, cli):
    for name, adata in data.items():
        adata.to_df().to_csv(f"{name}.csv")
        adata.obs.to_csv(f"{name}_labels.csv")
    save, join = code("r")
    made = run_r(MAKE, save)
    if "no package called" in made.stderr:
        pytest.skip("Seurat is not here")
    assert made.returncode == 0, made.stderr
    run_shell(cli)
    joined = run_r(
        'query <- readRDS("query.rds")',
        join,
        "stopifnot(identical(query$denota_best_guess, query$cell_type), is.numeric(query$denota_confidence))",
        'query <- RenameCells(query, add.cell.id = "other")',
        join,
    )
    assert "40 cells are not in cells.csv" in joined.stderr
