"""The types to compare, and what the annotation says of each cell."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from denota.cells.cells import Cells
from denota.cells.groups import as_groups
from denota.errors import DenotaError, listing
from denota.io.labels.reading import LabelSource, label_candidates, label_files, read_labels

LEFT_OUT = ("doublet", "low_counts")


@dataclass(frozen=True, eq=False)
class CellTypes:
    labels: pd.Categorical
    """Missing for a cell that takes no part."""
    ok: np.ndarray | None
    """Whether each cell's status is ok, where cells have one."""
    guesses: pd.Categorical | None
    """Each cell's nearest type among `labels`, whatever its status."""
    decisions: list[str]

    @classmethod
    def read(cls, cells: Cells, source: LabelSource | None, column: str | None, level: str | None) -> Self:
        """From `source`, or else from the columns that `annotate` wrote."""
        decisions = []
        if source is None:
            source = _annotated_column(cells, level)
            decisions.append(f"The types are those of the column {source!r} (`labels=`).")
        elif level is not None:
            raise DenotaError("`level=` picks a level of denota's own labels, so it does not go with `labels=`.")
        is_file = not isinstance(source, pd.Series) and str(source) not in cells.obs and label_files(str(source))
        statuses, guesses = (
            _of_file(source, cells, name) if is_file else _of_obs(source, cells, name)
            for name in ("status", "best_guess")
        )
        if is_file and statuses is not None and guesses is not None:  # a cells.csv
            column = column or "label"
        given = read_labels(source, cells, column=column)
        labels = given.values
        decisions += given.decisions
        if unlabelled := int(labels.isna().sum()):
            decisions.append(f"Cells without a label are left out: {unlabelled:,}.")
        if statuses is None or ("ok" not in statuses.categories and guesses is None):
            return cls(labels, None, None, decisions)
        if (left_out := statuses.isin(LEFT_OUT)).any():
            counts = ", ".join(f"{(statuses == status).sum():,} {status}" for status in LEFT_OUT if status in statuses)
            decisions.append(f"Cells are left out for their status: {counts}.")
        ok = np.asarray(statuses == "ok")
        kept = pd.Categorical.from_codes(np.where(left_out, -1, labels.codes), labels.categories)
        kept = kept.remove_unused_categories()
        return cls(kept, ok, None if guesses is None else _as_labels(guesses, kept, ok), decisions)


def _annotated_column(cells: Cells, level: str | None) -> str:
    name = "denota_label" if level is None else f"denota_label_{level}"
    if name in cells.obs:
        return name
    if "denota_label" in cells.obs:
        levels = [str(other)[len("denota_label_") :] for other in cells.obs if str(other).startswith("denota_label_")]
        raise DenotaError(f"`level=`: {cells.name} has no level {level!r}. It has: {listing(levels)}.")
    raise DenotaError(
        f"{cells.name} has not been annotated. Give the annotated.h5ad of `denota annotate`, or name the types with "
        f"`labels=`. Columns that could hold them: {listing(label_candidates(cells), 30)}."
    )


def _of_obs(source: LabelSource, cells: Cells, name: str) -> pd.Categorical | None:
    """A column of the annotation that `source` is part of, or else of the one under the default key."""
    own = source.partition("_label")[0].removesuffix("_best_guess") if isinstance(source, str) else "denota"
    key = own if f"{own}_best_guess" in cells.obs else "denota"
    return as_groups(cells.obs[f"{key}_{name}"]) if f"{key}_{name}" in cells.obs else None


def _of_file(source: LabelSource, cells: Cells, name: str) -> pd.Categorical | None:
    with suppress(DenotaError):  # the file lacks the column, or has a fault that reading its labels reports
        return read_labels(source, cells, column=name).values
    return _of_obs("", cells, name)


def _as_labels(guesses: pd.Categorical, labels: pd.Categorical, ok: np.ndarray) -> pd.Categorical:
    """Each guess as the label that most of its ok cells have, as the labels may be of a coarser level."""
    votes = np.zeros((len(guesses.categories) + 1, len(labels.categories) + 1))
    np.add.at(votes, (guesses.codes[ok], labels.codes[ok]), 1)
    usual = np.where(votes[:, :-1].any(axis=1), votes.argmax(axis=1), -1)[guesses.codes]
    is_moved = ~ok & (usual >= 0) & (usual < len(labels.categories))
    return pd.Categorical.from_codes(np.where(is_moved, usual, labels.codes), labels.categories)
