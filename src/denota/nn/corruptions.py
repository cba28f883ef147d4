"""The noise that a denoising autoencoder learns to undo."""

import math

import numpy as np
import torch
from torch import Tensor, nn


class GeneNoise:
    """A log-normal factor for each gene of each cell, as between platforms.

    Each cell gets its own standard deviation, up to `most`. The normal numbers are a window onto one long table, which
    costs far less than drawing each batch afresh.
    """

    def __init__(self, most: float, shape: tuple[int, int], seed: int, device: torch.device) -> None:
        self._most, self._shape, self._rng = most, shape, np.random.default_rng(seed)
        self._table = torch.from_numpy(self._rng.standard_normal(4 * shape[0] * shape[1], np.float32)).to(device)

    def __call__(self, values: Tensor) -> Tensor:
        start = self._rng.integers(len(self._table) - values.numel())
        normal = self._table[start : start + values.numel()].view(self._shape)
        spreads = torch.from_numpy(self._most * self._rng.random((len(values), 1), np.float32)).to(values.device)
        return (normal * spreads).exp_().mul_(values)


class Dropout(nn.Module):
    """Zeroes a random `share` of its input in training. Unlike `nn.Dropout`, it draws from the `generator` given."""

    def __init__(self, share: float, generator: torch.Generator) -> None:
        super().__init__()
        self.share, self.generator = share, generator

    def forward(self, values: Tensor) -> Tensor:
        if not self.training:
            return values
        draws = random_bits(values.numel(), torch.int16, self.generator).view(values.shape)
        return values * (draws >= int(self.share * 2**16) - 2**15).to(values.dtype).div_(1 - self.share)


def random_bits(count: int, dtype: torch.dtype, generator: torch.Generator) -> Tensor:
    """Uniform short integers. A draw costs the same for 64 bits as for 8, so each gives several."""
    words = torch.empty(math.ceil(count * dtype.itemsize / 8), dtype=torch.int64, device=generator.device)
    return words.random_(-(2**63), None, generator=generator).view(dtype)[:count]
