"""Each kind of knowledge about types, from the command line."""

import json
from importlib.resources import files

import pandas as pd
import pytest
from simulated import simulate


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, reference = tmp_path_factory.mktemp("sources"), simulate(120, 3)
    simulate(150, 3, seed=1).write_h5ad(folder / "query.h5ad")
    reference.to_df().groupby(reference.obs["cell_type"], observed=True).mean().T.to_csv(folder / "profiles.csv")
    markers = {f"type {code}": [f"GEN{10 * code}X", f"GEN{10 * code + 1}X"] for code in range(3)}
    (folder / "markers.json").write_text(json.dumps(markers))
    return folder


@pytest.mark.parametrize("source", ["markers.json", "profiles.csv"])
def test_markers_and_profiles_name_cells_and_clusters(cli, folder, tmp_path, source):
    given = [f"--{source.partition('.')[0]}", folder / source]
    assert cli("train", *given, "-o", tmp_path / "m.denota", "--no-report").status == 0
    for name, model in [("direct", given), ("saved", ["--model", tmp_path / "m.denota"])]:
        run = cli("annotate", folder / "query.h5ad", *model, "--clusters", "auto", "-o", tmp_path / name, "--no-report")
        assert run.status == 0
        cells, truth = pd.read_csv(tmp_path / name / "cells.csv"), [f"type {cell % 3}" for cell in range(150)]
        assert (cells["best_guess"] == truth).mean() > 0.97
        assert (cells["cluster_label"] == truth).mean() > 0.97


def test_with_no_model_the_built_in_one_gives_a_first_look(cli, tmp_path):
    run = cli("annotate", files("denota") / "data/baron_pancreas.h5ad", "-o", tmp_path, "--no-report")
    assert "first look" in run.out + run.err
    cells = pd.read_csv(tmp_path / "cells.csv")
    assert cells.groupby("label")["ontology_id"].first()["Beta cell"] == "CL:0000169"
    assert cells["label_lineage"].mode()[0] == "Islet cell"
