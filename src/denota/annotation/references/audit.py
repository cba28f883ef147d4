"""What held-out cells say about a reference's own labels."""

from typing import Any

import numpy as np
import pandas as pd

from denota.annotation import metrics
from denota.annotation.contract import HeldOut, Reference
from denota.annotation.references.joining import standardised
from denota.annotation.results import Audit
from denota.annotation.sampling import stratified
from denota.annotation.summaries.accuracy import uncalibrated_warning
from denota.cells.arithmetic import group_means, scaled
from denota.errors import listing
from denota.io.output.tables import with_sample
from denota.model.file import Arrays

CONFUSABLE = 0.2
"""A type cannot be told from another that takes this share of its cells."""
SUSPECT_ODDS = 14.0
"""A label looks wrong when another type is this many times as likely."""
PROFILED_CELLS = 20
"""For each type."""


def audit_reference(reference: Reference, held_out: HeldOut, samples: np.ndarray | None = None) -> Audit:
    """`samples` are each cell's study, donor or sample, with which a label may be confounded."""
    names, probabilities = np.array(reference.types, object), held_out.probabilities
    given, called = reference.codes[held_out.rows], probabilities.argmax(axis=1)
    confusion = metrics.confusion(names[given], names[called])
    confusion = confusion.reindex(index=reference.types, columns=reference.types, fill_value=0)
    types = metrics.per_type(confusion).drop(columns="f1")
    types = types.assign(calibrated=types["cells"] > 0, cells=np.bincount(reference.codes))
    twins = _confounded(reference, samples)
    types["confounded_with"] = np.where(twins >= 0, names[twins], "")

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
    suspects = with_sample(suspects, reference.cells, held_out.rows[wrong])
    audit = Audit(
        types,
        confusion,
        confusable.sort_values("mixed", ascending=False, ignore_index=True),
        suspects.sort_values("confidence", ascending=False, ignore_index=True),
        _warnings(types, confusable, wrong),
    )
    if not audit.passed:
        audit.warnings.insert(
            0,
            f"The model fails its audit: it gives only {metrics.accuracy(confusion):.0%} of held-out cells their own "
            f"label (kappa {audit.kappa:.2f}), so it will call no cell ok. Check that the labels are right, "
            "or train on coarser types.",
        )
    return audit


def _confounded(reference: Reference, samples: np.ndarray | None) -> np.ndarray:
    """For each type, its twin or -1: they share no sample, and each is the nearest in the samples without it."""
    types, codes = len(reference.types), reference.codes
    if samples is None:
        return np.full(types, -1)
    present = np.zeros((types, samples.max() + 1), np.float32)
    present[codes, samples] = 1
    apart = present @ present.T == 0
    if not apart.any():
        return np.full(types, -1)
    rows = stratified(codes, min(PROFILED_CELLS * types, 5000), np.random.default_rng(0))
    profiles = standardised(group_means(scaled(reference.counts(rows)), codes[rows], types))
    elsewhere = (1 - present) @ present.T > 0
    nearest = np.where(elsewhere, profiles @ profiles.T, -np.inf).argmax(axis=1)
    own = np.arange(types)
    return np.where((nearest[nearest] == own) & apart[own, nearest], nearest, -1)


def _warnings(types: pd.DataFrame, confusable: pd.DataFrame, wrong: np.ndarray) -> list[str]:
    warnings = uncalibrated_warning(types)
    if twins := [f"{name} and {other}" for name, other in types["confounded_with"].items() if name < other]:
        warnings.append(
            f"Labels are confounded with studies or samples: {listing(twins)} never occur in the same one, so their "
            "recall may only tell those apart. If two of them are one type, give them one name with `type_map=`."
        )
    if len(confusable):
        pairs = [f"{row.type} as {row.other} ({row.mixed:.0%})" for row in confusable.itertuples()]
        warnings.append(f"Held-out cells of some types are often taken for another: {listing(pairs)}.")
    if wrong.sum() > max(2, 0.02 * len(wrong)):
        warnings.append(f"{wrong.sum():,} of {len(wrong):,} held-out reference cells look wrongly labelled.")
    return warnings


def audit_state(audit: Audit) -> tuple[dict[str, Any], Arrays]:
    """What a model file holds of an audit. The suspects name the reference's cells, so they stay out."""
    tables = {"types": audit.types, "confusable": audit.confusable}
    state = {name: table.astype(object).where(table.notna(), None).to_dict("list") for name, table in tables.items()}
    return state | {"warnings": audit.warnings}, {"confusion": audit.confusion.to_numpy(np.int32)}


def audit_from_state(state: dict[str, Any], arrays: Arrays, types: list[str]) -> Audit:
    scores = pd.DataFrame(state["types"], pd.Index(types, name="type")).astype({"recall": float, "precision": float})
    names = pd.Index(types, name="true")
    confusion = pd.DataFrame(arrays["confusion"].astype(int), names, names.rename("predicted"))
    suspects = pd.DataFrame(columns=["barcode", "label", "suggested", "confidence"])
    return Audit(scores, confusion, pd.DataFrame(state["confusable"]), suspects, state["warnings"])
