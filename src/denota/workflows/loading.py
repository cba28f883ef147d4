"""Opening a saved model of any kind."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from denota.annotation.annotator import Annotator
from denota.annotation.methods.celltypist.model_file import read_celltypist
from denota.model.file import SavedModel, model_format

if TYPE_CHECKING:
    from denota.denoising.denoiser import Denoiser


def load(path: str | PathLike[str], *, device: str = "auto", progress: bool = False) -> "Annotator | Denoiser":
    """Open a saved `Annotator` or `Denoiser`, or a CellTypist `.pkl` model. No code from the file is run."""
    path = Path(path).expanduser()
    saved = read_celltypist(path) if model_format(path) == "celltypist" else SavedModel.read(path)
    if saved.kind == "denoiser":
        from denota.denoising.denoiser import Denoiser

        return Denoiser.restore(saved, device=device, progress=progress)
    return Annotator.restore(saved, device=device, progress=progress)
