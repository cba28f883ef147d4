"""From a data set and its labels to the `Reference` that a method trains on."""

import numpy as np
import pandas as pd

from denota.annotation.contract import Reference
from denota.cells.cells import Cells
from denota.cells.genes.matching import GeneMatch, gene_list_id, match_genes, own_genes
from denota.errors import DenotaError, listing
from denota.io.labels.reading import Labels


def make_reference(
    cells: Cells, labels: Labels, batch: str | None, query: Cells | None
) -> tuple[Reference, list[str], list[str]]:
    """The labelled cells, the names of their genes, and the decisions made. With a `query`, only its genes count."""
    types, labelled = list(labels.values.categories), np.flatnonzero(labels.values.codes >= 0)
    if len(types) < 2:
        raise DenotaError(f"A reference needs at least two types, and {cells.name} has only {listing(types)}.")
    if len(types) > max(50, len(labelled) / 2):
        raise DenotaError(
            f"The labels name {len(types):,} types among {len(labelled):,} cells, such as {listing(types, 3)}, so they "
            "are not cell types. Choose another column."
        )
    names, match = own_genes(cells)
    decisions = [*cells.decisions, *labels.decisions, *match.decisions]
    if alike := list(pd.Index(types)[pd.Index(types).str.casefold().duplicated(keep=False)]):
        decisions.append(f"Labels that differ only in case are taken as different types: {listing(alike, 6)}.")
    if left_out := cells.n_cells - len(labelled):
        decisions.append(f"{cells.name}: left out {left_out:,} cells that have no label.")
    if query is not None and not (shared := match_genes(names, query, gene_list=gene_list_id(cells)).found).all():
        decisions.append(
            f"{cells.name}: training on the {shared.sum():,} of its {len(names):,} genes that the query has."
        )
        places = np.append(np.where(shared, shared.cumsum() - 1, -1), -1)
        match = GeneMatch(places[match.target], match.table[shared])
        names = match.table["gene"].tolist()
    batches = None
    if batch is not None:
        batches = np.unique(cells.column(batch, "batch").codes[labelled], return_inverse=True)[1]
    kept = cells if len(labelled) == cells.n_cells else cells.subset(labelled)
    return Reference(kept, match, types, labels.values.codes[labelled].astype(np.int64), batches), names, decisions
