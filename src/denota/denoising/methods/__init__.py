"""The table of denoising methods. Each is imported only when it is asked for."""

from denota.denoising.contract import Method
from denota.model.registry import Registry

METHODS = Registry[Method](
    "denoising", __name__, {"denota": "default.method", "poisson-ae": "poisson_ae", "dca": "dca"}
)
