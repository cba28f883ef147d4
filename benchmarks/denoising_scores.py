"""The scores of a denoiser, which is any function from an AnnData of counts to an array of the same shape."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from anndata import AnnData
from scipy.sparse import csr_matrix
from scipy.stats import spearmanr
from suite import load

Denoise = Callable[[AnnData], np.ndarray]

# Data sets that are not in the suite, to show whether the method fits only that.
OTHERS = ("zheng_sorted", "tm_10x_limb_muscle", "zeisel_1000g", "rnamix_sortseq")
PROTEINS = {
    "CD3": "CD3E", "CD4": "CD4", "CD8a": "CD8A", "CD14": "CD14", "CD19": "CD19", "CD25": "IL2RA", "CD127": "IL7R",
    "PD-1": "PDCD1", "TIGIT": "TIGIT",
}  # fmt: skip


def thin(adata: AnnData, fraction: float) -> tuple[AnnData, csr_matrix]:
    """A binomial draw of the counts and the rest of them, over the genes that the draw leaves expressed."""
    kept = csr_matrix(adata.X, dtype=np.float32, copy=True)
    kept.data[:] = np.random.default_rng(0).binomial(kept.data.astype(int), fraction)
    kept.eliminate_zeros()
    genes = kept.getnnz(axis=0) > 0
    return AnnData(kept[:, genes], adata.obs[[]], adata.var[genes]), (adata.X - kept)[:, genes]


def logged(values: np.ndarray) -> np.ndarray:
    return np.log1p(1e4 * values / values.sum(axis=1, keepdims=True))


def bits(denoise: Denoise, data: Path, name: str) -> float:
    """The gain over the pooled profile on a held-out tenth of the molecules."""
    given, held_out = thin(load(data, name), 0.9)
    means, entries = denoise(given), held_out.tocoo()
    pooled = np.ravel(given.X.sum(axis=0, dtype=float))
    ratios = means[entries.row, entries.col] / means.sum(axis=1)[entries.row] / (pooled / pooled.sum())[entries.col]
    return float(np.average(np.log2(0.99 * ratios + 0.01), weights=entries.data))


def protein_agreement(denoise: Denoise, data: Path) -> float:
    adata = load(data, "cite_malt")
    proteins = np.log1p(adata.obsm["protein"])
    proteins = proteins.sub(proteins.mean(axis=1), axis=0)
    genes = adata.X.getnnz(axis=0) > 0
    values, names = logged(denoise(AnnData(adata.X[:, genes], adata.obs[[]], adata.var[genes]))), adata.var_names[genes]
    pairs = [(values[:, names.get_loc(gene)], proteins[protein]) for protein, gene in PROTEINS.items()]
    return float(np.mean([spearmanr(*pair).statistic for pair in pairs]))


def mixture_error(denoise: Denoise, data: Path, name: str = "rnamix_celseq2") -> float:
    """Thinned wells of known RNA mixtures, against other wells of the same mixture."""
    adata = load(data, name)
    given, _ = thin(adata[::2].copy(), 0.1)
    others, mixtures = adata[1::2, given.var_names], adata.obs["cell_type"].to_numpy()
    truth = (mixtures[::2, None] == mixtures[1::2]).astype(float) @ others.X
    return float(np.mean((logged(denoise(given)) - logged(truth)) ** 2))


def leaks(denoise: Denoise, data: Path) -> dict[str, float]:
    """The denoised mean of a marker outside its type, over the observed mean."""
    adata = load(data, "pbmc3k")
    means, ratios = denoise(AnnData(adata.X, adata.obs[[]], adata.var)), {}
    for gene, home in {"PPBP": "Platelet", "MS4A1": "B"}.items():
        outside, column = (adata.obs["cell_type"] != home).to_numpy(), adata.var_names.get_loc(gene)
        ratios[f"{gene} outside {home}"] = float(means[outside, column].mean() / adata.X[outside, column].mean())
    return ratios
