"""What the classifier sees of a droplet: principal components, depth, and how much better two clusters fit than one."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from denota.cells.arithmetic import group_sums, k_means
from denota.qc.clusters import Components, smoothed

CLUSTERS = 12
FEWEST_IN_CLUSTER = 5
MIXING_SHARES = (0.3, 0.7)
"""The shares of a doublet's molecules that one of its cells is tried with."""
LARGEST_DOUBLET_CLUSTER = 0.08
"""As a share of the cells. A larger cluster that lies between two others is a type."""
WHITENING = 0.25
"""Components are divided by this power of their spread, so that the later ones count but their noise does not rule."""


@dataclass(frozen=True, eq=False)
class Features:
    components: Components
    spreads: np.ndarray
    log_profiles: np.ndarray
    """(genes, clusters and then mixtures of two), each against the pooled profile."""
    log_depths: np.ndarray
    """The mean of each cluster."""

    @classmethod
    def fit(cls, counts: np.ndarray, depths: np.ndarray, rng: np.random.Generator) -> Self:
        components = Components.fit(counts, depths)
        points = components(np.sqrt(counts), depths)
        codes = k_means(points, CLUSTERS, rng)
        sizes = np.bincount(codes)
        profiles, pooled = smoothed(group_sums(counts, codes, len(sizes)))
        kept = _singlet_clusters(profiles, sizes)
        log_profiles = np.log(np.vstack([profiles[kept], _mixtures(profiles[kept])]) / pooled).T
        spreads = np.maximum(points.std(axis=0), 1e-6) ** WHITENING
        spreads *= max((points / spreads).std(), 1e-6)
        log_depths = np.bincount(codes, np.log(depths)) / sizes
        return cls(components, spreads, log_profiles.astype(np.float32), log_depths[kept].astype(np.float32))

    def __call__(self, counts: np.ndarray, depths: np.ndarray, likelihoods: np.ndarray) -> np.ndarray:
        """`likelihoods` is `counts @ log_profiles`, which for a sum of two cells is the sum of theirs."""
        roots, ones = np.sqrt(counts), np.ones(counts.shape[1], np.float32)
        single = likelihoods[:, : len(self.log_depths)]
        best, molecules = single.max(axis=1), np.maximum(counts @ ones, 1)
        gain = likelihoods[:, len(self.log_depths) :].max(axis=1) - best
        measures = [
            np.log(depths),
            np.log(depths) - self.log_depths[single.argmax(axis=1)],
            np.log1p(np.minimum(counts, 1) @ ones),
            roots @ ones / np.sqrt(depths),
            best / molecules,
            # Both keep their sign and tame their tails: in nats, and in nats for a hundred molecules.
            np.arcsinh(gain / 3),
            np.arcsinh(100 * gain / molecules),
        ]
        return np.column_stack([self.components(roots, depths) / self.spreads, *measures])


def _mixtures(profiles: np.ndarray) -> np.ndarray:
    """Each pair of profiles at each of `MIXING_SHARES`. A lone profile is its own mixture."""
    first, second = np.triu_indices(len(profiles), min(1, len(profiles) - 1))
    return np.vstack([share * profiles[first] + (1 - share) * profiles[second] for share in MIXING_SHARES])


def _singlet_clusters(profiles: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Whether to keep each cluster. One made of doublets is small, and far nearer a mixture than any one cluster."""
    kept = sizes >= FEWEST_IN_CLUSTER
    for cluster in np.flatnonzero(kept & (sizes < LARGEST_DOUBLET_CLUSTER * sizes.sum())):
        larger, root = profiles[kept & (sizes > sizes[cluster])], np.sqrt(profiles[cluster])
        if len(larger) > 1:
            to_one, to_two = (1 - (np.sqrt(others) @ root).max() for others in (larger, _mixtures(larger)))
            kept[cluster] = to_two > to_one / 2
    return kept
