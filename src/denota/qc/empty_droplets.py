"""Telling cells from empty droplets, in a matrix that was not filtered.

The deepest barcodes of a sample are cells and the shallowest are empty. Each barcode in between is tested against
the ambient profile, with prior odds from the other barcodes of its depth.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix
from scipy.special import expit, logit

from denota.cells.arithmetic import cell_totals, gene_totals
from denota.cells.cells import Cells
from denota.cells.mapping import map_blocks
from denota.qc.ambient_likeness import MOST_RECOUNTS, AmbientTest, overdispersion

FEWEST_BARCODES, FEWEST_CELLS = 200, 10
PROBE_RUNS, RUN_LENGTH = 32, 10
"""Rows are probed in runs, since rows drawn singly would each cost a compressed file a chunk."""
NEARLY_EMPTY = 30
"""A filtered matrix has hardly any barcodes with fewer counts, and an unfiltered one has them by the thousand."""
WHOLE_GENOME = 10_000
"""Cell Ranger lists every gene. On fewer, as in a panel, whole types can be nearly empty."""
LEAST_SHARE = 0.2
"""Of its barcodes, an unfiltered sample has at least this share empty."""
FLOOR, CEILING = 100, 2000
"""Barcodes are tested between these depths, or from a tenth to two thirds of a typical cell's if that is less."""
LEAST_GAP, LEAST_GAP_WITH_PROFILE = 8, 2
"""How many times deeper than droplets the cells must be, for depth alone or with the profile to divide them."""
MOST_OVERDISPERSION = 0.05
"""Real cells differ from each other by more, even within a type."""
MOST_UNSHARED = 0.035
"""Ambient RNA comes from the cells, so few of their molecules are of genes that it holds at under half their level."""
FAILED_RUN_DEPTH = 500
"""Where even the deepest barcodes are shallower than this and all of one profile, the run caught no cells."""
FEWEST_MOLECULES = 3000
"""Fewer give no ambient profile to test against."""
SAMPLED_BARCODES = 2000
DROPLET_BLOCK = 32_768
"""Rows of a block of shallow barcodes."""
DEPTH_STEP = 1.25
"""Barcodes within this factor of depth share their prior odds."""
KNOWN_CELLS = 100
"""Those odds start from so many cells at the ceiling, and far fewer below: a lone barcode there is likely a cell."""


@dataclass(frozen=True, eq=False)
class Droplets:
    empty: np.ndarray
    """For each barcode. All False in a filtered matrix."""
    profiles: dict[int, np.ndarray] = field(default_factory=dict)
    """The ambient profile of each unfiltered sample, by its code."""
    decisions: tuple[str, ...] = ()


def find_empty_droplets(
    cells: Cells, samples: np.ndarray | None = None, *, seed: int = 0, client: Any = None
) -> Droplets:
    """The empty droplets of each sample. `samples` has a code for each barcode. A filtered matrix is only probed."""
    empty = np.zeros(cells.n_cells, bool)
    samples = np.zeros(cells.n_cells, int) if samples is None else np.asarray(samples)
    if cells.values == "normalised" or cells.n_cells < FEWEST_BARCODES or not _may_be_unfiltered(cells, samples):
        return Droplets(empty)
    cells = replace(cells, obs=pd.DataFrame(index=pd.RangeIndex(cells.n_cells)))
    depths = np.concatenate([part for _, part in map_blocks(_depths, cells, client=client, side_by_side=True)])
    profiles: dict[int, np.ndarray] = {}
    for rows in _runs(samples, depths):
        if found := _divide(cells.subset(rows), depths[rows], seed, client):
            empty[rows], profile = found
            if profile is not None:
                profiles |= dict.fromkeys(np.unique(samples[rows]).tolist(), profile)
    if not empty.any():
        return Droplets(empty)
    line = (
        f"{cells.name} is not filtered: {empty.sum():,} of its {len(empty):,} barcodes are empty droplets, by their "
        f"depth and their likeness to ambient RNA. The other {(~empty).sum():,} are cells."
    )
    return Droplets(empty, profiles, (line,))


def _depths(rows: range, counts: csr_matrix) -> np.ndarray:
    return cell_totals(counts)


def _sums(rows: range, counts: csr_matrix) -> np.ndarray:
    return gene_totals(counts)


def _is_nearly_empty(depths: np.ndarray, n_genes: int) -> bool:
    return n_genes >= WHOLE_GENOME and (depths < NEARLY_EMPTY).mean() >= LEAST_SHARE


def _may_be_unfiltered(cells: Cells, samples: np.ndarray) -> bool:
    """Whether the shallowest of a few barcodes are nearly empty, or all draws from one profile."""
    starts = np.linspace(0, cells.n_cells - RUN_LENGTH, PROBE_RUNS).astype(int)
    rows = np.unique(starts[:, None] + np.arange(RUN_LENGTH))
    probe = cells.take(rows)
    depths = cell_totals(probe)
    if _is_nearly_empty(depths, cells.n_genes):
        return True
    limit = np.quantile(depths, LEAST_SHARE * 0.75)
    codes, shallow = samples[rows], depths <= limit
    groups = [probe[shallow & (codes == code)] for code in np.unique(codes[shallow])]
    # So few molecules measure it roughly, and a false alarm costs only time.
    return limit < CEILING and overdispersion(groups, MOST_RECOUNTS) < 5 * MOST_OVERDISPERSION


