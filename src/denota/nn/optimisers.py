"""Fused updates through the functional interface of torch, whose optimiser classes take seconds to import."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim.adamw import adamw


class Optimiser:
    """Updates `parameters` from their gradients. `state` is all else that a checkpoint has to keep."""

    def __init__(self, parameters: Iterable[Tensor]) -> None:
        self.parameters = list(parameters)
        self.state: dict[str, list[Tensor]] = {}

    def _zeros(self) -> list[Tensor]:
        return [torch.zeros_like(parameter) for parameter in self.parameters]

    def step(self, gradients: list[Tensor], rate: float) -> None:
        raise NotImplementedError


class AdamW(Optimiser):
    """Adam with decoupled weight decay; plain Adam when that is zero."""

    def __init__(self, parameters: Iterable[Tensor], weight_decay: float = 0.0) -> None:
        super().__init__(parameters)
        self.weight_decay = weight_decay
        steps = [torch.zeros((), device=parameter.device) for parameter in self.parameters]
        self.state = {"mean": self._zeros(), "square": self._zeros(), "steps": steps}

    def step(self, gradients: list[Tensor], rate: float) -> None:
        mean, square, steps = self.state["mean"], self.state["square"], self.state["steps"]
        adamw(
            self.parameters, gradients, mean, square, [], steps, fused=True, amsgrad=False, beta1=0.9, beta2=0.999,
            lr=rate, weight_decay=self.weight_decay, eps=1e-8, maximize=False,
        )  # fmt: skip


class RMSprop(Optimiser):
    """RMSprop with the defaults of Keras: squares decay by 0.9, and 1e-7 is added to their root."""

    def __init__(self, parameters: Iterable[Tensor]) -> None:
        super().__init__(parameters)
        self.state = {"square": self._zeros()}

    def step(self, gradients: list[Tensor], rate: float) -> None:
        for parameter, gradient, square in zip(self.parameters, gradients, self.state["square"], strict=True):
            square.mul_(0.9).addcmul_(gradient, gradient, value=0.1)
            parameter.addcdiv_(gradient, square.sqrt().add_(1e-7), value=-rate)
