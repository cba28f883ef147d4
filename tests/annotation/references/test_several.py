"""Training on several references."""

import numpy as np
import pandas as pd
import pytest
from anndata import concat
from families import TYPES, simulate_families

import denota
from denota import Annotator
from denota.annotation.references.assembly import assemble
from denota.annotation.references.joining import join_references
from denota.annotation.references.reading import read_references
from denota.annotation.types.type_map import TypeMap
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


def with_samples(names, seed=0):
    cells = simulate_families(["CD4", "NK"], each=30, seed=seed)
    cells.obs["sample"] = np.repeat(names, 60 // len(names))
    return cells


def batches_of(references, sheet):
    """The number of each run of 30 cells."""
    read = read_references(
        references, "cell_type", levels=None, batch="donor", sheet=sheet, label_column=None, keep_unknown=False
    )
    assembly = assemble(read, TypeMap(), None, match_types=None, first_fit=None, seed=0)
    return pd.factorize(assembly.reference.batches[::30])[0].tolist()


def test_one_sheet_gives_each_reference_its_rows_and_a_donor_of_both_is_one_batch():
    references = {"a": with_samples(["s1", "s2"]), "b": with_samples(["s3", "s4"], 1)}
    sheet = pd.DataFrame({"sample": ["S4", "s3", "s2", "s1"], "donor": ["r", "p", "q", "p"]})
    assert batches_of(references, sheet) == [0, 1, 0, 2]
    with pytest.raises(denota.DenotaError, match=r"no row for these samples .*'s4'"):
        batches_of(references, sheet[1:])
    with pytest.raises(denota.DenotaError, match=r"lacks these samples .*'s5'"):
        batches_of(references, pd.concat([sheet, pd.DataFrame({"sample": ["s5"], "donor": "p"})]))


def test_a_reference_that_the_sheet_leaves_out_keeps_its_own_donors():
    atlas, own = with_samples(["x1", "x2"]), with_samples(["s1", "s2"], 1)
    atlas.obs["donor"] = np.repeat(["p", "q"], 30)
    assert batches_of([atlas, own], pd.DataFrame({"sample": ["s1", "s2"], "donor": "p"})) == [0, 1, 2, 2]


def test_a_column_of_references_lets_the_names_of_samples_recur():
    references = {"a": with_samples(["1", "2"]), "b": with_samples(["1", "2"], 1)}
    sheet = pd.DataFrame({"study": list("abab"), "sample": [1, 1, 2, 2], "donor": list("pqqr")})
    assert batches_of(references, sheet) == [0, 1, 1, 2]


def test_a_sheet_names_references_by_their_files(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ["CD4", "NK"]:
        simulate_families([name], each=30).write_h5ad(f"sorted_{name}.h5ad")
    (tmp_path / "sheet.csv").write_text("file,gate\nsorted_NK,CD56+\nsorted_CD4.h5ad,CD4+\n")
    options = ["--sheet", "sheet.csv", "--labels", "gate", "--method", "logistic", "--no-report"]
    run = cli("train", "sorted_CD4.h5ad", "sorted_NK.h5ad", *options, "-o", "m.denota")
    assert run.status == 0, run.err
    assert set(denota.load("m.denota").predict(simulate_families(["NK"], seed=1))["best_guess"]) == {"CD56+"}


def test_a_type_takes_the_term_of_a_later_label_for_it():
    kinds, b_cell = ["naive B", "CD4", "NK"], "CL:0000236"
    first = relabelled(simulate_families(kinds), {"naive B": "B", "CD4": "T cell", "NK": "N"})
    second = relabelled(simulate_families(kinds, seed=1), {"naive B": "B cell", "CD4": "regulatory T cell"})
    model = Annotator("logistic").fit([first, second], "cell_type")
    assert model.types_ == ["B", "N", "T cell"]
    assert (model.hierarchy_.terms["B"], model.hierarchy_.terms["T cell"]) == (b_cell, "CL:0000084")
    assert set(model.predict(first).query("label == 'B'")["ontology_id"]) == {b_cell}


@pytest.mark.parametrize(("other", "term"), [("B cell", "CL:0000236"), ("memory B cell", None), ("cluster 3", None)])
def test_labels_that_a_type_map_merges_pass_on_only_a_term_that_covers_them_all(other, term):
    cells = relabelled(simulate_families(["naive B", "memory B", "NK"]), {"naive B": "naive B cell", "memory B": other})
    type_map = pd.DataFrame({"label": ["naive B cell", other], "type": "B"})
    assert Annotator("logistic").fit(cells, "cell_type", type_map=type_map).hierarchy_.terms.get("B") == term
