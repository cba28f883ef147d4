"""A query's own structure: its principal components, and small neighbourhoods of like cells among them."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from denota.nn.classifying_autoencoder import standard_length

COMPONENTS = 25
MOST_NEIGHBOURHOODS = 100
NEIGHBOURHOOD_CELLS = 15


def principal_axes(centred: Tensor, count: int) -> Tensor:
    """The leading axes (columns, count) of a centred matrix, by subspace iteration from a fixed start."""
    width = min(count + 10, *centred.shape)
    basis = torch.randn(centred.shape[1], width, generator=torch.Generator().manual_seed(0))
    for _ in range(4):
        basis = torch.linalg.qr(centred.T @ (centred @ basis)).Q
    return (basis @ torch.linalg.svd(centred @ basis, full_matrices=False).Vh.T)[:, :count]


@dataclass(frozen=True, eq=False)
class QuerySpace:
    axes: Tensor
    """(genes, components), with each gene's scaling folded in."""
    origin: Tensor
    centres: Tensor
    """The direction (neighbourhoods, components) of each neighbourhood. None is empty in the sample."""

    @classmethod
    def fit(cls, roots: Tensor) -> Self:
        values = standard_length(roots)
        centre = values.mean(0)
        scale = (values.sub_(centre).square().mean(0) + 0.05).rsqrt()
        axes = principal_axes(values.mul_(scale), min(COMPONENTS, len(roots) // 5))
        count = min(MOST_NEIGHBOURHOODS, len(roots) // NEIGHBOURHOOD_CELLS)
        centres = _spherical_means(functional.normalize(values @ axes), count)
        return cls(scale[:, None] * axes, (centre * scale) @ axes, centres)

    def locate(self, roots: Tensor) -> tuple[Tensor, Tensor]:
        """The position (cells, components) and the neighbourhood of each cell."""
        positions = standard_length(roots) @ self.axes - self.origin
        return positions, (positions @ self.centres.T).argmax(1)

    def pool(self, neighbourhoods: Tensor, values: Tensor) -> Tensor:
        """The sum of the rows of `values` in each neighbourhood."""
        return values.new_zeros(len(self.centres), values.shape[1]).index_add_(0, neighbourhoods, values)


def _spherical_means(directions: Tensor, count: int) -> Tensor:
    """k-means by angle. Starts are drawn by their distance from earlier ones, so that a small group gets its own."""
    starts, gaps = [], torch.ones(len(directions))
    for draw in torch.rand(count, generator=torch.Generator().manual_seed(0)):
        chances = gaps.clamp_min(1e-9).cumsum(0)
        starts.append(directions[torch.searchsorted(chances, draw * chances[-1])])
        gaps = gaps.minimum(1 - directions @ starts[-1])
    centres = torch.stack(starts)
    for _ in range(10):
        nearest = (directions @ centres.T).max(1).indices
        centres = functional.normalize(torch.zeros_like(centres).index_add_(0, nearest, directions))
    return centres[(directions @ centres.T).argmax(1).unique()]
