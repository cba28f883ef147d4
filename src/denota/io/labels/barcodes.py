"""Finding a data set's cells in another list of barcodes."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from denota.cells.cells import Cells
from denota.cells.genes.spelling import folded

BEYOND_CHANCE = 0.2
"""Two 10x runs share less than this of their barcodes."""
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
    if respelled or (found < 0).any():
        samples = cells.obs["sample"].astype(str).to_numpy() if "sample" in cells.obs else ""
        mended = _by_affix(_split(own).assign(sample=samples), _split(distinct), found)
        found, respelled = mended, min(respelled + int((mended != found).sum()), int((mended >= 0).sum()))
    return np.append(first, -1)[found], respelled


def _split(barcodes: list[str]) -> pd.DataFrame:
    """Each barcode's bases (`core`) and what is written around them (`affix`). Both are missing without bases."""
    parts = pd.Series(barcodes, dtype=object).str.extract(r"^(.*?)([ACGT]{12,})(.*)$")
    return pd.DataFrame({"core": parts[1], "affix": parts[0] + parts[2]})


def _by_affix(own: pd.DataFrame, given: pd.DataFrame, found: np.ndarray) -> np.ndarray:
    """The join `found`, mended for a list of several samples, each of which has a prefix or suffix of its own.

    Two runs share a few barcodes by chance, so a sample's cells take rows only from affixes that share far more.
    """
    sizes, mended = given["affix"].value_counts(), found.copy()
    # A list of one sample that differs from the data only by its number is of another lane.
    unnumbered = given if len(sizes) > 1 else given[~given["affix"].fillna("").str.fullmatch(r"([-.]\d+)?")]
    for rows in own.groupby(["sample", "affix"]).indices.values():
        cores, joined = own["core"].iloc[rows], given["affix"].reindex(found[rows])
        by_core = unnumbered["affix"][unnumbered["core"].isin(cores)]
        if affixes := _sharing(joined, sizes, len(rows)) or _sharing(by_core, sizes, len(rows)):
            offered = given[given["affix"].isin(affixes)]
            again = np.append(offered.index, -1)[_unique_matches(cores.tolist(), offered["core"].tolist())]
            mended[rows] = np.where(joined.isin(affixes), found[rows], again)
    # Plates share their barcodes, so a row that two cells want stays with the one that it names, if either.
    return np.where(pd.Index(mended).duplicated(keep=False) & (mended != found), -1, mended)


def _sharing(matches: pd.Series, sizes: pd.Series, cells: int) -> list[str]:
    """The affixes that have more `matches` among so many `cells` than chance would give."""
    counts = matches.value_counts()
    if not len(counts) or counts.iloc[0] < max(5, BEYOND_CHANCE * min(cells, sizes[counts.index[0]])):
        return []
    shares = counts / sizes[counts.index]
    return list(shares.index[shares >= BEYOND_CHANCE * shares.iloc[0]])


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
