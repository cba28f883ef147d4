"""The table of denoising methods. Each is imported only when it is asked for."""

from importlib import import_module

from denota.denoising.contract import Method
from denota.errors import DenotaError

METHODS = {"denota": "default.method", "poisson-ae": "poisson_ae", "dca": "dca"}


def get_method(name: str) -> Method:
    if name not in METHODS:
        raise DenotaError(f"There is no denoising method {name!r}. Choose from {', '.join(METHODS)}.")
    return import_module(f"{__name__}.{METHODS[name]}").METHOD
