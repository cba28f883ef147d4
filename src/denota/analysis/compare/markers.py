"""Each group's markers, with their effects before and after denoising."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix
from scipy.stats import false_discovery_control

from denota.analysis.compare.components import Values
from denota.analysis.compare.results import SIGNIFICANT
from denota.errors import DenotaError

PSEUDOCOUNT = 0.1
"""For each 10,000 counts. It keeps the effect of a gene that the other cells lack finite."""
EXCLUSIVE_PCT = 0.05
STATUSES = ("kept", "lost", "denoised_only")
LEADING_MARKERS = 5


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

    def means(self, values: Values) -> tuple[np.ndarray, np.ndarray]:
        """Each gene's mean (genes, groups) inside the group, and in the cells that it is held against."""
        member = self.contrasts > 0
        sums, sizes = (values.T @ member.astype(np.float32)).astype(np.float64), member.sum(axis=0)
        return sums / sizes, (sums.sum(axis=1, keepdims=True) - sums) / (sizes.sum() - sizes)


@dataclass(frozen=True, eq=False)
class Markers:
    """Parts of a `Comparison`, which describes them."""

    table: pd.DataFrame
    expression: pd.DataFrame
    differences: int | None


def find_markers(
    groupings: Sequence[Grouping],
    p_values: Sequence[np.ndarray],
    observed: csr_matrix,
    denoised: np.ndarray,
    genes: pd.Index,
    filters: MarkerFilters,
) -> Markers:
    """`p_values` are genes by groups, for each grouping. Both matrices are for each 10,000 counts."""
    adjusted = [_adjusted(p) for p in p_values]
    found = [_markers_of(*each, observed, denoised, genes, filters) for each in zip(groupings, adjusted, strict=True)]
    table, expression = (pd.concat(tables, ignore_index=True) for tables in zip(*found, strict=True))
    table["grouping"] = pd.Categorical(table["grouping"], [grouping.name for grouping in groupings])
    every = np.hstack(adjusted)
    untested = every.size and np.isnan(every).all()
    return Markers(table, expression, None if untested else int((every < SIGNIFICANT).any(axis=1).sum()))


def _markers_of(
    grouping: Grouping,
    p_adj: np.ndarray,
    observed: csr_matrix,
    denoised: np.ndarray,
    genes: pd.Index,
    filters: MarkerFilters,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    pct_in, pct_out = grouping.means(observed.sign())
    means = [grouping.means(observed), grouping.means(denoised)]
    before, after = (np.log2((inside + PSEUDOCOUNT) / (outside + PSEUDOCOUNT)) for inside, outside in means)
    was, stays = before >= filters.min_effect, after >= filters.min_effect
    chosen = gene, group = np.nonzero((was | stays) & filters.admit(pct_in, pct_out))
    groups = pd.Index(grouping.groups)
    markers = pd.DataFrame(
        {
            "grouping": grouping.name,
            "group": groups[group],
            "gene": genes[gene],
            "effect_before": before[chosen],
            "effect_after": after[chosen],
            "p_adj": np.maximum(p_adj, before <= 0)[chosen],
            "status": pd.Categorical.from_codes(np.where(was, np.where(stays, 0, 1), 2)[chosen], STATUSES),
            "pct_in": pct_in[chosen],
            "pct_out": pct_out[chosen],
            "exclusive": pct_out[chosen] <= EXCLUSIVE_PCT,
        }
    )
    markers = markers.round(dict.fromkeys(["effect_before", "effect_after", "pct_in", "pct_out"], 6))
    # Supported markers first, and among them those that a reader would pick: large in effect and widely detected.
    order = np.lexsort((-(before * pct_in)[chosen], ~(markers["p_adj"] < SIGNIFICANT), group))
    markers = markers.iloc[order]
    leading = pd.unique(gene[markers.groupby("group").head(LEADING_MARKERS).index])
    levels = {"detected": pct_in, "original": means[0][0], "denoised": means[1][0]}
    expression = pd.DataFrame(
        {name: values[leading].ravel() for name, values in levels.items()},
        pd.MultiIndex.from_product([[grouping.name], genes[leading], groups], names=["grouping", "gene", "group"]),
    )
    return markers, expression.reset_index()


def _adjusted(p: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's adjustment, over every gene and group, whether or not it passes the filters."""
    adjusted, tested = p.copy(), ~np.isnan(p)
    adjusted[tested] = false_discovery_control(p[tested])
    return adjusted
