"""A saved model of any kind, by its file or its name."""

from os import PathLike
from pathlib import Path

from denota.annotation.methods.celltypist.model_file import read_celltypist
from denota.annotation.sources import general, published
from denota.errors import DenotaError, listing
from denota.model.file import SavedModel, model_format


def read_saved(name: str | PathLike[str]) -> SavedModel:
    path = model_path(name)
    return read_celltypist(path) if model_format(path) == "celltypist" else SavedModel.read(path)


def model_path(name: str | PathLike[str]) -> Path:
    """The file that `name` means. A file of that name comes first. Nothing is fetched."""
    path = Path(name).expanduser()
    if path.is_file() or len(path.parts) != 1 or path.suffix == ".denota":
        return path
    known = published.on_disk() | {general.NAME: general.PATH}
    if (found := published.find(path.name, list(known))) is None:
        raise DenotaError(
            f"There is no model file {path}, and the models on disk are {listing(known, 10)}. If it is a published "
            f"one, fetch it first: denota models get {path.name.removesuffix('.pkl')}"
        )
    return known[found]
