"""From labelled references to the `Reference` that a method trains on."""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from denota.annotation.contract import Reference
from denota.annotation.prediction import UNKNOWN
from denota.annotation.references.joining import join_references
from denota.annotation.references.reading import LabelledReference
from denota.annotation.types.harmonising import Vocabulary, harmonise
from denota.annotation.types.hierarchy import Hierarchy
from denota.annotation.types.matching import Transfer
from denota.annotation.types.parent_labels import ParentLabels
from denota.annotation.types.type_map import TypeMap, as_table
from denota.cells.cells import Cells
from denota.cells.genes.matching import GeneMatch, gene_list_id, match_genes, own_genes
from denota.cells.groups import natural_order
from denota.errors import DenotaError, listing


@dataclass(frozen=True, eq=False)
class Assembly:
    reference: Reference
    samples: np.ndarray
    """Each cell's batch or sample, numbered across the references."""
    hierarchy: Hierarchy
    type_map: pd.DataFrame
    decisions: list[str]
    warnings: list[str]


def assemble(
    references: list[LabelledReference],
    type_map: TypeMap,
    query: Cells | None,
    *,
    match_types: Transfer,
    first_fit: Transfer,
    seed: int,
) -> Assembly:
    """One data set under one vocabulary, in which each cell has one of the finest types."""
    vocabulary = harmonise(references, type_map, match_types, seed)
    types = sorted(vocabulary.labelled, key=natural_order)
    codes = [_codes(reference, vocabulary, types) for reference in references]
    cells = join_references([reference.cells for reference in references], codes, seed)
    labels = pd.Categorical.from_codes(np.concatenate(codes), pd.Index(types, dtype=object))
    samples = _numbered_on([reference.samples for reference in references])
    # References are no batches of themselves: where one was held out, their authors' differences would pass for errors.
    batches = None
    if any(it.batches is not None for it in references):
        batches = union_categoricals(list(map(_batches, references))).codes.astype(int)

    parent_labels = ParentLabels(cells, labels, samples, vocabulary.tree, seed)
    parent_labels.link_by_name()
    labels, about_parents = parent_labels.resolve(first_fit)
    if any(name == UNKNOWN != label for (_, label), name in type_map.types.items()) and UNKNOWN in labels.categories:
        about_parents.append(f"{type_map.name}: left out the {(labels == UNKNOWN).sum():,} cells of type 'Unknown'.")
        labels = labels.remove_categories(UNKNOWN)
    if (labels.codes < 0).any():
        kept = np.flatnonzero(labels.codes >= 0)
        cells, labels, samples = cells.subset(kept), labels[kept], samples[kept]
        batches = None if batches is None else np.unique(batches[kept], return_inverse=True)[1]

    reference, about_genes = make_reference(cells, labels, batches, query)
    hierarchy = vocabulary.tree.hierarchy(reference.types)
    table = as_table(vocabulary.namings, {it.name: it.labels.value_counts() for it in references}, hierarchy)
    decisions = [line for it in references for line in it.decisions]
    decisions += [*cells.decisions, *vocabulary.decisions, *about_parents, *about_genes]
    warnings = [line for it in references for line in it.warnings]
    warnings += reference.match.warnings
    return Assembly(reference, samples, hierarchy, table, list(dict.fromkeys(decisions)), warnings)


def _codes(reference: LabelledReference, vocabulary: Vocabulary, types: list[str]) -> np.ndarray:
    named = [naming.type for naming in vocabulary.namings[reference.name].values()]
    return pd.Index(types).get_indexer(named)[reference.labels.codes]


def _batches(reference: LabelledReference) -> pd.Categorical:
    """A reference without the column is one batch."""
    whole = pd.Categorical.from_codes(0 * reference.samples, [reference.name])
    batches = whole if reference.batches is None else reference.batches
    return batches.set_categories(batches.categories.astype(object))


def _numbered_on(groups: list[np.ndarray]) -> np.ndarray:
    """Each reference's groups, with numbers that go on from the last one's."""
    starts = accumulate((int(codes.max()) + 1 for codes in groups), initial=0)
    return np.concatenate([codes.astype(int) + start for codes, start in zip(groups, starts, strict=False)])


def make_reference(
    cells: Cells, labels: pd.Categorical, batches: np.ndarray | None, query: Cells | None
) -> tuple[Reference, list[str]]:
    """Cells that all have labels, as a method takes them, and the decisions. With a `query`, only its genes count."""
    types = list(labels.categories)
    if len(types) < 2:
        raise DenotaError(f"A reference needs at least two types, and {cells.name} has only {listing(types)}.")
    names, match = own_genes(cells)
    decisions = list(match.decisions)
    if query is not None and not (shared := match_genes(names, query, gene_list=gene_list_id(cells)).found).all():
        decisions.append(
            f"{cells.name}: training on the {shared.sum():,} of its {len(names):,} genes that the query has."
        )
        places = np.append(np.where(shared, shared.cumsum() - 1, -1), -1)
        match = GeneMatch(places[match.target], match.table[shared], warnings=match.warnings)
    return Reference(cells, match, types, labels.codes.astype(np.int64), batches), decisions
