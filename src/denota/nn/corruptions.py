"""The noise that a denoising autoencoder learns to undo."""

import math

import torch
from torch import Tensor, nn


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
