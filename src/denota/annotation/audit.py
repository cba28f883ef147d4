"""What held-out cells say about a reference's own labels."""

import numpy as np
import pandas as pd

from denota.annotation import metrics
from denota.annotation.contract import HeldOut, Reference
from denota.annotation.results import Audit
from denota.annotation.summaries.accuracy import uncalibrated_warning
from denota.errors import listing

CONFUSABLE = 0.2
"""A type cannot be told from another that takes this share of its cells."""
SUSPECT_ODDS = 14.0
"""A label looks wrong when another type is this many times as likely."""


def audit_reference(reference: Reference, held_out: HeldOut) -> Audit:
    names, probabilities = np.array(reference.types, object), held_out.probabilities
    given, called = reference.codes[held_out.rows], probabilities.argmax(axis=1)
    confusion = metrics.confusion(names[given], names[called])
    confusion = confusion.reindex(index=reference.types, columns=reference.types, fill_value=0)
    types = metrics.per_type(confusion).drop(columns="f1")
    types = types.assign(calibrated=types["cells"] > 0, cells=np.bincount(reference.codes))

    shares = confusion.div(confusion.sum(axis=1).clip(lower=1), axis=0).to_numpy()
    mixed = (shares >= CONFUSABLE) & (confusion.to_numpy() > 1) & ~np.eye(len(names), dtype=bool)
    first, second = np.nonzero(mixed)
    confusable = pd.DataFrame({"type": names[first], "other": names[second], "mixed": shares[first, second]})

    confidence = probabilities.max(axis=1)
    # Between two types that are each taken for the other, the fault is not any one cell's.
    wrong = (confidence > SUSPECT_ODDS * probabilities[np.arange(len(given)), given]) & ~(mixed & mixed.T)[
        given, called
    ]
    suspects = pd.DataFrame(
        {
            "barcode": reference.cells.obs.index[held_out.rows[wrong]],
            "label": names[given[wrong]],
            "suggested": names[called[wrong]],
            "confidence": confidence[wrong],
        }
    )
    return Audit(
        types,
        confusion,
        confusable.sort_values("mixed", ascending=False, ignore_index=True),
        suspects.sort_values("confidence", ascending=False, ignore_index=True),
        _warnings(types, confusable, wrong),
    )


def _warnings(types: pd.DataFrame, confusable: pd.DataFrame, wrong: np.ndarray) -> list[str]:
    warnings = uncalibrated_warning(types)
    if len(confusable):
        pairs = [f"{row.type} as {row.other} ({row.mixed:.0%})" for row in confusable.itertuples()]
        warnings.append(f"Held-out cells of some types are often taken for another: {listing(pairs)}.")
    if wrong.sum() > max(2, 0.02 * len(wrong)):
        warnings.append(f"{wrong.sum():,} of {len(wrong):,} held-out reference cells look wrongly labelled.")
    return warnings
