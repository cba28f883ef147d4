"""One model for types at several levels."""

import numpy as np
import pandas as pd
import pytest
from anndata import concat
from families import FAMILIES, TYPES, simulate_families
from numpy.testing import assert_allclose

import denota
from denota import Annotator, DenotaError

NAMES = {
    "CD4": ("CD4-positive, alpha-beta T cell", "CL:0000624"),
    "CD8": ("CD8-positive, alpha-beta T cell", "CL:0000625"),
    "naive B": ("naive B cell", "CL:0000788"),
    "memory B": ("memory B cell", "CL:0000787"),
    "NK": ("natural killer cell", "CL:0000623"),
    "T": ("T cell", "CL:0000084"),
}


def fit(reference, labels="cell_type", **options):
    return Annotator("logistic").fit(reference, labels, **options)


def half_as_family(reference, families=("T", "B")):
    obs = reference.obs
    coarse = obs["family"].isin(families) & (np.arange(len(obs)) // len(TYPES) % 2 == 0)
    return obs["cell_type"].mask(coarse, obs["family"])


def test_levels_are_sums_and_a_doubtful_cell_gets_its_sure_ancestor(tmp_path):
    query = simulate_families(seed=1, fold=1.5)
    fit(simulate_families(fold=1.5), levels=["family"]).save(tmp_path / "model.denota")
    result = denota.load(tmp_path / "model.denota").annotate(query, groupby="family")
    cells, sums = result.cells, result.probabilities.T.groupby(FAMILIES).sum().T
    assert list(cells["label_family"]) == [FAMILIES[name] for name in cells["best_guess"]] == list(query.obs["family"])
    assert_allclose(cells["confidence_family"], sums.max(axis=1), atol=1e-5)
    doubtful, ok = cells["status"] == "ambiguous", cells["status"] == "ok"
    assert doubtful.mean() > 0.3
    assert list(cells["label"][doubtful]) == list(query.obs["family"][doubtful])
    assert list(cells["label"][ok]) == list(cells["best_guess"][ok])
    assert result.composition.groupby("level")["cells"].sum().to_dict() == {"family": 250, "label": 250}


def test_three_levels_never_contradict_each_other():
    reference = simulate_families(depth=40)
    reference.obs["side"] = reference.obs["family"].map({"T": "killers", "NK": "killers", "B": "B"})
    model = fit(reference, levels=["side", "family"])
    cells = model.predict(simulate_families(seed=1, depth=15))
    assert model.hierarchy_.ancestors("CD4") == ["T", "killers"]
    assert {"killers", "T"} < set(cells["label"])
    assert list(cells["label_side"]) == ["B" if family == "B" else "killers" for family in cells["label_family"]]
    assert (cells["confidence_side"] >= cells["confidence_family"] - 1e-6).all()
    assert (cells["confidence_family"] >= cells["confidence"] - 1e-6).all()


def test_a_new_subtype_gets_its_class():
    model = Annotator().fit(simulate_families(fold=3), "cell_type", levels="family")
    query = simulate_families((*TYPES, "gd"), seed=1, fold=3)
    cells = model.predict(query)[query.obs["cell_type"].to_numpy() == "gd"]
    assert (cells["label_family"] == "T").mean() > 0.9
    assert (cells["label"] == "T").mean() > 0.5


def test_levels_in_the_wrong_order_are_refused():
    with pytest.raises(DenotaError, match="coarsest first"):
        fit(simulate_families(), "family", levels=["cell_type"])
    with pytest.raises(DenotaError, match="no column 'class' for `levels=`"):
        fit(simulate_families(), levels=["class"])


@pytest.mark.parametrize("blank", [False, True])
def test_cells_labelled_with_a_parent_train_as_its_children(blank):
    reference = simulate_families()
    labels = half_as_family(reference)
    model = fit(reference, labels.mask(labels.isin(["T", "B"]) & blank), levels=["family"])
    assert model.provenance_["cells_per_type"] == dict.fromkeys(sorted(TYPES), 50)


def test_a_parent_that_is_unlike_its_child_stays_a_type():
    reference, query = simulate_families(), simulate_families(seed=1)
    model = fit(reference, reference.obs["cell_type"].replace("CD4", "T"), levels=["family"])
    assert list(model.predict(query)["best_guess"]) == list(query.obs["cell_type"].replace("CD4", "T"))


@pytest.mark.parametrize("with_ids", [True, False])
def test_the_ontology_gives_terms_and_parents(with_ids):
    reference, query = simulate_families(), simulate_families(seed=1)
    names, ids = zip(*half_as_family(reference, ["T"]).map(NAMES), strict=True)
    if with_ids:
        reference.obs["cell_type_ontology_term_id"] = ids
    model = fit(reference, list(names))
    cells = model.predict(query)
    assert list(zip(cells["label"], cells["ontology_id"], strict=True)) == list(query.obs["cell_type"].map(NAMES))
    assert "T cell" in model.hierarchy_.ancestors(NAMES["CD4"][0])
    if with_ids:
        assert set(cells["label_class"]) == {"T cell", "B cell", "innate lymphoid cell"}


def test_authors_labels_that_share_a_term_are_its_children():
    reference = simulate_families()
    terms = {"T": "CL:0000084", "B": "CL:0000236", "NK": "CL:0000623"}
    reference.obs["cell_type_ontology_term_id"] = reference.obs["family"].map(terms)
    hierarchy = fit(reference).hierarchy_
    assert [hierarchy.parents[name] for name in ("CD4", "CD8", "naive B")] == ["T cell", "T cell", "B cell"]
    assert hierarchy.terms["CD4"] == "CL:0000084"


def test_evaluate_scores_each_level():
    data = simulate_families(fold=1.3)
    evaluation = denota.evaluate(data, half_as_family(data, ["B"]), levels=["family"], method="logistic", folds=2)
    scores, summary = evaluation.levels.set_index("level"), evaluation.summary.loc["logistic"]
    assert scores["cells"].to_dict() == {"family": 250, "label": 200}
    assert (
        scores.at["label", "accuracy"] == summary["accuracy"] < summary["label_true"] <= scores.at["family", "accuracy"]
    )
    assert evaluation.unscored.to_numpy().tolist() == [["B", 50, "a parent of other types"]]


@pytest.mark.parametrize("design", [{"folds": 3}, {"test_fraction": 0.5}, {"holdout": "copy"}])
def test_copies_of_a_cell_stay_on_one_side_of_a_split(design):
    """With labels that mean nothing, only a cell's own copy could tell its label."""
    cells = simulate_families(["NK"], 180, depth=100)
    cells.obs["cell_type"] = np.random.default_rng(0).choice(list("abc"), 180)
    data = concat([cells[:120], cells[60:]], label="copy", index_unique="_")
    data.obs["is_primary_data"] = (np.arange(240) < 120) | (np.arange(240) >= 180)
    scores = denota.evaluate(data, "cell_type", method="logistic", **design).summary
    del data.obs["is_primary_data"]
    leaked = denota.evaluate(data, "cell_type", method="logistic", **design)
    assert scores["accuracy"].item() < 0.47 < leaked.summary["accuracy"].item()


def test_a_type_map_gives_synonyms_and_parents():
    table = pd.DataFrame({"Label": ["CD4", "CD8", "naive B", "memory B", "NK"], "Type": ["", "", "B", "B", "Unknown"]})
    model = fit(simulate_families(), type_map=table.assign(Parent=["T", "T", None, None, None]))
    assert model.provenance_["cells_per_type"] == {"B": 100, "CD4": 50, "CD8": 50}
    assert set(model.predict(simulate_families(TYPES[:4]))["label_level1"]) == {"T", "B"}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("type,parent\nCD4,T\nT,CD4\n", "each other's parents"),
        ("type,parent\nCD4,T\nCD4,B\n", "two parents"),
        ("label,type\nCD4,T\nCD4,B\n", "two types"),
        ("label,type\nCD4,CD4-positive, alpha-beta T cell\n", "quotes"),
        ("type,ontology_id\nCD4,624\n", "not a Cell Ontology ID"),
        ("label,type\nalpha,beta\n", "none of the labels"),
        ("from,to\nCD4,T\n", "not a type map"),
    ],
)
def test_a_bad_type_map_says_what_is_wrong(tmp_path, text, words):
    (tmp_path / "map.csv").write_text(text)
    with pytest.raises(DenotaError, match=words):
        fit(simulate_families(each=5), type_map=tmp_path / "map.csv")
