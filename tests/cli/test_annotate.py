"""`denota train`, `annotate` and `demo`, as a user runs them."""

import json
import re
import subprocess
import sys

import anndata
import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import save_file
from simulated import simulate

import denota
from denota.model import file as model_file

COLUMNS = ["barcode", "label", "best_guess", "confidence", "second_guess", "novelty", "status"]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    simulate().write_h5ad(folder / "reference.h5ad")
    simulate(120, seed=1).write_h5ad(folder / "query.h5ad")
    denota.Annotator().fit(folder / "reference.h5ad", "cell_type").save(folder / "model.denota")
    return folder


@pytest.fixture
def annotate(cli, files, tmp_path):
    def run(*arguments, query=files / "query.h5ad", model=files / "model.denota"):
        return cli("annotate", query, "--model", model, "-o", tmp_path / "out", "--no-report", *arguments)

    return run


def refused(result, *words):
    assert result.status == 2
    assert all(word in result.err.splitlines()[-1] for word in words), result.err


def test_training_then_annotating_equals_the_one_command(cli, files, tmp_path):
    reference, query = (files / "reference.h5ad", "--labels", "cell_type", "--batch", "batch"), files / "query.h5ad"
    assert cli("train", *reference, "-o", tmp_path / "m.denota", "--no-report").status == 0
    cli("annotate", query, "--model", tmp_path / "m.denota", "-o", tmp_path / "two", "--no-report")
    cli("annotate", query, "--reference", *reference, "-o", tmp_path / "one", "--no-report")
    assert (tmp_path / "one" / "cells.csv").read_text() == (tmp_path / "two" / "cells.csv").read_text()
    assert pd.read_csv(tmp_path / "m.types.csv")["recall"].min() > 0.95
    facts = json.loads(cli("inspect", tmp_path / "m.denota", "--json").out)
    assert facts["cells_per_type"] == {f"type {code}": 60 for code in range(4)}
    assert len(facts["driver_genes"]["type 0"]) == 5


def test_the_results_describe_the_query_in_its_order(annotate, files, tmp_path):
    assert annotate("--h5ad").status == 0
    query, cells = anndata.read_h5ad(files / "query.h5ad"), pd.read_csv(tmp_path / "out" / "cells.csv")
    assert list(cells.columns[:7]) == COLUMNS
    assert list(cells["barcode"]) == list(query.obs_names)
    assert list(cells["label"]) == list(query.obs["cell_type"])
    probabilities = pd.read_csv(tmp_path / "out" / "probabilities.csv", index_col="barcode")
    assert list(probabilities.max(axis=1)) == list(cells["confidence"])
    copy = anndata.read_h5ad(tmp_path / "out" / "annotated.h5ad")
    assert (copy.X != query.X).nnz == 0
    assert list(copy.obs["denota_label"]) == list(cells["label"])
    assert copy.obsm["X_denota"].shape == (120, 32)
    record = json.loads((tmp_path / "out" / "run.json").read_text())
    assert (record["version"], record["seed"], record["results"]["cells"]) == (denota.__version__, 0, 120)


def test_several_files_are_one_study_whose_genes_may_differ(annotate, files, tmp_path):
    simulate(60, seed=1)[:, 3:].copy().write_h5ad(tmp_path / "second.h5ad")
    assert annotate(tmp_path / "second.h5ad", "--h5ad").status == 0
    cells, genes = (pd.read_csv(tmp_path / "out" / f"{name}.csv") for name in ("cells", "genes"))
    assert list(cells["sample"]) == ["query"] * 120 + ["second"] * 60
    alone = denota.load(files / "model.denota").predict(tmp_path / "second.h5ad")
    assert list(cells["label"][120:]) == list(alone["label"])
    assert genes.dropna().set_index("gene")["missing_in"].to_dict() == {f"GEN{gene}X": "second" for gene in range(3)}


