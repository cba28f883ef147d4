"""Which reference cells are trained on, how often, and which each network never sees."""

import numpy as np

FEWEST_TO_HOLD_OUT = 5
"""A smaller type stays whole in every network's training."""
FEWEST_BATCHES = 3
"""To hold out whole. Of two, a network would train on one alone, and its errors would say little of the model."""


def stratified(codes: np.ndarray, limit: int, rng: np.random.Generator) -> np.ndarray:
    """The ascending positions of at most `limit` cells. Only the largest groups lose any."""
    if len(codes) <= limit:
        return np.arange(len(codes))
    return np.sort(np.argsort(queue_places(codes, rng), kind="stable")[:limit])


def queue_places(codes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each cell's place in a random queue of its own group."""
    order = np.lexsort((rng.random(len(codes)), codes))
    places = np.empty(len(codes), int)
    places[order] = np.arange(len(codes)) - np.searchsorted(codes[order], codes[order])
    return places


def assign_folds(codes: np.ndarray, batches: np.ndarray | None, folds: int, rng: np.random.Generator) -> np.ndarray:
    """For each cell, the network that does not train on it, or -1.

    Batches are held out whole. A type that would lose most of its cells that way is split by cell instead.
    """
    sizes = np.bincount(codes)
    fold = (queue_places(codes, rng) + codes) % folds
    if batches is not None and len(np.unique(batches)) >= FEWEST_BATCHES:
        by_batch = _spread(np.bincount(batches), folds)[batches]
        most_lost = np.max([np.bincount(codes[by_batch == number], minlength=len(sizes)) for number in range(folds)], 0)
        fold = np.where((sizes - most_lost >= np.maximum(3, sizes / 4))[codes], by_batch, fold)
    return np.where(sizes[codes] >= FEWEST_TO_HOLD_OUT, fold, -1)


def _spread(sizes: np.ndarray, folds: int) -> np.ndarray:
    """A fold for each batch, the largest batch first and always to the emptiest fold."""
    loads, fold = np.zeros(folds), np.zeros(len(sizes), int)
    for batch in np.argsort(-sizes, kind="stable"):
        fold[batch] = loads.argmin()
        loads[fold[batch]] += sizes[batch]
    return fold


def draw_weights(codes: np.ndarray, batches: np.ndarray | None, prior: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Each seen cell's chance of a draw: types by `prior`, and a type's batches by the square root of their size."""
    weights = seen.astype(float)
    if batches is not None:
        _, group, sizes = np.unique(codes * (batches.max() + 1) + batches, return_inverse=True, return_counts=True)
        weights *= sizes[group] ** -0.5
    return weights * prior[codes] / np.bincount(codes, weights)[codes]
