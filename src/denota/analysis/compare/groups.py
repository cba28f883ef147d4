"""The groups that `compare` was asked about, and the test that their design calls for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from denota.analysis.compare.markers import Grouping
from denota.analysis.compare.significance import (
    cell_test,
    cross_fitted_test,
    markers_covary,
    share_beyond_depth,
)
from denota.analysis.linear_models import adjusted
from denota.analysis.pseudobulk import FEWEST_CELLS, FEWEST_SAMPLES, pseudobulk_test
from denota.cells.cells import Cells
from denota.cells.groups import as_text
from denota.cells.samples import find_samples
from denota.denoising.inputs.cell_calling import Batch
from denota.denoising.inputs.split import are_umis
from denota.errors import DenotaError, listing

MOST_GROUPS = 500
FEWEST_PAIRS = 3
"""Samples that each hold several groups are the replicates only if there are this many, or if they were named."""


@dataclass(frozen=True, eq=False)
class Tested:
    p_values: list[np.ndarray]
    """For each grouping: adjusted, as (genes, groups), and NaN where none would be valid."""
    method: str
    decisions: list[str]
    warnings: list[str]


@dataclass(frozen=True, eq=False)
class GroupDesign:
    """Which cells are held against which, and what counts as a replicate."""

    groupby: str | None
    groups: pd.Categorical | None
    """For each cell. Missing for a cell that takes no part."""
    sample: str | None
    samples: pd.Categorical | None
    decisions: tuple[str, ...] = ()
    independent: bool = False
    """Whether the user vouches that the groups were not found from these counts."""

    @classmethod
    def read(
        cls, cells: Cells, groupby: str | None, groups: Sequence[str] | None, sample: Batch, *, independent: bool
    ) -> Self:
        """The markers of clusters describe these cells, so samples are looked for only where groups are given."""
        found = find_samples(cells, False if groupby is None and sample is None else sample)
        samples = None if found.column is None else cells.column(found.column, "sample")
        if groupby is None:
            if groups is not None:
                raise DenotaError("`groups=` names two values of a column. Pass that column as `groupby=`.")
            if independent:
                raise DenotaError(
                    "`independent=True` describes the groups of a column. Pass that column as `groupby=`."
                )
            return cls(None, None, found.column, samples)
        values = cells.column(groupby, "groupby")
        if groups is not None:
            names = [as_text(group) for group in ([groups] if isinstance(groups, str) else groups)]
            if len(names) != 2 or len(values.categories.intersection(names)) != 2:
                raise DenotaError(
                    f"`groups=` takes two different values of {groupby!r}, not {listing(names)}. "
                    f"It has: {listing(values.categories, 30)}."
                )
            values = values.set_categories(names)
        if not 2 <= len(values.categories) <= MOST_GROUPS:
            raise DenotaError(
                f"`groupby=` needs 2 to {MOST_GROUPS} groups, and {groupby!r} has {len(values.categories):,} values."
            )
        design = cls(groupby, values, found.column, samples, found.decisions, independent)
        if sample is None and len(found) < FEWEST_PAIRS and not design.are_whole_samples:
            line = "Cells are taken as the replicates. If the groups are conditions, name the samples with `sample=`."
            return cls(groupby, values, None, None, (line,), independent)
        return design

    def at(self, rows: np.ndarray) -> Self:
        groups, samples = (None if values is None else values[rows] for values in (self.groups, self.samples))
        return replace(self, groups=groups, samples=samples)

    @property
    def are_whole_samples(self) -> bool:
        """Whether all the cells of a sample are in one group, as with a treatment given to donors."""
        if self.groups is None or self.samples is None:
            return False
        pairs = pd.DataFrame({"sample": self.samples, "group": self.groups}).dropna().drop_duplicates()
        return pairs["sample"].is_unique

    def groupings(self, clusters: pd.DataFrame) -> list[Grouping]:
        if self.groupby is not None:
            return [Grouping.of(self.groupby, self.groups)]
        return [Grouping.of(name, clusters[name].array) for name in ("original", "denoised")]

    def _describe(self, *, cross_fitted: bool) -> str:
        text = (
            f"a moderated t-test on the summed counts of each {self.sample!r}"
            if self.sample is not None
            else "a test among cells of equal depth, which takes cells, not samples, as the replicates"
        )
        if cross_fitted:
            text += (
                ". As the groups may be clusters of the same counts, each gene was also tested against the cells' "
                "principal components in other genes, and the larger p-value kept"
            )
        return (
            f"P-values come from observed counts, by {text}. They are adjusted for the false discovery rate "
            "(Benjamini and Hochberg 1995)."
        )

    def test(self, counts: csr_matrix, groupings: Sequence[Grouping], variable: np.ndarray, seed: int) -> Tested:
        """Any column may hold clusters of these counts, whatever its name, and is tested so unless it cannot."""
        contrasts = np.hstack([grouping.contrasts for grouping in groupings])
        names = np.array([group for grouping in groupings for group in grouping.groups])
        p, warnings, decisions = np.broadcast_to(np.nan, (counts.shape[1], len(names))), [], []
        given, cross_fitted = self.groupby is not None, False
        if not given and not are_umis(counts):
            warnings.append(
                "The values are not UMI counts, so clusters' markers have effects but no p-values. To test known "
                "groups, pass `groupby=`."
            )
        elif len(names):
            p, warnings = self._test_as_given(counts, contrasts, names)
            cross_fitted = not (self.independent or self.are_whole_samples or np.isnan(p).all())
            if cross_fitted and given and len(names) == 2:
                cross_fitted = not markers_covary(counts, contrasts, p)
        if cross_fitted:
            np.maximum(p, cross_fitted_test(counts, contrasts, variable, seed, given=given), out=p)
        if cross_fitted and given:
            decisions.append(
                f"The groups of {self.groupby!r} are tested as if they were clusters of these counts, which guards "
                "against double dipping but misses weak markers. If they were not found from the counts, pass "
                "`independent=True`."
            )
        parts = np.hsplit(p, np.cumsum([len(grouping.groups) for grouping in groupings])[:-1])
        p_values = [adjusted(part.ravel()).reshape(part.shape) for part in parts]
        return Tested(p_values, self._describe(cross_fitted=cross_fitted), decisions, warnings)

    def _test_as_given(self, counts: csr_matrix, contrasts: np.ndarray, names: np.ndarray) -> tuple[np.ndarray, list]:
        if self.samples is None:
            p, flawed = cell_test(counts, contrasts), share_beyond_depth(counts, contrasts) < 0.1
            flaw = "Library size alone nearly separates {} from the other cells, so markers can hardly be tested."
        else:
            p = pseudobulk_test(counts, contrasts, self.samples.codes)
            flawed = np.isnan(p).all(axis=0)
            flaw = (
                f"There are no p-values for {{}}: each side needs {FEWEST_SAMPLES} samples with at least "
                f"{FEWEST_CELLS} cells. `sample='none'` takes cells as the replicates, which lets differences between "
                "samples pass for effects."
            )
        return p, [flaw.format(listing(pd.unique(names[flawed])))] if flawed.any() else []
