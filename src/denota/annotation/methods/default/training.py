"""Training the default method: from a reference's cells to arrays that hold none of them."""

from dataclasses import astuple

import numpy as np
from scipy.sparse import csr_matrix

from denota.annotation.contract import Fitted, HeldOut, Reference
from denota.annotation.methods.default.arrays import softmax
from denota.annotation.methods.default.calibration import Calibration
from denota.annotation.methods.default.classifier import ProfileLikelihood
from denota.annotation.methods.default.gene_ranking import rank_genes
from denota.annotation.methods.default.held_out import CrossValidation, at_each_depth
from denota.annotation.methods.default.networks.ensemble import Ensemble
from denota.annotation.methods.default.networks.missing_genes import fit_factors
from denota.annotation.methods.default.networks.power_transform import roots_of
from denota.annotation.methods.default.networks.training import (
    MEMBERS,
    describe_networks,
    store_networks,
    train_networks,
)
from denota.annotation.methods.default.profiles import divide_into_states, shrunken_profiles, simulate_stand_ins
from denota.annotation.methods.default.query.silent_genes import find_silent_genes
from denota.annotation.sampling import FEWEST_TO_HOLD_OUT, assign_folds, draw_weights, stratified
from denota.cells.arithmetic import cell_totals, detected, group_means, scaled
from denota.cells.matrix import stack, take_columns
from denota.errors import DenotaError
from denota.model.file import Arrays
from denota.model.runtime import Runtime
from denota.threads import pool

GENES_PER_TYPE, GENES = 10, (1000, 3000)
CELLS_PER_TYPE = 20
"""A large reference is never sampled down to fewer, on average."""
RANKING_CELLS, STATE_CELLS, FACTOR_CELLS = 8_000, 2_500, 1_000
"""More cells than these would change the genes, the states and the factors little."""
SHALLOW = 0.05
"""The quantile of the reference's cells against which a query's are judged too shallow."""


def fit_model(
    reference: Reference, runtime: Runtime, *, genes: int, steps: int, max_cells: int, held_out_cells: int
) -> Fitted:
    rng, types = np.random.default_rng(runtime.seed), len(reference.types)
    rows = stratified(reference.codes, max(max_cells, CELLS_PER_TYPE * types), rng)
    codes, batches = reference.codes[rows], None if reference.batches is None else reference.batches[rows]
    chosen, counts, silent = _read(reference, rows, genes or int(np.clip(GENES_PER_TYPE * types, *GENES)), rng)
    folds = assign_folds(codes, batches, len(MEMBERS), rng)

    # The mean of a few cells is nearly one cell, and networks can learn a few by heart. So they never see them.
    tiny = np.flatnonzero(np.bincount(codes) < FEWEST_TO_HOLD_OUT)
    if len(tiny):
        real = ~np.isin(codes, tiny)
        stand_ins, their_codes = simulate_stand_ins(counts, codes, tiny, runtime.seed)
        counts, codes, rows = stack([counts[real], stand_ins]), np.r_[codes[real], their_codes], rows[real]
        folds = np.r_[folds[real], np.full(len(their_codes), -1)]
        batches = None if batches is None else np.r_[batches[real], np.zeros_like(their_codes)]

    # Between the reference's own proportions and equal ones, so that rare types are learned and not overcalled.
    sizes = np.bincount(reference.codes)
    prior = np.sqrt(np.maximum(sizes, np.bincount(codes)))
    prior /= prior.sum()
    weights = [draw_weights(codes, batches, prior, folds != number) for number in range(len(MEMBERS))]
    divided = stratified(codes, max(STATE_CELLS, CELLS_PER_TYPE * types), rng)
    shown = stratified(codes, max(FACTOR_CELLS, CELLS_PER_TYPE * types // 2), rng)
    held = np.flatnonzero(folds >= 0)
    replayed = held[stratified(codes[held], held_out_cells, rng)]
    roots = roots_of(counts[shown])

    def without_networks() -> tuple[Arrays, list[ProfileLikelihood], list[csr_matrix]]:
        arrays = _summarise(counts, codes, divided) | fit_factors(roots)
        others = (folds != number for number in range(len(MEMBERS)))
        profiles = (shrunken_profiles(counts[seen], codes[seen])[0] for seen in others)
        likelihoods = [ProfileLikelihood.of(profile, float(arrays["depth"])) for profile in profiles]
        return arrays, likelihoods, at_each_depth(counts[replayed], rng)

    with pool() as threads:
        meanwhile = threads.submit(without_networks)
        networks = train_networks(counts, codes, weights, steps, runtime)
        arrays, likelihoods, thinned = meanwhile.result()
        arrays |= {"prior": prior.astype(np.float32), "type_cells": sizes, **silent, **store_networks(networks)}
        validation = CrossValidation(Ensemble.load(arrays), likelihoods)
        described = threads.submit(describe_networks, networks, validation.ensemble, roots, codes[shown])
        logits, start = validation.logits(counts[held], folds[held], codes[held])
        depths = cell_totals(counts)[held]
        if len(replayed):
            arrays |= validation.summarise(thinned, folds[replayed], codes[replayed], start, rng)
        else:
            arrays["calibration"] = np.array(astuple(start.fit(logits, depths, codes[held])))
    probabilities = softmax(Calibration(*arrays["calibration"].tolist())(logits, depths))
    return Fitted(chosen, arrays | described.result(), HeldOut(rows[held], probabilities))


def _read(
    reference: Reference, rows: np.ndarray, limit: int, rng: np.random.Generator
) -> tuple[np.ndarray, csr_matrix, Arrays]:
    """The chosen genes, best first; the cells at `rows` over them; and the silent genes. Few cells are held in full."""
    ranking = rows[stratified(reference.codes[rows], RANKING_CELLS, rng)]
    counts = reference.counts(ranking)
    genes = rank_genes(counts, reference.codes[ranking], len(reference.types), limit)
    if len(genes) < 2:
        raise DenotaError(f"Fewer than two genes differ between the types of {reference.cells.name}.")
    means = group_means(scaled(counts), reference.codes[ranking], len(reference.types))
    large = np.bincount(reference.codes) >= FEWEST_TO_HOLD_OUT
    silent = find_silent_genes(means[large], reference.match.table["gene"].to_numpy(str), genes)
    if len(ranking) == len(rows):
        return genes, take_columns(counts, genes), silent
    blocks = reference.cells.subset(rows).blocks()
    return genes, stack([take_columns(reference.match.project(block), genes) for _, block in blocks]), silent


def _summarise(counts: csr_matrix, codes: np.ndarray, divided: np.ndarray) -> Arrays:
    """What prediction needs to know of the reference's types, and of the states among the cells at `divided`."""
    types = codes.max() + 1
    states = divide_into_states(counts[divided], codes[divided])
    return {
        "cells": np.array(len(codes)),
        "depth": np.array(np.median(cell_totals(counts))),
        "fewest_genes": np.array(np.quantile(cell_totals(detected(counts)), SHALLOW)),
        "type_means": group_means(scaled(counts), codes, types),
        "type_detected": group_means(detected(counts), codes, types),
        "profiles": shrunken_profiles(counts, codes)[0],
        "states.means": group_means(scaled(counts[divided]), states, states.max() + 1),
        "states.types": codes[divided][np.unique(states, return_index=True)[1]],
    }
