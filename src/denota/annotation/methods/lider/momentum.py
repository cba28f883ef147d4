"""Momentum SGD for dense layers, in which the product that gives a weight's gradient also updates its velocity."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from denota.nn.dense import Dense, Layer, parameters
from denota.nn.optimisers import Optimiser

STEPS_BETWEEN_FLUSHES = 100


def has_bfloat16(device: torch.device) -> bool:
    """Whether `device` multiplies bfloat16 natively. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


class MomentumSGD(Optimiser):
    """Compute the loss through `layers`, each once. No gradient of a weight is then ever allocated, written or read.

    Products are taken in `dtype`; weights and velocities stay in float32.
    """

    def __init__(self, layers: Sequence[Dense], momentum: float, dtype: torch.dtype = torch.float32) -> None:
        super().__init__(parameters(layers))
        velocities = self._zeros()
        self.state = {"velocity": velocities}
        self.layers: list[Layer] = [
            partial(_apply, layer, Dense(weight, bias), momentum, dtype)
            for layer, weight, bias in zip(layers, velocities[::2], velocities[1::2], strict=True)
        ]
        self._steps = 0

    def step(self, gradients: list[Tensor], rate: float) -> None:
        """What `layers` give as `gradients` are the velocities already."""
        for parameter, velocity in zip(self.parameters, gradients, strict=True):
            parameter.sub_(velocity, alpha=rate)
        self._steps += 1
        if self._steps % STEPS_BETWEEN_FLUSHES == 0:
            # The velocity of a dead ReLU unit decays into denormal numbers, on which processors are many times slower.
            for velocity in self.state["velocity"]:
                velocity.copy_(velocity.hardshrink(1e-25))


def _apply(layer: Dense, velocity: Dense, momentum: float, dtype: torch.dtype, values: Tensor) -> Tensor:
    return _FusedLinear.apply(values.to(dtype), layer.weight, layer.bias, velocity, momentum)


class _FusedLinear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor, weight: Tensor, bias: Tensor, velocity: Dense, momentum: float) -> Tensor:
        weight = weight.to(values.dtype)
        context.save_for_backward(values, weight)
        context.velocity, context.momentum = velocity, momentum
        return functional.linear(values, weight, bias.to(values.dtype))

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (values, weight), velocity = context.saved_tensors, context.velocity
        if values.dtype == velocity.weight.dtype:
            velocity.weight.addmm_(gradient.T, values, beta=context.momentum)
        else:
            velocity.weight.mul_(context.momentum).add_(gradient.T @ values)
        velocity.bias.mul_(context.momentum).add_(gradient.sum(dim=0))
        return gradient @ weight if context.needs_input_grad[0] else None, velocity.weight, velocity.bias, None, None
