"""Whether a barcode could be a draw from the ambient profile, in the manner of EmptyDrops (Lun et al. 2019)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_matrix
from scipy.special import logsumexp

from denota.cells.arithmetic import cell_totals, gene_totals, group_sums, with_values
from denota.qc.clusters import PRIOR_COUNTS, cluster_cells, smoothed

CLUSTERS = 12
CELL_SHARE = 0.7
"""Of the molecules of a small cell. The rest are taken as ambient."""
RARE = 1 / 500
"""Genes with a smaller share of the profile all weigh alike, since two molecules of a rare gene prove nothing."""
MOST_RECOUNTS = 0.05
"""More repeats than this are a cell's bursts of transcription."""
OUTLYING, MOST_OUTLIERS = 3.5, 0.15
"""Up to this share of barcodes, above this z-score, are small cells among the droplets, and are not measured."""


@dataclass(frozen=True, eq=False)
class AmbientTest:
    """Gives each barcode of a block its log Bayes factor for holding a cell."""

    profile: np.ndarray
    log_ratios: np.ndarray
    """(genes, clusters): a cell of each cluster against ambient RNA alone."""
    overdispersion: float
    """Of empty droplets around the profile."""
    recounts: float

    @classmethod
    def fit(cls, ambient: np.ndarray, droplets: csr_matrix, cells: csr_matrix, rng: np.random.Generator) -> Self:
        """From the summed counts of the `ambient` pool, some of its `droplets`, and some sure `cells`."""
        genes, codes = cluster_cells(cells, CLUSTERS, rng)
        profiles, pooled = smoothed(group_sums(cells, codes, codes.max() + 1))
        others = np.setdiff1d(np.arange(len(ambient)), genes)
        # Other genes count as one. With the added molecule, noise in the pool does not favour a cell on average.
        ratios = np.empty_like(profiles)
        ratios[:, genes] = profiles[:, genes] / (ambient[genes] + 1)
        ratios[:, others] = profiles[:, others].sum(axis=1, keepdims=True) / (ambient[others].sum() + 1)
        log_ratios = np.log(CELL_SHARE * ratios * max(ambient.sum(), 1) + 1 - CELL_SHARE).T
        profile = (ambient + PRIOR_COUNTS * pooled) / (ambient.sum() + PRIOR_COUNTS)
        spread = max(overdispersion([droplets]), 0) + _sampling_error(profile, ambient.sum() + PRIOR_COUNTS)
        return cls(profile, log_ratios.astype(np.float32), spread, _recounts(droplets))

    def __call__(self, rows: range, counts: csr_matrix) -> np.ndarray:
        known_type = logsumexp(counts @ self.log_ratios, axis=1) - np.log(self.log_ratios.shape[1])
        excess, scale, error = _excess(counts, self.profile, self.recounts)
        # This finds types that no deep cell has. The z-score of an empty droplet has about an exponential tail, and
        # that of a cell is spread over a range that grows with its depth.
        error = np.maximum(error, 1e-9)
        any_type = (excess - 2 * self.overdispersion * scale) / error - 1 - np.log1p(scale / error)
        return np.logaddexp(known_type, any_type) - np.log(2)


def overdispersion(groups: list[csr_matrix], recounts: float | None = None) -> float:
    """The squared coefficient of variation of barcodes' profiles within groups: 0 for draws from one profile.

    The rate of `recounts` is estimated unless it is given.
    """
    total, scales = 0.0, 0.0
    for counts in groups:
        sums = gene_totals(counts)
        if counts.shape[0] > 1 and sums.any():
            profile = sums / sums.sum()
            excess, scale, error = _excess(counts, profile, _recounts(counts) if recounts is None else recounts)
            scores = excess / np.maximum(error, 1e-9)
            kept = scores <= max(OUTLYING, np.quantile(scores, 1 - MOST_OUTLIERS))
            # The profile was fitted to these same molecules.
            total += (excess + _sampling_error(profile, sums.sum()) * scale)[kept].sum()
            scales += scale[kept].sum()
    return total / scales if scales else 0.0


def _recounts(counts: csr_matrix) -> float:
    """Repeats for each molecule of a rare gene, beyond chance. An error in a UMI makes one molecule count twice."""
    sums, depths = gene_totals(counts), cell_totals(counts).astype(float)
    rare = sums < max(sums.sum() * RARE / 10, 3)
    repeats = gene_totals(_repeats(counts))[rare].sum()
    # The same genes' pairs across barcodes show how many would fall within one by chance.
    within, across = depths @ np.maximum(depths - 1, 0), depths.sum() ** 2 - depths @ depths
    chance = (sums[rare] @ (sums[rare] - 1) - repeats) * within / max(across, 1)
    return float(np.clip((repeats - chance) / max(sums[rare].sum(), 1), 0, MOST_RECOUNTS))


def _repeats(counts: csr_matrix) -> csr_matrix:
    """The ordered pairs of molecules of one gene in one barcode."""
    return with_values(counts, counts.data * np.maximum(counts.data - 1, 0))


def _sampling_error(profile: np.ndarray, molecules: float) -> float:
    """The overdispersion of a profile that is estimated from so many molecules."""
    weighted = profile / (profile + RARE)
    return weighted.sum() / molecules / (weighted @ profile)


def _excess(counts: csr_matrix, profile: np.ndarray, recounts: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each barcode's weighted squared distance from `profile` beyond a multinomial's, with two scales for it.

    Over the first it is an overdispersion, and over the second a z-score.
    """
    depths, weights = cell_totals(counts).astype(float), 1 / (profile + RARE)
    pairs, weighted = np.maximum(depths * (depths - 1), 0), weights * profile
    repeats = _repeats(counts) @ weights - recounts * (counts @ weights)
    scale = pairs * (weighted @ profile)
    return repeats - 2 * (depths - 1) * (counts @ weighted) + scale, scale, np.sqrt(2 * pairs * (weighted @ weighted))