def test_unlabelled_reference_cells_are_left_out_and_counted(cli, tmp_path):
    reference = simulate()
    reference.obs.loc[reference.obs_names[:17], "cell_type"] = None
    reference.write_h5ad(tmp_path / "r.h5ad")
    result = cli("train", tmp_path / "r.h5ad", "--labels", "cell_type", "-o", tmp_path / "m", "--no-report")
    assert "223 cells" in result.out
    assert re.search(r"\b17\b.*label", result.err)


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (
            lambda adata: setattr(adata, "obs", adata.obs.rename(columns={"cell_type": "kind"})),
            ["'cell_type'", "'kind'"],
        ),
        (lambda adata: adata.obs.__setitem__("cell_type", "B"), ["at least two types"]),
        (lambda adata: adata.X.data.__setitem__(5, np.nan), ["NaN"]),
        (lambda adata: adata.X.data.__setitem__(5, -3), ["negative"]),
    ],
)
def test_a_bad_reference_is_refused_and_leaves_nothing(cli, tmp_path, damage, words):
    reference = simulate()
    damage(reference)
    reference.write_h5ad(tmp_path / "r.h5ad")
    refused(cli("train", tmp_path / "r.h5ad", "--labels", "cell_type", "-o", tmp_path / "new" / "m.denota"), *words)
    assert [path.name for path in tmp_path.iterdir()] == ["r.h5ad"]


def test_too_few_shared_genes_are_counted_and_shown(annotate, tmp_path):
    query = simulate(40)
    query.var_names = [*query.var_names[:4], *(f"OTHER{gene}Y" for gene in range(296))]
    query.write_h5ad(tmp_path / "q.h5ad")
    refused(annotate(query=tmp_path / "q.h5ad"), "Only 4 of", "'GEN", "'OTHER0Y'")
    assert not (tmp_path / "out").exists()


def test_models_that_cannot_be_used_say_why(annotate, files, tmp_path, monkeypatch):
    whole, path = (files / "model.denota").read_bytes(), tmp_path / "bad.denota"
    path.write_bytes(whole[: len(whole) // 2])
    refused(annotate(model=path), "truncated")
    path.write_bytes(whole[:-100] + bytes([whole[-100] ^ 1]) + whole[-99:])
    refused(annotate(model=path), "damaged")
    save_file({"weights": np.zeros(3)}, path)
    refused(annotate(model=path), "not a denota model")
    refused(annotate(model=files / "query.h5ad"), "not a denota model")
    model = denota.load(files / "model.denota")
    with monkeypatch.context() as patch:
        patch.setattr(model_file, "FORMAT_VERSION", 99)
        model.save(path)
    refused(annotate(model=path), "format 99", "Upgrade")


@pytest.mark.parametrize(
    ("arguments", "word"),
    [
        (["--clusters", "leiden"], "'leiden'"),
        (["--device", "tpu"], "'tpu'"),
        (["--labels", "cell_type"], "already trained"),
        (["--bogus"], "--bogus"),
    ],
)
def test_mistaken_options_are_named(annotate, arguments, word):
    refused(annotate(*arguments), word)


def test_the_demo_prints_the_accuracy_that_its_files_show(cli, tmp_path):
    result = cli("demo", "-o", tmp_path, "--no-report")
    truth, cells = anndata.read_h5ad(tmp_path / "query.h5ad").obs, pd.read_csv(tmp_path / "annotated" / "cells.csv")
    accuracy = np.mean(cells["best_guess"] == truth["cell_type"].to_numpy(str))
    assert accuracy > 0.93
    assert f"Accuracy: {accuracy:.3f}" in result.out
    assert len(pd.read_csv(tmp_path / "compared" / "markers.csv")) > 100


def test_help_loads_nothing_heavy_and_the_default_annotator_no_torch(files, tmp_path):
    script = f"""
import sys
from denota.cli import main
for command in ["demo", "inspect", "train", "annotate", "denoise", "compare", "evaluate"]:
    main([command, "--help"])
assert not {{"numpy", "torch", "anndata"}} & set(sys.modules)
main(["annotate", {str(files / "query.h5ad")!r}, "--reference", {str(files / "reference.h5ad")!r},
      "--labels", "cell_type", "-o", {str(tmp_path)!r}, "--no-report"])
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_the_reference_has_reading_flags_of_its_own(cli, files, tmp_path):
    reference = simulate()
    reference.layers["umis"] = reference.X.copy()
    reference.X = simulate(seed=5).X[::-1]
    reference.write_h5ad(tmp_path / "reference.h5ad")
    command = ["annotate", files / "query.h5ad", "--reference", tmp_path / "reference.h5ad", "--labels", "cell_type"]
    command += ["-o", tmp_path / "out", "--no-report"]
    refused(cli(*command, "--reference.layer", "none"), "for --reference.layer.", "'umis'")
    assert cli(*command, "--reference.layer", "umis").status == 0
    truth = simulate(120, seed=1).obs["cell_type"].to_numpy()
    assert (pd.read_csv(tmp_path / "out" / "cells.csv")["best_guess"] == truth).mean() > 0.95
    assert "(--reference.layer, --reference.scale)" in (tmp_path / "out" / "run.json").read_text()
