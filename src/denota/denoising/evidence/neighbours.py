"""Plain neighbour averaging, the baseline that a denoiser has to beat."""

import numpy as np
import torch
from scipy.sparse import csr_matrix

from denota.cells.arithmetic import cell_totals, gene_totals, log_scaled, principal_axes
from denota.cells.matrix import spans
from denota.denoising.inputs.variable_genes import variable_genes

NEIGHBOURS, COMPONENTS, GENES = 30, 30, 2000


def nearest_cells(counts: csr_matrix, cells: np.ndarray) -> np.ndarray:
    """The neighbours (cells, k) of `cells`, themselves included, in principal components of log-normalised counts."""
    depths = cell_totals(counts)
    logged = log_scaled(counts[:, variable_genes(counts, GENES)], float(np.median(depths[depths > 0])), depths)
    centre = (gene_totals(logged) / len(depths)).astype(np.float32)
    scores = torch.from_numpy(logged @ principal_axes(logged, COMPONENTS, centre, rounds=3, spare=0))
    k = min(NEIGHBOURS, len(scores))
    return torch.cat([torch.cdist(part, scores).topk(k, largest=False)[1] for part in scores[cells].split(512)]).numpy()


def neighbour_means(values: csr_matrix, nearest: np.ndarray, entries: csr_matrix) -> np.ndarray:
    """The mean of `values` over each cell's neighbours, only at the stored positions of `entries`."""
    by_gene = values.T.tocsr()
    wanted = csr_matrix((np.arange(entries.nnz), entries.indices, entries.indptr), shape=entries.shape).T.tocsr()
    means = np.empty(entries.nnz, np.float32)
    for genes in spans(by_gene.shape[0], 256):
        dense, part = by_gene[genes].toarray(), wanted[genes].tocoo()
        means[part.data] = dense.take(nearest[part.col] + part.row[:, None] * dense.shape[1]).mean(axis=1)
    return means
