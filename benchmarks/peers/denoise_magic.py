"""MAGIC as a whole job: `python denoise_magic.py COUNTS.h5ad OUT.h5ad`. The last line printed is its own time.

The graph is built on square roots of counts per 10,000, as its authors advise. The diffusion is applied to the unrooted
values, which predicts held-out molecules far better and takes as long.
"""

import sys
import time

import anndata
import magic
import numpy as np

adata = anndata.read_h5ad(sys.argv[1])
start = time.perf_counter()
scaled = adata.X.multiply(1e4 / np.maximum(adata.X.sum(axis=1), 1)).tocsr()
operator = magic.MAGIC(random_state=0, verbose=0, n_jobs=-1).fit(scaled.sqrt()).diff_op
values = scaled.toarray()
for _ in range(3):
    values = operator @ values
seconds = time.perf_counter() - start
adata.layers["denoised"] = values.astype(np.float32)
adata.write_h5ad(sys.argv[2])
print(seconds)
