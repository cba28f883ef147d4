"""CellTypist and actinn-jax, for the peers' own environment. Each runs as its documentation says.

python annotators.py PEER transfer DATA              scores and seconds for each task of the transfer suite, as JSON
python annotators.py PEER train REFERENCE MODEL [--fastest]
python annotators.py PEER annotate QUERY MODEL OUT.csv
"""

import json
import logging
import sys
import time
from pathlib import Path

import anndata
import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))
import suite


class CellTypist:
    def __init__(self):
        import celltypist
        import scanpy

        self.celltypist, self.scanpy = celltypist, scanpy

    def _logged(self, adata):
        self.scanpy.pp.normalize_total(adata, target_sum=1e4)
        self.scanpy.pp.log1p(adata)
        return adata

    def fit(self, reference, fastest=False):
        # Its options for large data. Centring would make the matrix dense, which 24 GB do not hold.
        options = {"use_SGD": True, "mini_batch": True, "with_mean": False} if fastest else {}
        return self.celltypist.train(self._logged(reference), "cell_type", check_expression=False, n_jobs=-1, **options)

    def predict(self, model, query):
        return self.celltypist.annotate(self._logged(query), model).predicted_labels["predicted_labels"]

    def save(self, model, path):
        model.write(path)

    def load(self, path):
        return self.celltypist.Model.load(str(Path(path).resolve()))


class ActinnJax:
    def __init__(self):
        import actinn_jax

        self.actinn = actinn_jax

    def fit(self, reference, fastest=False):
        return self.actinn.train_reference(reference, "cell_type", print_cost=False)

    def predict(self, model, query):
        return model.predict_frame(query)[0]["celltype"]

    def save(self, model, path):
        model.save(path)

    def load(self, path):
        return self.actinn.ReferenceModel.load(path)


def transfer(peer, data):
    for names in suite.tasks(data)["transfer"]:
        reference, query = suite.shared_genes(*(suite.load(data, name) for name in names))
        started = time.perf_counter()
        called = peer.predict(peer.fit(reference), suite.unlabelled(query))
        yield {"seconds": time.perf_counter() - started, "called": np.asarray(called, str).tolist()}


if __name__ == "__main__":
    logging.disable(logging.INFO)
    name, job, *paths = sys.argv[1:]
    peer = {"celltypist": CellTypist, "actinn-jax": ActinnJax}[name]()
    if job == "transfer":
        print(json.dumps(list(transfer(peer, Path(paths[0])))))
    elif job == "train":
        peer.save(peer.fit(anndata.read_h5ad(paths[0]), "--fastest" in paths), paths[1])
    else:
        peer.predict(peer.load(paths[1]), anndata.read_h5ad(paths[0])).to_csv(paths[2])
