"""The table of annotation methods. Each is imported only when it is asked for."""

from importlib import import_module

from denota.annotation.contract import Method
from denota.errors import DenotaError

METHODS = {
    "denota": "default",
    "lider": "lider",
    "logistic": "logistic",
    "pca-mlp": "pca_mlp",
    "actinn": "actinn",
    "singlecellnet": "singlecellnet",
    "moana": "moana",
}
# These only predict, from a model that another program trained.
IMPORTED = {"celltypist": "celltypist"}


def get_method(name: str) -> Method:
    module = (METHODS | IMPORTED).get(name)
    if module is None:
        raise DenotaError(f"There is no annotation method {name!r}. Choose from {', '.join(METHODS)}.")
    return import_module(f"{__name__}.{module}").METHOD
