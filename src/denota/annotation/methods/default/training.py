"""Training the default method's networks, which differ in genes, corruption and the cells that they never see."""

from dataclasses import replace

import numpy as np
import torch
from scipy.sparse import csr_matrix

from denota.annotation.contract import Fitted, HeldOut, Reference
from denota.annotation.methods.default.calibration import Calibration, Evidence
from denota.annotation.methods.default.gene_ranking import rank_genes
from denota.annotation.methods.default.networks.autoencoder import ClassifyingAutoencoder, fit_autoencoder
from denota.annotation.methods.default.networks.ensemble import Ensemble, roots_of
from denota.annotation.methods.default.networks.missing_genes import fit_factors
from denota.annotation.methods.default.states import fit_states
from denota.annotation.sampling import assign_folds, draw_weights, stratified
from denota.cells.arithmetic import cell_totals, detected, group_means, principal_axes, scaled
from denota.cells.matrix import stack
from denota.errors import DenotaError
from denota.model.file import Arrays
from denota.model.runtime import Runtime
from denota.threads import side_by_side

MEMBERS = ((0.6, 2.6), (1.0, 0.6), (0.25, 1.8), (0.6, 1.2))
"""For each network, the share of the ranked genes that it reads, and the largest sd of its log gene factors."""
FEWEST_GENES = 200
"""No member is cut below this, as a short gene panel has none to spare."""
CODE_WIDTH = 128
EMBEDDING_WIDTH = 32
RANKING_CELLS, STATE_CELLS = 8_000, 2_500


def fit_ensemble(
    reference: Reference, runtime: Runtime, *, genes: int, steps: int, max_cells: int, held_out_cells: int
) -> Fitted:
    rng, types = np.random.default_rng(runtime.seed), len(reference.types)
    rows = stratified(reference.codes, max(max_cells, 20 * types), rng)
    codes, batches = reference.codes[rows], None if reference.batches is None else reference.batches[rows]
    chosen, counts = _read(reference, rows, genes or int(np.clip(10 * types, 1000, 3000)), rng)

    # Between the reference's own proportions and equal ones, so that rare types are learned and not overcalled.
    prior = np.bincount(reference.codes) ** 0.5
    prior /= prior.sum()
    folds = assign_folds(codes, batches, len(MEMBERS), rng)
    weights = [draw_weights(codes, batches, prior, folds != number) for number in range(len(MEMBERS))]
    # More cells call for more steps only as far as there are types to learn from them.
    steps = steps or int(np.clip(min(3 * len(rows) ** 0.5, max(300, 10 * types)) + 2 * types, 100, 1000))
    networks = _train(counts, codes, weights, steps, runtime)

    arrays = {
        "prior": prior.astype(np.float32),
        "cells": np.array(len(rows)),
        "type_means": group_means(scaled(counts), codes, types),
        "type_detected": group_means(detected(counts), codes, types),
        "fewest_genes": np.array(np.quantile(cell_totals(detected(counts)), 0.05)),
    }
    for number, network in enumerate(networks):
        arrays |= {f"member.{number}.{name}": tensor.numpy() for name, tensor in network.tensors().items()}
    ensemble = Ensemble.load(arrays, np.ones(len(chosen), bool), runtime.accelerator)
    shown = stratified(codes, max(1000, 10 * types), rng)
    roots = roots_of(counts[shown])
    arrays |= _describe(networks, ensemble, roots, codes[shown]) | fit_factors(roots)
    grouped = stratified(codes, max(STATE_CELLS, 10 * types), rng.spawn(1)[0])
    arrays |= fit_states(counts[grouped], codes[grouped])

    held = np.flatnonzero(folds >= 0)
    evidence = Evidence(ensemble.run_held_out(roots_of(counts[held]), folds[held]), cell_totals(counts)[held])
    calibration = Calibration.fit(evidence, codes[held], np.ones(len(held)))
    arrays["calibration"] = np.array([calibration.level, calibration.slope])
    kept = held[stratified(codes[held], held_out_cells, rng)]
    if len(kept):
        cells = counts[kept]
        parts = {"values": cells.data, "genes": cells.indices, "starts": cells.indptr, "codes": codes[kept]}
        arrays |= {f"held_out.{name}": part for name, part in (parts | {"folds": folds[kept]}).items()}
    return Fitted(chosen, arrays, HeldOut(rows[held], calibration(evidence)))


def _read(
    reference: Reference, rows: np.ndarray, limit: int, rng: np.random.Generator
) -> tuple[np.ndarray, csr_matrix]:
    """The chosen genes, best first, and the cells at `rows` over them. Only those that rank genes are held in full."""
    ranking = rows[stratified(reference.codes[rows], RANKING_CELLS, rng)]
    counts = reference.counts(ranking)
    genes = rank_genes(counts, reference.codes[ranking], len(reference.types), limit)
    if len(genes) < 2:
        raise DenotaError(f"Fewer than two genes differ between the types of {reference.cells.name}.")
    if len(ranking) == len(rows):
        return genes, counts[:, genes]
    blocks = reference.cells.subset(rows).blocks()
    return genes, stack([reference.match.project(block)[:, genes] for _, block in blocks])


def _train(
    counts: csr_matrix, codes: np.ndarray, weights: list[np.ndarray], steps: int, runtime: Runtime
) -> list[ClassifyingAutoencoder]:
    roots = torch.from_numpy(roots_of(counts))

    def fit(number: int) -> ClassifyingAutoencoder:
        share, gene_sd = MEMBERS[number]
        # The one that reads all genes takes longest, so its bar stands for them all.
        own = replace(runtime, seed=runtime.seed * len(MEMBERS) + number, progress=runtime.progress and share == 1)
        return fit_autoencoder(
            roots[:, : max(FEWEST_GENES, round(share * roots.shape[1]))],
            torch.from_numpy(codes),
            torch.from_numpy(weights[number]),
            width=CODE_WIDTH,
            steps=steps,
            gene_sd=gene_sd,
            runtime=own,
        )

    longest_first = sorted(range(len(MEMBERS)), key=lambda number: -MEMBERS[number][0])
    networks = dict(zip(longest_first, side_by_side(fit, longest_first), strict=True))
    return [networks[number] for number in range(len(MEMBERS))]


def _describe(
    networks: list[ClassifyingAutoencoder], ensemble: Ensemble, values: np.ndarray, codes: np.ndarray
) -> Arrays:
    """The genes that drive each type, and the axes of the embedding."""
    roots = torch.from_numpy(values)
    pushes = torch.zeros_like(roots)
    for network in networks:
        genes = len(network.centre)
        pushes[:, :genes] += network.pushes(roots[:, :genes], torch.from_numpy(codes)) / len(networks)
    embedded = ensemble.run(values)[1]
    centre = embedded.mean(axis=0)
    return {
        "drivers": group_means(pushes.numpy(), codes, codes.max() + 1),
        "embedding.centre": centre,
        "embedding.axes": principal_axes(embedded - centre, EMBEDDING_WIDTH),
    }
