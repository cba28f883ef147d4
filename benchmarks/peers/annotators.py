"""The annotators that run in Python. Each runs as its documentation says, and imports only what it needs.

python annotators.py PEER serve                      the tasks of exchange.py
python annotators.py PEER train REFERENCE MODEL [--fastest]
python annotators.py PEER annotate QUERY MODEL OUT.csv
"""

import logging
import sys
import warnings
from pathlib import Path

import anndata
import exchange
import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

REFUSED_UNDER = 0.7  # the usual threshold for rejection, as in Abdelaal et al. 2019


def logged(adata):
    """log1p of counts per 10,000, in place."""
    adata.X = normalize(adata.X, "l1", copy=False)
    adata.X.data = np.log1p(1e4 * adata.X.data)
    return adata


def most_probable(probabilities):
    top = probabilities.max(axis=1)
    return {"best_guess": probabilities.idxmax(axis=1), "confidence": top, "novelty": 1 - top}


class Logistic:
    def fit(self, reference):
        return LogisticRegression().fit(logged(reference).X, reference.obs["cell_type"])

    def predict(self, model, query):
        labels = most_probable(pd.DataFrame(model.predict_proba(logged(query).X), columns=model.classes_))
        return labels | {"label": labels["best_guess"].mask(labels["confidence"] < REFUSED_UNDER, "Unknown")}


class Svm:
    def fit(self, reference):
        return LinearSVC(random_state=0).fit(logged(reference).X, reference.obs["cell_type"])

    def predict(self, model, query):
        return {"best_guess": model.predict(logged(query).X)}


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
        return most_probable(self.celltypist.annotate(self._logged(query), model).probability_matrix)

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
        return {"best_guess": model.predict_frame(query)[0]["celltype"]}

    def save(self, model, path):
        model.save(path)

    def load(self, path):
        return self.actinn.ReferenceModel.load(path)


PEERS = {"logistic": Logistic, "svm": Svm, "celltypist": CellTypist, "actinn-jax": ActinnJax}

if __name__ == "__main__":
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    name, job, *paths = sys.argv[1:]
    peer = PEERS[name]()
    if job == "serve":
        exchange.serve(peer)
    elif job == "train":
        peer.save(peer.fit(anndata.read_h5ad(paths[0]), "--fastest" in paths), paths[1])
    else:
        labels = peer.predict(peer.load(paths[1]), anndata.read_h5ad(paths[0]))
        labels["best_guess"].rename("predicted_labels").to_csv(paths[2])
