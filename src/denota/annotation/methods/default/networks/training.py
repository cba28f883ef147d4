"""Training the networks, which differ in their genes, their noise and the cells that they never see."""

from dataclasses import replace

import numpy as np
import torch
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


def train_networks(
    counts: csr_matrix, codes: np.ndarray, weights: list[np.ndarray], steps: int, runtime: Runtime
) -> list[ClassifyingAutoencoder]:
    """One network for each of `weights`, the cells' chances of a draw. With `steps` 0, the data decide how many."""
    roots, types = torch.from_numpy(roots_of(counts)), codes.max() + 1
    # More cells call for more steps only as far as there are types to learn from them.
    steps = steps or int(np.clip(min(3 * len(codes) ** 0.5, max(300, 10 * types)) + 2 * types, 100, 1000))

    def fit(number: int) -> ClassifyingAutoencoder:
        share, gene_sd = MEMBERS[number]
        # The one that reads all genes takes longest, so its bar stands for them all.
        seed = (runtime.seed * len(MEMBERS) + number) % (2**32 - 1)
        return fit_autoencoder(
            roots[:, : max(FEWEST_GENES, round(share * roots.shape[1]))],
            torch.from_numpy(codes),
            torch.from_numpy(weights[number]),
            width=CODE_WIDTH,
            steps=steps,
            gene_sd=gene_sd,
            runtime=replace(runtime, seed=seed, progress=runtime.progress and share == 1),
        )

    longest_first = sorted(range(len(MEMBERS)), key=lambda number: -MEMBERS[number][0])
    networks = dict(zip(longest_first, side_by_side(fit, longest_first), strict=True))
    return [networks[number] for number in range(len(MEMBERS))]


def describe_networks(
    networks: list[ClassifyingAutoencoder], values: np.ndarray, codes: np.ndarray, accelerator: str | None
) -> Arrays:
    """Their weights, with the genes that drive each type and the axes of the embedding, from some cells' roots."""
    arrays: Arrays = {}
    roots = torch.from_numpy(values)
    pushes = torch.zeros_like(roots)
    for number, network in enumerate(networks):
        arrays |= {f"member.{number}.{name}": tensor.numpy() for name, tensor in network.tensors().items()}
        genes = len(network.centre)
        pushes[:, :genes] += network.pushes(roots[:, :genes], torch.from_numpy(codes)) / len(networks)
    embedded = Ensemble.load(arrays, accelerator).run(values)[1]
    centre = embedded.mean(axis=0)
    return arrays | {
        "drivers": group_means(pushes.numpy(), codes, codes.max() + 1),
        "embedding.centre": centre,
        "embedding.axes": principal_axes(embedded - centre, EMBEDDING_WIDTH),
    }
