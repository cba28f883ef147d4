"""Pooled expression of a query's neighbourhoods. Pooling shows what one cell is too sparse to."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_matrix

from denota.annotation.methods.default.arrays import unit_sum
from denota.annotation.methods.default.shrinkage import dispersions
from denota.cells.arithmetic import cell_totals, group_means, scaled

ABUNDANT = 4
"""A gene counts half towards a cell's size if it can reach this many times the mean gene, as insulin far exceeds."""
FAINT, FAINT_MOLECULES = 0.7, 2
"""Expression is compared as the log of itself plus a floor: this share of the mean gene, or these pooled molecules."""
FEWEST_TO_VOTE = 5
"""The cells that a type needs, to have a say in the factors that types share."""
MAJORITY = 0.5
MARKERS = 10
"""For each type: the genes in which it most exceeds every other."""
LEAST_RANGE = 0.4
"""Added to a marker's range of log expression, so that one that hardly varies in the query says little."""
LOW = 0.1
"""The quantile of neighbourhoods that shows a marker's background."""


def size_weights(profiles: np.ndarray, measured: np.ndarray) -> np.ndarray:
    """How much each gene counts towards a cell's size. They add up to 1."""
    highest = unit_sum(profiles * measured).max(axis=0)
    weights = measured / (1 + highest * np.float32(measured.sum() / ABUNDANT))
    return weights / weights.sum()


def in_units(profiles: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Expression in units of the mean gene, and zero for genes that were not measured."""
    return profiles * (weights > 0) / (profiles @ weights).clip(min=1e-12)[:, None]


@dataclass(frozen=True, eq=False)
class Pooled:
    """Expression is in units of the mean gene."""

    groups: np.ndarray
    """Each cell's neighbourhood."""
    sizes: np.ndarray
    levels: np.ndarray
    """(neighbourhoods, genes)."""
    molecule: np.ndarray
    """The level (neighbourhoods, 1) that one molecule adds."""
    dispersion: np.ndarray
    """Each gene's negative binomial dispersion within neighbourhoods."""
    coverage: np.ndarray
    """The share of a neighbourhood's cells in which each gene was measured."""
    samples: np.ndarray
    """The share (neighbourhoods, samples) of its cells that is from each sample."""
    size_weights: np.ndarray
    floor: float

    @classmethod
    def of(
        cls, counts: csr_matrix, groups: np.ndarray, samples: np.ndarray, measured: np.ndarray, profiles: np.ndarray
    ) -> Self:
        count, genes = groups.max() + 1, measured.any(axis=0).sum()
        shares = group_means(scaled(counts), groups, count)
        dispersion = dispersions(counts, groups, shares)
        weights = size_weights(np.vstack([profiles, shares]), measured.max(axis=0))
        molecule = (genes / np.bincount(groups, cell_totals(counts)).clip(min=1)).astype(np.float32)[:, None]
        makeup = group_means(np.eye(len(measured), dtype=np.float32)[samples], groups, count)
        floor = max(FAINT, FAINT_MOLECULES * float(np.median(molecule)))
        sizes = np.bincount(groups).astype(np.float32)
        levels = in_units(shares, weights)
        return cls(groups, sizes, levels, molecule, dispersion, makeup @ measured, makeup, weights, floor)

    def in_units(self, profiles: np.ndarray) -> np.ndarray:
        return in_units(profiles, self.size_weights)

    def log(self, levels: np.ndarray) -> np.ndarray:
        return np.log1p(levels / np.float32(self.floor))

    def error(self, levels: np.ndarray) -> np.ndarray:
        """The standard error of each neighbourhood's expression, were it truly at `levels`."""
        return np.sqrt(levels * (self.molecule + levels * self.dispersion / self.sizes[:, None]))

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Of cells' values, in each neighbourhood."""
        return group_means(values, self.groups, len(self.sizes))

    def shared_factors(self, expected: np.ndarray, called: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log gene factors that types have in common: the study's, and each neighbourhood's by its samples.

        Each is a median over the `called` types and one vote for no change, since a mean would absorb a new type.
        """

        def median_over_types(cells: np.ndarray, default: np.ndarray) -> np.ndarray:
            members = (called == np.unique(called)[:, None]) * cells
            members = unit_sum(members[members.sum(axis=1) >= FEWEST_TO_VOTE])
            pseudocount = self.floor / 5
            logs = np.log((members @ self.levels + pseudocount) / (members @ expected + pseudocount))
            return np.median(np.vstack([logs, default]), axis=0)

        study = median_over_types(self.sizes, np.zeros(expected.shape[1], np.float32))
        # Samples that share their neighbourhoods do not differ, and need no factors of their own.
        apart = self.samples * (self.samples > MAJORITY)
        used = np.flatnonzero(apart.max(axis=0) * (apart.shape[1] > 1))
        own = [median_over_types(self.sizes * apart[:, sample], study) - study for sample in used]
        return study, study + apart[:, used] @ np.reshape(own, (len(used), len(study))).astype(np.float32)

    def marker_scores(self, profiles: np.ndarray, log_factors: np.ndarray) -> np.ndarray:
        """Where each neighbourhood stands in the query's own range of each type's markers (neighbourhoods, types).

        This needs no gene to have the reference's level, so it holds where platforms differ most.
        """
        levels = self.log(self.in_units(profiles))
        leads = (levels - np.partition(levels, -2, axis=0)[-2]).clip(min=0)
        least = np.sort(leads, axis=1)[:, -MARKERS:][:, :1]
        weights = unit_sum(np.sqrt(leads) * (leads >= least))
        observed = self.log(self.levels / np.exp(log_factors))
        low, high = np.quantile(observed, LOW, axis=0).astype(np.float32), observed.max(axis=0)
        return (observed - low) / (high - low + LEAST_RANGE) @ weights.T
