"""The annotators that run in Python. Each runs as its documentation says, and imports only what it needs.

python annotators.py PEER serve                      the tasks of exchange.py
python annotators.py PEER train REFERENCE MODEL [--fastest]
python annotators.py PEER annotate QUERY MODEL OUT.csv
"""

import logging
import sys
import warnings
from importlib import import_module
from pathlib import Path

import anndata
import exchange
import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

REFUSED_UNDER = 0.7  # the usual threshold for rejection, as in Abdelaal et al. 2019
SCTYPE_REFUSED_UNDER = 0.25  # its tutorial's: a cluster's summed score is under a quarter of its cells
VOTING_COMPONENTS = 50  # CellTypist cannot cluster fewer genes than this, and so cannot vote
VARIABLE_GENES = 2000


def logged(adata):
    """log1p of counts per 10,000, in place."""
    adata.X = normalize(adata.X, "l1", copy=False)
    values = adata.X.data if issparse(adata.X) else adata.X
    values *= 1e4
    np.log1p(values, out=values)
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
        self.celltypist = import_module("celltypist")

    def fit(self, reference, fastest=False):
        # Its options for large data. Centring would make the matrix dense, which 24 GB do not hold.
        options = {"use_SGD": True, "mini_batch": True, "with_mean": False} if fastest else {}
        return self.celltypist.train(logged(reference), "cell_type", check_expression=False, n_jobs=-1, **options)

    def predict(self, model, query):
        result = self.celltypist.annotate(logged(query), model)
        # The best guess is from the decision scores, since its probabilities can tie at 1.
        return most_probable(result.probability_matrix) | {"best_guess": result.predicted_labels["predicted_labels"]}

    def save(self, model, path):
        model.write(path)

    def load(self, path):
        return self.celltypist.Model.load(str(Path(path).resolve()))


class CellTypistVoted(CellTypist):
    def predict(self, model, query):
        if query.n_vars <= VOTING_COMPONENTS:
            return super().predict(model, query)
        labels = self.celltypist.annotate(logged(query), model, majority_voting=True).predicted_labels
        return {"best_guess": labels["majority_voting"]}


class ActinnJax:
    def __init__(self):
        self.actinn = import_module("actinn_jax")

    def fit(self, reference, fastest=False):
        return self.actinn.train_reference(reference, "cell_type", print_cost=False)

    def predict(self, model, query):
        return {"best_guess": model.predict_frame(query)[0]["celltype"]}

    def save(self, model, path):
        model.save(path)

    def load(self, path):
        return self.actinn.ReferenceModel.load(path)


class ActinnJaxBundled(ActinnJax):
    """The human model that it ships. It takes Ensembl IDs, and its labels are Cell Ontology IDs."""

    def load(self, name):
        return self.actinn.bundled_reference(name)

    def predict(self, model, query):
        try:
            return {"best_guess": super().predict(model, query)["best_guess"].map(model.class_to_cl)}
        except ValueError as refusal:  # too few of its genes are in the query
            print(refusal, file=sys.stderr)
            return {"best_guess": ["Unknown"] * query.n_obs}


class Scanvi:
    """It trains on the reference and the unlabelled query together, as two batches, with its tutorial's network."""

    def __init__(self):
        self.scvi, self.scanpy = import_module("scvi"), import_module("scanpy")

    def fit(self, reference):
        return reference

    def predict(self, reference, query):
        query.obs["cell_type"] = "Unknown"
        both = anndata.concat([reference, query], label="batch", index_unique="-")
        if both.n_vars > VARIABLE_GENES:
            self.scanpy.pp.highly_variable_genes(
                both, n_top_genes=VARIABLE_GENES, flavor="seurat_v3", batch_key="batch", subset=True
            )
        self.scvi.settings.seed = 0
        self.scvi.model.SCVI.setup_anndata(both, batch_key="batch")
        unsupervised = self.scvi.model.SCVI(both, n_layers=2, n_latent=30)
        unsupervised.train(100, enable_progress_bar=False)
        model = self.scvi.model.SCANVI.from_scvi_model(unsupervised, "Unknown", labels_key="cell_type")
        model.train(20, enable_progress_bar=False)
        return most_probable(model.predict(soft=True)[reference.n_obs :])


class ScType:
    """The rule of Ianevski et al. 2022 on Leiden clusters. The reference has a row for each type: 1 for its markers."""

    def __init__(self):
        self.scanpy = import_module("scanpy")

    def fit(self, reference):
        markers = reference.to_df().set_axis(reference.obs["cell_type"])
        markers = markers.loc[:, markers.any()]
        specificity = (len(markers) - markers.sum()) / (len(markers) - 1)
        return (markers * specificity).div(np.sqrt(markers.sum(axis=1)), axis=0)

    def predict(self, weights, query):
        scores = self.scanpy.pp.scale(logged(query)[:, weights.columns].X.toarray()) @ weights.T
        by_cluster = scores.groupby(self._clusters(query)).transform("mean")
        best = by_cluster.idxmax(axis=1)
        return {"best_guess": best, "label": best.mask(by_cluster.max(axis=1) < SCTYPE_REFUSED_UNDER, "Unknown")}

    def _clusters(self, query):
        if query.n_vars > VARIABLE_GENES:
            self.scanpy.pp.highly_variable_genes(query, n_top_genes=VARIABLE_GENES, subset=True)
        self.scanpy.pp.scale(query, max_value=10)
        self.scanpy.pp.pca(query, min(30, query.n_vars - 1))
        self.scanpy.pp.neighbors(query)
        self.scanpy.tl.leiden(query, flavor="igraph", n_iterations=2)
        return query.obs["leiden"].to_numpy()


PEERS = {
    "logistic": Logistic,
    "svm": Svm,
    "celltypist": CellTypist,
    "celltypist-voted": CellTypistVoted,
    "actinn-jax": ActinnJax,
    "actinn-jax-bundled": ActinnJaxBundled,
    "scanvi": Scanvi,
    "sctype": ScType,
}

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
