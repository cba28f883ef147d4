"""Several references as one data set, over all the genes that any of them has.

A gene that a reference lacks is missing, not zero. Each of its cells takes such genes from a cell of the same type,
or else of the most similar type, in a reference that has them (hot-deck imputation). So any method can train on the
result, and none can tell the references apart by their gene lists.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from denota.annotation.sampling import stratified
from denota.cells.arithmetic import group_means, scaled
from denota.cells.cells import Cells
from denota.cells.genes.matching import GeneMatch, gene_list_id, match_genes, own_genes
from denota.cells.matrix import move_columns, stack
from denota.cells.scale import CLOSENESS

DONOR_CELLS = 3000
"""The most cells of each reference that lend their genes. They stay in memory."""


@dataclass(frozen=True, eq=False)
class _Part:
    """One reference over the joined genes."""

    cells: Cells
    match: GeneMatch
    codes: np.ndarray

    def take(self, index: np.ndarray) -> csr_matrix:
        return self.match.project(self.cells.take(index))


@dataclass(frozen=True, eq=False)
class _Loan:
    """What the cells of one reference take from those of another."""

    shared: np.ndarray
    """1 for each gene that both have."""
    shares: csr_matrix
    """The lenders' counts of the missing genes, for each of their counts of the shared ones."""
    lenders: np.ndarray
    """For each borrowing cell, its row of `shares`."""

    def fill(self, counts: csr_matrix, index: np.ndarray) -> csr_matrix:
        lenders = self.lenders[index]
        filled = self.shares[lenders]
        filled.data *= np.repeat((counts @ self.shared), np.diff(filled.indptr))
        # Rounding at random keeps the mean. The draw is a function of the cell and the gene, whatever the block.
        cells = np.repeat(index.astype(np.uint32), np.diff(filled.indptr))
        draws = pd.util.hash_array(cells.astype(np.uint64) << 32 | filled.indices.astype(np.uint64)) / 2.0**64
        filled.data = np.floor(filled.data + draws).astype(np.float32)
        return filled


@dataclass(frozen=True, eq=False)
class _Joined:
    parts: list[_Part]
    loans: list[list[_Loan]]
    shape: tuple[int, int]

    def rows(self, index: np.ndarray) -> csr_matrix:
        starts = np.cumsum([0, *(part.cells.n_cells for part in self.parts)])
        pieces, blocks = np.split(index, np.searchsorted(index, starts[1:-1])), []
        for part, loans, piece, start in zip(self.parts, self.loans, pieces, starts, strict=False):
            if len(piece):
                own = part.take(piece - start)
                blocks.append(sum((loan.fill(own, piece - start) for loan in loans), own))
        return stack(blocks)


def join_references(references: list[Cells], codes: list[np.ndarray], seed: int) -> Cells:
    """The cells of each reference in turn. `codes` number their types alike in all of them."""
    if len(references) == 1:
        return references[0]
    genes, matches, decisions = _all_genes(references)
    parts = [_Part(*described) for described in zip(references, matches, codes, strict=True)]
    rng, types = np.random.default_rng(seed), max(map(max, codes)) + 1
    donors = [_Donors.of(part, types, rng) for part in parts]
    loans = [_loans(part, own, donors, rng) for part, own in zip(parts, donors, strict=True)]
    for part in parts:
        if missing := (~part.match.found).sum():
            decisions.append(
                f"{part.cells.name} lacks {missing:,} of the references' {len(genes):,} genes. Its cells take them "
                "from the same or the most similar type in another reference."
            )
    obs = pd.concat([cells.obs[[]].assign(sample=Path(cells.name).name) for cells in references])
    bare = [replace(part, cells=replace(part.cells, obs=part.cells.obs[[]])) for part in parts]
    values = min((cells.values for cells in references), key=CLOSENESS.index)
    matrix, var = _Joined(bare, loans, (len(obs), len(genes))), pd.DataFrame(index=pd.Index(genes, dtype=object))
    return Cells("the references", matrix, obs, var, values=values, decisions=tuple(decisions))


def _all_genes(references: list[Cells]) -> tuple[list[str], list[GeneMatch], list[str]]:
    """The genes under the first reference's names, where each reference has them, and the decisions made."""
    genes, first = own_genes(references[0])
    targets, decisions = [first.target], list(first.decisions)
    for cells in references[1:]:
        match = match_genes(genes, cells, gene_list=gene_list_id(references[0]))
        target, ways = match.target.copy(), match.table["how"][match.found]
        # A model's genes are all of one species and named in one way, or no query could be matched to them.
        if (ways == "name").mean() > 0.5:
            others = np.flatnonzero((target < 0) & ~cells.gene_names.isin(genes))
            places, added = pd.factorize(cells.gene_names[others])
            target[others], genes = len(genes) + places, [*genes, *added]
        targets.append(target)
        decisions += [
            line.replace("the model's", "the earlier references'") for line in (*match.decisions, *match.warnings)
        ]
    table = pd.DataFrame({"gene": genes})
    return genes, [GeneMatch(target, table) for target in targets], decisions


@dataclass(frozen=True, eq=False)
class _Donors:
    """A sample of one reference."""

    counts: csr_matrix
    codes: np.ndarray
    found: np.ndarray
    profiles: np.ndarray
    """Each type's mean share of a cell (types, genes)."""

    @classmethod
    def of(cls, part: _Part, types: int, rng: np.random.Generator) -> "_Donors":
        rows = stratified(part.codes, max(DONOR_CELLS, 5 * types), rng)
        counts, codes = part.take(rows), part.codes[rows]
        return cls(counts, codes, part.match.found, group_means(scaled(counts), codes, types))


def _loans(part: _Part, own: _Donors, everyone: list[_Donors], rng: np.random.Generator) -> list[_Loan]:
    """Each missing gene comes from one other reference: the one that has most of this one's types."""
    loans, lacking = [], ~own.found
    for other in sorted(everyone, key=lambda other: -np.isin(part.codes, other.codes).mean()):
        lent, shared = lacking & other.found, (own.found & other.found).astype(np.float32)
        if not lent.any():
            continue
        lacking = lacking & ~lent
        counts = move_columns(other.counts, np.where(lent, np.arange(len(lent)), -1), len(lent))
        order = np.argsort(other.codes, kind="stable")
        sizes = np.bincount(other.codes, minlength=len(own.profiles))
        kinds = _most_similar(own, other, shared > 0)[part.codes]
        lenders = order[(sizes.cumsum() - sizes)[kinds] + rng.integers(sizes[kinds])]
        loans.append(_Loan(shared, scaled(counts, sizes=other.counts @ shared), lenders))
    return loans


def _most_similar(own: _Donors, other: _Donors, shared: np.ndarray) -> np.ndarray:
    """For each type, itself if `other` has it, or else the type there whose profile correlates best."""
    offered = np.unique(other.codes)
    wanted, offers = (standardised(profiles[:, shared]) for profiles in (own.profiles, other.profiles[offered]))
    nearest = offered[(wanted @ offers.T).argmax(axis=1)]
    nearest[offered] = offered
    return nearest


def standardised(profiles: np.ndarray) -> np.ndarray:
    levels = np.log1p(1e4 * profiles / profiles.sum(axis=1, keepdims=True).clip(min=1e-12))
    levels -= levels.mean(axis=1, keepdims=True)
    return levels / np.linalg.norm(levels, axis=1, keepdims=True).clip(min=1e-12)
