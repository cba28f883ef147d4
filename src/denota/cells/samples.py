"""A data set's samples: finding them, and joining several files as one data set."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from denota.cells.cells import Cells
from denota.cells.genes.coverage import with_missing_samples
from denota.cells.genes.species import is_mouse
from denota.cells.groups import as_groups
from denota.cells.matrix import move_columns, stack
from denota.cells.names import GENE_ID, heading_key, share, spread
from denota.cells.scale import CLOSENESS
from denota.errors import DenotaError, listing

# From the library to the individual: the narrowest unit shares the most of its batch effect.
_UNITS = "sample|biosample|origident|library|channel|batch|specimen|donor|patient|individual|subject|participant|animal"
_SAMPLE_HEADING = re.compile(rf"({_UNITS})(?:id|name|number|no|uuid|key)?")
SMALLEST_MEAN_SAMPLE = 5
"""Cells. Plate-based studies call each cell a sample, and a column of smaller groups is taken for that."""
FILES_TOLD_APART = 3
"""Of more files than this, the decisions are given as a summary."""
_NUMBER = re.compile(r"(?<![\w.'])(\d+(?:,\d{3})*)(?![\w']|\.\d)")


@dataclass(frozen=True, eq=False)
class Samples:
    """The sample of each cell. A data set without samples is the one sample `all`."""

    groups: pd.Categorical
    column: str | None = None
    """The column of `obs` that names them, if there are any."""
    decisions: tuple[str, ...] = ()

    @property
    def codes(self) -> np.ndarray:
        return self.groups.codes.astype(np.intp)

    @property
    def names(self) -> list[str]:
        return self.groups.categories.tolist()

    def __len__(self) -> int:
        return len(self.groups.categories)


def find_samples(cells: Cells, column: str | Literal[False] | None = None, *, parameter: str = "sample") -> Samples:
    """The samples in `column`, or else the files, or else those in a column that plainly names samples.

    `False` and `"none"` mean that there are none. `parameter` is the caller's name for `column`, for messages.
    """
    whole = Samples(pd.Categorical.from_codes(np.zeros(cells.n_cells, np.int8), ["all"]))
    if column is False or (isinstance(column, str) and column.lower() == "none" and column not in cells.obs):
        return whole
    if column is not None:
        return Samples(_filled(cells.column(column, parameter)), column)
    found = "sample" if cells.joined else _sample_column(cells.obs)
    if found is None:
        return whole
    groups = _filled(cells.obs[found].array if cells.joined else as_groups(cells.obs[found]))
    origin = "the files" if cells.joined else f"the column {found!r}"
    line = (
        f"{cells.name}: {len(groups.categories):,} samples, taken from {origin}. "
        f"Name another column with `{parameter}=`, or pass `{parameter}='none'`."
    )
    return Samples(groups, found, (line,))


def _sample_column(obs: pd.DataFrame) -> str | None:
    """Judged by headings, so that a column of types or clusters is never taken, and no label is looked at."""
    units = {name: match[1] for name in obs if (match := _SAMPLE_HEADING.fullmatch(heading_key(name)))}
    for name in sorted(units, key=lambda name: _UNITS.split("|").index(units[name])):
        groups = as_groups(obs[name])
        if 1 < len(groups.categories) <= len(obs) / SMALLEST_MEAN_SAMPLE and groups.isna().mean() < 0.5:
            return name
    return None


def _filled(groups: pd.Categorical) -> pd.Categorical:
    """With the cells that have no sample as one more."""
    if groups.isna().any():
        groups = groups.set_categories(groups.categories.union(["(none)"], sort=False)).fillna("(none)")
    return groups.remove_unused_categories()


@dataclass(frozen=True, eq=False)
class _Stacked:
    """The samples' counts one below the other, over the union of their genes."""

    parts: list[Cells]
    targets: list[np.ndarray]
    shape: tuple[int, int]

    def rows(self, index: np.ndarray) -> csr_matrix:
        starts = np.cumsum([0, *(part.n_cells for part in self.parts)])
        pieces = np.split(index, np.searchsorted(index, starts[1:-1]))
        return stack(
            [
                move_columns(part.take(piece - start), target, self.shape[1])
                for part, target, piece, start in zip(self.parts, self.targets, pieces, starts, strict=False)
                if len(piece)
            ]
        )


