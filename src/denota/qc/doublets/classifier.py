"""A few small networks that tell two sets of points apart. They are in NumPy, since `annotate` loads no torch."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit

from denota.nn.adam import Adam

NETWORKS, HIDDEN = 3, 32
BATCH, LEARNING_RATE = 256, 0.02
# Observed doublets are among the negative examples, and these keep the networks from learning them by heart.
WEIGHT_DECAY, INPUT_NOISE, EPOCHS = 1e-3, 0.3, 25
FEWEST_STEPS, MOST_STEPS = 80, 400
NOISE_ROWS = 4096


@dataclass(frozen=True, eq=False)
class Classifier:
    first: np.ndarray
    """(features and a constant, hidden units of all networks)"""
    second: np.ndarray
    """(hidden units of all networks, networks): zero outside each network's own units."""
    bias: np.ndarray

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """The log of the density of positive examples over that of negative ones."""
        hidden = np.maximum(points @ self.first[:-1] + self.first[-1], 0)
        return hidden @ self.second.mean(axis=1) + self.bias.mean()

    @classmethod
    def fit(cls, negative: np.ndarray, positive: np.ndarray, rng: np.random.Generator) -> Self:
        """By Adam on the cross-entropy of balanced batches."""
        points = np.pad(np.vstack([negative, positive]), [(0, 0), (0, 1)], constant_values=1)
        width, half = points.shape[1], BATCH // 2
        steps = min(max(EPOCHS * len(negative) // half, FEWEST_STEPS), MOST_STEPS)
        draws = np.hstack(
            [rng.integers(len(negative), size=(steps, half)), rng.integers(len(negative), len(points), (steps, half))]
        )
        targets = np.repeat(np.arange(2, dtype=np.float32), half)[:, None]
        noise = INPUT_NOISE * rng.standard_normal((NOISE_ROWS + BATCH, width), np.float32)
        noise[:, -1] = 0
        own = np.repeat(np.eye(NETWORKS, dtype=np.float32), HIDDEN, axis=0)
        first = rng.standard_normal((width, len(own)), np.float32) / np.float32(np.sqrt(width))
        second, bias = own * rng.standard_normal(own.shape, np.float32) / 10, np.zeros(NETWORKS, np.float32)
        optimiser = Adam([first.ravel(), second.ravel(), bias])  # a row holds weights of several networks
        for step, (rows, start) in enumerate(zip(draws, rng.integers(NOISE_ROWS, size=steps), strict=True)):
            batch = points.take(rows, axis=0) + noise[start : start + BATCH]
            hidden = np.maximum(batch @ first, 0)
            errors = (expit(hidden @ second + bias) - targets) / BATCH
            gradients = [
                batch.T @ (errors @ second.T * (hidden > 0)) + WEIGHT_DECAY * first,
                hidden.T @ errors * own + WEIGHT_DECAY * second,
                errors.sum(axis=0),
            ]
            optimiser.step(gradients, LEARNING_RATE * (1 - step / steps))
        return cls(first, second, bias)
