"""Finding a data set's cells in another list of barcodes."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from denota.cells.cells import Cells
from denota.cells.spelling import folded

_SUFFIX = re.compile(r"(?<=\D)\.\d+$")


def find_cells(barcodes: list[str], cells: Cells) -> tuple[np.ndarray, int]:
    """Each cell's first row among `barcodes`, which may have the cell's sample before or after them."""
    first = np.flatnonzero(~pd.Index(barcodes).duplicated())
    distinct, own = [barcodes[row] for row in first], cells.obs.index.tolist()
    found, respelled = join_barcodes(own, distinct)
    if "sample" in cells.obs and (found < 0).any():
        for form in ("{0}_{1}", "{1}_{0}"):
            other = join_barcodes(list(map(form.format, cells.obs["sample"], own)), distinct)
            found, respelled = max((found, respelled), other, key=lambda join: (join[0] >= 0).sum())
    samples = cells.obs.groupby("sample", observed=True).indices if "sample" in cells.obs else {"": np.arange(len(own))}
    if poor := [rows for rows in samples.values() if (found[rows] < 0).mean() > 0.5]:
        given = _parts(distinct)
        if (
            given.dropna()["affix"].nunique() == 1
        ):  # the list is of one sample, and says by its number that it is another
            given = given[~given["affix"].str.fullmatch(r"([-.]\d+)?")]
        for rows in poor:
            if (again := _by_affix(_parts([own[row] for row in rows])["core"], given)) is not None:
                respelled += int(((again >= 0) & (again != found[rows])).sum())
                found[rows] = again
    return np.append(first, -1)[found], respelled


def _parts(barcodes: list[str]) -> pd.DataFrame:
    """Each barcode's bases, and what is written around them. Those without bases are left out of any join."""
    parts = pd.Series(barcodes, dtype=object).str.extract(r"^(.*?)([ACGT]{12,})(.*)$")
    return pd.DataFrame({"core": parts[1], "affix": (parts[0] + parts[2]).fillna("")})


def _by_affix(cores: pd.Series, given: pd.DataFrame) -> np.ndarray | None:
    """The rows of one sample's cells in a list of several samples', each of which has a prefix or suffix of its own.

    Two runs share a few barcodes by chance, so the right sample is the one that shares far more than any other.
    """
    shared = given["affix"][given["core"].isin(cores.dropna())].value_counts()
    if not len(shared) or shared.iloc[0] < 5 * max(1, shared.iloc[1:2].sum()):
        return None
    sample = given[given["affix"] == shared.index[0]]
    if shared.iloc[0] < min(len(sample), len(cores)) / 2:
        return None
    return np.append(sample.index, -1)[_unique_matches(cores.fillna("").tolist(), sample["core"].tolist())]


def join_barcodes(cells: Sequence[str], given: Sequence[str]) -> tuple[np.ndarray, int]:
    """For each of `cells` its position in `given`, or -1; and how many were spelled another way there.

    R's `.1` matches `-1`, and a missing suffix matches any, but `-1` never matches `-2`. Under each rule, a barcode
    that is not the only one of its kind on both sides stays unmatched.
    """
    found = _unique_matches(cells, given)
    exact = int((found >= 0).sum())
    if exact < min(len(cells), len(given)):
        left, right = [folded(name.strip()) for name in cells], [folded(name.strip()) for name in given]
        bare_left, bare_right = ([_SUFFIX.sub("", name) for name in names] for names in (left, right))
        for keys in [(left, right), (bare_left, right), (left, bare_right)]:
            more = _unique_matches(*keys)
            new = (found < 0) & ~np.isin(more, found)
            found[new] = more[new]
    return found, int((found >= 0).sum()) - exact


def _unique_matches(cells: Sequence[str], given: Sequence[str]) -> np.ndarray:
    left, right = pd.Index(cells, dtype=object), pd.Index(given, dtype=object)
    single = np.flatnonzero(~right.duplicated(keep=False))
    return np.where(left.duplicated(keep=False), -1, np.append(single, -1)[right[single].get_indexer(left)])
