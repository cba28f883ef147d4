"""The table of annotation methods. Each is imported only when it is asked for."""

from importlib import import_module

from denota.annotation.contract import Method
from denota.errors import DenotaError

METHODS = {
    "denota": "default.method",
    "lider": "lider.method",
    "logistic": "baselines.logistic",
    "pca-mlp": "lider.pca_mlp",
    "actinn": "baselines.actinn",
    "singlecellnet": "baselines.singlecellnet",
    "moana": "baselines.moana",
}
# These only predict, from a model that another program trained.
IMPORTED = {"celltypist": "celltypist.method"}


def get_method(name: str) -> Method:
    module = (METHODS | IMPORTED).get(name)
    if module is None:
        raise DenotaError(f"There is no annotation method {name!r}. Choose from {', '.join(METHODS)}.")
    return import_module(f"{__name__}.{module}").METHOD
