"""Fully connected layers, their form in a model file, and the minibatches that train them."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import count, pairwise, takewhile
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

Rows = Callable[[Tensor], Tensor]
"""Gives the input (cells, features) of the cells at some positions, so that no caller holds all of it dense."""

CHUNK_ROWS = 512


class Dense(nn.Linear):
    """A linear layer that starts from the `weight` (outputs, inputs) and `bias` given."""

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        super().__init__(weight.shape[1], weight.shape[0])
        self.weight, self.bias = nn.Parameter(weight, weight.requires_grad), nn.Parameter(bias, bias.requires_grad)

    def reset_parameters(self) -> None:
        """Draw nothing, since `nn.Linear` would draw from the generator that the whole process shares."""


def dense_layers(widths: Sequence[int], generator: torch.Generator, *, sd: float | None = None) -> list[Dense]:
    """Trainable layers between `widths`, with zero biases. Weights are Glorot-uniform, or normal with `sd`."""
    layers = []
    for inputs, outputs in pairwise(widths):
        weight = torch.empty(outputs, inputs, device=generator.device)
        if sd is None:
            torch.nn.init.xavier_uniform_(weight, generator=generator)
        else:
            weight.normal_(0, sd, generator=generator)
        layers.append(Dense(weight.requires_grad_(), torch.zeros(outputs, device=weight.device, requires_grad=True)))
    return layers


def perceptron(layers: Sequence[Dense], activation: nn.Module) -> nn.Sequential:
    """`layers` in turn, with `activation` after each but the last."""
    return nn.Sequential(*[module for layer in layers for module in (layer, activation)][:-1])


def parameters(layers: Sequence[Dense]) -> list[Tensor]:
    return [tensor for layer in layers for tensor in (layer.weight, layer.bias)]


def store_layers(name: str, layers: Sequence[Dense]) -> dict[str, np.ndarray]:
    """The arrays of a model file that hold `layers`."""
    return {
        f"{name}.{depth}.{part}": getattr(layer, part).detach().cpu().numpy()
        for depth, layer in enumerate(layers)
        for part in ("weight", "bias")
    }


def load_layers(name: str, arrays: Mapping[str, np.ndarray], device: torch.device) -> list[Dense]:
    """The inverse of `store_layers`."""
    depths = takewhile(lambda depth: f"{name}.{depth}.bias" in arrays, count())
    return [
        Dense(*(torch.tensor(arrays[f"{name}.{depth}.{part}"], device=device) for part in ("weight", "bias")))
        for depth in depths
    ]


def in_chunks(function: Rows, n_rows: int, device: torch.device) -> Tensor:
    """`function` of every row, a few hundred rows at a time."""
    with torch.no_grad():
        return torch.cat([function(rows) for rows in torch.arange(n_rows, device=device).split(CHUNK_ROWS)])


class Minibatches:
    """The rows of each training step: reshuffled each epoch, with the last partial batch kept.

    Ask for the steps in order, from the start of an epoch.
    """

    def __init__(self, n_rows: int, size: int, generator: torch.Generator) -> None:
        self.n_rows, self.size, self.generator = n_rows, size, generator
        self.per_epoch = math.ceil(n_rows / size)

    @classmethod
    def even(cls, n_rows: int, most: int, generator: torch.Generator) -> Self:
        """Of equal size, as a last batch of a few cells would take a full-sized step on a noisy gradient."""
        return cls(n_rows, math.ceil(n_rows / math.ceil(n_rows / most)), generator)

    def __call__(self, step: int) -> Tensor:
        if step % self.per_epoch == 0:
            order = torch.randperm(self.n_rows, generator=self.generator, device=self.generator.device)
            self._epoch = order.split(self.size)
        return self._epoch[step % self.per_epoch]
