"""`Study`: a query as the user gave it, opened and checked once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Literal, Self

import pandas as pd

from denota.cells.cells import Cells
from denota.cells.samples import Samples, concatenate, find_samples
from denota.io.labels.reading import LabelSource, read_labels
from denota.io.reading import Data, open_cells, open_named, open_samples
from denota.io.sheet import Sheet, join_sheet
from denota.options import ReadOptions

Queries = Data | Sequence[Data] | Mapping[str, Data]
SampleColumn = str | Literal[False] | None


@dataclass(frozen=True, eq=False)
class Study:
    files: dict[str, Cells]
    cells: Cells
    """All of them, joined, with the sheet's columns."""
    samples: Samples
    shown: list[str]
    """The columns of `obs` that the table of cells repeats."""
    from_sheet: list[str]
    """The columns of `obs` that the sheet gave or renamed."""
    clusters: pd.Categorical | Literal["auto"] | None = None
    groupby: str | None = None
    groups: pd.Categorical | None = None

    @classmethod
    def of(
        cls,
        files: dict[str, Cells],
        *,
        sample: SampleColumn = None,
        sheet: Sheet | None = None,
        clusters: LabelSource | None = None,
        groupby: str | None = None,
    ) -> Self:
        joined = join_sheet(concatenate(files, "the query"), sheet, sample)
        cells, samples = joined.cells, find_samples(joined.cells, sample)
        voters: pd.Categorical | Literal["auto"] | None = None
        if isinstance(clusters, str) and clusters == "auto" and clusters not in cells.obs:
            voters = "auto"
        elif clusters is not None:
            voters = read_labels(clusters, cells, parameter="clusters").values
        groups = samples.groups if len(samples) > 1 else None
        if groupby is not None:
            groups = cells.column(groupby, "groupby")
        # With several files the column `sample` names those, so other samples go by their own heading.
        own_heading = samples.column if cells.joined else None
        shown = [name for name in dict.fromkeys([own_heading, *joined.columns, groupby]) if name is not None]
        from_sheet = [name for it in joined.columns for name in (f"{it}_in_file", it) if name in cells.obs]
        groupby = groupby or (None if groups is None else samples.column)
        return cls(files, cells, samples, shown, from_sheet, voters, groupby, groups)

    @property
    def decisions(self) -> list[str]:
        return [*self.cells.decisions, *self.samples.decisions]


def open_files(query: Queries, genes: Sequence[str], options: ReadOptions | None = None) -> dict[str, Cells]:
    """Each data set of a query, by name. A model's `genes` help to tell a table's orientation."""
    if isinstance(query, list | tuple) and not all(isinstance(data, str | PathLike) for data in query):
        query = {str(number): data for number, data in enumerate(query)}
    if isinstance(query, Mapping):
        return open_named(query, options, genes=genes)
    if isinstance(query, str | PathLike | list | tuple):
        return open_samples([query] if isinstance(query, str | PathLike) else query, options, genes=genes)
    return {"query": open_cells(query, options, genes=genes)}
