"""The default method's networks, which differ in their genes, their corruption and the cells that they never saw."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
import torch
from scipy.sparse import csr_matrix
from torch import Tensor

from denota.annotation.sampling import draw_weights
from denota.io.model_file import Arrays
from denota.nn.classifying_autoencoder import ClassifyingAutoencoder, fit_autoencoder, take_root
from denota.nn.corruptions import Corruption
from denota.nn.runtime import Runtime

WIDTH = 128
MEMBERS = (
    # The share of the ranked genes that a member reads, and what it learns to see through.
    (0.6, Corruption(gene_sd=2.6, ambient=0.3, missing=0.6)),
    (1.0, Corruption(gene_sd=0.6, ambient=0.0, missing=0.3)),
    (0.25, Corruption(gene_sd=1.8, ambient=0.15, missing=0.15)),
    (0.6, Corruption(gene_sd=1.2, ambient=0.0, missing=0.6)),
)
FEWEST_GENES = 200
"""No member is cut below this, as a short gene panel has none to spare."""


def dense_and_roots(counts: csr_matrix) -> tuple[Tensor, Tensor]:
    """A block as counts and as the networks' input, each (cells, genes)."""
    dense = torch.from_numpy(counts.toarray())
    return dense, take_root(dense)


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Takes and gives tensors on the CPU, and computes on `device`."""

    members: list[ClassifyingAutoencoder]
    measured: Tensor
    """1 for each gene that the data has."""
    device: torch.device

    @classmethod
    def load(cls, arrays: Arrays, found: np.ndarray, device: torch.device) -> Self:
        names = [field.name for field in fields(ClassifyingAutoencoder)]
        members = [
            ClassifyingAutoencoder(*(torch.tensor(arrays[f"member.{number}.{name}"]) for name in names))
            for number in range(sum(key.endswith(".encoder") for key in arrays))
        ]
        return cls(members, torch.from_numpy(found).float(), device)

    def _on_device(self) -> list[ClassifyingAutoencoder]:
        # Moved for each call and not once, so that an ensemble can be sent to a worker with another device.
        return [
            ClassifyingAutoencoder(**{name: tensor.to(self.device) for name, tensor in member.tensors().items()})
            for member in self.members
        ]

    def run(self, roots: Tensor) -> tuple[Tensor, Tensor]:
        """Each member's logits (members, cells, types), centred on zero, and their codes side by side (cells, code)."""
        roots, measured = roots.to(self.device), self.measured.to(self.device)
        members = self._on_device()
        codes = [member.encode(roots[:, : len(member.centre)], measured[: len(member.centre)]) for member in members]
        logits = torch.stack([member.classify(code) for member, code in zip(members, codes, strict=True)])
        return (logits - logits.mean(2, keepdim=True)).cpu(), torch.cat(codes, 1).cpu()

    def run_held_out(self, roots: Tensor, folds: np.ndarray) -> Tensor:
        """The logits (cells, types) of reference cells, each from the one member that never saw it."""
        logits = torch.zeros(len(folds), len(self.members[0].classifier_bias))
        for number, member in enumerate(self.members):
            rows = torch.from_numpy(np.flatnonzero(folds == number))
            logits[rows] = replace(self, members=[member]).run(roots[rows])[0][0]
        return logits


def train_members(
    counts: Tensor,
    codes: np.ndarray,
    batches: np.ndarray | None,
    folds: np.ndarray,
    prior: np.ndarray,
    steps: int,
    runtime: Runtime,
) -> Arrays:
    """Train each member without its fold. Genes come best first."""
    arrays = {}
    for number, (share, corruption) in enumerate(MEMBERS):
        seen = folds != number
        weights = np.zeros(len(codes))
        weights[seen] = draw_weights(codes[seen], None if batches is None else batches[seen], prior)
        member = fit_autoencoder(
            counts[:, : max(FEWEST_GENES, round(share * counts.shape[1]))],
            torch.from_numpy(codes),
            torch.from_numpy(weights),
            types=len(prior),
            width=WIDTH,
            steps=steps,
            corruption=corruption,
            runtime=replace(runtime, seed=runtime.seed * len(MEMBERS) + number),
            description=f"Training network {number + 1} of {len(MEMBERS)}",
        )
        arrays |= {f"member.{number}.{name}": tensor.numpy() for name, tensor in member.tensors().items()}
    return arrays
