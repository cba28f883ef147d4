"""Finding a denoiser's genes, and the genes that a user asks for, in a data set."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from denota.cells.cells import Cells
from denota.cells.genes.matching import gene_list_id, match_genes
from denota.errors import DenotaError, listing

# The shares of a model's molecules, in the genes that a data set has, under which it is refused and doubted.
LEAST_COVER, SOUND_COVER = 0.5, 0.9


@dataclass(frozen=True, eq=False)
class ModelGenes:
    """The genes that a model restores. Genes of one name stay apart, since each has its own column in the result."""

    names: list[str]
    shares: np.ndarray
    """Of the training molecules."""
    columns: np.ndarray
    """In the training data."""
    checksum: int
    """Of all the training data's gene names."""
    gene_list: str | None

    @classmethod
    def of(cls, cells: Cells, columns: np.ndarray, totals: np.ndarray) -> Self:
        names = [str(name) for name in cells.gene_names[columns]]
        return cls(names, totals / totals.sum(), columns, _checksum(cells), gene_list_id(cells))

    def find(self, cells: Cells) -> tuple[np.ndarray, tuple[str, ...], tuple[str, ...]]:
        """For each gene of `cells` its position in `names` or -1, and the decisions and warnings that this gave."""
        if _checksum(cells) == self.checksum:
            return pd.Index(self.columns).get_indexer(np.arange(cells.n_genes)), (), ()
        single = np.flatnonzero(~pd.Index(self.names).duplicated(keep=False))
        match = match_genes([self.names[gene] for gene in single], cells, gene_list=self.gene_list)
        targets = np.append(single, -1)[match.target]
        targets[pd.Index(targets).duplicated(keep=False)] = -1
        found = (targets >= 0).sum()
        if self.cover(targets) < LEAST_COVER:
            raise DenotaError(
                f"{cells.name} has {found:,} of the model's {len(self.names):,} genes, which held only "
                f"{self.cover(targets):.0%} of its training molecules. Train a denoiser on this data instead."
            )
        return targets, (f"{cells.name}: found {found:,} of the model's {len(self.names):,} genes.",), match.warnings

    def cover(self, targets: np.ndarray) -> float:
        return float(self.shares[targets[targets >= 0]].sum())


def _checksum(cells: Cells) -> int:
    return zlib.crc32("\n".join(map(str, [*cells.var.index, *cells.gene_names])).encode())


def find_wanted(cells: Cells, genes: Sequence[str]) -> list[np.ndarray]:
    """The columns of each gene, by its name in the index or else by its symbol."""
    genes = [genes] if isinstance(genes, str) else [str(gene) for gene in genes]
    if not genes:
        raise DenotaError("`genes=` names no gene. Leave it out to denoise all of them.")
    indexes = (cells.gene_names, cells.var.index)
    by_symbol, by_name = (pd.Series(0, index.astype(str)).groupby(level=0).indices for index in indexes)
    columns = by_symbol | by_name
    if missing := [gene for gene in genes if gene not in columns]:
        raise DenotaError(
            f"`genes=`: {cells.name} has no {listing(missing)}. Its genes look like {listing(cells.gene_names, 3)}."
        )
    return [columns[gene] for gene in genes]
