"""MAGIC or scVI as a whole job: `python denoisers.py magic|scvi COUNTS.h5ad OUT.h5ad`.

The last line printed is its own time, without imports and files.
"""

import sys
import time
from importlib import import_module

import anndata
import numpy as np


def with_magic(magic, adata):
    """The graph is built on square roots of counts per 10,000, as its authors advise. The diffusion is applied to the
    unrooted values, which predicts held-out molecules far better and takes as long."""
    scaled = adata.X.multiply(1e4 / np.maximum(adata.X.sum(axis=1), 1)).tocsr()
    operator = magic.MAGIC(random_state=0, verbose=0, n_jobs=-1).fit(scaled.sqrt()).diff_op
    values = scaled.toarray()
    for _ in range(3):
        values = operator @ values
    return values


def with_scvi(scvi, adata):
    """The default model on all genes, with early stopping."""
    scvi.settings.seed = 0
    scvi.model.SCVI.setup_anndata(adata)
    model = scvi.model.SCVI(adata)
    model.train(early_stopping=True, enable_progress_bar=False)
    return model.get_normalized_expression(library_size=1e4, return_numpy=True)


peer, counts, output = sys.argv[1:]
library, adata = import_module(peer), anndata.read_h5ad(counts)
start = time.perf_counter()
values = {"magic": with_magic, "scvi": with_scvi}[peer](library, adata)
seconds = time.perf_counter() - start
adata.layers["denoised"] = values.astype(np.float32)
adata.write_h5ad(output)
print(seconds)
