"""A query's own principal components."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from denota.nn.classifying_autoencoder import standard_length

COMPONENTS = 25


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

    @classmethod
    def fit(cls, roots: Tensor) -> Self:
        values = standard_length(roots)
        centre = values.mean(0)
        scale = (values.sub_(centre).square().mean(0) + 0.05).rsqrt()
        axes = scale[:, None] * principal_axes(values.mul_(scale), min(COMPONENTS, len(roots) // 5))
        return cls(axes, centre @ axes)

    def __call__(self, roots: Tensor) -> Tensor:
        """The position (cells, components) of each cell."""
        return standard_length(roots) @ self.axes - self.origin
