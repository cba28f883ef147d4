"""Small inputs written in the formats that denota reads, and what comes out of them."""

import gzip
import warnings
from contextlib import contextmanager

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.io import mmwrite
from scipy.sparse import csr_matrix


@contextmanager
def quiet():
    """For making inputs: anndata remarks on repeated names and on zarr's formats."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def dense(cells):
    return cells.take(np.arange(cells.n_cells)).toarray()


def with_genes(names, **columns):
    """Three cells, in which the gene at position `g` has `g + 1` counts."""
    counts = csr_matrix(np.tile(np.arange(1, len(names) + 1, dtype=np.float32), (3, 1)))
    with quiet():
        return AnnData(counts, pd.DataFrame(index=list("abc")), pd.DataFrame(columns, index=names))


def write_triplet(adata, folder, prefix="", *, types=None):
    """Cell Ranger 3's three files."""
    folder.mkdir(parents=True, exist_ok=True)
    with gzip.open(folder / f"{prefix}matrix.mtx.gz", "wb") as file:
        mmwrite(file, adata.X.T.astype(int))
    features = {"id": [f"ENSG9{n:010}" for n in range(adata.n_vars)], "name": adata.var_names}
    features["type"] = "Gene Expression" if types is None else types
    for name, table in {"features": features, "barcodes": {"barcode": adata.obs_names}}.items():
        pd.DataFrame(table).to_csv(folder / f"{prefix}{name}.tsv.gz", sep="\t", header=False, index=False)
    return folder
