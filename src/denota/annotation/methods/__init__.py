"""The table of annotation methods. Each is imported only when it is asked for."""

from denota.annotation.contract import Method
from denota.model.registry import Registry

_TRAINABLE = {
    "denota": "default.method",
    "lider": "lider.method",
    "logistic": "baselines.logistic",
    "pca-mlp": "lider.pca_mlp",
    "actinn": "baselines.actinn",
    "singlecellnet": "baselines.singlecellnet",
    "moana": "baselines.moana",
}
# These only predict: from a model that another program trained, or from lists of genes.
_IMPORTED = {"celltypist": "celltypist.method", "markers": "markers.method"}

METHODS = Registry[Method]("annotation", __name__, _TRAINABLE, _IMPORTED)
