"""What is said of a query as a whole, and of its samples."""

import json

import numpy as np
import pandas as pd
import pytest
from families import simulate_families
from files import quiet
from simulated import simulate

import denota
from denota import Annotator, DenotaWarning
from denota.annotation.prediction import pipeline


@pytest.fixture(scope="module")
def model():
    return Annotator().fit(simulate_families(), "cell_type")


@pytest.fixture
def annotate(cli, model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("model.denota")

    def run(query, *arguments):
        with quiet():
            query.write_h5ad("query.h5ad")
        return cli(
            "annotate", "query.h5ad", "--model", "model.denota", "-o", "out", "--force", "--no-report", *arguments
        )

    return run


def test_a_reference_that_does_not_fit_is_the_first_warning_and_fails_strict(annotate, tmp_path):
    assert annotate(simulate_families(seed=1), "--strict").status == 0
    foreign = simulate_families(["red", "mast"], 100, seed=1)
    assert annotate(foreign).status == 0
    assert annotate(foreign, "--strict").status == 3
    record = json.loads((tmp_path / "out" / "run.json").read_text())
    assert record["warnings"][0].startswith("This reference does not fit")
    assert record["results"]["fits"] is False
    assert not (tmp_path / "out" / "expected_accuracy.csv").exists()


def test_a_model_that_fails_its_audit_calls_no_cell_ok(tmp_path):
    reference = simulate()
    noise = np.random.default_rng(0).random(reference.n_obs) < 0.7
    labels = np.where(
        noise, np.random.default_rng(1).permutation(reference.obs["cell_type"]), reference.obs["cell_type"]
    )
    Annotator().fit(reference, labels).save(tmp_path / "model.denota")
    with pytest.warns(DenotaWarning, match="types apart in held-out cells"):
        assert "ok" not in set(denota.load(tmp_path / "model.denota").predict(simulate(seed=1))["status"])


def test_the_division_into_files_does_not_matter(model):
    query = simulate_families(seed=1, depth=100, platform=0.5)
    query.obs["donor"] = np.repeat(list("abcde"), 50)
    files = {donor: query[query.obs["donor"] == donor].copy() for donor in "abcde"}
    np.testing.assert_allclose(model.predict_proba(files), model.predict_proba(query), atol=1e-4)


def test_repeated_barcodes_have_their_sample_in_every_table(annotate):
    query = simulate_families(each=20, seed=1)
    query.obs["donor"] = np.repeat(["p", "q"], 50)
    with quiet():
        query.obs_names = list(query.obs_names[:50]) * 2
    pd.DataFrame({"donor": ["q", "p"], "condition": ["ill", "well"]}).to_csv("sheet.csv", index=False)
    assert annotate(query, "--sheet", "sheet.csv", "--h5ad").status == 0
    for name in ("cells", "probabilities"):
        assert list(pd.read_csv(f"out/{name}.csv")["sample"]) == list(query.obs["donor"])
    assert list(pd.read_csv("out/cells.csv")["condition"]) == ["well"] * 50 + ["ill"] * 50
    with quiet():
        assert list(denota.read("out/annotated.h5ad").obs["condition"]) == ["well"] * 50 + ["ill"] * 50


def test_past_a_size_only_the_likeliest_types_are_kept(annotate, model, monkeypatch, tmp_path):
    query = simulate_families(seed=1, depth=100)
    whole = model.predict_proba(query)
    monkeypatch.setattr(pipeline, "MOST_PROBABILITIES", 1000)
    assert annotate(query, "--h5ad").status == 0
    assert not (tmp_path / "out" / "probabilities.csv").exists()
    assert list(pd.read_csv("out/top_probabilities.csv")["type_1"]) == list(whole.idxmax(axis=1))
    np.testing.assert_allclose(
        denota.read("out/annotated.h5ad").obsm["denota_probabilities"].toarray(), whole, atol=1e-6
    )


def test_placeholders_mean_unlabelled_unless_kept():
    reference = simulate_families()
    labels = reference.obs["cell_type"].replace({"NK": "Unknown", "CD8": "unassigned"})
    model = Annotator("logistic").fit(reference, labels)
    assert model.types_ == ["CD4", "memory B", "naive B"]
    assert any("100" in line and "keep_unknown" in line for line in model.decisions_)
    assert len(Annotator("logistic").fit(reference, labels, keep_unknown=True).types_) == 5


def test_genes_that_have_only_positions_are_warned_of_at_training():
    reference = simulate_families()
    reference.var_names = [f"col{gene}" for gene in range(reference.n_vars)]
    with pytest.warns(DenotaWarning, match="only positions"):
        Annotator("logistic").fit(reference, "cell_type")


def test_a_sheet_gives_training_and_evaluation_their_groups():
    data = simulate(120, batches=4)
    sheet = pd.DataFrame({"batch": [f"donor{number}" for number in range(4)], "site": list("xxyy")})
    assert Annotator("logistic").fit(data, "cell_type", sheet=sheet, batch="site").provenance_["batch"] == "site"
    cells = denota.evaluate(data, "cell_type", method="logistic", sheet=sheet, holdout="site").cells
    assert list(cells["fold"] == "x") == list(data.obs["batch"][cells["barcode"]].isin(["donor0", "donor1"]))
