"""`Study`: a query as the user gave it, opened and checked once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Self

import pandas as pd

from denota.cells.cells import Cells
from denota.cells.samples import concatenate
from denota.io.labels.reading import LabelSource, read_labels
from denota.io.reading import Data, open_cells, open_samples
from denota.options import ReadOptions

Queries = Data | Sequence[Data] | Mapping[str, Data]


@dataclass(frozen=True, eq=False)
class Study:
    files: dict[str, Cells]
    cells: Cells
    """All of them, joined."""
    clusters: pd.Categorical | None
    groupby: str | None
    groups: pd.Categorical | None

    @classmethod
    def of(cls, files: dict[str, Cells], clusters: LabelSource | None = None, groupby: str | None = None) -> Self:
        cells = concatenate(files, "the query")
        groupby = groupby or ("sample" if len(files) > 1 else None)
        voters = None if clusters is None else read_labels(clusters, cells, parameter="clusters").values
        return cls(files, cells, voters, groupby, None if groupby is None else cells.column(groupby, "groupby"))


def open_files(query: Queries, genes: Sequence[str], options: ReadOptions | None = None) -> dict[str, Cells]:
    """Each data set of a query, by name. A model's `genes` help to tell a table's orientation."""
    if isinstance(query, list | tuple) and not all(isinstance(data, str | PathLike) for data in query):
        query = {str(number): data for number, data in enumerate(query)}
    if isinstance(query, Mapping):
        return {name: open_cells(data, options, genes=genes) for name, data in query.items()}
    if isinstance(query, str | PathLike | list | tuple):
        return open_samples([query] if isinstance(query, str | PathLike) else query, options, genes=genes)
    return {"query": open_cells(query, options, genes=genes)}
