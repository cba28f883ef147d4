"""Which samples of a joined data set have measured which genes. It is kept in `var`, so a saved copy has it too."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from denota.cells.cells import Cells

COLUMN = "denota_missing_in"
"""For each gene, the samples whose files lack it, as a JSON list."""
MOST_GENE_LISTS = 4
"""A few lists come from different genome annotations or panels. More come from filtering each sample's genes by
expression, and a missing gene is then rightly zero."""


def with_missing_samples(var: pd.DataFrame, samples: Sequence[str], positions: Sequence[np.ndarray]) -> pd.DataFrame:
    """The joined `var`, with `COLUMN` if the samples, whose genes are at `positions`, have a few different lists."""
    var = var.drop(columns=COLUMN, errors="ignore")
    lacking = np.ones((len(samples), len(var)), bool)
    for row, own in zip(lacking, positions, strict=True):
        row[own] = False
    if not 1 < len({row.tobytes() for row in lacking}) <= MOST_GENE_LISTS:
        return var
    patterns, codes = np.unique(lacking.T, axis=0, return_inverse=True)
    lists = [json.dumps(np.array(samples)[pattern].tolist()) for pattern in patterns]
    return var.assign(**{COLUMN: pd.Categorical.from_codes(codes.ravel(), lists)})


@dataclass(frozen=True, eq=False)
class GeneCoverage:
    """Genes in sets that the same groups of cells have measured."""

    set_of_gene: np.ndarray
    measured: np.ndarray
    """(groups, sets)."""

    @classmethod
    def read(cls, cells: Cells, group_of_cell: np.ndarray, n_groups: int) -> Self:
        """A group has measured a gene if the files of all its cells have it. A cell of no group has -1."""
        if COLUMN not in cells.var or "sample" not in cells.obs:
            return cls(np.zeros(cells.n_genes, int), np.ones((n_groups, 1), bool))
        set_of_gene, lists = pd.factorize(cells.var[COLUMN].astype(object).fillna("[]"))
        measured = np.ones((n_groups, len(lists)), bool)
        for code, names in enumerate(lists):
            lacking = cells.obs["sample"].isin(json.loads(names)).to_numpy() & (group_of_cell >= 0)
            measured[group_of_cell[lacking], code] = False
        return cls(set_of_gene, measured)

    @property
    def partial_genes(self) -> int:
        """How many genes some group has not measured."""
        return int((~self.measured[:, self.set_of_gene]).any(axis=0).sum())
