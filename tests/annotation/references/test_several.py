"""Training on several references."""

import numpy as np
import pandas as pd
import pytest
from anndata import concat
from families import TYPES, simulate_families

import denota
from denota import Annotator
from denota.annotation.references.joining import join_references
from denota.io.reading import open_cells


def relabelled(cells, names):
    cells.obs["cell_type"] = cells.obs["cell_type"].replace(names)
    return cells


@pytest.fixture(scope="module")
def references():
    """The first calls all T cells T. The second has another platform, one name for B cells, and red cells."""
    first = relabelled(simulate_families((*TYPES, "mast")), {"CD4": "T", "CD8": "T"})
    second = simulate_families((*TYPES, "red"), seed=1, platform=0.3)
    return first, relabelled(second, {"naive B": "B lineage", "memory B": "B lineage", "NK": "killer"})


def test_types_are_matched_by_expression_and_the_table_can_be_passed_back(cli, references, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, cells in zip("ab", references, strict=True):
        cells.copy().write_h5ad(f"{name}.h5ad")
    command = ["train", "a.h5ad", "b.h5ad", "--labels", "cell_type", "-o", "m.denota", "--no-report"]
    assert cli(*command).status == 0
    table, model = pd.read_csv("m.type_map.csv", keep_default_na=False), denota.load("m.denota")
    assert table[table["reference"] == "b.h5ad"][["label", "relation", "type", "parent"]].to_numpy().tolist() == [
        ["B lineage", "parent", "B lineage", ""],
        ["CD4", "child", "CD4", "T"],
        ["CD8", "child", "CD8", "T"],
        ["killer", "same", "NK", ""],
        ["red", "distinct", "red", ""],
    ]
    query = simulate_families((*TYPES, "mast", "red"), seed=2)
    assert (model.predict(query)["best_guess"] == query.obs["cell_type"]).mean() > 0.98

    assert cli(*command, "--type-map", "m.type_map.csv", "--force").status == 0
    assert denota.load("m.denota").hierarchy_ == model.hierarchy_
    table.loc[table["label"] == "red", "type"] = "erythrocyte"
    table.to_csv("m.type_map.csv", index=False, sep=";")
    assert cli(*command, "--type-map", "m.type_map.csv", "--force").status == 0
    assert denota.load("m.denota").hierarchy_.terms["erythrocyte"] == "CL:0000232"


def test_subtypes_that_cannot_be_told_apart_take_the_earlier_name():
    second = simulate_families(["CD4", "CD4", "NK"], seed=1)
    model = Annotator("logistic").fit(
        [simulate_families(["CD4", "NK"]), second], ["cell_type", pd.Series(["0", "1", "2"] * 50, second.obs_names)]
    )
    assert model.provenance_["cells_per_type"] == {"CD4": 150, "NK": 100}


def test_a_gene_that_one_reference_lacks_is_not_zero():
    whole = simulate_families(each=200)
    panel = simulate_families(each=200, seed=1, depth=600)
    codes = np.arange(1000) % len(TYPES)
    joined = join_references([open_cells(panel[:, ::2].copy()), open_cells(whole)], [codes, codes], seed=0)
    filled = pd.DataFrame(joined.take(np.arange(1000)).toarray(), columns=joined.var.index)[panel.var_names]
    expected = panel.to_df().groupby(codes).mean()
    np.testing.assert_allclose(filled.groupby(codes).mean(), expected, rtol=0.25, atol=0.25)
    assert (filled.iloc[:, ::2].to_numpy() == panel.X[:, ::2].toarray()).all()
    assert (joined.take(np.array([7, 500])) != joined.take(np.arange(1000))[[7, 500]]).nnz == 0


def test_the_audit_names_labels_that_are_confounded_with_studies():
    studies = [simulate_families(["CD4", "naive B", "NK"], seed=seed, platform=0.4) for seed in (0, 1)]
    joined = concat([studies[0], relabelled(studies[1], {"naive B": "B"})], label="study")
    audit = Annotator().fit(joined, "cell_type", batch="study").audit_
    assert audit.types["confounded_with"].to_dict() == {"B": "naive B", "CD4": "", "naive B": "B", "NK": ""}
    assert any("confounded" in line for line in audit.warnings)


def test_a_corrected_annotation_is_a_further_reference(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    query = simulate_families((*TYPES, "mast"), seed=1)
    simulate_families().write_h5ad("atlas.h5ad")
    query[:, :].copy().write_h5ad("query.h5ad")
    options = ["--levels", "family", "--method", "logistic", "--no-report"]
    cli("annotate", "query.h5ad", "--reference", "atlas.h5ad", "--labels", "cell_type", "-o", "out", *options)
    cells = pd.read_csv("out/cells.csv")
    cells.loc[query.obs["cell_type"].to_numpy() == "mast", "label"] = "mast cell"
    cells.loc[:4, "label"] = "Unknown"
    cells.to_csv("corrected.csv", index=False)
    query.obs = query.obs[[]]
    query.write_h5ad("query.h5ad")
    result = cli("train", "atlas.h5ad", "query.h5ad", "--labels", "cell_type", "corrected.csv", "-o", "m", *options)
    assert result.status == 0, result.err
    assert denota.load("m").provenance_["cells_per_type"] == dict.fromkeys(TYPES, 99) | {"mast cell": 50}
