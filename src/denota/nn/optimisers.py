"""Optimisers, in the form that `train` takes."""

from collections.abc import Iterable
from typing import Protocol

import torch
from torch import Tensor
from torch.optim.adamw import adamw


class Optimiser(Protocol):
    parameters: list[Tensor]

    def step(self, gradients: list[Tensor], rate: float) -> None:
        """Update `parameters` from their gradients."""


class TorchOptimiser:
    """Any of `torch.optim`, with one group of parameters."""

    def __init__(self, optimiser: torch.optim.Optimizer) -> None:
        self._optimiser, self.parameters = optimiser, optimiser.param_groups[0]["params"]

    def step(self, gradients: list[Tensor], rate: float) -> None:
        for parameter, gradient in zip(self.parameters, gradients, strict=True):
            parameter.grad = gradient
        self._optimiser.param_groups[0]["lr"] = rate
        self._optimiser.step()
        self._optimiser.zero_grad()


class AdamW:
    """torch's fused AdamW, for the default denoiser.

    Making a `torch.optim.AdamW` imports torch's compiler, which would add about a second to commands of five.
    """

    def __init__(self, parameters: Iterable[Tensor], weight_decay: float = 0.0) -> None:
        self.parameters, self.weight_decay = list(parameters), weight_decay
        self._means, self._squares = ([torch.zeros_like(each) for each in self.parameters] for _ in range(2))
        self._steps = [torch.zeros((), device=parameter.device) for parameter in self.parameters]

    def step(self, gradients: list[Tensor], rate: float) -> None:
        adamw(
            self.parameters, gradients, self._means, self._squares, [], self._steps, fused=True, amsgrad=False,
            beta1=0.9, beta2=0.999, lr=rate, weight_decay=self.weight_decay, eps=1e-8, maximize=False,
        )  # fmt: skip


def keras_rmsprop(parameters: Iterable[Tensor]) -> TorchOptimiser:
    """RMSprop with the defaults of Keras, in which the published denoisers were written."""
    return TorchOptimiser(torch.optim.RMSprop(parameters, alpha=0.9, eps=1e-7))
