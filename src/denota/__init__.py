"""Cell-type annotation and denoising for single-cell RNA-seq."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from denota.errors import DenotaError, DenotaWarning
from denota.version import __version__

if TYPE_CHECKING:
    from denota import models, pl
    from denota.analysis.compare.pipeline import compare
    from denota.analysis.contrast.pipeline import contrast
    from denota.analysis.evaluate.pipeline import evaluate
    from denota.annotation.annotator import Annotator
    from denota.annotation.in_place import annotate
    from denota.denoising.denoiser import Denoiser
    from denota.denoising.in_place import denoise
    from denota.io.reading import read
    from denota.qc.pipeline import qc
    from denota.workflows.loading import load

# Each name is imported on first use, so that `import denota` and `denota --help` load neither torch nor anndata.
_HOMES = {
    "Annotator": "annotation.annotator",
    "Denoiser": "denoising.denoiser",
    "annotate": "annotation.in_place",
    "compare": "analysis.compare.pipeline",
    "contrast": "analysis.contrast.pipeline",
    "denoise": "denoising.in_place",
    "evaluate": "analysis.evaluate.pipeline",
    "load": "workflows.loading",
    "read": "io.reading",
}

__all__ = [
    "Annotator",
    "Denoiser",
    "DenotaError",
    "DenotaWarning",
    "__version__",
    "annotate",
    "compare",
    "contrast",
    "denoise",
    "evaluate",
    "load",
    "models",
    "pl",
    "qc",
    "read",
]


def __getattr__(name: str) -> Any:
    if name in ("models", "pl", "qc"):
        return import_module(f"denota.{name}")
    if name in _HOMES:
        return getattr(import_module(f"denota.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'denota' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
