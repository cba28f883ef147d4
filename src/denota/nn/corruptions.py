"""The damage that a denoising autoencoder learns to undo."""

import math
from itertools import accumulate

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


class Halving:
    """Draws half of the molecules of dense counts, by looking a random byte up in a table of binomial quantiles.

    That is ten times as fast as `torch.binomial`. Whatever a count has beyond 255 is divided evenly.
    """

    def __init__(self, generator: torch.Generator) -> None:
        chances = accumulate(range(255), lambda row, _: np.convolve(row, [0.5, 0.5]), initial=np.ones(1))
        quantiles = [np.searchsorted(row.cumsum(), (np.arange(256) + 0.5) / 256) for row in chances]
        self.table = torch.tensor(np.concatenate(quantiles), dtype=torch.float32, device=generator.device)
        self.generator = generator

    def __call__(self, counts: Tensor) -> Tensor:
        """A fractional count is divided as the nearest whole number of equal molecules, at least one."""
        molecules = counts.round().clamp_(1, 255)
        draws = _random_bits(counts.numel(), torch.uint8, self.generator)
        drawn = self.table.index_select(0, (molecules * 256).int().view(-1).add_(draws)).view_as(counts)
        capped = counts.clamp(max=255)
        return drawn.div_(molecules).mul_(capped).add_(counts - capped, alpha=0.5)


def drop_out(values: Tensor, share: float, generator: torch.Generator) -> Tensor:
    """`values` with a random `share` set to zero, and the others raised to keep the mean."""
    kept = _random_bits(values.numel(), torch.int16, generator).view(values.shape) >= int(share * 2**16) - 2**15
    return values * kept.to(values.dtype).div_(1 - share)


def _random_bits(count: int, dtype: torch.dtype, generator: torch.Generator) -> Tensor:
    """Uniform short integers. A draw costs the same for 64 bits as for 8, so each gives several."""
    words = torch.empty(math.ceil(count * dtype.itemsize / 8), dtype=torch.int64, device=generator.device)
    return words.random_(-(2**63), None, generator=generator).view(dtype)[:count]
