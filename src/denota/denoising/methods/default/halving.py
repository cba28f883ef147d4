"""Binomial thinning by a half, which is the noise that the default denoiser trains on."""

from itertools import accumulate

import numpy as np
import torch
from torch import Tensor

from denota.nn.corruptions import random_bits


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
        draws = random_bits(counts.numel(), torch.uint8, self.generator)
        drawn = self.table.index_select(0, (molecules * 256).int().view(-1).add_(draws)).view_as(counts)
        capped = counts.clamp(max=255)
        return drawn.div_(molecules).mul_(capped).add_(counts - capped, alpha=0.5)
