"""Matrices that hold the same cells, whatever their files are called.

Shared barcodes only raise the question: every plate has the same wells, every Visium slide the same spots, and every
unfiltered run the same droplets. The counts answer it. Two versions of one cell share even their sampling noise, so
each is the other's nearest neighbour, which cells that merely sat in the same well are not.
"""

import re
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from denota.cells.cells import Cells
from denota.errors import DenotaError, listing
from denota.io.folders.names import accession, telling_parts
from denota.io.folders.pipelines import is_unfiltered, version
from denota.io.folders.search import Input

PROBES = 24
"""Cells of each matrix that are looked for in the others."""
FEWEST_SHARED = 8
"""Among fewer cells, each could be the only one of its type, and so find its namesake on another plate."""
SAME_SHARE = 0.85
"""Of the shared cells, those that must be nearest to their namesakes. Versions of one matrix reach 1."""
SKETCH_WIDTH = 512
"""Genes are hashed into this many sums, which blurs a correlation by about 0.04."""


def without_repeats(opened: dict[Input, Cells]) -> dict[Input, Cells]:
    """Without a second copy or the unfiltered form of a sample. Other matrices of the same cells are an error.

    Files that the user plainly means as different samples are joined all the same, with a line on it.
    """
    inputs, kept = list(opened), dict(opened)
    for first, second in ((inputs[a], inputs[b]) for a, b in same_cells(list(opened.values()))):
        if first not in kept or second not in kept:
            continue
        copies = _are_copies(opened[first], opened[second])
        if _are_meant_apart(first, second) or (copies and _are_a_series(first, second)):
            line = f"{second.shown}: holds the same cells as {first.shown}, so they count twice."
            if not any("count twice" in earlier for earlier in kept[second].decisions):
                kept[second] = replace(kept[second], decisions=(*kept[second].decisions, line))
            continue
        best, other = sorted((first, second), key=lambda one: (_is_raw(one), -opened[one].obs.shape[1]))
        if _is_raw(best) == _is_raw(other) and not copies:
            raise DenotaError(
                f"{listing([first.shown, second.shown])} hold the same cells, so they are not two samples. "
                "Give the path of the one to analyse, or, if they are different samples after all, the path of each."
            )
        line = f"{best.shown}: passed over {other.shown}, which holds the same cells."
        kept[best] = replace(kept[best], decisions=(*kept[best].decisions, line))
        del kept[other]
    return kept


def same_cells(parts: list[Cells]) -> list[tuple[int, int]]:
    """The pairs of data sets of which one has mostly the other's cells."""
    if len(parts) < 2:
        return []
    keys = [_barcode_keys(part.obs.index) for part in parts]
    # The lowest hashes are a random choice of cells, and the same one in any file that has those cells.
    own = [np.unique(np.partition(key, min(len(key), 4 * PROBES) - 1)[: 4 * PROBES])[:PROBES] for key in keys]
    probes = pd.Index(np.unique(np.concatenate(own)))
    rows = np.full((len(parts), len(probes)), -1)
    for found, key in zip(rows, keys, strict=True):
        places = probes.get_indexer(key)
        cells = np.flatnonzero(places >= 0)[::-1]
        found[places[cells]] = cells
    asked = [probes.get_indexer(key) for key in own]
    shared = np.array([(rows[:, places] >= 0).sum(axis=1) for places in asked])
    np.fill_diagonal(shared, 0)
    alike = shared >= np.maximum(FEWEST_SHARED, [[len(places) / 2] for places in asked])
    involved = np.flatnonzero(alike.any(axis=0) | alike.any(axis=1)).tolist()
    sketches = {at: _sketch(parts[at], rows[at]) for at in involved}
    return [
        (first, second)
        for first, second in combinations(involved, 2)
        if alike[first, second] or alike[second, first]
        if _find_namesakes(sketches[first], sketches[second], asked[first if alike[first, second] else second])
    ]


def _barcode_keys(barcodes: pd.Index) -> np.ndarray:
    """A hash of each barcode's bases, which tools give other prefixes and suffixes, or else of its whole name."""
    import pyarrow as pa
    import pyarrow.compute as pc

    names = pa.array(barcodes.to_numpy(object), pa.string())
    bases = pc.struct_field(pc.extract_regex(names, "(?P<bases>[ACGT]{12,})"), 0)
    return pd.util.hash_array(pc.coalesce(bases, names).to_numpy(zero_copy_only=False), categorize=False)


def _sketch(cells: Cells, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Short unit vectors of the cells at `rows`, and each row's place among them: -1 if it is absent or empty."""
    index = np.unique(rows[rows >= 0])
    counts = cells.take(index)
    hashes = pd.util.hash_array(cells.gene_names[counts.indices].to_numpy(object), categorize=False)
    values = np.sqrt(counts.data) * np.where(hashes // SKETCH_WIDTH % 2, 1, -1).astype(np.float32)
    columns = (hashes % SKETCH_WIDTH).astype(np.int32)
    vectors = csr_matrix((values, columns, counts.indptr), shape=(len(index), SKETCH_WIDTH)).toarray()
    lengths = np.linalg.norm(vectors, axis=1)
    places = np.searchsorted(index, rows)
    return vectors / np.maximum(lengths, 1e-9)[:, None], np.where((rows >= 0) & (lengths[places] > 0), places, -1)


def _find_namesakes(first: tuple[np.ndarray, ...], second: tuple[np.ndarray, ...], probes: np.ndarray) -> bool:
    """Whether nearly every one of the `probes` in one sketch is nearest to the cell of its name in the other."""
    left, right = first[1][probes], second[1][probes]
    both = (left >= 0) & (right >= 0)
    if (count := both.sum()) < FEWEST_SHARED:
        return False
    nearest = (first[0][left[both]] @ second[0][right[both]].T).argmax(axis=1)
    return np.count_nonzero(nearest == np.arange(count)) >= SAME_SHARE * count


def _are_meant_apart(first: Input, second: Input) -> bool:
    """Whether GEO lists them as two samples, or the user gave each a path of its own that is not the other's twin."""
    numbers = {accession(Path(one.shown)) for one in (first, second)}
    if len(numbers - {None}) == 2:
        return True
    names = [[version(part)[0] for part in telling_parts(Path(one.shown))] for one in (first, second)]
    return first.given != second.given and names[0] != names[1]


def _are_a_series(first: Input, second: Input) -> bool:
    """Whether two paths differ only as samples are numbered or lettered: plate1 and plate2, but not v1 and v2."""
    unnumbered = (
        re.sub(r"(?<![vV\d])\d+|(?<![A-Za-z])[A-Za-z](?![A-Za-z])", "#", one.shown) for one in (first, second)
    )
    return len(set(unnumbered)) == 1


def _is_raw(one: Input) -> bool:
    """Whether its name, or its folder's, marks a matrix of all droplets."""
    path = Path(one.shown)
    names = [path.name, path.parent.name] if path.name.startswith(("matrix.mtx", "count_matrix")) else [path.name]
    return any(map(is_unfiltered, names))


def _are_copies(first: Cells, second: Cells) -> bool:
    if not (first.obs.index.equals(second.obs.index) and first.gene_names.equals(second.gene_names)):
        return False
    index = first.sample(200, seed=0)
    return (first.take(index) != second.take(index)).nnz == 0
