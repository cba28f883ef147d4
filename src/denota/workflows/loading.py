"""Opening a saved model of any kind."""

from os import PathLike
from typing import TYPE_CHECKING

from denota.annotation.annotator import Annotator
from denota.annotation.sources.finding import read_saved

if TYPE_CHECKING:
    from denota.denoising.denoiser import Denoiser


def load(path: str | PathLike[str], *, device: str = "auto", progress: bool = False) -> "Annotator | Denoiser":
    """Open a saved `Annotator` or `Denoiser`, or a CellTypist `.pkl` model. No code from the file is run.

    `path` may also be `"general"`, the built-in model, or the name of one that `denota.models.get` has fetched.
    """
    saved = read_saved(path)
    if saved.kind == "denoiser":
        from denota.denoising.denoiser import Denoiser

        return Denoiser.restore(saved, device=device, progress=progress)
    return Annotator.restore(saved, device=device, progress=progress)
