"""The Cell Ontology table, against terms as the ontology publishes them."""

import pytest

from denota.annotation.types import ontology
from denota.annotation.types.hierarchy import ancestors

T_CELL, CD4, CD8, B_CELL, LYMPHOCYTE = "CL:0000084", "CL:0000624", "CL:0000625", "CL:0000236", "CL:0000542"


@pytest.mark.parametrize(
    ("name", "term"),
    [
        ("T cell", T_CELL),
        ("T-lymphocyte", T_CELL),
        ("t_cells", T_CELL),
        ("NK cell", "CL:0000623"),
        ("pDC", "CL:0000784"),
    ],
)
def test_a_name_or_an_exact_synonym_finds_its_term(name, term):
    assert ontology.find_term(name) == term


@pytest.mark.parametrize("name", ["T", "CD4 T", "T cell-like", "alpha", "MDC", "DC2", "C42", "T cell 2", "3"])
def test_a_loose_match_finds_nothing(name):
    assert ontology.find_term(name) is None


def test_ids_are_brought_up_to_date():
    given = ["CL_0000084", "CL:0000003", "CL:9999999", "unknown"]
    assert list(map(ontology.current_term, given)) == [T_CELL, "CL:0000000", "CL:9999999", None]


def test_the_tree_of_any_terms_keeps_to_the_ontology():
    terms = list(ontology._terms())[1::23]
    parents, _ = ontology.as_tree([*terms, CD4, CD8, B_CELL])
    assert all(parent in ontology.ancestors(child) for child, parent in parents.items())
    assert {T_CELL, LYMPHOCYTE} <= set(ancestors(CD4, parents))
    assert LYMPHOCYTE in ancestors(B_CELL, parents)
