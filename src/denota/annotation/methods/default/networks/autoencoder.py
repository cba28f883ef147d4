"""A denoising autoencoder whose code also feeds a classifier.

It is in NumPy, with its gradients written out, since importing torch takes longer than training it does.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from denota.annotation.methods.default.arrays import softmax
from denota.annotation.methods.default.networks.power_transform import MEAN_SQUARE, POWER
from denota.nn.adam import Adam
from denota.nn.rates import one_cycle
from denota.progress import track

BATCH, LEARNING_RATE = 128, 0.01
RECONSTRUCTION_WEIGHT = 10.0
RECONSTRUCTED = 32
"""The cells of each batch that are decoded. Decoding all would take longer than the rest of a step."""
CENTRING_CELLS = 2048
NOISE_BATCHES = 4
"""The table of gene noise is this many batches high."""


def standard_length(roots: np.ndarray) -> np.ndarray:
    return roots * np.sqrt(roots.shape[1] * MEAN_SQUARE / (np.vecdot(roots, roots) + 1e-12))[:, None]


def spread_of(centred: np.ndarray) -> np.ndarray:
    """What layer normalisation divides each row by."""
    return np.sqrt(np.vecdot(centred, centred) / centred.shape[1] + 1e-5)[:, None]


class Encoded(NamedTuple):
    """Cells on their way through the encoder."""

    inputs: np.ndarray
    normalised: np.ndarray
    spread: np.ndarray
    code: np.ndarray

    def backwards(self, slopes: np.ndarray) -> np.ndarray:
        """From a gradient at the code to that before the normalisation."""
        slopes, width = slopes * (self.code > 0), self.code.shape[1]
        slopes -= self.normalised * (np.vecdot(slopes, self.normalised) / width)[:, None]
        slopes -= slopes.sum(axis=1, keepdims=True) / width
        return slopes / self.spread


@dataclass(frozen=True, eq=False)
class ClassifyingAutoencoder:
    """What prediction needs of the network. The decoder has done its work once training ends."""

    centre: np.ndarray
    """Each gene's mean input."""
    encoder: np.ndarray
    """(genes, code)."""
    encoder_bias: np.ndarray
    classifier: np.ndarray
    """(code, types)."""
    classifier_bias: np.ndarray

    def inputs(self, roots: np.ndarray) -> np.ndarray:
        inputs = standard_length(roots)
        inputs -= self.centre
        return inputs

    def encode(self, roots: np.ndarray) -> Encoded:
        inputs = self.inputs(roots)
        hidden = inputs @ self.encoder + self.encoder_bias
        hidden -= hidden.sum(axis=1, keepdims=True) / hidden.shape[1]
        spread = spread_of(hidden)
        hidden /= spread
        return Encoded(inputs, hidden, spread, np.maximum(hidden, 0))

    def gradients(
        self, decoder: np.ndarray, noisy: np.ndarray, clean: np.ndarray, codes: np.ndarray
    ) -> list[np.ndarray]:
        """Of the cross-entropy, plus the weighted squared error in decoding the first cells to their `clean` roots.

        They are for each weight in turn, and last for the `decoder` (genes, code).
        """
        cells = self.encode(noisy)
        mistakes = softmax(cells.code @ self.classifier + self.classifier_bias)
        mistakes[np.arange(len(codes)), codes] -= 1
        mistakes /= len(codes)
        decoded = cells.code[: len(clean)]
        errors = (decoded @ decoder.T - self.inputs(clean)) * (2 * RECONSTRUCTION_WEIGHT / clean.size)
        slopes = mistakes @ self.classifier.T
        slopes[: len(clean)] += errors @ decoder
        slopes = cells.backwards(slopes)
        of_encoder = [cells.inputs.T @ slopes, slopes.sum(axis=0)]
        return [*of_encoder, cells.code.T @ mistakes, mistakes.sum(axis=0), errors.T @ decoded]

    def pushes(self, roots: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """How much each gene's being above average adds to each cell's logit for its own type (cells, genes)."""
        cells, contrasts = self.encode(roots), self.classifier.T - self.classifier.mean(axis=1)
        slopes, scaled = cells.backwards(contrasts[codes]) @ self.encoder.T, cells.inputs + self.centre
        # A cell's length is fixed, so more of one gene is less of all the others.
        slopes -= scaled * (np.vecdot(slopes, scaled) / (len(self.centre) * MEAN_SQUARE))[:, None]
        # A gene's absence is left out, as it would name the markers of every other type.
        return slopes * np.maximum(cells.inputs, 0)


class GeneNoise:
    """A log-normal factor for each gene of each cell, as between platforms.

    Each cell gets its own standard deviation, up to `most`. A batch's factors are a window onto one table, which costs
    far less than drawing them afresh.
    """

    def __init__(self, most: float, genes: int, rng: np.random.Generator) -> None:
        table = rng.standard_normal((NOISE_BATCHES * BATCH, genes + BATCH), np.float32)
        table *= most * rng.random((len(table), 1), np.float32)
        self._windows = np.lib.stride_tricks.sliding_window_view(np.exp(table, out=table), (BATCH, genes))
        self._rng = rng

    def __call__(self, values: np.ndarray) -> np.ndarray:
        row, column = divmod(int(self._rng.integers(self._windows[..., 0, 0].size)), self._windows.shape[1])
        return values * self._windows[row, column]


def fit_autoencoder(
    roots: np.ndarray,
    codes: np.ndarray,
    weights: np.ndarray,
    *,
    width: int,
    steps: int,
    gene_sd: float,
    rng: np.random.Generator,
    progress: bool,
) -> ClassifyingAutoencoder:
    """Learn to give the type and the clean profile of a corrupted cell. Cells are drawn in proportion to `weights`."""
    genes, types = roots.shape[1], int(codes.max()) + 1
    draws = rng.choice(len(codes), (steps, BATCH), p=weights / weights.sum(dtype=float))
    learned = [
        rng.standard_normal((genes, width), np.float32) / (3 * genes) ** 0.5,
        np.zeros(width, np.float32),
        rng.standard_normal((width, types), np.float32) / 20,
        np.zeros(types, np.float32),
    ]
    network = ClassifyingAutoencoder(standard_length(roots[draws.flat[:CENTRING_CELLS]]).mean(axis=0), *learned)
    decoder = np.zeros((genes, width), np.float32)
    optimiser, rate = Adam([*learned, decoder]), one_cycle(LEARNING_RATE, steps)
    corrupt = GeneNoise(POWER * gene_sd, genes, rng)
    for step, rows in enumerate(track(draws, "Training", total=steps, show=progress)):
        clean = roots[rows]
        optimiser.step(network.gradients(decoder, corrupt(clean), clean[:RECONSTRUCTED], codes[rows]), rate(step))
    return network
