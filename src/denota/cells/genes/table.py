"""The shipped table of human and mouse genes. scripts/build_gene_table.py builds it, and credits its sources."""

import re
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

_ENSEMBL = re.compile(r"ENS(MUS)?G0000(\d{7})$")
_MOUSE_STYLE = re.compile(r"ENSMUSG|[A-Z][a-z]|.*\dRik$")
_MOUSE = 10**7
"""Added to a mouse gene's number, to keep it apart from the human gene with the same."""


@dataclass(frozen=True, eq=False)
class Known:
    """What the table says about each of some names. 0 stands for nothing."""

    gene: np.ndarray
    """The same number for a gene's ID, its symbol and its former symbols."""
    family: np.ndarray
    """The same number for orthologs."""
    current: np.ndarray
    """Whether the name is an ID or today's symbol."""


@cache
def _table(mouse: bool) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray]:
    """The names, and for each the gene, the family and whether it is current. A last row of zeros answers for -1."""
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile

    table = ParquetFile(pa.BufferReader((files("denota.cells.genes") / "gene_table.parquet").read_bytes())).read()
    table = table.filter(pa.array(table["mouse"].to_numpy() == mouse))
    gene, family, current = (table[column].to_numpy() for column in ("gene", "family", "current"))
    return table["name"].combine_chunks(), np.r_[gene + mouse * _MOUSE, 0], np.r_[family, 0], np.r_[current, False]


def is_mouse(names: list[str]) -> bool:
    """Whether genes are named as the mouse's are: `Cd4`, where the human gene is `CD4`."""
    return sum(_MOUSE_STYLE.match(name) is not None for name in names) > len(names) / 2


def look_up(names: np.ndarray, *, mouse: bool) -> Known:
    """Look up symbols and unversioned Ensembl IDs, in any letter case."""
    upper = [name.upper() for name in names]
    numbers = np.array([_number(name) if name.startswith("ENS") else 0 for name in upper], int)
    gene, family, current = _by_name(upper, mouse)
    # The table has no former mouse symbols, but most were renamed along with their human orthologs (Sept7, Septin7).
    # The other way round, it finds mouse genes written in capitals.
    unknown = np.flatnonzero((gene == 0) & (numbers == 0))
    family[unknown] = _by_name([upper[position] for position in unknown], not mouse)[1]
    _, genes, families, _ = _table(mouse)
    gene[unknown] = _sole_member(genes, families)[family[unknown]]
    for species in {bool(number > _MOUSE) for number in numbers[numbers > 0]}:
        _, genes, families, _ = _table(species)
        order, these = np.argsort(genes), np.flatnonzero((numbers > 0) & ((numbers > _MOUSE) == species))
        rows = order[np.searchsorted(genes, numbers[these], sorter=order).clip(max=len(genes) - 1)]
        gene[these], current[these] = numbers[these], True
        family[these] = np.where(genes[rows] == numbers[these], families[rows], 0)
    return Known(gene, family, current)


def share_known(names: list[str]) -> float:
    """The share of `names` that are current symbols of either species."""
    upper = [name.upper() for name in names]
    return float((_by_name(upper, False)[2] | _by_name(upper, True)[2]).mean())


def _by_name(names: list[str], mouse: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    import pyarrow as pa
    import pyarrow.compute as pc

    known, gene, family, current = _table(mouse)
    # R writes HLA-A as HLA.A, so the table has a hyphen for every dot.
    rows = pc.index_in(pc.replace_substring(pa.array(names, pa.string()), ".", "-"), known).fill_null(-1).to_numpy()
    return gene[rows], family[rows], current[rows]


def _number(name: str) -> int:
    match = _ENSEMBL.match(name)
    return int(match[2]) + bool(match[1]) * _MOUSE if match else 0


def _sole_member(genes: np.ndarray, families: np.ndarray) -> np.ndarray:
    """For each family, its gene in one species, or 0 if it has several there."""
    member = np.zeros(families.max() + 1, genes.dtype)
    member[families] = genes
    member[families[member[families] != genes]] = 0
    return member
