"""Log expression and its z-scores, as the published methods take them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from scipy.sparse import csr_matrix

from denota.cells.arithmetic import gene_moments, log_scaled, scaled
from denota.errors import DenotaError
from denota.model.file import Arrays
from denota.nn.dense import Rows

TOTAL = 10_000
Z_SCORES = "Counts are scaled to 10,000 a cell, log1p-transformed, and z-scored with the training cells' moments."


def gene_shares(counts: csr_matrix) -> np.ndarray:
    """Each gene's share of the average cell."""
    means = gene_moments(scaled(counts, 1))[0]
    if not means.any():
        raise DenotaError("The labelled cells have no counts at all.")
    return means / means.sum()


def found_share(arrays: Arrays, found: np.ndarray | bool) -> float:
    """How much of the average reference cell lies in the genes `found`, by the `gene_shares` stored as `share`."""
    return float((arrays["share"] * found).sum())


def log_expression(counts: csr_matrix, share_found: float = 1.0) -> csr_matrix:
    """log1p of counts per 10,000. Where genes are missing, the others sum to their `share_found` of the reference."""
    return log_scaled(counts, TOTAL * share_found)


@dataclass(frozen=True, eq=False)
class ZScores:
    """Standardises log expression with the moments of the training cells."""

    mean: np.ndarray
    inverse_sd: np.ndarray
    """Zero for a gene that is missing or constant, which thus stands at its mean."""
    share_found: float = 1.0

    @classmethod
    def restore(cls, arrays: Arrays, found: np.ndarray | bool = True) -> Self:
        """From what `fit_z_scores` stored, for data that has the genes `found`."""
        return cls(arrays["mean"], arrays["inverse_sd"] * found, found_share(arrays, found))

    def __call__(self, counts: csr_matrix) -> np.ndarray:
        """Dense (cells, genes): give it a few cells at a time."""
        values = log_expression(counts, self.share_found).toarray()
        values -= self.mean
        values *= self.inverse_sd
        return values

    def rows(self, counts: csr_matrix, device: torch.device) -> Rows:
        return lambda rows: torch.from_numpy(self(counts[rows.cpu().numpy()])).to(device)


def fit_z_scores(counts: csr_matrix) -> tuple[np.ndarray, Arrays]:
    """The genes that the training cells express, and the arrays of their `ZScores`."""
    share = gene_shares(counts)
    genes = np.flatnonzero(share)
    mean, sd = (moment[genes] for moment in gene_moments(log_expression(counts)))
    inverse_sd = np.divide(1, sd, out=np.zeros_like(sd), where=sd > 1e-5)
    return genes, {"mean": mean.astype("f4"), "inverse_sd": inverse_sd.astype("f4"), "share": share[genes]}
