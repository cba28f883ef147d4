"""Ambient RNA: its share of each cell, and expected counts without it.

A cell's counts follow `(1 - share) * own profile + share * ambient profile`. The share shows in genes that the cell's
cluster does not express, as in SoupX (Young and Behjati 2020).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from denota.cells.arithmetic import cell_totals, group_sums
from denota.cells.cells import Cells
from denota.cells.mapping import map_blocks
from denota.cells.matrix import spans
from denota.qc.empty_droplets import Droplets
from denota.qc.silent_genes import SilentGenes

Expectation = Callable[[np.ndarray, csr_matrix], np.ndarray]
"""Gives the expected counts (cells, all genes) of some cells, from their positions among the cells and their counts."""

SAMPLED_CELLS, FEWEST_CELLS = 8000, 50
BORROWED_CELLS = 100
"""A sample's pooled profile counts the study's as this many cells of its own."""
CELL_SHAPE, SAMPLE_SHAPE = 3.0, 50.0
"""Of the gamma priors on a cell's share around its cluster's, and on a sample's factor around 1."""
HIGHEST_SHARE = 0.8
MARGIN = 0.5
"""Of genes that a cluster does not express, this much more is removed than a cell's estimated share accounts for."""
PRIOR_MOLECULES = 0.5
"""Added to a cluster's total of a gene where expected counts are scaled to it, so that none becomes impossible."""
DENSE_ROWS = 256


