import numpy as np
import pytest
from files import with_genes
from numpy.testing import assert_array_equal
from scipy.sparse import csr_matrix
from simulated import simulate

import denota
from denota import DenotaError
from denota.cells.genes.matching import match_genes, own_genes
from denota.cells.genomes import of_other_genome
from denota.cells.samples import concatenate
from denota.io.reading import open_cells
from denota.options import ReadOptions

HUMAN = ["TP53", "GAPDH", "CD74", "HLA-DRA"]
# The first three are the orthologs of the first three human genes, by their IDs in Ensembl.
IDS = {
    "rat": ["ENSRNOG00000010756", "ENSRNOG00000018630", "ENSRNOG00000018735"],
    "zebrafish": ["ENSDARG00000035559", "ENSDARG00000043457", "ENSDARG00000009087"],
}


def values(genes, names, options=None, **columns):
    """Which of the data's genes, counted from 1 and summed, each model gene gets."""
    cells = open_cells(with_genes(names, **columns), options, genes=genes)
    match = match_genes(genes, cells)
    return match.project(cells.take(np.arange(1))).toarray()[0].tolist(), match


@pytest.mark.parametrize(
    "form",
    [
        "{}|NM_005601.3|Reference_end",
        "{}.NM_005601.3.Reference_end",
        "{}-NM-005601.3-Reference-end",
        "{}__chr19",
        "{}--chrX",
        "{}|4818",
        "{} (4818)",
        "{}_hg38",
        "gene-{}",
        "chr19:51371605-51372715_{}_ENSG00000105374.5",
    ],
)
def test_decorated_names_match_their_symbols_either_way(form):
    decorated = [form.format(gene) for gene in HUMAN]
    assert values(HUMAN, decorated)[0] == values(decorated, HUMAN)[0] == [1, 2, 3, 4]


@pytest.mark.parametrize("species", IDS)
@pytest.mark.parametrize("genes", [HUMAN[:3], ["Trp53", "Gapdh", "Cd74"]])
def test_ids_of_other_species_match_human_and_mouse_orthologs(species, genes):
    found, match = values(genes, IDS[species])
    assert (found, set(match.table["how"]), match.warnings) == ([1, 2, 3], {"ortholog"}, ())
    assert values(IDS[species], genes)[0] == [1, 2, 3]


@pytest.mark.parametrize(
    "names",
    [
        ["SLA-DRA", "SLA-1", "SLA-DQB1", "CD74"],
        ["MAMU-DRA", "MAMU-A", "MAMU-DOB", "CD74"],
        ["RT1-Da", "RT1-A1", "RT1-Bb", "Cd74"],
        ["H2-EA", "H2-K1", "H2-AB1", "CD74"],
    ],
    ids=["pig", "macaque", "rat", "mouse in capitals"],
)
def test_symbols_of_other_species_match_their_orthologs(names):
    found, match = values(["HLA-DRA", "CD74"], names)
    assert (found, match.warnings) == ([1, 4], ())


def test_the_two_copies_of_a_zebrafish_gene_are_summed():
    assert values(["CD74", "SOX9"], ["cd74a", "cd74b", "sox9a", "sox9b", "gata1a"])[0] == [3, 7]


CHICKEN = {"names": ["TP53", "GAPDH", "BLA", "LOC1"], "gene_ids": [f"ENSGALG0000000000{n}" for n in range(4)]}


def test_a_species_without_orthologs_gets_a_warning():
    found, match = values(HUMAN, **CHICKEN)
    assert found == [1, 2, 0, 0]
    assert "are chicken genes, and the model's are human" in match.warnings[0]
    assert not values(CHICKEN["names"], **CHICKEN)[1].warnings


@pytest.mark.parametrize(
    "table",
    [
        "BLA,HLA-DRA\nLOC1,CD74\n",
        "human\tchicken\nHLA-DRA\tbla\n\nCD74\tLOC1\n",
        "Gene stable ID,Gene name,Human gene name,Human homology type\nENSGALG00000000002,,OTHER,ortholog_one2many\n"
        "ENSGALG00000000002,,HLA-DRA,ortholog_one2many\nENSGALG00000000003.2,,CD74,ortholog_one2one\n",
    ],
    ids=["plain", "other way round", "BioMart"],
)
def test_a_table_of_orthologs_matches_any_species(tmp_path, table):
    (tmp_path / "orthologs.csv").write_text(table)
    found, match = values(HUMAN, options=ReadOptions(orthologs=tmp_path / "orthologs.csv"), **CHICKEN)
    assert (found, match.warnings) == ([1, 2, 4, 3], ())
    assert match.table.iloc[3].tolist() == ["HLA-DRA", "BLA", "ortholog"]


def test_read_keeps_the_orthologs_and_refuses_a_table_of_other_genes(tmp_path):
    (tmp_path / "orthologs.csv").write_text("BLA,HLA-DRA\nLOC1,CD74\n")
    adata = denota.read(with_genes(**CHICKEN), orthologs=str(tmp_path / "orthologs.csv"))
    assert adata.var_names.tolist() == CHICKEN["names"]
    assert match_genes(HUMAN, open_cells(adata)).found.all()
    with pytest.raises(DenotaError, match=r"No column of .* holds genes"):
        denota.read(simulate(10), orthologs=tmp_path / "orthologs.csv")


def test_a_reference_whose_genes_are_positions_gets_a_warning():
    assert "only positions" in own_genes(open_cells(with_genes(["0", "1", "2"])))[1].warnings[0]
    assert not own_genes(open_cells(with_genes(HUMAN)))[1].warnings


def test_cells_of_the_other_genome_are_found():
    adata, is_host = simulate(40, genes=100), np.arange(40) % 5 == 0
    adata.var_names = [f"GRCh38_G{n}" for n in range(50)] + [f"mm10___G{n}" for n in range(50)]
    adata.X = csr_matrix(adata.X.toarray() // np.where(is_host[:, None] == (np.arange(100) < 50), 10, 1))
    cells = open_cells(adata, ReadOptions(genome="GRCh38"))
    assert_array_equal(of_other_genome(cells), is_host)
    assert_array_equal(of_other_genome(open_cells(adata, ReadOptions(genome="mm10"))), ~is_host)
    assert_array_equal(of_other_genome(concatenate({"a": cells, "b": cells}, "").subset(np.arange(40, 80))), is_host)
    assert not of_other_genome(open_cells(simulate(10))).any()


def test_a_mixture_that_only_its_ids_show_needs_a_genome():
    adata = with_genes(["CD4", "LYZ", "Cd4"], gene_ids=["ENSG00000010610", "ENSG00000090382", "ENSMUSG00000023274"])
    with pytest.raises(DenotaError, match="several genomes: 'human', 'mouse'"):
        open_cells(adata)
    assert open_cells(adata, ReadOptions(genome="mouse")).gene_names.tolist() == ["Cd4"]
