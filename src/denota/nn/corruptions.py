"""Damage to counts (cells, genes) that imitates how one experiment differs from another."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor


class Noise:
    """Random numbers as windows onto two long tables, which costs far less than drawing each batch afresh."""

    def __init__(self, largest: int, seed: int, device: torch.device) -> None:
        self._rng = np.random.default_rng(seed)
        self._normal = torch.from_numpy(self._rng.standard_normal(4 * largest, np.float32)).to(device)
        self._uniform = torch.from_numpy(self._rng.random(4 * largest, np.float32)).to(device)

    def normal(self, rows: int, columns: int = 1) -> Tensor:
        return self._window(self._normal, rows, columns)

    def uniform(self, rows: int, columns: int = 1) -> Tensor:
        return self._window(self._uniform, rows, columns)

    def _window(self, table: Tensor, rows: int, columns: int) -> Tensor:
        start = self._rng.integers(len(table) - rows * columns)
        return table[start : start + rows * columns].view(rows, columns)


@dataclass(frozen=True)
class Corruption:
    """The most of each kind of damage. Each cell gets its own strength, between none and that."""

    gene_sd: float
    """A log-normal factor for each gene, as between platforms."""
    ambient: float
    """Molecules of another cell, as a fraction of the cell's own."""
    missing: float
    """The fraction of genes that are not measured."""

    def apply(self, counts: Tensor, noise: Noise) -> tuple[Tensor, Tensor]:
        """The damaged counts, and 1 for each gene that is still measured."""
        cells, genes = counts.shape
        if self.ambient:
            totals = counts.sum(1, keepdim=True).clamp_min(1e-6)
            share = self.ambient * noise.uniform(cells) ** 2 * totals / totals.roll(1, 0)
            counts = counts.addcmul(share, counts.roll(1, 0))
        factors = (noise.normal(cells, genes) * (self.gene_sd * noise.uniform(cells))).exp_()
        measured = (noise.uniform(cells, genes) - self.missing * noise.uniform(cells) ** 2).floor_().add_(1)
        return factors.mul_(counts).mul_(measured), measured