@dataclass(frozen=True, eq=False)
class Ambient:
    """The ambient RNA of one data set. It can be pickled, and a cell's result does not depend on its block."""

    codes: np.ndarray
    """The sample codes, ascending."""
    profiles: np.ndarray
    """(samples, genes)"""
    factors: np.ndarray
    """How much more each sample is contaminated than its cells' clusters."""
    clusters: SilentGenes | None = None
    """None where the share cannot be measured. It is then 0."""
    scales: np.ndarray | None = None
    """(clusters, genes): what brings expected counts to the cluster's observed total of its own molecules."""
    decisions: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    def shares(self, counts: csr_matrix, samples: np.ndarray | None = None) -> np.ndarray:
        """The ambient share of each cell of a block."""
        if self.clusters is None:
            return np.zeros(counts.shape[0], np.float32)
        return self._estimate(self.clusters, counts, self._positions(counts, samples))[1]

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
        nearest, shares = self._estimate(self.clusters, counts, positions)
        molecules = shares * cell_totals(counts)
        for (position, cluster), rows in pd.Series(shares).groupby([positions, nearest]).indices.items():
            profile = self.profiles[position, genes] * (1 + np.float32(MARGIN) * self.clusters.silent[genes, cluster])
            own = np.maximum(means[rows] - molecules[rows, None] * profile, 0)
            means[rows] = own if self.scales is None else own * self.scales[cluster, genes]

    def _positions(self, counts: csr_matrix, samples: np.ndarray | None) -> np.ndarray:
        return np.zeros(counts.shape[0], int) if samples is None else np.searchsorted(self.codes, samples)

    def _estimate(
        self, clusters: SilentGenes, counts: csr_matrix, positions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's cluster, and the posterior mean of its share."""
        nearest, found, exposure = clusters.count(counts, self.profiles, positions)
        prior = clusters.levels[nearest] * self.factors[positions]
        shares = (CELL_SHAPE + found) * prior / (CELL_SHAPE + exposure * prior)
        return nearest, np.minimum(shares, HIGHEST_SHARE).astype(np.float32)


def fit_ambient(
    cells: Cells,
    samples: np.ndarray | None,
    droplets: Droplets,
    *,
    seed: int = 0,
    client: Any = None,
    expect: Expectation | None = None,
) -> Ambient:
    """Learn the ambient RNA of `cells`, which include the empty droplets. `samples` has a code for each barcode.

    Given the denoiser as `expect`, `remove` also takes out what that spreads from one cluster to another.
    """
    codes, positions = np.unique(np.zeros(cells.n_cells, int) if samples is None else samples, return_inverse=True)
    real = np.flatnonzero(~droplets.empty)
    cells, positions = cells.subset(real), positions[real]
    drawn = cells.sample(SAMPLED_CELLS, seed)
    counts, members = cells.take(drawn), positions[drawn]
    if (cell_totals(counts) > 0).sum() < FEWEST_CELLS:
        line = f"Ambient RNA was not measured: that needs at least {FEWEST_CELLS} cells."
        return Ambient(codes, np.zeros((len(codes), cells.n_genes)), np.ones(len(codes)), warnings=(line,))

    if len(drawn) == cells.n_cells or len(codes) == 1 or len(droplets.profiles) == len(codes):
        profiles = _pooled(group_sums(counts, members, len(codes)), len(drawn))
    else:
        profiles = _pooled(_sample_sums(cells, positions, len(codes), client), cells.n_cells)
    for code, profile in droplets.profiles.items():
        profiles[np.searchsorted(codes, code)] = profile
    clusters = SilentGenes.fit(counts, profiles, members, np.random.default_rng(seed))
    if clusters is None:
        line = "Ambient RNA was not measured: the cells are too much alike to tell it from their own RNA."
        return Ambient(codes, profiles, np.ones(len(codes)), warnings=(line,))

    nearest, found, exposure = clusters.count(counts, profiles, members)
    observed, expected = (np.bincount(members, v, len(codes)) for v in (found, exposure * clusters.levels[nearest]))
    ambient = Ambient(codes, profiles, (observed + SAMPLE_SHAPE) / (expected + SAMPLE_SHAPE), clusters)
    if expect is not None:
        scales = _scales(ambient, expect, drawn, counts, codes[members], nearest, clusters.silent.T)
        ambient = replace(ambient, scales=scales)
    source = "the empty droplets" if droplets.profiles else "the pooled cells"
    if 0 < len(droplets.profiles) < len(codes):
        source += " where a sample has them, and otherwise from its pooled cells"
    share = np.median(ambient.shares(counts, codes[members]))
    line = f"Ambient RNA is {share:.1%} of the median cell. Its profile is from {source}."
    return replace(ambient, decisions=(line,))


@dataclass(frozen=True, eq=False)
class _SampleSums:
    positions: np.ndarray

    def __call__(self, rows: range, counts: csr_matrix) -> tuple[np.ndarray, np.ndarray]:
        """The samples in a block, and their summed counts."""
        present, members = np.unique(self.positions[rows.start : rows.stop], return_inverse=True)
        return present, group_sums(counts, members, len(present))


def _sample_sums(cells: Cells, positions: np.ndarray, n_samples: int, client: Any) -> np.ndarray:
    sums = np.zeros((n_samples, cells.n_genes))
    for _, (present, part) in map_blocks(_SampleSums(positions), cells, client=client, side_by_side=True):
        sums[present] += part
    return sums


def _pooled(sums: np.ndarray, n_cells: int) -> np.ndarray:
    sums = sums + sums.sum(axis=0) * BORROWED_CELLS / n_cells
    return (sums / sums.sum(axis=1, keepdims=True)).astype(np.float32)


def _scales(
    ambient: Ambient,
    expect: Expectation,
    drawn: np.ndarray,
    counts: csr_matrix,
    samples: np.ndarray,
    nearest: np.ndarray,
    silent: np.ndarray,
) -> np.ndarray:
    """A denoiser lends a cluster some of its neighbours' genes, which subtracting ambient RNA would leave behind."""
    n_clusters, (whole, own) = len(silent), np.zeros((2, *silent.shape), np.float32)
    for rows in spans(len(drawn), DENSE_ROWS):
        means = expect(drawn[rows], counts[rows])
        whole += group_sums(means, nearest[rows], n_clusters)
        ambient.remove(means, counts[rows], samples[rows])
        own += group_sums(means, nearest[rows], n_clusters)
    observed = group_sums(counts, nearest, n_clusters)
    observed_own = np.where(silent, np.maximum(observed - (whole - own), 0), observed * own / np.maximum(whole, 1e-12))
    return (observed_own + PRIOR_MOLECULES) / (own + PRIOR_MOLECULES)
