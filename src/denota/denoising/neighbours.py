"""Plain neighbour averaging, the baseline that a denoiser has to beat."""

import numpy as np
import torch
from scipy.sparse import csr_matrix

from denota.denoising.summaries import cell_totals, scale_cells, variable_genes

NEIGHBOURS, COMPONENTS, GENES = 30, 30, 2000


def nearest_cells(counts: csr_matrix, cells: np.ndarray, seed: int) -> np.ndarray:
    """The neighbours (cells, k) of `cells`, themselves included, in principal components of log-normalised counts."""
    depths = np.maximum(cell_totals(counts), 1e-6)
    logged = scale_cells(counts[:, variable_genes(counts, GENES)], np.median(depths) / depths).log1p()
    scores = torch.from_numpy(_principal_components(logged, np.random.default_rng(seed)))
    k = min(NEIGHBOURS, len(scores))
    return torch.cat([torch.cdist(part, scores).topk(k, largest=False)[1] for part in scores[cells].split(512)]).numpy()


def neighbour_means(values: csr_matrix, nearest: np.ndarray, entries: csr_matrix) -> np.ndarray:
    """The mean of `values` over each cell's neighbours, only at the stored positions of `entries`."""
    by_gene = values.T.tocsr()
    wanted = csr_matrix((np.arange(entries.nnz), entries.indices, entries.indptr), shape=entries.shape).T.tocsr()
    means = np.empty(entries.nnz, np.float32)
    for start in range(0, by_gene.shape[0], 256):
        dense, part = by_gene[start : start + 256].toarray(), wanted[start : start + 256].tocoo()
        means[part.data] = dense.take(nearest[part.col] + part.row[:, None] * dense.shape[1]).mean(axis=1)
    return means


def _principal_components(values: csr_matrix, rng: np.random.Generator) -> np.ndarray:
    """Scores (cells, components) by randomised subspace iteration, centring without making `values` dense."""
    centre = np.asarray(values.mean(axis=0)).ravel()
    axes = rng.standard_normal((values.shape[1], COMPONENTS), np.float32)
    for _ in range(3):
        axes = np.linalg.qr(values.T @ (values @ axes - centre @ axes))[0]
    return values @ axes - centre @ axes
