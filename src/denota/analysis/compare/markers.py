"""Each group's markers, with their effects before and after denoising."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from denota.analysis.compare.components import BLOCK_CELLS, DEPTH, Values
from denota.analysis.compare.results import SIGNIFICANT
from denota.cells.arithmetic import detected, scaled
from denota.cells.matrix import spans
from denota.errors import DenotaError

PSEUDOCOUNT = 0.1
"""For each 10,000 counts. It keeps the effect of a gene that the other cells lack finite."""
EXCLUSIVE_PCT = 0.05
STATUSES = ("kept", "lost", "denoised_only")
LEADING_MARKERS = 5

Blocks: TypeAlias = Iterable[tuple[range | slice, Values]]


@dataclass(frozen=True)
class MarkerFilters:
    min_effect: float
    min_pct: float
    min_diff_pct: float
    exclusive: bool

    def __post_init__(self) -> None:
        if not self.min_effect >= 0:
            raise DenotaError(f"`min_effect=` is a log2 fold change of 0 or more, not {self.min_effect}.")
        for parameter, share in {"`min_pct=`": self.min_pct, "`min_diff_pct=`": self.min_diff_pct}.items():
            if not 0 <= share <= 1:
                raise DenotaError(f"{parameter} is a share from 0 to 1, not {share}.")

    def describe(self) -> str:
        return (
            f"A marker has a log2 fold change of mean expression of at least {self.min_effect:g} on either matrix, and "
            f"is observed in at least {self.min_pct:.0%} of its group."
        )

    def admit(self, pct_in: np.ndarray, pct_out: np.ndarray) -> np.ndarray:
        # A gene that nearly every cell has can be a marker by its level alone, so 0 sets no limit on the difference.
        differs = pct_in - pct_out >= (self.min_diff_pct or -1)
        return (pct_in >= self.min_pct) & differs & (pct_out <= (EXCLUSIVE_PCT if self.exclusive else 1))


@dataclass(frozen=True, eq=False)
class Grouping:
    name: str
    groups: Sequence[str]
    contrasts: np.ndarray
    """(cells, groups): 1 in the group, -1 in the cells that it is held against, else 0."""

    @classmethod
    def of(cls, name: str, values: pd.Categorical) -> Self:
        """Each group against all the others. Cells without a group take no part."""
        values = values.remove_unused_categories()
        codes = np.arange(len(values.categories) if len(values.categories) > 1 else 0)
        contrasts = np.where(values.codes[:, None] == codes, 1, -1) * (values.codes[:, None] >= 0)
        return cls(name, list(values.categories[codes]), contrasts.astype(np.int8))


def _sums(groupings: Sequence[Grouping], blocks: Blocks, genes: int) -> list[np.ndarray]:
    """For each grouping, the sums (groups, genes) of a matrix that comes in blocks of cells."""
    members = csr_matrix(np.hstack([grouping.contrasts > 0 for grouping in groupings]), dtype=np.float32)
    sums = np.zeros((members.shape[1], genes), np.float32)
    for rows, values in blocks:
        present = np.unique((member := members[rows]).indices)
        added = member[:, present].T.tocsr() @ values
        sums[present] += added.toarray() if isinstance(added, csr_matrix) else added
    return np.vsplit(sums, np.cumsum([len(grouping.groups) for grouping in groupings])[:-1])


@dataclass(frozen=True, eq=False)
class Markers:
    """Parts of a `Comparison`, which describes them."""

    table: pd.DataFrame
    expression: pd.DataFrame
    differences: int | None


def find_markers(
    groupings: Sequence[Grouping],
    adjusted: Sequence[np.ndarray],
    counts: csr_matrix,
    denoised: Blocks,
    genes: pd.DataFrame,
    filters: MarkerFilters,
) -> Markers:
    """`adjusted` has p-values (genes, groups) for each grouping, and `denoised` blocks for each 10,000 counts.

    `genes` has the column `gene`, and any others that the tables are to carry.
    """
    blocks = spans(counts.shape[0], BLOCK_CELLS)
    matrices: dict[str, Blocks] = {
        "detected": ((rows, detected(counts[rows])) for rows in blocks),
        "original": ((rows, scaled(counts[rows], DEPTH)) for rows in blocks),
        "denoised": denoised,
    }
    sums = {name: _sums(groupings, matrix, len(genes)) for name, matrix in matrices.items()}
    found = [
        _markers_of(grouping, adjusted[number], {name: own[number] for name, own in sums.items()}, genes, filters)
        for number, grouping in enumerate(groupings)
    ]
    table, expression = (pd.concat(tables, ignore_index=True) for tables in zip(*found, strict=True))
    table["grouping"] = pd.Categorical(table["grouping"], [grouping.name for grouping in groupings])
    untested = any(p.size for p in adjusted) and all(np.isnan(p).all() for p in adjusted)
    differing = np.any([(p < SIGNIFICANT).any(axis=1) for p in adjusted], axis=0)
    return Markers(table, expression, None if untested else int(differing.sum()))


def _markers_of(
    grouping: Grouping, p_adj: np.ndarray, sums: dict[str, np.ndarray], genes: pd.DataFrame, filters: MarkerFilters
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """One group at a time, since hundreds of groups by all genes are large."""
    sizes, groups = (grouping.contrasts > 0).sum(axis=0), pd.Index(grouping.groups)
    totals, rows = {name: own.sum(axis=0, dtype=float) for name, own in sums.items()}, [np.empty((0, 7))]
    for group, size in enumerate(sizes):
        (pct_in, pct_out), *means = (
            (own[group] / float(size), np.maximum(totals[name] - own[group], 0) / (sizes.sum() - size))
            for name, own in sums.items()
        )
        before, after = (np.log2((inside + PSEUDOCOUNT) / (outside + PSEUDOCOUNT)) for inside, outside in means)
        p = np.maximum(p_adj[:, group], before <= 0)
        gene = np.flatnonzero((np.maximum(before, after) >= filters.min_effect) & filters.admit(pct_in, pct_out))
        # Significant markers first, and among them those that a reader would pick: large and widely detected.
        gene = gene[np.lexsort((-(before * pct_in)[gene], ~(p[gene] < SIGNIFICANT)))]
        figures = (values[gene] for values in (before, after, p, pct_in, pct_out))
        rows.append(np.column_stack([np.full(len(gene), group), gene, *figures]))
    codes, gene, before, after, p, pct_in, pct_out = np.vstack(rows).T
    gene, was, stays = gene.astype(int), before >= filters.min_effect, after >= filters.min_effect
    markers = pd.DataFrame(
        {
            "grouping": grouping.name,
            "group": groups[codes.astype(int)],
            "gene": genes["gene"].array[gene],
            "effect_before": before.round(6),
            "effect_after": after.round(6),
            "p_adj": p,
            "status": pd.Categorical.from_codes(np.where(was, np.where(stays, 0, 1), 2), STATUSES),
            "pct_in": pct_in.round(6),
            "pct_out": pct_out.round(6),
            "exclusive": pct_out <= EXCLUSIVE_PCT,
            **{name: genes[name].to_numpy()[gene] for name in genes.columns.drop("gene")},
        }
    )
    leading = pd.unique(gene[markers.groupby("group").head(LEADING_MARKERS).index])
    expression = pd.DataFrame(
        {name: (own[:, leading].T / sizes).ravel() for name, own in sums.items()},
        pd.MultiIndex.from_product(
            [[grouping.name], genes["gene"].array[leading], groups], names=["grouping", "gene", "group"]
        ),
    )
    return markers, expression.reset_index()
