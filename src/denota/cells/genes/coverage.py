"""Which samples of a joined data set have measured which genes. It is kept in `var`, so a saved copy has it too."""

import json
from collections.abc import Sequence
from itertools import compress

import numpy as np
import pandas as pd

from denota.cells.cells import Cells
from denota.cells.groups import as_groups

COLUMN = "denota_missing_in"
"""For each gene, the samples whose files lack it, as a JSON list."""
SAMPLE_COLUMNS = ("sample", "sample_in_file")
"""The columns of `obs` that name those samples: the second does once a joined copy has been joined to more files."""


def with_missing_samples(var: pd.DataFrame, parts: dict[str, Cells], positions: Sequence[np.ndarray]) -> pd.DataFrame:
    """The joined `var`, with `COLUMN` if any of the `parts`, whose genes are at `positions`, lacks a gene."""
    var, lacking = var.drop(columns=COLUMN, errors="ignore"), dict[str, np.ndarray]()
    for (name, part), own in zip(parts.items(), positions, strict=True):
        if len(own) < len(var):
            lacking.setdefault(name, np.zeros(len(var), bool))[np.delete(np.arange(len(var)), own)] = True
        for inner, genes in zip(*_read(part.var), strict=True):
            lacking.setdefault(inner, np.zeros(len(var), bool))[own[genes]] = True
    if not lacking:
        return var
    by_gene, quoted = np.column_stack(list(lacking.values())), list(map(json.dumps, lacking))
    codes, patterns = pd.factorize(np.array([row.tobytes() for row in by_gene], object))
    lists = [f"[{', '.join(compress(quoted, pattern))}]" for pattern in patterns]
    return var.assign(**{COLUMN: pd.Categorical.from_codes(codes, lists)})


def measured_genes(cells: Cells, group_of_cell: np.ndarray, n_groups: int) -> np.ndarray | None:
    """Whether the files of all a group's cells have each gene (groups, genes), or None if every group has every gene.

    A cell of no group has -1.
    """
    samples, lacking = _read(cells.var)
    if not len(samples):
        return None
    measured = np.ones((n_groups, cells.n_genes), bool)
    for column in cells.obs.columns.intersection(SAMPLE_COLUMNS):
        names = as_groups(cells.obs[column])
        sample_of_cell = np.append(samples.get_indexer(names.categories), -1)[names.codes]
        affected = (sample_of_cell >= 0) & (group_of_cell >= 0)
        for pair in np.unique(group_of_cell[affected].astype(int) * len(samples) + sample_of_cell[affected]):
            group, sample = divmod(pair, len(samples))
            measured[group] &= ~lacking[sample]
    return None if measured.all() else measured


def _read(var: pd.DataFrame) -> tuple[pd.Index, np.ndarray]:
    """The samples that `COLUMN` names, and whether each lacks each gene."""
    if COLUMN not in var:
        return pd.Index([]), np.zeros((0, len(var)), bool)
    list_of_gene, texts = pd.factorize(var[COLUMN].astype(object).fillna("[]"))
    places: dict[str, int] = {}
    lists = [[places.setdefault(name, len(places)) for name in json.loads(text)] for text in texts]
    lacking = np.zeros((len(lists), len(places)), bool)
    for row, listed in zip(lacking, lists, strict=True):
        row[listed] = True
    return pd.Index(list(places)), lacking[list_of_gene].T
