"""PyDESeq2 on the pseudobulks of an .h5ad, type by type and paired. Prints the seconds that its tests took."""

import sys
import time
import warnings

import anndata
from pydeseq2.dds import DeseqDataSet
from pydeseq2.ds import DeseqStats

warnings.simplefilter("ignore")
bulks = anndata.read_h5ad(sys.argv[1])
started = time.perf_counter()
for label, genes in bulks.uns["genes"].items():
    own = bulks[bulks.obs["label"] == label, genes]
    facts = own.obs[["sample", "condition"]].astype(str)
    design = "~sample + condition" if facts["sample"].duplicated().sum() >= 2 else "~condition"
    model = DeseqDataSet(counts=own.to_df().astype(int), metadata=facts, design=design, quiet=True, n_cpus=2)
    model.deseq2()
    DeseqStats(model, contrast=["condition", "stim", "ctrl"], quiet=True, n_cpus=2).summary()
print(time.perf_counter() - started)
