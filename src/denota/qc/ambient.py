"""Ambient RNA: its share of each cell, and expected counts without it.

A cell's counts follow `(1 - share) * own profile + share * ambient profile`. The share shows in genes that the cell's
cluster does not express, as in SoupX (Young and Behjati 2020). Those are the genes that are lowest in the cluster
against the ambient profile.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from denota.cells.arithmetic import cell_totals
from denota.cells.cells import Cells
from denota.cells.mapping import map_blocks
from denota.qc.clusters import cluster_cells, cluster_sums, smoothed
from denota.qc.empty_droplets import Droplets

SAMPLED_CELLS, FEWEST_CELLS = 8000, 50
CLUSTERS, CELLS_A_CLUSTER = 20, 40
BORROWED_CELLS = 100
"""A sample's pooled profile counts the study's as this many cells of its own."""
FLOOR_MASS = 0.005
"""A cluster's lowest level is measured on genes that hold this share of the ambient molecules."""
TOLERANCE = 1.3
"""Genes within this factor of that level count as not expressed."""
HIGHEST_LEVEL = 0.4
"""Above this, the lowest level says that the cluster is like the pool, and not that it is contaminated."""
SHAPE = 3.0
"""Of the gamma prior on a cell's share around its cluster's."""
SAMPLE_SHAPE = 50.0
HIGHEST_SHARE = 0.8
MARGIN = 1.0
"""Of genes that a cluster does not express, this much more is removed than a cell's estimated share accounts for."""


@dataclass(frozen=True, eq=False)
class _Clusters:
    log_profiles: np.ndarray
    """(genes, clusters), against the pooled profile."""
    silent: np.ndarray
    """(genes, clusters): 1 where the cluster does not express the gene."""
    levels: np.ndarray
    """Each cluster's ambient share."""


