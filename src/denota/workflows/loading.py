"""Opening a saved model of any kind."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from denota.annotation.annotator import Annotator
from denota.annotation.methods.celltypist.model_file import read_celltypist
from denota.annotation.sources import general, published
from denota.errors import DenotaError, listing
from denota.model.file import SavedModel, model_format

if TYPE_CHECKING:
    from denota.denoising.denoiser import Denoiser


def load(path: str | PathLike[str], *, device: str = "auto", progress: bool = False) -> "Annotator | Denoiser":
    """Open a saved `Annotator` or `Denoiser`, or a CellTypist `.pkl` model. No code from the file is run.

    `path` may also be `"general"`, the built-in model, or the name of one that `denota.models.get` has fetched.
    """
    path = model_path(path)
    saved = read_celltypist(path) if model_format(path) == "celltypist" else SavedModel.read(path)
    if saved.kind == "denoiser":
        from denota.denoising.denoiser import Denoiser

        return Denoiser.restore(saved, device=device, progress=progress)
    return Annotator.restore(saved, device=device, progress=progress)


def model_path(name: str | PathLike[str]) -> Path:
    """The file that `name` means. A file of that name comes first. Nothing is fetched."""
    path = Path(name).expanduser()
    if path.is_file() or len(path.parts) != 1:
        return path
    known = published.on_disk() | {general.NAME: general.PATH}
    if (found := published.find(path.name, list(known))) is None:
        raise DenotaError(
            f"There is no model file {path}, and the models on disk are {listing(known, 10)}. If it is a published "
            f"one, fetch it first: denota models get {path.name.removesuffix('.pkl')}"
        )
    return known[found]
