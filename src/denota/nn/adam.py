"""Adam in NumPy, for networks that train in less time than importing torch takes."""

import math

import numpy as np

MOMENTUM, MEMORY = 0.9, 0.99
"""The decay of the gradients' mean and of their mean square. These runs are too short for the usual 0.999."""


class Adam:
    """Updates `weights` in place.

    The weights in a row of a matrix share one mean square, as in Adam-mini (Zhang et al. 2024), which takes less than
    half the passes through memory. Each weight of a vector has its own.
    """

    def __init__(self, weights: list[np.ndarray]) -> None:
        self._weights, self._steps = [array.reshape(len(array), -1) for array in weights], 0
        self._sums = [np.zeros_like(array) for array in self._weights]
        self._squares = [np.zeros(len(array), array.dtype) for array in self._weights]

    def step(self, gradients: list[np.ndarray], rate: float) -> None:
        """The `gradients` are overwritten."""
        self._steps += 1
        # The sums are not divided as they go, so this also turns them into means.
        rate *= (1 - MOMENTUM) / (1 - MOMENTUM**self._steps) * math.sqrt((1 - MEMORY**self._steps) / (1 - MEMORY))
        for weights, sums, squares, gradient in zip(self._weights, self._sums, self._squares, gradients, strict=True):
            gradient = gradient.reshape(weights.shape)
            sums *= MOMENTUM
            sums += gradient
            squares *= MEMORY
            squares += np.einsum("ij,ij->i", gradient, gradient)
            scale = rate * math.sqrt(weights.shape[1]) / np.sqrt(squares + 1e-14)
            weights -= np.multiply(sums, scale[:, None], out=gradient)
