"""Training the networks, which differ in their genes, their noise and the cells that they never see."""

import numpy as np
from scipy.sparse import csr_matrix

from denota.annotation.methods.default.networks.autoencoder import ClassifyingAutoencoder, fit_autoencoder
from denota.annotation.methods.default.networks.ensemble import Ensemble
from denota.annotation.methods.default.networks.power_transform import roots_of
from denota.cells.arithmetic import group_means, principal_axes
from denota.model.file import Arrays
from denota.model.runtime import Runtime
from denota.threads import side_by_side

MEMBERS = ((0.6, 2.6), (1.0, 0.6), (0.25, 1.8), (0.6, 1.2))
"""For each network, the share of the ranked genes that it reads, and the largest sd of its log gene factors."""
FEWEST_GENES = 200
"""No member is cut below this, as a short gene panel has none to spare."""
CODE_WIDTH = 128
EMBEDDING_WIDTH = 32
STEPS_PER_ROOT_CELL, STEPS_PER_TYPE, STEPS = 1.7, 2, (70, 1000)
"""Two thirds more steps than these were no more accurate on any suite."""
USEFUL_CELLS, USEFUL_CELLS_PER_TYPE = 10_000, 500
"""More cells call for more steps only as far as there are types to learn from them."""


def train_networks(
    counts: csr_matrix, codes: np.ndarray, weights: list[np.ndarray], steps: int, runtime: Runtime
) -> list[ClassifyingAutoencoder]:
    """One network for each of `weights`, the cells' chances of a draw. With `steps` 0, the data decide how many."""
    roots, steps = roots_of(counts), steps or _steps(len(codes), codes.max() + 1)

    def fit(number: int) -> ClassifyingAutoencoder:
        share, gene_sd = MEMBERS[number]
        # The one that reads all genes takes longest, so its bar stands for them all.
        return fit_autoencoder(
            roots[:, : max(FEWEST_GENES, round(share * roots.shape[1]))],
            codes,
            weights[number],
            width=CODE_WIDTH,
            steps=steps,
            gene_sd=gene_sd,
            rng=np.random.default_rng([runtime.seed, number]),
            progress=runtime.progress and share == 1,
        )

    longest_first = sorted(range(len(MEMBERS)), key=lambda number: -MEMBERS[number][0])
    networks = dict(zip(longest_first, side_by_side(fit, longest_first), strict=True))
    return [networks[number] for number in range(len(MEMBERS))]


def _steps(cells: int, types: int) -> int:
    useful = min(cells, max(USEFUL_CELLS, USEFUL_CELLS_PER_TYPE * types))
    return int(np.clip(STEPS_PER_ROOT_CELL * useful**0.5 + STEPS_PER_TYPE * types, *STEPS))


def store_networks(networks: list[ClassifyingAutoencoder]) -> Arrays:
    return {
        f"member.{number}.{name}": array
        for number, network in enumerate(networks)
        for name, array in vars(network).items()
    }


def describe_networks(
    networks: list[ClassifyingAutoencoder], ensemble: Ensemble, roots: np.ndarray, codes: np.ndarray
) -> Arrays:
    """The genes that drive each type and the axes of the embedding, from some cells' roots."""
    drivers = np.zeros((codes.max() + 1, roots.shape[1]), np.float32)
    for network in networks:
        genes = len(network.centre)
        drivers[:, :genes] += group_means(network.pushes(roots[:, :genes], codes), codes, len(drivers)) / len(networks)
    embedded = ensemble.run(roots)[1]
    centre = embedded.mean(axis=0)
    axes = principal_axes(embedded - centre, EMBEDDING_WIDTH)
    return {"drivers": drivers, "embedding.centre": centre, "embedding.axes": axes}
