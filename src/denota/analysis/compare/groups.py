"""The groups that `compare` was asked about, and the test that their design calls for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from denota.analysis.compare.markers import Grouping
from denota.analysis.compare.significance import cell_test, cross_fitted_test, share_beyond_depth
from denota.analysis.pseudobulk import FEWEST_CELLS, FEWEST_SAMPLES, pseudobulk_test
from denota.cells.cells import Cells
from denota.cells.groups import as_text
from denota.denoising.split import are_umis
from denota.errors import DenotaError, listing

MOST_GROUPS = 500
# The names that scanpy, Seurat and clusters.csv give to their clusters.
CLUSTER_COLUMN = re.compile(r"leiden|louvain|seurat_clusters|_snn_res\.|^(original|denoised)(_equal)?$", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class GroupDesign:
    """Which cells are held against which, and what counts as a replicate."""

    groupby: str | None
    groups: pd.Categorical | None
    """For each cell. Missing for a cell that takes no part."""
    sample: str | None
    samples: pd.Categorical | None

    @classmethod
    def read(cls, cells: Cells, groupby: str | None, groups: Sequence[str] | None, sample: str | None) -> Self:
        samples = None if sample is None else cells.column(sample, "sample")
        if groupby is None:
            if groups is not None:
                raise DenotaError("`groups=` names two values of a column. Pass that column as `groupby=`.")
            return cls(None, None, sample, samples)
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
        return cls(groupby, values, sample, samples)

    def at(self, rows: np.ndarray) -> Self:
        groups, samples = (None if values is None else values[rows] for values in (self.groups, self.samples))
        return replace(self, groups=groups, samples=samples)

    @property
    def are_clusters(self) -> bool:
        """Whether the groups were themselves found from the counts."""
        return self.groupby is None or bool(CLUSTER_COLUMN.search(self.groupby))

    @property
    def decisions(self) -> list[str]:
        lines = []
        if self.groupby is not None and self.are_clusters:
            lines.append(f"By its name, {self.groupby!r} holds clusters of these counts, so it is tested as such.")
        if not self.are_clusters and self.sample is None:
            lines.append(
                "Cells are taken as the replicates. If the groups are conditions, name the samples with `sample=`."
            )
        return lines

    def groupings(self, clusters: pd.DataFrame) -> list[Grouping]:
        if self.groupby is not None:
            return [Grouping.of(self.groupby, self.groups)]
        return [Grouping.of(name, clusters[name].array) for name in ("original", "denoised")]

    def describe(self) -> str:
        text = (
            f"a moderated t-test on the summed counts of each {self.sample!r}"
            if self.sample is not None
            else "a test among cells of equal depth, which takes cells, not samples, as the replicates"
        )
        if self.are_clusters:
            text += (
                ". As the groups are clusters of the same counts, each gene was also tested against the cells' "
                "principal components in other genes, and the larger p-value kept"
            )
        return f"P-values come from observed counts, by {text}. They are adjusted by Benjamini and Hochberg's method."

    def test(
        self, counts: csr_matrix, groupings: Sequence[Grouping], variable: np.ndarray, seed: int
    ) -> tuple[list[np.ndarray], list[str]]:
        """For each grouping its p-values (genes, groups), NaN where none would be valid; and the warnings."""
        contrasts = np.hstack([grouping.contrasts for grouping in groupings])
        names = np.array([group for grouping in groupings for group in grouping.groups])
        p, warnings = np.full((counts.shape[1], len(names)), np.nan), []
        if self.are_clusters and not are_umis(counts):
            warnings.append(
                "The values are not UMI counts, so clusters' markers have effects but no p-values. Groups that were "
                "not found from these counts can be tested, with `groupby=`."
            )
        elif len(names):
            p, warnings = self._test_as_given(counts, contrasts, names)
            if self.are_clusters:
                p = np.maximum(p, cross_fitted_test(counts, contrasts, variable, seed))
        return np.hsplit(p, np.cumsum([len(grouping.groups) for grouping in groupings])[:-1]), warnings

    def _test_as_given(self, counts: csr_matrix, contrasts: np.ndarray, names: np.ndarray) -> tuple[np.ndarray, list]:
        if self.samples is None:
            p, flawed = cell_test(counts, contrasts), share_beyond_depth(counts, contrasts) < 0.1
            flaw = "Depth alone nearly tells {} from the other cells, so their markers can hardly be tested."
        else:
            p = pseudobulk_test(counts, contrasts, self.samples.codes)
            flawed = np.isnan(p).all(axis=0)
            flaw = (
                f"There are no p-values for {{}}: each side needs {FEWEST_SAMPLES} samples with at least "
                f"{FEWEST_CELLS} cells."
            )
        return p, [flaw.format(listing(pd.unique(names[flawed])))] if flawed.any() else []