@dataclass(frozen=True, eq=False)
class Ambient:
    """The ambient RNA of one data set. It can be pickled, and a cell's result does not depend on its block."""

    codes: np.ndarray
    """The sample codes, ascending."""
    profiles: np.ndarray
    """(samples, genes)"""
    clusters: _Clusters | None = None
    """None where the share cannot be measured. It is then 0."""
    factors: np.ndarray = field(default_factory=lambda: np.ones(1))
    """How much more each sample is contaminated than its cells' clusters."""
    decisions: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    def shares(self, counts: csr_matrix, samples: np.ndarray | None = None) -> np.ndarray:
        """The ambient share of each cell of a block."""
        if self.clusters is None:
            return np.zeros(counts.shape[0], np.float32)
        return self._shares(self.clusters, counts, self._positions(counts, samples))[0]

    def remove(
        self,
        means: np.ndarray,
        counts: csr_matrix,
        samples: np.ndarray | None = None,
        columns: np.ndarray | None = None,
    ) -> None:
        """Take the ambient molecules out of a block's expected counts (cells, `columns`), in place."""
        if self.clusters is None:
            return
        positions, genes = self._positions(counts, samples), slice(None) if columns is None else columns
        shares, nearest = self._shares(self.clusters, counts, positions)
        molecules = shares * cell_totals(counts)
        for (position, cluster), rows in pd.Series(shares).groupby([positions, nearest]).indices.items():
            profile = self.profiles[position, genes] * (1 + MARGIN * self.clusters.silent[genes, cluster])
            means[rows] -= molecules[rows, None] * profile
        np.maximum(means, 0, out=means)

    def _positions(self, counts: csr_matrix, samples: np.ndarray | None) -> np.ndarray:
        return np.zeros(counts.shape[0], int) if samples is None else np.searchsorted(self.codes, samples)

    def _shares(self, clusters: _Clusters, counts: csr_matrix, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        found, exposure, nearest = _silent_counts(clusters, self.profiles, counts, positions)
        prior = clusters.levels[nearest] * self.factors[positions]
        shares = (SHAPE + found) * prior / (SHAPE + exposure * prior)
        return np.minimum(shares, HIGHEST_SHARE).astype(np.float32), nearest


def _silent_counts(
    clusters: _Clusters, profiles: np.ndarray, counts: csr_matrix, positions: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each cell's molecules of its cluster's silent genes, those that pure ambient RNA would give, and the cluster."""
    nearest, depths = (counts @ clusters.log_profiles).argmax(axis=1), cell_totals(counts)
    rows = np.repeat(np.arange(counts.shape[0], dtype=np.int32), np.diff(counts.indptr))
    entries = np.flatnonzero(clusters.silent[counts.indices, nearest[rows]])
    rows, genes = rows[entries], counts.indices[entries]
    # A rare type's own marker would otherwise pass for heavy contamination.
    values = np.minimum(counts.data[entries], 2 + depths[rows] * profiles[positions[rows], genes])
    present, places = np.unique(positions, return_inverse=True)
    masses = (profiles[present] @ clusters.silent)[places, nearest]
    return np.bincount(rows, values, len(depths)), depths * masses, nearest


def fit_ambient(
    cells: Cells, samples: np.ndarray | None, droplets: Droplets, *, seed: int = 0, client: Any = None
) -> Ambient:
    """Learn the ambient RNA of `cells`, which include the empty droplets. `samples` has a code for each barcode."""
    codes, positions = np.unique(np.zeros(cells.n_cells, int) if samples is None else samples, return_inverse=True)
    real = np.flatnonzero(~droplets.empty)
    cells, positions = cells.subset(real), positions[real]
    drawn = cells.sample(SAMPLED_CELLS, seed)
    counts = cells.take(drawn)
    if (cell_totals(counts) > 0).sum() < FEWEST_CELLS:
        line = f"Ambient RNA was not measured: that takes {FEWEST_CELLS} cells."
        return Ambient(codes, np.zeros((len(codes), cells.n_genes)), warnings=(line,))
    if len(drawn) == cells.n_cells or len(codes) == 1 or len(droplets.profiles) == len(codes):
        profiles = _pooled(_SampleSums(positions[drawn], len(codes))(range(len(drawn)), counts).toarray(), len(drawn))
    else:
        parts = map_blocks(_SampleSums(positions, len(codes)), cells, client=client)
        profiles = _pooled(csr_matrix(sum(part for _, part in parts)).toarray(), cells.n_cells)
    for code, profile in droplets.profiles.items():
        profiles[np.searchsorted(codes, code)] = profile
    ambient = Ambient(codes, profiles)
    clusters = _fit_clusters(counts, profiles, positions[drawn], np.random.default_rng(seed))
    if clusters is None:
        line = "Ambient RNA was not measured: the cells are too much alike to tell it from their own RNA."
        return replace(ambient, warnings=(line,))
    found, exposure, nearest = _silent_counts(clusters, profiles, counts, positions[drawn])
    observed, expected = (
        np.bincount(positions[drawn], v, len(codes)) for v in (found, exposure * clusters.levels[nearest])
    )
    ambient = replace(ambient, clusters=clusters, factors=(observed + SAMPLE_SHAPE) / (expected + SAMPLE_SHAPE))
    source = "the empty droplets" if droplets.profiles else "the pooled cells"
    if 0 < len(droplets.profiles) < len(codes):
        source += " where a sample has them, and otherwise from its pooled cells"
    share = np.median(ambient.shares(counts, codes[positions[drawn]]))
    return replace(
        ambient, decisions=(f"Ambient RNA is {share:.1%} of the median cell. Its profile is from {source}.",)
    )


@dataclass(frozen=True, eq=False)
class _SampleSums:
    positions: np.ndarray
    n_samples: int

    def __call__(self, rows: range, counts: csr_matrix) -> csr_matrix:
        members = (np.ones(len(rows)), (self.positions[rows.start : rows.stop], np.arange(len(rows))))
        return csr_matrix(members, shape=(self.n_samples, len(rows))) @ counts


def _pooled(sums: np.ndarray, n_cells: int) -> np.ndarray:
    sums = sums + sums.sum(axis=0) * BORROWED_CELLS / n_cells
    return (sums / sums.sum(axis=1, keepdims=True)).astype(np.float32)


def _fit_clusters(
    counts: csr_matrix, profiles: np.ndarray, positions: np.ndarray, rng: np.random.Generator
) -> _Clusters | None:
    genes, codes = cluster_cells(counts, int(np.clip(counts.shape[0] // CELLS_A_CLUSTER, 3, CLUSTERS)), rng)
    own, pooled = smoothed(cluster_sums(counts, codes))
    log_profiles = np.zeros(own.shape[::-1], np.float32)
    log_profiles[genes] = np.log(own / pooled).T[genes]
    log_profiles[np.setdiff1d(np.arange(len(pooled)), genes)] = np.log(
        (1 + 1e-9 - own[:, genes].sum(axis=1)) / (1 + 1e-9 - pooled[genes].sum())
    )
    # Genes are chosen on one half of a cluster and measured on the other, or chance lows would pass for the level.
    halves = 2 * codes + rng.integers(2, size=len(codes))
    shape = (codes.max() + 1, 2, -1)
    observed = _SampleSums(halves, 2 * shape[0])(range(len(codes)), counts).toarray().reshape(shape)
    molecules = csr_matrix((cell_totals(counts), (halves, positions)), shape=(2 * shape[0], len(profiles)))
    expected = (molecules @ profiles).reshape(shape).astype(float)
    silent, levels = map(np.array, zip(*map(_floor, observed, expected), strict=True))
    sizes = np.bincount(codes)
    typical = np.quantile(levels, 0.5, weights=sizes, method="inverted_cdf")
    if typical > HIGHEST_LEVEL:
        return None
    alike = levels > HIGHEST_LEVEL
    silent[alike], levels[alike] = False, typical
    return _Clusters(log_profiles, np.ascontiguousarray(silent.T, np.float32), levels)


def _floor(observed: np.ndarray, expected: np.ndarray) -> tuple[np.ndarray, float]:
    """A cluster's silent genes and their level, from each half's counts (2, genes) and those of pure ambient RNA."""
    lowest = np.array([_lowest(*half) for half in zip(observed, expected, strict=True)])[::-1]
    level = (observed[lowest].sum() + 0.5) / (expected[lowest].sum() + 0.5)
    observed, expected = observed.sum(axis=0), expected.sum(axis=0)
    floor = level * expected
    return (observed <= TOLERANCE * floor + np.sqrt(floor)) & (_upper(observed, expected) < (1 + level) / 2), level


def _upper(observed: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """A bound on each gene's level, two standard errors up."""
    return (observed + 2 * np.sqrt(observed + 1) + 2) / np.maximum(expected, 1e-9)


def _lowest(observed: np.ndarray, expected: np.ndarray) -> np.ndarray:
    order = np.argsort(_upper(observed, expected), kind="stable")
    chosen = np.zeros(len(order), bool)
    chosen[order[: 1 + np.searchsorted(np.cumsum(expected[order]), FLOOR_MASS * expected.sum())]] = True
    return chosen
