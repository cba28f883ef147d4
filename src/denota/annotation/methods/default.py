"""The default method: four denoising autoencoders with classifiers, refined by the query and calibrated."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.sparse import csr_matrix, vstack

from denota.annotation.calibration import Calibration, Evidence
from denota.annotation.contract import Abilities, Fitted, HeldOut, Method, Reference
from denota.annotation.ensemble import MEMBERS, Ensemble, dense_and_roots, train_members
from denota.annotation.ensemble_scorer import prepare_scorer
from denota.annotation.gene_ranking import group_means, rank_genes
from denota.annotation.query_space import principal_axes
from denota.annotation.sampling import assign_folds, stratified
from denota.denoising.summaries import profiles
from denota.errors import DenotaError
from denota.io.model_file import Arrays
from denota.nn.classifying_autoencoder import standard_length
from denota.nn.runtime import Runtime

RANKING_CELLS = 8_000
EMBEDDING_WIDTH = 32


@dataclass(frozen=True)
class Settings:
    genes: int = 1000
    """How many of the genes that best tell types apart the model reads."""
    steps: int = 0
    """Training steps for each network; 0 chooses by the numbers of cells and types."""
    max_cells: int = 40_000
    """A larger reference is sampled down to this, from its largest types."""
    held_out_cells: int = 1500
    """How many reference cells the model file holds, to calibrate on. With 0 it holds none."""


def _fit(reference: Reference, settings: Settings, runtime: Runtime) -> Fitted:
    rng, types = np.random.default_rng(runtime.seed), len(reference.types)
    rows = stratified(reference.codes, max(settings.max_cells, 20 * types), rng)
    codes, batches = reference.codes[rows], None if reference.batches is None else reference.batches[rows]
    genes, counts = _read(reference, rows, settings.genes, rng)

    # Between the reference's own proportions and equal ones, so that rare types are learned and not overcalled.
    prior = np.bincount(reference.codes) ** 0.5
    prior /= prior.sum()
    folds = assign_folds(codes, batches, len(MEMBERS), rng)
    steps = settings.steps or int(np.clip(3 * len(rows) ** 0.5 + 2 * types, 100, 1000))
    arrays = train_members(torch.from_numpy(counts.toarray()), codes, batches, folds, prior, steps, runtime)
    arrays |= {
        "prior": prior.astype(np.float32),
        "cells": np.array(len(rows)),
        "type_means": group_means(profiles(counts), codes, types),
        "type_detected": group_means(counts.sign(), codes, types),
        "fewest_genes": np.array(np.quantile(counts.getnnz(1), 0.05)),
    }

    ensemble = Ensemble.load(arrays, np.ones(len(genes), bool), runtime.device)
    held = np.flatnonzero(folds >= 0)
    dense, roots = dense_and_roots(counts[held])
    evidence = Evidence(ensemble.run_held_out(roots, folds[held]), dense.sum(1))
    calibration = Calibration.fit(evidence, torch.from_numpy(codes[held]), torch.ones(len(held)))
    arrays["calibration"] = np.array([calibration.level, calibration.slope])
    arrays |= _describe_networks(ensemble, counts, codes, rng)
    kept = held[stratified(codes[held], settings.held_out_cells, rng)]
    if len(kept):
        arrays |= _replay_arrays(counts[kept], codes[kept], folds[kept])
    return Fitted(genes, arrays, HeldOut(rows[held], calibration(evidence).numpy()))


def _read(
    reference: Reference, rows: np.ndarray, limit: int, rng: np.random.Generator
) -> tuple[np.ndarray, csr_matrix]:
    """The chosen genes, and the cells at `rows` over them. Only the cells that rank the genes are held in full."""
    ranking = rows[stratified(reference.codes[rows], RANKING_CELLS, rng)]
    counts = reference.counts(ranking)
    genes = rank_genes(counts, reference.codes[ranking], len(reference.types), limit)
    if len(genes) < 2:
        raise DenotaError(f"Fewer than two genes differ between the types of {reference.cells.name}.")
    if len(ranking) == len(rows):
        return genes, counts[:, genes]
    blocks = reference.cells.subset(rows).blocks()
    return genes, vstack([reference.match.project(block)[:, genes] for _, block in blocks], format="csr")


def _describe_networks(ensemble: Ensemble, counts: csr_matrix, codes: np.ndarray, rng: np.random.Generator) -> Arrays:
    """The axes of the embedding, and how much each gene adds to each type's logit in cells of that type."""
    rows = stratified(codes, max(1000, 10 * (codes.max() + 1)), rng)
    roots = standard_length(dense_and_roots(counts[rows])[1])
    with torch.enable_grad():
        logits, embedded = ensemble.run(roots.requires_grad_())
        (slopes,) = torch.autograd.grad(logits.mean(0)[torch.arange(len(rows)), codes[rows]].sum(), roots)
    roots, embedded = roots.detach(), embedded.detach()
    # Only a gene's presence counts as driving a type: its absence would name every other type's markers.
    pushes = csr_matrix((slopes * (roots - roots.mean(0)).clamp_min(0)).numpy())
    centre = embedded.mean(0)
    return {
        "drivers": group_means(pushes, codes[rows], codes.max() + 1),
        "embedding.centre": centre.numpy(),
        "embedding.axes": principal_axes(embedded - centre, EMBEDDING_WIDTH).numpy(),
    }


def _replay_arrays(counts: csr_matrix, codes: np.ndarray, folds: np.ndarray) -> Arrays:
    parts = {"values": counts.data, "genes": counts.indices, "starts": counts.indptr, "codes": codes, "folds": folds}
    return {f"held_out.{name}": part for name, part in parts.items()}


METHOD = Method(
    Settings,
    _fit,
    prepare_scorer,
    "Counts of the genes that best tell each pair of types apart are raised to the power 0.35, each cell is scaled to "
    "a fixed length, and each gene is centred.",
    Abilities(streams=True, adapts=True, embeds=True, calibrates=True),
)
