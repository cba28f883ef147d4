"""CellHint on the pairs of references of hierarchy.py: `PYTHONPATH=benchmarks python harmonise_cellhint.py DATA`.

The steps are its tutorial's: variable genes by study, 50 principal components, then `harmonize` with its defaults.
"""

import sys
from pathlib import Path

import anndata
import cellhint
import scanpy
import suite
from hierarchy import PAIRS

matched = []
for *names, _ in PAIRS:
    first, second = suite.shared_genes(*(suite.load(Path(sys.argv[1]), name) for name in names))
    ours, harmonised = set(first.obs["cell_type"]), dict(second.obs[["author_label", "cell_type"]].to_numpy())
    first.obs["label"], second.obs["label"] = first.obs["cell_type"].astype(str), second.obs["author_label"].astype(str)
    both = anndata.concat({"first": first, "second": second}, label="study", index_unique="_")
    scanpy.pp.normalize_total(both, target_sum=1e4)
    scanpy.pp.log1p(both)
    if both.n_vars > 2000:
        scanpy.pp.highly_variable_genes(both, n_top_genes=2000, batch_key="study", subset=True)
    scanpy.pp.scale(both, max_value=10)
    scanpy.pp.pca(both, 50)
    relation = cellhint.harmonize(both, "study", "label").relation
    related = {label: set(relation["first"][relation["second"] == label]) & ours for label in harmonised}
    right = [related[label] == {name} & ours for label, name in harmonised.items()]
    print(f"{names[0]} + {names[1]}: {sum(right)} of {len(right)}")
    matched += right
print(f"Matched rightly: {sum(matched)} of {len(matched)} ({sum(matched) / len(matched):.3f})")
