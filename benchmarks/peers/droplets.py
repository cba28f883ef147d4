"""Scrublet or DecontX as a whole job: `python droplets.py scrublet|decontx COUNTS.h5ad OUT.npz`.

The last line printed is its own time, without imports and files.
"""

import sys
import time

import numpy as np
import scanpy
from scipy.sparse import csr_matrix, save_npz

peer, counts, output = sys.argv[1:]
adata = scanpy.read_h5ad(counts)
start = time.perf_counter()
if peer == "scrublet":
    # The approximate search has to be compiled first, and fails in scanpy 1.11 with the newest pynndescent.
    scanpy.pp.scrublet(adata, use_approx_neighbors=False)
    np.savez(output, scores=adata.obs["doublet_score"].to_numpy(), calls=adata.obs["predicted_doublet"].to_numpy(bool))
else:
    from pydecontx import decontx

    logged = adata.copy()
    scanpy.pp.normalize_total(logged, target_sum=1e4)
    scanpy.pp.log1p(logged)
    scanpy.pp.highly_variable_genes(logged, n_top_genes=2000, subset=True)
    scanpy.pp.pca(logged, 30)
    scanpy.pp.neighbors(logged)
    scanpy.tl.leiden(logged, flavor="igraph", n_iterations=2)
    decontx(adata, z=logged.obs["leiden"].to_numpy(), compute_umap=False, verbose=False)
    save_npz(output, csr_matrix(adata.layers["decontX_counts"]))
print(time.perf_counter() - start)