def concatenate(samples: dict[str, Cells], name: str) -> Cells:
    """One data set with a `sample` column. Barcodes stay as they are, so two samples may share one."""
    given = parts = list(samples.values())
    if len(parts) == 1:
        return parts[0]
    if len({part.gene_column for part in parts}) > 1:
        parts = [replace(part, var=part.var.set_axis(part.gene_names), gene_column=None) for part in parts]
    var, targets, partial = _union_of_genes(parts)
    obs = pd.concat([part.obs for part in parts]).rename(columns={"sample": "sample_in_file"})
    sizes = [part.n_cells for part in parts]
    obs.insert(0, "sample", pd.Categorical.from_codes(np.repeat(np.arange(len(parts)), sizes), list(samples)))
    bare = [replace(part, obs=part.obs[[]]) for part in parts]
    matrix = _Stacked(bare, targets, (len(obs), len(var)))
    least = min(parts, key=lambda part: (CLOSENESS.index(part.values), part.scale == "counts"))
    line = f"{name}: joined {len(parts)} samples ({listing(samples)}), named in the column 'sample'."
    if "sample_in_file" in obs:
        line += " The files' own column of that name is now 'sample_in_file'."
    var = with_missing_samples(var, samples, targets)
    if partial:
        line += f" {partial:,} genes are not in all of them, and are zero where they are missing."
    decisions = summarised((line for part in parts for line in part.decisions), [part.name for part in parts])
    joined = Cells(name, matrix, obs, var, least.scale, least.values, (*decisions, line), parts=tuple(given))
    return replace(joined, gene_column=parts[0].gene_column, options=parts[0].options)


def gene_positions(cells: Cells) -> list[np.ndarray]:
    """For each of the `parts` of a joined data set, where its genes are among the joined ones."""
    return cells.matrix.targets if isinstance(cells.matrix, _Stacked) else [np.arange(cells.n_genes)]


def summarised(lines: Iterable[str], names: Collection[str]) -> list[str]:
    """Lines that begin with the `names` of many files, as one for each thing that they say. Numbers become ranges."""
    if len(names) <= FILES_TOLD_APART:
        return list(lines)
    known, others = set(names), []
    kinds: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
    for line in lines:
        starts = (line[: colon.start()] for colon in re.finditer(": ", line))
        if (name := next(filter(known.__contains__, starts), None)) is None:
            others.append(line)
        else:
            text = line[len(name) + 2 :]
            # A line that names other files differs for each sample, and is known by its first words.
            kind = text.split()[:2] if text.startswith(("passed over", "holds the same")) else _NUMBER.split(text)[::2]
            kinds[tuple(kind)][name] = text
    return [_summary(texts, len(known)) for texts in kinds.values()] + others


def _summary(texts: dict[str, str], total: int) -> str:
    name, first = next(iter(texts.items()))
    if len(texts) == 1:
        return f"{name}: {first}"
    pieces = [_NUMBER.split(text) for text in texts.values()]
    if any(other[::2] != pieces[0][::2] for other in pieces):
        return f"{name}, and likewise {len(texts) - 1:,} other files: {first}"
    words = []
    for at, column in enumerate(zip(*pieces, strict=True)):
        least, *more = sorted(set(column), key=lambda number: int(number.replace(",", "")) if at % 2 else 0)
        words.append(f"{least} to {more[-1]}" if more else least)
    files = f"All {total:,} files" if len(texts) == total else f"{len(texts):,} files ({listing(texts, 2)})"
    return f"{files}: {''.join(words)}"


def _union_of_genes(parts: list[Cells]) -> tuple[pd.DataFrame, list[np.ndarray], int]:
    """The genes of all parts, each part's places among them, and how many of them some part lacks."""
    # A study's files mostly have one list of genes, and the work is done once for each list.
    kinds: dict[tuple[str, ...], int] = {}
    codes = [kinds.setdefault(tuple(part.gene_names.to_numpy(object)), len(kinds)) for part in parts]
    distinct = [parts[codes.index(code)] for code in range(len(kinds))]
    styles = [_style(part) for part in distinct]
    if len(set(styles)) > 1:
        odd = distinct[[style == styles[0] for style in styles].index(False)]
        raise DenotaError(
            f"The samples name their genes in different ways, so they cannot be joined: {parts[0].name} has "
            f"{listing(parts[0].gene_names, 3)}; {odd.name} has {listing(odd.gene_names, 3)}."
        )
    places, _ = pd.factorize(np.concatenate([_numbered(part.gene_names) for part in distinct]))
    var = pd.concat([part.var for part in distinct])[~pd.Index(places).duplicated()]
    targets = np.split(places.astype(np.int32), np.cumsum([part.n_genes for part in distinct])[:-1])
    return var, [targets[code] for code in codes], int((np.bincount(places) < len(distinct)).sum())


def _style(cells: Cells) -> tuple[bool, bool]:
    names = spread(cells.gene_names)
    return share(GENE_ID, names) > 0.8, is_mouse(names)


def _numbered(names: pd.Index) -> np.ndarray:
    """Each repeated name with the number of times that it came before, so that repeated symbols pair up in order."""
    keys, seen = names.to_numpy(object, copy=True), Counter[str]()
    for at in np.flatnonzero(names.duplicated()):
        seen[keys[at]] += 1
        keys[at] += f"\n{seen[keys[at]]}"
    return keys
