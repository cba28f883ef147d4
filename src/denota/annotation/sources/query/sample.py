"""A query's principal components and neighbourhoods, over its own variable genes rather than a model's."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_matrix

from denota.annotation.contract import Block
from denota.annotation.methods.default.arrays import unit_length
from denota.annotation.methods.default.networks.power_transform import roots_of
from denota.annotation.methods.default.query.space import QuerySpace, without_copies
from denota.annotation.sources.query.evidence import Evidence
from denota.annotation.sources.query.missing_genes import MissingGenes
from denota.cells.arithmetic import cell_totals, detected, gene_moments, group_means, log_scaled

VARIABLE_GENES = 1500
FEWEST_CELLS = 20
"""A smaller query has no structure to learn from."""
FEWEST_GENES = 3
"""A cell with fewer says too little of itself, whatever its neighbours are."""
OWN_SHARE = 0.3
"""A cell's own evidence counts this much, and its neighbourhoods' the rest."""
MOST_DEPTH = 10_000
"""Reads are scaled down to this, or the logarithm would make far too much of a stray one."""


@dataclass(frozen=True, eq=False)
class Placement:
    """From counts over all of a query's genes to directions among its principal components."""

    genes: np.ndarray
    space: QuerySpace

    @classmethod
    def fit(cls, counts: csr_matrix, usable: np.ndarray | bool = True) -> Self:
        mean, sd = gene_moments(log_scaled(counts, typical_depth(cell_totals(counts))))
        genes = _variable_genes(mean * usable, sd)
        return cls(genes, QuerySpace.fit(roots_of(counts[:, genes])))

    def __call__(self, counts: csr_matrix) -> np.ndarray:
        """Unit vectors (cells, components). A direction varies less with sequencing depth than a position does."""
        return unit_length(self.space.locate(roots_of(counts[:, self.genes])))


@dataclass(frozen=True, eq=False)
class QuerySample:
    """The cells from which a query's structure is learned."""

    block: Block
    placement: Placement
    directions: np.ndarray
    groups: np.ndarray
    """Each cell's neighbourhood."""
    kernel: np.ndarray
    """How much it belongs to each (cells, neighbourhoods)."""
    n_samples: int
    missing: MissingGenes | None

    @classmethod
    def of(cls, block: Block | None, n_samples: int) -> Self | None:
        """None if too few of the cells have counts."""
        if block is None or block.all_genes is None:
            return None
        usable = without_copies(block.all_genes, ~too_shallow(block))
        if len(usable) < FEWEST_CELLS:
            return None
        counts, samples = block.all_genes[usable], block.sample_codes[usable]
        missing = MissingGenes.find(counts, samples, n_samples)
        placement = Placement.fit(counts, True if missing is None else missing.shared)
        directions, space = placement(counts), placement.space
        kept = Block(block.counts[usable], block.totals[usable], samples)
        return cls(kept, placement, directions, space.nearest(directions), space.kernel(directions), n_samples, missing)

    def gaps(self) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Each sample that lacks genes, which cells are its own, and which of the model's genes they have."""
        for number in () if self.missing is None else self.missing.samples:
            rows = self.block.sample_codes == number
            yield number, rows, self.block.counts[rows].getnnz(axis=0) > 0

    def means(self, values: np.ndarray | csr_matrix) -> np.ndarray:
        """Of the cells' values, in each neighbourhood."""
        return group_means(values, self.groups, self.kernel.shape[1])

    def pooled(self, evidence: Evidence) -> np.ndarray:
        own = evidence(self.block)
        return pool(own, self.kernel @ self.means(own))


def pool(own: np.ndarray, around: np.ndarray) -> np.ndarray:
    return OWN_SHARE * own + (1 - OWN_SHARE) * around


def too_shallow(block: Block) -> np.ndarray:
    return cell_totals(detected(block.counts if block.all_genes is None else block.all_genes)) < FEWEST_GENES


def typical_depth(totals: np.ndarray) -> float:
    return float(np.clip(np.median(totals), 1, MOST_DEPTH))


def _variable_genes(mean: np.ndarray, sd: np.ndarray, bins: int = 20) -> np.ndarray:
    """The genes whose dispersion most exceeds that of genes with a like mean."""
    by_mean = np.argsort(mean, kind="stable")[np.count_nonzero(mean == 0) :]
    if len(by_mean) <= VARIABLE_GENES:
        return np.sort(by_mean)
    dispersions = np.array_split(sd[by_mean] ** 2 / mean[by_mean], bins)
    excess = np.concatenate([part / max(np.median(part), 1e-9) - 1 for part in dispersions])
    # A rare gene's dispersion is mostly noise.
    excess *= np.minimum(mean[by_mean], 0.1) ** 0.5
    return np.sort(by_mean[np.argsort(-excess, kind="stable")[:VARIABLE_GENES]])