def _runs(samples: np.ndarray, depths: np.ndarray) -> list[np.ndarray]:
    """The rows of each sample. All are one run if a sample is too small to judge alone, or is only the droplets.

    That is so where samples were pooled and then told apart by hashing, which leaves empty droplets without one.
    """
    runs = list(pd.Series(samples).groupby(samples).indices.values())
    deep = depths >= _typical_depth(depths) / 2
    apart = sum(len(rows) for rows in runs if len(rows) < FEWEST_BARCODES or deep[rows].sum() < FEWEST_CELLS)
    return runs if apart < LEAST_SHARE * len(samples) else [np.arange(len(samples))]


def _typical_depth(depths: np.ndarray) -> float:
    """Of a cell, judged from the deep end: droplets may outnumber cells a thousandfold."""
    top = np.sort(depths)[-min(2 * FEWEST_CELLS, len(depths))]
    return float(np.median(depths[depths >= top / 4]))


def _divide(cells: Cells, depths: np.ndarray, seed: int, client: Any) -> tuple[np.ndarray, np.ndarray | None] | None:
    """Whether each barcode of one run is empty, and any ambient profile. None if the run was filtered."""
    typical = _typical_depth(depths)
    floor, ceiling = min(FLOOR, typical / 10), min(CEILING, typical / 1.5)
    shallow = depths[depths < ceiling]
    if len(depths) < FEWEST_BARCODES or len(shallow) < LEAST_SHARE * len(depths) or not shallow.any():
        return None
    sure, pool = _draw(cells, depths >= ceiling, seed), depths <= max(floor, np.median(shallow[shallow > 0]))
    droplets, gap = _draw(cells, pool & (depths > 0), seed), typical / max(np.median(shallow), 1)
    nearly_empty = _is_nearly_empty(depths, cells.n_genes)
    if not (gap >= LEAST_GAP_WITH_PROFILE and _are_ambient(droplets, sure)):
        if not (nearly_empty and gap >= LEAST_GAP):
            return None
        pool = depths <= floor
        droplets = _draw(cells, pool & (depths > 0), seed)
    if depths[pool].sum() < FEWEST_MOLECULES:
        return (depths <= floor, None) if nearly_empty else None
    sums = map_blocks(_sums, cells.subset(np.flatnonzero(pool)), client=client, size=DROPLET_BLOCK)
    test = AmbientTest.fit(np.sum([part for _, part in sums], axis=0), droplets, sure, np.random.default_rng(seed))
    if nearly_empty and typical < FAILED_RUN_DEPTH and overdispersion([sure]) < MOST_OVERDISPERSION / 2:
        return depths < CEILING, test.profile.astype(np.float32)
    empty, tested = depths <= floor, np.flatnonzero((depths > floor) & (depths < ceiling))
    if len(tested):
        evidence = np.concatenate([part for _, part in map_blocks(test, cells.subset(tested), client=client)])
        empty[tested] = evidence + _prior_log_odds(evidence, depths[tested] / ceiling) < 0
    return (empty, test.profile.astype(np.float32)) if empty.mean() >= LEAST_SHARE * 0.75 else None


def _draw(cells: Cells, among: np.ndarray, seed: int) -> csr_matrix:
    some = cells.subset(np.flatnonzero(among))
    return some.take(some.sample(SAMPLED_BARCODES, seed))


def _are_ambient(droplets: csr_matrix, cells: csr_matrix) -> bool:
    """Whether shallow barcodes are draws from one profile that holds the cells' genes, and so not small cells."""
    ambient, pooled = gene_totals(droplets), gene_totals(cells)
    expected = pooled / pooled.sum() * ambient.sum()
    unshared = np.maximum(expected - 2 * (ambient + np.sqrt(expected)), 0).sum() / max(ambient.sum(), 1)
    return overdispersion([droplets]) < MOST_OVERDISPERSION and unshared < MOST_UNSHARED


def _prior_log_odds(evidence: np.ndarray, depths: np.ndarray) -> np.ndarray:
    """Of holding a cell, for each barcode: the share of cells at its depth, by expectation-maximisation.

    `depths` are relative to the ceiling.
    """
    bins = (np.log(depths / depths.min()) / np.log(DEPTH_STEP)).astype(int)
    sizes = np.bincount(bins)
    known = KNOWN_CELLS * (depths.min() * DEPTH_STEP ** (np.arange(len(sizes)) + 0.5)) ** 3
    shares = np.full(len(sizes), 0.5)
    for _ in range(30):
        shares = (np.bincount(bins, expit(evidence + logit(shares)[bins])) + known + 0.5) / (sizes + known + 1)
    return logit(shares)[bins]
