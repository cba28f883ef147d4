"""scanpy's principal components, then Harmony: `python integrate_harmony.py COUNTS.h5ad OUT.npz`.

Variable genes are chosen within each batch of `obs["unit"]`, and are not standardised, which suits Harmony best.
Without batches there are only the components.
"""

import sys

import harmonypy
import numpy as np
import scanpy

adata = scanpy.read_h5ad(sys.argv[1])
batch = "unit" if "unit" in adata.obs else None
scanpy.pp.filter_genes(adata, min_cells=3)
scanpy.pp.normalize_total(adata, target_sum=1e4)
scanpy.pp.log1p(adata)
if adata.n_vars > 2000:
    scanpy.pp.highly_variable_genes(adata, n_top_genes=2000, batch_key=batch, subset=True)
scanpy.pp.pca(adata, 30)
spaces = {"scanpy": adata.obsm["X_pca"]}
if batch:
    corrected = np.asarray(harmonypy.run_harmony(spaces["scanpy"], adata.obs, batch).Z_corr)
    spaces["harmony"] = corrected if len(corrected) == adata.n_obs else corrected.T  # its versions differ
np.savez(sys.argv[2], **spaces)
