"""Which markers a query lacks, and which types those that are left cannot tell apart."""

import numpy as np

from denota.annotation.methods.default.arrays import unit_length
from denota.errors import listing
from denota.model.file import Arrays

ALIKE = 0.9
"""Two types cannot be told apart if the cosine of their lists is this high, as when nine markers of ten are shared."""
FEWEST_FOUND = 0.2


def gene_notes(arrays: Arrays, types: list[str], genes: list[str], found: np.ndarray) -> tuple[list[str], list[str]]:
    if (arrays["organs"] >= 0).any():
        return [], _panel_warning(arrays["conserved"], found)
    weights, names = arrays["weights"], np.array(types, object)
    usable, missing, warnings = (weights > 0) @ found, np.array(genes, object)[~found], []
    if len(missing):
        warnings.append(f"{len(missing):,} of {len(genes):,} markers are not in the query: {listing(missing, 30)}.")
    if not usable.all():
        warnings.append(f"The query has no marker of {listing(names[~usable], 10)}, so no cell is given these types.")
    if pairs := _alike_types(weights[usable] * found, names[usable]):
        warnings.append(f"The markers found cannot tell these types apart: {listing(pairs, 10)}.")
    return [], warnings


def _panel_warning(conserved: np.ndarray, found: np.ndarray) -> list[str]:
    """A model of many organs and two species always lists genes that one sample lacks, so only a panel is of note."""
    if found[conserved].mean() >= FEWEST_FOUND:
        return []
    return [
        f"The query has only {found.sum():,} of this model's {len(found):,} markers, so its types may be missed. "
        "For a gene panel, make a model from your own markers or profiles."
    ]


def _alike_types(weights: np.ndarray, names: np.ndarray) -> list[str]:
    unit = unit_length(weights)
    first, second = np.nonzero(np.triu(unit @ unit.T, 1) >= ALIKE - 1e-6)
    return [f"{one} and {other}" for one, other in zip(names[first], names[second], strict=True)]
