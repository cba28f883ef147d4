import numpy as np
import pytest
from files import dense, with_genes
from numpy.testing import assert_array_equal
from simulated import simulate

from denota import DenotaError
from denota.cells.genes import table as gene_table
from denota.cells.genes.matching import gene_list_id, match_genes, own_genes
from denota.io.reading import open_cells
from denota.options import ReadOptions

HUMAN = ["CD4", "TP53", "CD8B", "HLA-DRA", "SEPTIN7", "INS"]
IDS = ["ENSG00000010610", "ENSG00000141510", "ENSG00000172116", "ENSG00000204287", "ENSG00000122545", "ENSG00000254647"]
MOUSE = ["Cd4", "Trp53", "Cd8b1", "H2-Ea", "Septin7", "Ins2"]
MOUSE_IDS = [f"ENSMUSG{number:011}" for number in (23274, 59552, 53044, 36322, 1833, 215)]


def matched(model, names, options=None, **columns):
    """For each model gene, the sum of the 1-based positions of the data's genes that count towards it."""
    cells = open_cells(with_genes(names, **columns), options)
    return match_genes(model, cells).project(cells.take(np.arange(1))).toarray()[0].tolist()


@pytest.mark.parametrize(
    "names",
    [
        IDS,
        [f"{name}.12" for name in IDS],
        [f"GRCh38_{name}" for name in IDS],
        [f"hg19_{name}" for name in HUMAN],
        [f"{gene_id}.3|{name}" for gene_id, name in zip(IDS, HUMAN, strict=True)],
        [name.lower() for name in HUMAN],
        ["CD4", "TP53", "CD8B", "HLA.DRA", "SEPT7", "INS "],
        ["CD4", "TP53", "CD8B", "HLA-DRA", "7-Sep", "INS"],
        ["CD4", "TP53", "CD8B", "HLA-DRA", "2021-09-07", "INS"],
        MOUSE,
        ["Cd4", "Trp53", "Cd8b1", "H2.Ea", "Sept7", "Ins2"],
        [name.upper() for name in MOUSE],
        MOUSE_IDS,
    ],
    ids=lambda names: names[3] + names[4],
)
def test_genes_are_found_however_they_are_named(names):
    assert matched(HUMAN, names) == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize(("model", "names"), [(IDS, HUMAN), (MOUSE, HUMAN), (MOUSE, IDS), (MOUSE_IDS, MOUSE)])
def test_the_model_may_have_ids_or_mouse_genes(model, names):
    assert matched(model, names[::-1]) == [6, 5, 4, 3, 2, 1]


def test_a_column_of_symbols_names_the_genes():
    ids = [f"WBGene{n:08}" for n in range(3)]
    assert own_genes(open_cells(with_genes(ids, feature_name=["a-1", None, "c-3"])))[0] == ["a-1", ids[1], "c-3"]
    assert matched(ids, ["x", "y", "z"], gene_ids=ids[::-1]) == [3, 2, 1]
    assert matched(["p", "q"], ["x", "y"], ReadOptions(gene_column="mine"), mine=["q", "p"]) == [2, 1]
    with pytest.raises(DenotaError, match=r"no column 'other'.*'mine'"):
        matched(["p"], ["x"], ReadOptions(gene_column="other"), mine=["p"])


def test_duplicates_are_summed_and_the_table_says_what_became_of_each_gene():
    cells = open_cells(with_genes(["CD4", "SEPT7", "CD4", "ACTB"]))
    match = match_genes(["SEPTIN7", "CD19", "CD4"], cells)
    assert match.project(cells.take(np.arange(1))).toarray().tolist() == [[2, 0, 4]]
    assert match.table.to_numpy().tolist() == [
        ["SEPTIN7", "SEPT7", "former name"],
        ["CD19", "", "missing"],
        ["CD4", "CD4 + CD4", "name"],
    ]
    assert match.found.tolist() == [True, False, True]
    assert own_genes(cells)[1].project(cells.take(np.arange(1))).toarray().tolist() == [[4, 2, 4]]


def test_a_current_symbol_is_not_joined_by_its_former_one():
    assert matched(["SEPTIN7", "CD4"], ["SEPT7", "SEPTIN7", "CD4"]) == [2, 3]


def test_a_date_that_could_be_two_genes_is_named_and_not_guessed():
    match = match_genes(["CD4", "TP53", "MARCH1"], open_cells(with_genes(["CD4", "TP53", "1-Mar"])))
    assert match.found.tolist() == [True, True, False]
    assert "'1-Mar' (MARCH1 or MARC1)" in match.decisions[-1]
    assert matched(["CD4", "MARCHF1"], ["CD4", "1-Mar", "MTARC1"]) == [1, 2]


def test_literal_matching_leaves_renamed_symbols_but_still_reads_ids():
    model = ["CD4", "HLA-DRA", "SEPTIN7"]
    assert match_genes(model, open_cells(with_genes(["CD4", "HLA.DRA", "SEPT7"])), literal=True).found.sum() == 2
    assert match_genes(model, open_cells(with_genes(IDS)), literal=True).found.all()


def test_positions_match_only_the_identical_list():
    reference, longer = (open_cells(with_genes([f"col{n}" for n in range(size)])) for size in (50, 60))
    model = [f"col{n}" for n in range(30)]
    assert match_genes(model, reference, gene_list=gene_list_id(reference)).found.all()
    with pytest.raises(DenotaError, match="only positions"):
        match_genes(model, longer, gene_list=gene_list_id(reference))
    assert gene_list_id(open_cells(with_genes(HUMAN))) is None


def test_a_small_panel_is_enough_but_a_hopeless_match_is_refused():
    model = [f"GEN{n}X" for n in range(4000)]
    assert match_genes(model, open_cells(with_genes(model[:25]))).found.sum() == 25
    with pytest.raises(DenotaError, match=r"Only 2 of the model's 4,000 genes.*'GEN0X'.*'other'"):
        match_genes(model, open_cells(with_genes(["other", *model[:2]])))


def test_projection_is_the_dense_selection_and_plain_names_load_no_table():
    adata, order = simulate(20), np.random.default_rng(0).permutation(300)[:90]
    gene_table._table.cache_clear()
    cells = open_cells(adata)
    block = match_genes(adata.var_names[order].tolist(), cells).project(cells.take(np.arange(20)))
    assert_array_equal(block.toarray(), dense(cells)[:, order])
    assert gene_table._table.cache_info().currsize == 0


def test_features_that_are_not_genes_are_set_aside_and_counted():
    names = ["ERCC1", "ERCC-00002", "chr1:100-200", "CD4", "adt-1", "CD4_TotalSeqB", "__no_feature"]
    cells = open_cells(with_genes(names))
    assert cells.var.index.tolist() == ["ERCC1", "CD4", "adt-1"]
    assert dense(cells)[0].tolist() == [1, 4, 5]
    assert "1 spike-in, 1 peak, 1 antibody, 1 summary" in cells.decisions[-1]


def test_a_mixture_of_species_needs_a_genome():
    names = ["GRCh38_CD4", "GRCh38_TP53", "mm10___Cd4", "mm10___Trp53"]
    with pytest.raises(DenotaError, match=r"'GRCh38', 'mm10'.*`genome=`"):
        open_cells(with_genes(names))
    assert matched(["Trp53", "Cd4"], names, ReadOptions(genome="mm10")) == [4, 3]
