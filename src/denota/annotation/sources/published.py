"""CellTypist's published models: their index, and a cache of those fetched. Only this module uses the network."""

import json
import os
import re
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from urllib.parse import urljoin, urlsplit

from denota.annotation.methods.celltypist.model_file import MAX_BYTES, read_celltypist
from denota.errors import DenotaError, listing
from denota.io.output.atomic import staging

INDEX_URL = "https://celltypist.cog.sanger.ac.uk/models/models.json"
"""The address and the layout are those that CellTypist 1.7.1 reads. DENOTA_MODELS_URL names a mirror."""
INDEX = "models.json"
TIMEOUT = 30
MAX_INDEX_BYTES = 2**24
_NAME = re.compile(r"\w[\w.+-]*")


class UnreachableError(DenotaError):
    """A download failed."""


@dataclass(frozen=True)
class Published:
    name: str
    url: str
    details: str


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "denota"
    return Path(os.environ.get("DENOTA_CACHE") or default).expanduser()


def on_disk() -> dict[str, Path]:
    """The models that were fetched, by denota or by CellTypist itself."""
    theirs = Path(os.environ.get("CELLTYPIST_FOLDER") or "~/.celltypist").expanduser() / "data" / "models"
    return {path.stem: path for folder in (theirs, cache_folder()) for path in sorted(folder.glob("*.pkl"))}


def find(name: str, names: list[str]) -> str | None:
    """The one of `names` that is meant, with or without `.pkl` and in any letter case."""
    return next((it for it in names if it.casefold() == name.casefold().removesuffix(".pkl")), None)


def fetch_index() -> list[Published]:
    """The server's list, which is kept for `cached_index`."""
    with staging(cache_folder()) as stage:
        _download(_index_url(), stage / INDEX, MAX_INDEX_BYTES)
        return _read_index(stage / INDEX)


def cached_index() -> list[Published]:
    path = cache_folder() / INDEX
    return _read_index(path) if path.is_file() else []


def fetch(name: str) -> Path:
    """Download a model. It enters the cache only once it has been read as one."""
    index = {model.name: model for model in fetch_index()}
    if (known := find(name, list(index))) is None:
        close = get_close_matches(name, list(index))
        hint = f"The nearest are {listing(close)}." if close else "`denota models` lists them."
        raise DenotaError(f"No published model is called {name!r}. {hint}")
    with staging(cache_folder()) as stage:
        _download(index[known].url, stage / f"{known}.pkl", MAX_BYTES)
        try:
            read_celltypist(stage / f"{known}.pkl")
        except DenotaError as error:
            raise DenotaError(str(error).replace(str(stage / f"{known}.pkl"), index[known].url)) from None
    return cache_folder() / f"{known}.pkl"


def _index_url() -> str:
    return os.environ.get("DENOTA_MODELS_URL") or INDEX_URL


def _read_index(path: Path) -> list[Published]:
    try:
        models = [
            Published(
                entry["filename"].removesuffix(".pkl"), urljoin(_index_url(), entry["url"]), str(entry["details"])
            )
            for entry in json.loads(path.read_bytes())["models"]
        ]
    except (ValueError, KeyError, TypeError, AttributeError):
        raise UnreachableError(f"What came from {_index_url()} is not a list of CellTypist models.") from None
    # A name becomes a file's, so it must not lead out of the cache.
    return [model for model in models if _NAME.fullmatch(model.name)]


def _download(url: str, path: Path, limit: int) -> None:
    from http.client import HTTPException
    from urllib.request import urlopen

    if urlsplit(url).scheme not in ("http", "https"):
        raise DenotaError(f"{url} is not a web address, so it is not fetched.")
    with path.open("wb") as file:
        try:
            with urlopen(url, timeout=TIMEOUT) as response:
                expected = response.length or 0
                while max(expected, file.tell()) <= limit and (piece := response.read(2**20)):
                    file.write(piece)
        except (OSError, HTTPException) as error:
            raise UnreachableError(f"Cannot fetch {url}: {getattr(error, 'reason', error)}.") from None
        if max(expected, file.tell()) > limit:
            raise DenotaError(f"{url} is past the limit of {limit:,} bytes.")
        if file.tell() < expected:
            raise UnreachableError(f"Cannot fetch {url}: it broke off after {file.tell():,} of {expected:,} bytes.")
