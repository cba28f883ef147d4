"""Finding a model's genes in a data set."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from denota.cells.cells import Cells
from denota.errors import DenotaError, listing


@dataclass(frozen=True, eq=False)
class GeneMatch:
    """Where each of a model's genes is in a data set."""

    target: np.ndarray
    """For each gene of the data set, the model gene that it counts towards, or -1."""
    table: pd.DataFrame
    """What became of each model gene: `gene`, `matched` (the data set's names for it) and `how`."""
    decisions: tuple[str, ...] = ()

    @property
    def found(self) -> np.ndarray:
        """Whether the data set has each model gene."""
        return np.isin(np.arange(len(self.table)), self.target)

    def project(self, block: csr_matrix) -> csr_matrix:
        """A block over the model's genes: duplicates summed, missing genes zero."""
        columns = np.flatnonzero(self.target >= 0)
        entries = (np.ones(len(columns), np.float32), (np.arange(len(columns)), self.target[columns]))
        return block[:, columns] @ csr_matrix(entries, shape=(len(columns), len(self.table)))


def own_genes(cells: Cells) -> tuple[list[str], GeneMatch]:
    """The distinct names that a model trained on `cells` stores, and the match that sums their duplicates."""
    names = list(cells.var.index.unique())
    return names, match_genes(names, cells)


def match_genes(genes: list[str], cells: Cells) -> GeneMatch:
    """Match a model's genes to those of `cells`. Too few in common is an error."""
    target = pd.Index(genes).get_indexer(cells.var.index)
    found = np.isin(np.arange(len(genes)), target)
    if found.sum() < min(20, len(genes) // 2):
        raise DenotaError(
            f"Only {found.sum():,} of the model's {len(genes):,} genes are in {cells.name}. The model has "
            f"{listing(genes)}; the data has {listing(cells.var.index)}."
        )
    table = pd.DataFrame(
        {"gene": genes, "matched": np.where(found, genes, ""), "how": np.where(found, "name", "missing")}
    )
    return GeneMatch(target, table)
