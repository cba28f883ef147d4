"""Clusters of cells, and the genes that each does not express: those that are lowest against the ambient profile."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.sparse import csr_matrix

from denota.cells.arithmetic import cell_totals, group_sums
from denota.qc.clusters import cluster_cells, smoothed

CLUSTERS, CELLS_A_CLUSTER = 40, 30
FLOOR_MASS, WIDE_MASS = 0.003, 0.01
"""A cluster's lowest level is measured on genes that hold the first share of the ambient molecules. Among cells of one
type a few genes are always low, so a level above `LOW_LEVEL` must also hold up on genes with the second."""
LOW_LEVEL = 0.1
TOLERANCE = 1.15
"""Genes within this factor of that level count as not expressed."""
HIGHEST_LEVEL = 0.5
"""Above this, the lowest level says that the cluster is like the pool, and not that it is contaminated."""
DOUBTFUL_LEVEL, LEAST_VARIATION = 0.25, 0.03
"""Types that differ only by degree also give a high level. It is believed if it varies between cells, as ambient RNA
does, by this squared coefficient of variation."""


@dataclass(frozen=True, eq=False)
class SilentGenes:
    genes: np.ndarray
    """The variable genes, by which a cell finds its cluster."""
    log_profiles: np.ndarray
    """(variable genes, clusters)"""
    silent: np.ndarray
    """(genes, clusters): whether the cluster does not express the gene."""
    masses: np.ndarray
    """(samples, clusters): the silent genes' share of the ambient profile."""
    levels: np.ndarray
    """Each cluster's ambient share."""

    @classmethod
    def fit(
        cls, counts: csr_matrix, profiles: np.ndarray, samples: np.ndarray, rng: np.random.Generator
    ) -> Self | None:
        """`samples` has each cell's row of the ambient `profiles`. None if most cells are like their ambient RNA."""
        genes, codes = cluster_cells(counts, min(max(counts.shape[0] // CELLS_A_CLUSTER, 3), CLUSTERS), rng)
        count = codes.max() + 1
        # Genes are chosen on one half of a cluster and measured on the other, or chance lows would pass for the level.
        halves = 2 * codes + rng.integers(2, size=len(codes))
        observed = group_sums(counts, halves, 2 * count).reshape(count, 2, -1)
        molecules = csr_matrix((cell_totals(counts), (halves, samples)), shape=(2 * count, len(profiles)))
        expected = (molecules @ profiles).reshape(count, 2, -1)
        levels, wide = np.array(list(map(_lowest_levels, observed, expected))).T
        typical = np.median(levels[codes])
        if typical > LOW_LEVEL and np.median(wide[codes]) > min(HIGHEST_LEVEL, 2 * typical):
            return None
        silent = _at_level(observed.sum(axis=1), expected.sum(axis=1), levels[:, None])
        alike = levels > HIGHEST_LEVEL
        silent[alike], levels[alike] = False, typical
        own, pooled = smoothed(observed.sum(axis=1)[:, genes])
        log_profiles = np.log(own / pooled).T.astype(np.float32)
        fitted = cls(genes, log_profiles, np.ascontiguousarray(silent.T), profiles @ silent.T, levels)
        if typical > DOUBTFUL_LEVEL and fitted._variation(counts, profiles, samples) < LEAST_VARIATION:
            return None
        return fitted

    def _variation(self, counts: csr_matrix, profiles: np.ndarray, samples: np.ndarray) -> float:
        """From the covariance of two halves of the silent genes, in which each gene's own noise cancels."""
        halves = []
        for parity in (0, 1):
            silent = self.silent & (np.arange(len(self.silent)) % 2 == parity)[:, None]
            halves.append(replace(self, silent=silent, masses=profiles @ silent).count(counts, profiles, samples)[1:])
        (found, exposure), (other, other_exposure) = halves
        both = found @ other / max(exposure @ other_exposure, 1e-9)
        apart = (found @ other_exposure) * (exposure @ other) / max(exposure @ other_exposure, 1e-9) ** 2
        return both / max(apart, 1e-9) - 1

    def count(
        self, counts: csr_matrix, profiles: np.ndarray, samples: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each cell's cluster, its molecules of silent genes, and those that it would have if it were all ambient."""
        nearest, depths = (counts[:, self.genes].toarray() @ self.log_profiles).argmax(axis=1), cell_totals(counts)
        places = counts.indices.astype(np.intp) * len(self.levels) + np.repeat(nearest, np.diff(counts.indptr))
        entries = np.flatnonzero(self.silent.take(places))
        rows, genes = np.searchsorted(counts.indptr, entries, side="right") - 1, counts.indices[entries]
        # A rare type's own marker would otherwise pass for heavy contamination.
        values = np.minimum(counts.data[entries], 2 + depths[rows] * profiles[samples[rows], genes])
        return nearest, np.bincount(rows, values, len(depths)), depths * self.masses[samples, nearest]


def _lowest_levels(observed: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """At `FLOOR_MASS` and `WIDE_MASS`, from each half's counts (2, genes) and those of pure ambient RNA."""
    found, exposure = np.full((2, 2), 0.5)
    for choosing, measuring in [(0, 1), (1, 0)]:
        order = np.argsort(_upper(observed[choosing], expected[choosing]))
        mass = np.cumsum(expected[choosing, order])
        ends = np.searchsorted(mass, mass[-1] * np.array([FLOOR_MASS, WIDE_MASS])) + 1
        found += [observed[measuring, order[:end]].sum() for end in ends]
        exposure += [expected[measuring, order[:end]].sum() for end in ends]
    return found / exposure


def _at_level(observed: np.ndarray, expected: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Whether each gene is as low as the level, and surely lower than in the ambient RNA."""
    floor = levels * expected
    return (observed <= TOLERANCE * floor + np.sqrt(floor)) & (_upper(observed, expected) < (1 + levels) / 2)


def _upper(observed: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """A bound on each gene's level, two standard errors up."""
    return (observed + 2 * np.sqrt(observed + 1) + 2) / np.maximum(expected, 1e-9)
