"""Cut the bundled example from the pancreas data of Baron et al. 2016 (GSE84133).

python scripts/make_example.py baron_human.h5ad src/denota/data/baron_pancreas.h5ad

Cells are drawn at random within each donor, and genes by how often and how highly they are detected.
No label guides the cut.
"""

import sys

import anndata
import numpy as np

CELLS = {"human1": 750, "human2": 200, "human3": 250, "human4": 150}
GENES = 4200

full, rng = anndata.read_h5ad(sys.argv[1]), np.random.default_rng(0)
rows = np.sort(
    np.concatenate(
        [rng.choice(np.flatnonzero(full.obs["batch"] == donor), size, False) for donor, size in CELLS.items()]
    )
)
# Weighing a gene by its largest count too keeps the markers of rare types.
counts = full.X[rows]
weight = np.sqrt(counts.getnnz(axis=0)) * counts.max(axis=0).toarray().ravel()
genes = np.sort(np.argsort(-weight, kind="stable")[:GENES])
obs = full.obs.iloc[rows][["cell_type", "batch"]].rename(columns={"batch": "donor"})
example = anndata.AnnData(counts[:, genes].toarray().astype(np.uint16), obs=obs, var=full.var.iloc[genes][[]])
example.uns["source"] = "Baron et al. 2016, Cell Systems 3:346-360 (GEO GSE84133), with the authors' labels."
example.write_h5ad(sys.argv[2], compression="gzip", compression_opts=9)
