"""All that the first phase of prediction learns from a sample of cells, and how it bears on any one cell."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix

from denota.annotation.methods.default.arrays import chunks_of, softmax
from denota.annotation.methods.default.classifier import Classifier
from denota.annotation.methods.default.networks.power_transform import POWER
from denota.annotation.methods.default.query.gene_factors import FactorEstimator, GeneFactors
from denota.annotation.methods.default.query.hidden_batches import find_hidden_batches
from denota.annotation.methods.default.query.mixture import Mixture, Placed, fit_mixture
from denota.annotation.methods.default.query.neighbourhoods import Pooled
from denota.annotation.methods.default.query.novelty import (
    Misfit,
    Profiles,
    beyond_plainest,
    closeness_of,
    measure_misfit,
    neighbourhood_odds,
)
from denota.annotation.methods.default.query.space import QuerySpace
from denota.cells.arithmetic import cell_totals
from denota.model.file import Arrays
from denota.threads import side_by_side


@dataclass(frozen=True, eq=False)
class Adaptation:
    space: QuerySpace
    hidden_batches: np.ndarray | None
    """Each neighbourhood's batch, where a query of one sample turned out to hold two."""
    mixture: Mixture
    misfit: Misfit
    novelty: np.ndarray
    """The log odds that each neighbourhood is of a new type."""
    shared_factors: np.ndarray
    """The gene factors that the query's types have in common."""
    foreign: np.ndarray
    """How much more of the reference's silent genes each neighbourhood has than the plainest of its type."""

    def place(self, roots: np.ndarray, samples: np.ndarray) -> Placed:
        positions = self.space.locate(roots)
        batches = samples if self.hidden_batches is None else self.hidden_batches[self.space.nearest(positions)]
        return Placed(positions, self.space.kernel(positions), batches)


def without_factors(roots: np.ndarray, factors: GeneFactors, samples: np.ndarray) -> np.ndarray:
    """The cells as the reference's platform would have measured them."""
    scales = np.exp(-POWER * factors.logs)
    return roots * (scales if len(scales) == 1 else scales[samples])


def adapt(
    arrays: Arrays,
    classifier: Classifier,
    counts: csr_matrix,
    roots: np.ndarray,
    samples: np.ndarray,
    measured: np.ndarray,
    foreign: Callable[[np.ndarray], np.ndarray],
) -> tuple[Adaptation, np.ndarray]:
    """The adaptation, with the probabilities of the cells that it was fitted to.

    `measured` is (samples, genes). `foreign` gives the expression of silent genes in groups of the cells.
    """
    profiles, prior, depths = arrays["type_means"], arrays["prior"], cell_totals(counts)

    def classify(factors: GeneFactors | None = None) -> np.ndarray:
        def of_chunk(rows: slice) -> np.ndarray:
            values = roots[rows] if factors is None else without_factors(roots[rows], factors, samples[rows])
            return classifier(values, depths[rows])[0]

        return np.vstack(side_by_side(of_chunk, chunks_of(roots.shape)))

    space = QuerySpace.fit(roots)
    positions = space.locate(roots)
    groups = space.nearest(positions)
    pooled, batches = Pooled.of(counts, groups, samples, measured, profiles), None
    if len(measured) == 1:
        batches = find_hidden_batches(pooled, pooled.mean(softmax(classify())), profiles)
    if batches is not None:
        samples, measured = batches[groups], measured[[0, 0]]
        pooled = Pooled.of(counts, groups, samples, measured, profiles)

    mixture, logits = fit_mixture(
        classify,
        FactorEstimator(counts, samples, measured, profiles, int(arrays["cells"])),
        Placed(positions, space.kernel(positions), samples),
        pooled,
        profiles,
        prior,
    )
    closeness, levels = closeness_of(space.centres, space.sizes), Profiles.load(arrays, pooled.size_weights)
    membership = pooled.mean(softmax(logits))
    misfit, shared = measure_misfit(pooled, membership, levels, closeness)
    state = beyond_plainest(foreign(groups), membership.argmax(axis=1), pooled.sizes, closeness)
    adaptation = Adaptation(space, batches, mixture, misfit, neighbourhood_odds(misfit, closeness), shared, state)
    return adaptation, mixture.probabilities(logits)
