"""Each kind of knowledge about types, from the command line."""

import json
from html import unescape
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


def test_the_report_of_marker_lists_names_typos_and_types_that_are_alike(cli, tmp_path):
    shared = ["CD3D", "CD3E", "TRAC"]
    lists = {"helper": [*shared, "CD4"], "killer": [*shared, "CD8A"], "B cell": ["MS4A1", "CD79ZZ", "CD14-"]}
    (tmp_path / "markers.json").write_text(json.dumps(lists))
    assert cli("train", "--markers", tmp_path / "markers.json", "-o", tmp_path / "m.denota").status == 0
    page = unescape((tmp_path / "m.report.html").read_text())
    facts = ["many markers: 'helper and killer'.", "typos: 'CD79ZZ'.", "matters: 'B cell'.", "CL:0000236", "CD14"]
    assert [fact for fact in facts if fact not in page] == []


def test_the_report_of_profiles_names_twins_and_claims_no_accuracy(cli, folder, tmp_path):
    profiles = pd.read_csv(folder / "profiles.csv", index_col=0).set_axis(["one", "two", "three"], axis=1)
    profiles.assign(twin=profiles["two"]).to_csv(tmp_path / "profiles.csv")
    assert (
        cli("train", "--profiles", tmp_path / "profiles.csv", "--method", "logistic", "-o", tmp_path / "m").status == 0
    )
    page = unescape((tmp_path / "m.report.html").read_text())
    assert "same profile: 'twin and two'." in page
    assert "the reference's own label" not in page
