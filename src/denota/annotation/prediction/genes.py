"""Where a model's genes are in a study, whose files may each list them differently."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from denota.cells.cells import Cells
from denota.cells.genes.matching import GeneMatch, match_genes


@dataclass(frozen=True, eq=False)
class StudyGenes:
    joined: GeneMatch
    """For the joined files. A gene is found if any file has it."""
    matches: list[GeneMatch]
    """One for each distinct list of genes."""
    files: dict[str, int]
    """Each file's position in `matches`."""

    @classmethod
    def of(
        cls, genes: list[str], files: dict[str, Cells], joined: Cells, *, gene_list: str | None, literal: bool
    ) -> Self:
        firsts: list[Cells] = []
        places = {}
        for name, cells in files.items():
            same = (place for place, first in enumerate(firsts) if _same_genes(cells, first))
            places[name] = next(same, len(firsts))
            firsts += [cells] * (places[name] == len(firsts))
        if len(firsts) == 1:
            match = match_genes(genes, joined, gene_list=gene_list, literal=literal)
            return cls(match, [match], places)
        matches = [match_genes(genes, cells, gene_list=gene_list, literal=literal) for cells in firsts]
        # Two files may spell one gene differently, and then both of the joined columns count towards it.
        targets = pd.concat(pd.Series(it.target, cells.gene_names) for it, cells in zip(matches, firsts, strict=True))
        target = targets.groupby(level=0).max().reindex(joined.gene_names, fill_value=-1).to_numpy(np.int32)
        table = matches[0].table
        for other in matches[1:]:
            table = table.where(table["how"] != "missing", other.table)
        return cls(GeneMatch(target, table), matches, places)

    def table(self) -> pd.DataFrame:
        """What became of each model gene. With several files, `missing_in` names those that lack it."""
        if len(self.files) == 1:
            return self.joined.table
        lacking = ~np.array([self.matches[place].found for place in self.files.values()]).T
        names = np.array(list(self.files))
        return self.joined.table.assign(missing_in=[", ".join(names[row]) for row in lacking])


def _same_genes(first: Cells, second: Cells) -> bool:
    return first.gene_column == second.gene_column and first.var.equals(second.var)
