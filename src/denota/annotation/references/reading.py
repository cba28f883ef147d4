"""Opening each reference with its labels, levels, ontology terms and batches."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from denota.annotation.types.ontology import current_term
from denota.annotation.types.tree import Tree, majorities, tree_from_levels
from denota.cells.cells import Cells
from denota.cells.genomes import of_other_genome
from denota.cells.groups import as_groups
from denota.cells.samples import find_samples
from denota.errors import DenotaError, listing
from denota.io.labels.reading import Labels, LabelSource, label_files, read_labels
from denota.io.reading import Data, open_cells
from denota.io.sheet import Sheet, join_shared_sheet

References = Data | Sequence[Data] | Mapping[str, Data]
TERM_COLUMN = "cell_type_ontology_term_id"


@dataclass(frozen=True, eq=False)
class LabelledReference:
    """The labelled cells of one data set, in its authors' own names."""

    name: str
    cells: Cells
    labels: pd.Categorical
    tree: Tree
    batches: pd.Categorical | None
    """Each cell's value of `batch=`. Two references have a name in common only if the sheet gave it to both."""
    samples: np.ndarray
    """The batches, or else the samples that a column plainly names. Labels are only compared within one."""
    decisions: list[str]
    warnings: list[str]


def read_references(
    references: References,
    labels: LabelSource | Sequence[LabelSource],
    *,
    levels: str | Sequence[str] | None,
    batch: str | None,
    sheet: Sheet | None,
    label_column: str | None,
    keep_unknown: bool,
) -> list[LabelledReference]:
    """`labels` is one source for all references, or one for each. A level or `batch` need only be in one of them."""
    joined = join_shared_sheet(_open(references), sheet, batch)
    opened = {name: it.cells for name, it in joined.items()}
    levels = [levels] if isinstance(levels, str) else list(levels or ())
    sources = _each_ones_labels(labels, len(opened), listed=isinstance(references, list | tuple | Mapping))
    for column, parameter in [*((level, "levels") for level in levels), *([] if batch is None else [(batch, "batch")])]:
        may_be_in_table = parameter == "levels" and any(map(_is_file, sources))
        if not may_be_in_table and not any(isinstance(column, str) and column in it.obs for it in opened.values()):
            next(iter(opened.values())).column(column, parameter)
    read: list[LabelledReference] = []
    for (name, cells), source in zip(opened.items(), sources, strict=True):
        in_table = _is_file(source) and str(source) not in cells.obs
        picked = label_column if in_table or not any(map(_is_file, sources)) else None
        finest = read_labels(source, cells, column=picked, keep_unknown=keep_unknown)
        coarser = {}
        for level in levels:
            if level in cells.obs:
                coarser[level] = read_labels(level, cells, parameter="levels", keep_unknown=keep_unknown).values
            elif in_table and not any(level in other.obs for other in opened.values()) and not read:
                coarser[level] = read_labels(source, cells, column=level, keep_unknown=keep_unknown).values
        origin = "the sheet" if batch in joined[name].columns else name
        read.append(_labelled(name, cells, finest, coarser, batch if batch in cells.obs else None, origin))
    return read


def _is_file(source: object) -> bool:
    return isinstance(source, str | PathLike) and bool(label_files(str(source)))


def _open(references: References) -> dict[str, Cells]:
    if isinstance(references, Mapping):
        opened = {str(name): open_cells(data) for name, data in references.items()}
    else:
        cells = [open_cells(data) for data in (references if isinstance(references, list | tuple) else [references])]
        names = [Path(one.name).name for one in cells]
        if len(set(names)) < len(names):
            names = [f"reference {number}" for number in range(1, len(cells) + 1)]
        opened = dict(zip(names, cells, strict=True))
    if not opened:
        raise DenotaError("Give at least one reference.")
    return opened


def _each_ones_labels(labels: LabelSource | Sequence[LabelSource], count: int, *, listed: bool) -> list[LabelSource]:
    if not listed or not isinstance(labels, list | tuple):
        return [labels] * count
    if len(labels) not in (1, count):
        raise DenotaError(
            f"`labels=` has {len(labels):,} entries for {count} references. Give one for all, or one for each."
        )
    return list(labels) * (count // len(labels))


def _labelled(
    name: str, cells: Cells, finest: Labels, coarser: dict[str, pd.Categorical], batch: str | None, origin: str
) -> LabelledReference:
    """`origin` is whatever named the batches."""
    labels, decisions = finest.values, [*cells.decisions, *finest.decisions]
    _check_are_types(labels)
    tree, warnings = tree_from_levels(coarser | {"the labels": labels}, cells.name)
    for level in reversed(coarser.values()):  # a cell that has only a class is labelled with that
        if (lacking := labels.isna() & ~level.isna()).any():
            labels = as_groups(np.where(lacking, np.asarray(level, object), np.asarray(labels, object)))
    if TERM_COLUMN in cells.obs:
        terms = majorities(labels, as_groups(cells.obs[TERM_COLUMN]))[0]
        tree.terms = {label: term for label, given in terms.items() if (term := current_term(given))}
    if alike := list(labels.categories[labels.categories.str.casefold().duplicated(keep=False)]):
        decisions.append(f"Labels that differ only in case are taken as different types: {listing(alike, 6)}.")
    labelled = np.flatnonzero(labels.codes >= 0)
    if left_out := cells.n_cells - len(labelled):
        decisions.append(f"{cells.name}: left out {left_out:,} cells that have no label.")
    if (foreign := of_other_genome(cells)[labelled]).any():
        warnings.append(f"{cells.name}: left out {foreign.sum():,} cells with most of their counts in another genome.")
        labelled = labelled[~foreign]
    if len(labelled) < cells.n_cells:
        cells, labels = cells.subset(labelled), labels[labelled].remove_unused_categories()
    found = find_samples(cells, batch, parameter="batch")
    batches = None if batch is None else found.groups.rename_categories(lambda value: f"{origin}: {value}")
    return LabelledReference(name, cells, labels, tree, batches, found.codes, decisions, warnings)


def _check_are_types(labels: pd.Categorical) -> None:
    types, labelled = labels.categories, int((labels.codes >= 0).sum())
    if len(types) > max(50, labelled / 2):
        raise DenotaError(
            f"The labels name {len(types):,} types among {labelled:,} cells, such as {listing(types, 3)}, so they "
            "are not cell types. Choose another column."
        )
