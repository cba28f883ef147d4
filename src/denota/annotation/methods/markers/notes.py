"""Which markers a query lacks, and which types those that are left cannot tell apart."""

import numpy as np

from denota.annotation.sources.query.space import unit_rows
from denota.errors import listing
from denota.model.file import Arrays

ALIKE = 0.9
"""Two types cannot be told apart if the cosine of their lists is this high, as when nine markers of ten are shared."""


def gene_notes(arrays: Arrays, types: list[str], genes: list[str], found: np.ndarray) -> tuple[list[str], list[str]]:
    weights, names = arrays["weights"], np.array(types, object)
    usable = (weights > 0) @ found
    missing, lost, pairs = np.array(genes, object)[~found], names[~usable], alike_types(weights * found, names)
    lines = []
    if len(missing):
        lines.append(f"{len(missing):,} of {len(genes):,} markers are not in the query: {listing(missing, 30)}.")
    if len(lost):
        lines.append(f"The query has no marker of {listing(lost, 10)}, so no cell can be given these types.")
    warnings = [f"The markers found cannot tell these types apart: {listing(pairs, 10)}."] if pairs else []
    if not (arrays["organs"] >= 0).any():
        return [], lines + warnings
    # A model of many organs and two species always lists genes that one sample lacks.
    if found[arrays["conserved"]].mean() < 0.25:
        warnings.append(
            f"The query has only {found.sum():,} of this model's {len(genes):,} markers, so its types may be missed. "
            "For a gene panel, give your own `markers=` or `profiles=`."
        )
        return lines, warnings
    return lines + warnings, []


def alike_types(weights: np.ndarray, names: np.ndarray) -> list[str]:
    unit = unit_rows(weights)
    first, second = np.nonzero(np.triu(unit @ unit.T, 1) >= ALIKE - 1e-6)
    return [f"{one} and {other}" for one, other in zip(names[first], names[second], strict=True)]
