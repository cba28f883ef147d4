"""A better code for a shallow cell, from all of its genes, by empirical Bayes.

The encoder reads only the variable genes, and a shallow cell has few molecules of those. So some training cells' codes
stand for the states that a cell can be in. The decoder gives the likelihood of the cell's counts in each, and so their
posterior mean. A damped Newton step adds what the counts say beyond the states. That also gives a uniform type its
natural spread, without which graph clustering finds structure in the encoder's own folds.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from scipy.sparse import csr_matrix
from torch import Tensor

from denota.cells.arithmetic import cell_totals, gene_totals
from denota.threads import side_by_side

STATES = 1000
BURST_COST = 0.2
"""How fast a gene loses weight as its molecules come several to a cell, and so say less each."""
MOST_MOLECULES = 1000.0
"""States lie apart and counts are overdispersed, so a deep cell counts as no more than this many molecules."""
STEP_PRIOR, STEP_LENGTH = 5.0, 0.3
"""The precision of a cell's code around the states, whose own variance is 1, and how much of the step a deep cell
takes. A shallow one takes up to twice that."""
HALF_DEPTH = 1000.0
"""At this depth, the encoder's code and the states' mean count alike. The encoder is the better for deep cells."""


def gene_weights(counts: csr_matrix) -> np.ndarray:
    pairs = np.bincount(counts.indices, counts.data * np.maximum(counts.data - 1, 0), counts.shape[1])
    return (1 / (1 + BURST_COST * pairs / np.maximum(gene_totals(counts), 1))).astype(np.float32)


@dataclass(frozen=True, eq=False)
class States:
    codes: Tensor
    """(states, dimensions)."""
    columns: np.ndarray
    """(genes, dimensions + 1): what one molecule adds to a cell's sum of loadings, and to its weighted depth."""
    normalisers: Tensor
    """The log of each state's summed rates."""
    expected: Tensor
    """The mean loadings (states, dimensions) of a molecule in each state."""
    information: Tensor
    directions: Tensor
    """The eigenvalues and eigenvectors of one molecule's Fisher information."""

    @classmethod
    def of(cls, codes: Tensor, loadings: Tensor, offsets: Tensor, weights: Tensor) -> Self:
        def moments(part: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            logs = torch.addmm(offsets + weights.log(), part, loadings.T)
            shares = logs.softmax(1)
            return logs.amax(1) - shares.amax(1).log(), shares @ loadings, shares.sum(0, keepdim=True)

        normalisers, means, shares = map(torch.cat, zip(*side_by_side(moments, codes.split(64)), strict=True))
        mean = shares.sum(0) / len(codes)
        information, directions = torch.linalg.eigh(
            ((loadings.T * mean) @ loadings - means.T @ means / len(codes)).cpu()
        )
        columns = (torch.column_stack([loadings, torch.ones_like(weights)]) * weights[:, None]).cpu().numpy()
        return cls(codes, columns, normalisers, means, information.clamp(min=0).to(codes), directions.to(codes))

    def refine(self, codes: Tensor, counts: csr_matrix) -> Tensor:
        """The encoder's `codes` of some cells, improved by their `counts`."""
        summed = codes.new_tensor(counts @ self.columns)
        sums, molecules = summed[:, :-1], summed[:, -1:]
        likelihoods = sums @ self.codes.T - molecules * self.normalisers
        likelihoods /= 1 + molecules / MOST_MOLECULES
        # The floor keeps the chances normal numbers, which are far faster.
        chances = likelihoods.sub_(likelihoods.amax(1, keepdim=True)).clamp_(min=-30).softmax(1)
        slopes = (sums - molecules * (chances @ self.expected)) @ self.directions
        step = slopes / (molecules * self.information + STEP_PRIOR) @ self.directions.T
        shallow = 1 / (1 + (codes.new_tensor(cell_totals(counts))[:, None] / HALF_DEPTH) ** 2)
        return torch.lerp(codes, chances @ self.codes, shallow) + STEP_LENGTH * (1 + shallow) * step
