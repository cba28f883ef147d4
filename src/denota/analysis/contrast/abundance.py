"""Whether a type's share of the cells differs between the conditions, with samples as the replicates.

Shares are tested on the logit scale by a moderated t-test, as in propeller (Phipson et al. 2022). Each is weighted by
its precision, so that samples of few cells and rare types count for less.
"""

import numpy as np
import pandas as pd
from scipy import optimize, special

from denota.analysis.contrast.labels import CellTypes
from denota.analysis.contrast.results import SIGNIFICANT
from denota.analysis.contrast.study import Model, Study
from denota.analysis.linear_models import Design, adjusted, fit, two_sided
from denota.errors import listing

FEWEST_CELLS = 10
"""A type with fewer cells in the whole study is not tested."""
MOST_PRIOR_FREEDOM = 10
"""A few types cannot show that all vary alike, so the others never count for more than this many samples."""
SURVIVING = 0.5
"""A change rests on doubtful cells if less than this share of it is left without them."""


def cell_counts(study: Study, labels: pd.Categorical, among: np.ndarray | bool = True) -> np.ndarray:
    """Units by types."""
    counts = np.zeros((len(study.units), len(labels.categories)), int)
    counted = (study.unit_of_cell >= 0) & (labels.codes >= 0) & among
    np.add.at(counts, (study.unit_of_cell[counted], labels.codes[counted]), 1)
    return counts


def abundance_table(study: Study, model: Model, types: CellTypes) -> tuple[pd.DataFrame, list[str]]:
    """A row for each type, and the warnings."""
    counts = cell_counts(study, types.labels)
    shares, tested = counts / counts.sum(axis=1, keepdims=True), counts.sum(axis=0) >= FEWEST_CELLS
    p_values = np.full(counts.shape[1], np.nan)
    if not model.flaw and (counts.sum(axis=0) > 0).sum() > 1 and tested.any():
        p_values[tested] = _p_values(counts[:, tested], counts.sum(axis=1, keepdims=True), model.design)
    table = pd.DataFrame(
        {
            "label": types.labels.categories,
            "log2_fold": _log2_folds(counts, model.design),
            "p": p_values,
            "p_adj": adjusted(p_values),
            "share_a": shares[study.inside].mean(axis=0),
            "share_b": shares[~study.inside].mean(axis=0),
            "cells": counts.sum(axis=0),
        }
    )
    if types.ok is not None:
        sure = cell_counts(study, types.labels, types.ok)
        table["share_ok"] = sure.sum(axis=0) / counts.sum(axis=0).clip(min=1)
        # Doubtful cells can make a type look commoner by joining it, or rarer by being labelled otherwise.
        others = [sure] if types.guesses is None else [sure, cell_counts(study, types.guesses)]
        folds = table["log2_fold"].to_numpy()
        left = np.min([_log2_folds(other, model.design) * np.sign(folds) for other in others], axis=0)
        changed = table["p_adj"] < SIGNIFICANT if not model.flaw else (np.abs(folds) >= 1) & tested
        table["doubtful"] = changed & ((left < SURVIVING * np.abs(folds)) | (table["share_ok"] == 0))
    table = table[table["cells"] > 0].reset_index(drop=True)
    return table, _warnings(table)


def _warnings(table: pd.DataFrame) -> list[str]:
    warnings = []
    if len(rare := table["label"][table["cells"] < FEWEST_CELLS]):
        warnings.append(f"With under {FEWEST_CELLS} cells, these types' shares are not tested: {listing(rare, 60)}.")
    if "doubtful" in table and table["doubtful"].any():
        warnings.append(
            f"The change in the share of {listing(table['label'][table['doubtful']], 60)} rests on cells with "
            "uncertain labels (a status other than ok): most of it goes when they are left out, or given their best "
            "guess. The cells may have changed in state and not in number."
        )
    return warnings


def _smoothed(counts: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Shares that are never 0 or 1. All get one offset, or an absent type would look commoner in small samples."""
    offset = 0.5 / max(totals.mean(), 1)
    return (counts / totals.clip(min=1) + offset) / (1 + 2 * offset)


def _log2_folds(counts: np.ndarray, design: Design) -> np.ndarray:
    totals = counts.sum(axis=1, keepdims=True)
    # Past a typical sample's cells, more add little: samples then differ by more than chance.
    weights = np.broadcast_to(totals / (totals + np.median(totals) + 1) + 1e-9, counts.shape)
    return fit(np.log2(_smoothed(counts, totals)), design, weights).effects


def _p_values(counts: np.ndarray, totals: np.ndarray, design: Design) -> np.ndarray:
    logits = special.logit(_smoothed(counts, totals))
    usual = _smoothed(counts.sum(axis=0), totals.sum(keepdims=True)[0])
    binomial = 1 / (usual * (1 - usual))
    # The variance of a logit: that of drawing the cells, and that between samples, which may grow as a type gets
    # rarer (as in a Dirichlet distribution) or not (as in a log-normal one).
    drawing = binomial / totals
    between = np.column_stack([binomial, np.ones(len(usual))])
    observed, expected = fit(logits, design).variances, drawing.mean(axis=0)
    scale = observed + expected
    terms = optimize.nnls(between / scale[:, None], (observed - expected) / scale)[0]
    weighted = fit(logits, design, 1 / (drawing + between @ terms))
    return two_sided(*weighted.moderated_t(MOST_PRIOR_FREEDOM))
