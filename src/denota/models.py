"""Models that need no training: the built-in `general`, and those that CellTypist publishes.

`available` and `get` are the only parts of denota that use the network. `denota.load` opens a model by its name.
"""

import warnings
from pathlib import Path

import pandas as pd

from denota.annotation.sources import general, published
from denota.errors import DenotaWarning

__all__ = ["available", "get"]


def available() -> pd.DataFrame:
    """A row for each model by `name`: whether it is `on_disk`, and its `details`.

    If the server cannot be reached there is a warning, and the list is the last one fetched.
    """
    try:
        index = published.fetch_index()
    except published.UnreachableError as error:
        warnings.warn(f"{error} Only the models known already are listed.", DenotaWarning, stacklevel=2)
        index = published.cached_index()
    fetched = published.on_disk()
    details = {general.NAME: general.DESCRIPTION} | {model.name: model.details for model in index}
    names = pd.Index([*details, *(name for name in fetched if name not in details)], name="name")
    columns = {"on_disk": names.isin([general.NAME, *fetched]), "details": [details.get(name, "") for name in names]}
    return pd.DataFrame(columns, names)


def get(name: str, *, force: bool = False) -> Path:
    """Fetch a published model into the cache, unless it is there already or `force` is set, and give its file."""
    if name == general.NAME:
        return general.PATH
    fetched = published.on_disk()
    known = None if force else published.find(name, list(fetched))
    return published.fetch(name) if known is None else fetched[known]
