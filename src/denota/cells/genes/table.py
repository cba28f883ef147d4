"""The shipped tables of genes and orthologs. The scripts that build them, in scripts/, credit their sources."""

import re
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

_ENSEMBL = re.compile(r"ENS(MUS)?G0000(\d{7})$")
_ANY_ENSEMBL = re.compile(r"ENS[A-Z]*G(\d{11})$")
SPECIES = ("human", "mouse", "rat", "macaque", "pig", "zebrafish")
_MOUSE = 10**7
"""Added to a mouse gene's number, to keep it apart from the human gene with the same."""


@dataclass(frozen=True, eq=False)
class Known:
    """What the table says about each of some names. 0 stands for nothing."""

    gene: np.ndarray
    """The same number for a gene's ID, its symbol and its former symbols."""
    family: np.ndarray
    """The same number for the orthologs of a mouse gene."""
    current: np.ndarray
    """Whether the name is an ID or today's symbol."""
    human: np.ndarray
    """The `gene` of its human ortholog. Mouse genes have `family` for that."""


def _read(name: str) -> Any:
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile

    return ParquetFile(pa.BufferReader((files("denota.cells.genes") / name).read_bytes())).read()


@cache
def _orthologs(species: str) -> tuple[Any, np.ndarray, np.ndarray]:
    """The names, and for each the gene and its human ortholog. A last row of zeros answers for -1."""
    import pyarrow.compute as pc

    table = _read("ortholog_table.parquet")
    table = table.filter(pc.equal(table["species"], species))
    return table["name"].combine_chunks(), np.r_[table["gene"].to_numpy(), 0], np.r_[table["human"].to_numpy(), 0]


@cache
def _table(mouse: bool) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray]:
    """The names, and for each the gene, the family and whether it is current. A last row of zeros answers for -1."""
    import pyarrow as pa

    table = _read("gene_table.parquet")
    table = table.filter(pa.array(table["mouse"].to_numpy() == mouse))
    gene, family, current = (table[column].to_numpy() for column in ("gene", "family", "current"))
    return table["name"].combine_chunks(), np.r_[gene + mouse * _MOUSE, 0], np.r_[family, 0], np.r_[current, False]


def look_up(names: np.ndarray, species: str) -> Known:
    """Look up the symbols and unversioned Ensembl IDs, in any letter case, of one of `SPECIES`."""
    upper, mouse = [name.upper() for name in names], species == "mouse"
    if species not in ("human", "mouse"):
        return _look_up_ortholog(upper, species)
    numbers = np.array([_number(name) if name.startswith("ENS") else 0 for name in upper], int)
    gene, family, current = _by_name(upper, mouse)
    # The table has no former mouse symbols, but most were renamed along with their human orthologs (Sept7, Septin7).
    # The other way round, it finds mouse genes written in capitals.
    unknown = np.flatnonzero((gene == 0) & (numbers == 0))
    family[unknown] = _by_name([upper[position] for position in unknown], not mouse)[1]
    _, genes, families, _ = _table(mouse)
    gene[unknown] = _sole_member(genes, families)[family[unknown]]
    for of_mouse in {bool(number > _MOUSE) for number in numbers[numbers > 0]}:
        _, genes, families, _ = _table(of_mouse)
        these = np.flatnonzero((numbers > 0) & ((numbers > _MOUSE) == of_mouse))
        gene[these], family[these], current[these] = numbers[these], families[_rows_of(numbers[these], genes)], True
    return Known(gene, family, current, gene * (not mouse))


def _look_up_ortholog(upper: list[str], species: str) -> Known:
    known, genes, humans = _orthologs(species)
    numbers = np.array([int(match[1]) if (match := _ANY_ENSEMBL.match(name)) else 0 for name in upper], int)
    rows = np.where(numbers > 0, _rows_of(numbers, genes), _rows_by_name(upper, known))
    gene, human = np.where(numbers > 0, numbers, genes[rows]), humans[rows]
    _, human_genes, families, _ = _table(False)
    return Known(gene, families[_rows_of(human, human_genes)], (gene > 0) | (human > 0), human)


def _rows_of(numbers: np.ndarray, genes: np.ndarray) -> np.ndarray:
    """A row of each number among `genes`, or -1."""
    order = np.argsort(genes)
    rows = order[np.searchsorted(genes, numbers, sorter=order).clip(max=len(genes) - 1)]
    return np.where((genes[rows] == numbers) & (numbers > 0), rows, -1)


def are_known(names: list[str]) -> np.ndarray:
    """Whether each name is a current human or mouse symbol."""
    upper = [name.upper() for name in names]
    return _by_name(upper, False)[2] | _by_name(upper, True)[2]


def share_of_species(names: list[str], species: str = "human") -> float:
    return float(look_up(np.array(names, object), species).current.mean())


def _by_name(names: list[str], mouse: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    known, gene, family, current = _table(mouse)
    rows = _rows_by_name(names, known)
    return gene[rows], family[rows], current[rows]


def _rows_by_name(names: list[str], known: Any) -> np.ndarray:
    import pyarrow as pa
    import pyarrow.compute as pc

    # R writes HLA-A as HLA.A, so the tables have a hyphen for every dot.
    spelled = pc.replace_substring(pa.array([name or None for name in names], pa.string()), ".", "-")
    # Hashing the names that are asked for, and not the table's, makes a few of them quick to look up.
    asked = spelled.dictionary_encode()
    hits = pc.index_in(known, asked.dictionary).fill_null(-1).to_numpy()
    rows, found = np.full(len(asked.dictionary) + 1, -1), np.flatnonzero(hits >= 0)[::-1]
    rows[hits[found]] = found
    return rows[asked.indices.fill_null(-1).to_numpy()]


def _number(name: str) -> int:
    match = _ENSEMBL.match(name)
    return int(match[2]) + bool(match[1]) * _MOUSE if match else 0


def _sole_member(genes: np.ndarray, families: np.ndarray) -> np.ndarray:
    """For each family, its gene in one species, or 0 if it has several there."""
    member = np.zeros(families.max() + 1, genes.dtype)
    member[families] = genes
    member[families[member[families] != genes]] = 0
    return member
