"""Labels, donors and clusters as text, however they were typed."""

import re
import unicodedata
from typing import Any

import numpy as np
import pandas as pd

# What a missing value turns into on its way through `astype(str)` or a spreadsheet. "NA" is not among them: it is
# also the name of a kind of neuron.
_MISSING = {"", "nan", "NaN", "<NA>", "#N/A"}
_INVISIBLE = dict.fromkeys([0x200B, 0xFEFF])
_NUMBER = re.compile(r"-?\d+([.,]\d+)?([eE][-+]?\d+)?")


def as_groups(values: Any) -> pd.Categorical:
    """Groups with text names in natural order. `3.0` is `3`, stray spaces do not count, and every category occurs."""
    codes, distinct = pd.factorize(pd.Series(values))
    names = [as_text(value) for value in distinct]
    categories = pd.Index(sorted(set(names) - _MISSING, key=natural_order), dtype=object)
    return pd.Categorical.from_codes(np.append(categories.get_indexer(names), -1)[codes], categories)


def groups_from_text(texts: list[str]) -> pd.Categorical:
    """Groups from a table's fields. Among whole numbers, `3.0` is `3` and NA is missing."""
    numbers = {text: float(text.replace(",", ".")) for text in set(texts) if _NUMBER.fullmatch(text)}
    if numbers and set(texts) - numbers.keys() <= {"", "NA"} and all(map(float.is_integer, numbers.values())):
        return as_groups([numbers.get(text, np.nan) for text in texts])
    return as_groups(texts)


def as_text(value: object) -> str:
    """One name, in the one spelling that its look-alikes share."""
    if isinstance(value, bytes):
        value = value.decode()
    if isinstance(value, float | np.floating) and float(value).is_integer():
        value = int(value)
    return " ".join(unicodedata.normalize("NFC", str(value)).translate(_INVISIBLE).split())


def as_number_name(text: str) -> str:
    """A number that names something, such as a field of view: `2` for `2.0` and `2E+00`. Other text stays."""
    return as_text(float(text.replace(",", "."))) if not text.isdecimal() and _NUMBER.fullmatch(text) else text


def natural_order(name: str) -> tuple[list[str], str]:
    """A key that sorts as a reader would: 2 before 10, and whatever the case."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name.lower())], name
