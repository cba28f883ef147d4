"""Genes that no type of the reference expresses much. They mark states, such as a cancer, that its markers miss.

Another study always switches some of them on, so they can make a cell atypical, but never novel.
"""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
from scipy.sparse import csr_matrix

from denota.annotation.contract import Block
from denota.annotation.methods.default.query.novelty import BACKGROUND, ERRORS_BELOW
from denota.cells.arithmetic import group_means, scaled
from denota.cells.genes.matching import GeneMatch
from denota.errors import DenotaError
from denota.model.file import Arrays

SILENT = 1e-4
"""A gene is silent if it is under this share of every type's counts. It is also the floor of their logarithms."""
FOREIGN_GENES = 10
"""A neighbourhood is judged on so many of them."""
ANOTHER_STATE = 0.6
"""Cells are atypical with this much more of them, in logs, than the plainest cells of their type in the query."""


def find_silent_genes(type_means: np.ndarray, names: np.ndarray, chosen: np.ndarray) -> Arrays:
    """The names of the silent genes, from each type's mean share of every gene. The model's `chosen` are left out."""
    silent = type_means.max(axis=0) < SILENT if len(type_means) else np.zeros(len(names), bool)
    silent[chosen] = False
    return {"silent_genes": np.frombuffer("\n".join(names[silent]).encode(), np.uint8)}


def silent_counts(arrays: Arrays, sample: Block, find: Callable[[list[str]], GeneMatch] | None) -> csr_matrix:
    """The counts of a query's cells over the silent genes. It has no columns unless both sides have such genes."""
    names = arrays["silent_genes"].tobytes().decode()
    if names and find is not None and sample.all_genes is not None:
        with suppress(DenotaError):  # too few in common, as with a panel
            return find(names.split("\n")).project(sample.all_genes)
    return sample.counts[:, :0]


def foreign_expression(counts: csr_matrix, totals: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """How far each neighbourhood's highest silent genes stand above both silence and the rest of the query, in logs."""
    shares = group_means(scaled(counts, sizes=totals), groups, groups.max() + 1)
    shares = shares[:, shares.max(axis=0) > SILENT]
    if not shares.shape[1]:
        return np.zeros(len(shares))
    molecule = 1 / np.bincount(groups, totals).astype(np.float32)[:, None]
    at_least = shares - ERRORS_BELOW * np.sqrt(shares * molecule)
    usual = np.quantile(shares, np.float32(BACKGROUND), axis=0) + np.float32(SILENT)
    highest = np.sort(at_least / usual, axis=1)[:, -FOREIGN_GENES:]
    return np.log(highest.clip(min=1)).sum(axis=1) / FOREIGN_GENES
