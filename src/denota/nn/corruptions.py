"""Damage that imitates how one experiment differs from another."""

import numpy as np
import torch
from torch import Tensor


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
