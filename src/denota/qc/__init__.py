"""Quality control of droplets: empty ones, doublets and ambient RNA."""

import sys
from types import ModuleType

from denota.qc.pipeline import qc
from denota.qc.summary import by_sample

__all__ = ["by_sample", "qc"]


class _CallablePackage(ModuleType):
    """Importing a package binds its name in its parent, so `denota.qc(data)` can only be a call of this package."""

    __call__ = staticmethod(qc)


sys.modules[__name__].__class__ = _CallablePackage
# For `help(denota.qc)` and `inspect.signature`.
__doc__, __wrapped__ = str(qc.__doc__), qc
