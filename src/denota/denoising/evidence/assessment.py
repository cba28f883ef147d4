"""Scoring a denoiser, and two baselines, on molecules that none of them saw."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import torch
from scipy.sparse import csr_matrix

from denota.cells.arithmetic import cell_totals, gene_totals, scaled
from denota.denoising.block_denoiser import BlockDenoiser
from denota.denoising.contract import Block, TrainingCells
from denota.denoising.evidence.neighbours import nearest_cells, neighbour_means
from denota.denoising.evidence.results import GENE_COLUMNS, Evidence, over_genes
from denota.denoising.inputs.sampling import Split
from denota.denoising.posterior import tune_posterior
from denota.model.runtime import Runtime

# Every prediction is mixed with this share of the pooled profile, so that one zero cannot cost infinitely many bits.
FLOOR = 0.01
JUDGED_CELLS = 2000

Expectation = Callable[[Block], np.ndarray]


@dataclass(frozen=True, eq=False)
class Prediction:
    """What scoring needs of the profiles (cells, genes) that a model predicts, each of which sums to one."""

    shares: np.ndarray
    """The profiles at the stored entries of the held-out matrix."""
    totals: np.ndarray
    """How many held-out molecules of each gene they lead one to expect."""

    def mixed(self, other: "Prediction", share: float) -> "Prediction":
        return Prediction(
            (1 - share) * self.shares + share * other.shares, (1 - share) * self.totals + share * other.totals
        )


@dataclass(frozen=True, eq=False)
class Trial:
    """The cells that a model is judged on, and what the baselines predict of them. It needs no model."""

    split: Split
    seen: Block
    held_out: csr_matrix
    pooled: Prediction
    neighbours: Prediction
    flat: Prediction

    @classmethod
    def of(cls, split: Split, runtime: Runtime) -> Self:
        seen, judged = split.sample.seen(), _judged_cells(split, runtime.seed)
        held_out = split.test[judged]
        frequencies = gene_totals(seen.counts) + 0.5
        frequencies /= frequencies.sum()
        pooled = Prediction(frequencies[held_out.indices], frequencies * held_out.data.sum())
        neighbours = _average_neighbours(seen.counts, judged, held_out, pooled)
        seen = seen[judged]
        flat = _predict(without_structure(split.sample, frequencies, runtime), seen, held_out).mixed(pooled, FLOOR)
        return cls(split, seen, held_out, pooled, neighbours, flat)


def assess(model: BlockDenoiser, trial: Trial, genes: pd.Index, curves: pd.DataFrame) -> Evidence:
    """The evidence for a model that is prepared for the split's genes. `genes` names all those of the data."""
    split, seen, held_out, pooled, neighbours, flat = vars(trial).values()
    own = _predict(lambda block: model.restore(block).means, seen, held_out).mixed(pooled, FLOOR)
    by_gene = [gene_totals(held_out), *(_gene_gains(own, rival, held_out) for rival in (neighbours, flat, pooled))]
    table = pd.DataFrame(dict(zip(GENE_COLUMNS, by_gene, strict=True)), index=split.genes)
    return Evidence(
        bits=_bits(own, pooled, held_out),
        bits_neighbours=_bits(neighbours, pooled, held_out),
        bits_no_structure=_bits(flat, pooled, held_out),
        error_neighbours=_standard_error(own, neighbours, held_out),
        error_no_structure=_standard_error(own, flat, held_out),
        cells=len(seen),
        molecules=round(held_out.data.sum(dtype=float)),
        approximate=not split.umis,
        genes=over_genes(table, genes),
        curves=curves,
    )


def _judged_cells(split: Split, seed: int) -> np.ndarray:
    able = np.flatnonzero((np.diff(split.test.indptr) > 0) & (np.diff(split.sample.training.counts.indptr) > 0))
    return np.sort(np.random.default_rng(seed).permutation(able)[:JUDGED_CELLS])


def _predict(expect: Expectation, block: Block, held_out: csr_matrix) -> Prediction:
    shares, totals = [], np.zeros(held_out.shape[1])
    for rows in block.chunks(256):
        means, entries = expect(block[rows]), held_out[rows].tocoo()
        scale = 1 / np.maximum(means.sum(axis=1), 1e-12)
        shares.append(means[entries.row, entries.col] * scale[entries.row])
        totals += (cell_totals(held_out[rows]) * scale) @ means
    return Prediction(np.concatenate(shares), totals)


def _average_neighbours(counts: csr_matrix, judged: np.ndarray, held_out: csr_matrix, pooled: Prediction) -> Prediction:
    """The mean profile of each cell's neighbours, with whichever share of the pooled profile makes it score best."""
    nearest, shares = nearest_cells(counts, judged), scaled(counts)
    weights = np.repeat(cell_totals(held_out) / nearest.shape[1], nearest.shape[1])
    totals = np.bincount(nearest.ravel(), weights, counts.shape[0]).astype(np.float32) @ shares
    plain = Prediction(neighbour_means(shares, nearest, held_out), totals)
    options = [plain.mixed(pooled, share) for share in (FLOOR, 0.03, 0.1, 0.2, 0.4, 0.7, 1)]
    return max(options, key=lambda option: _bits(option, pooled, held_out))


def without_structure(sample: TrainingCells, frequencies: np.ndarray, runtime: Runtime) -> Expectation:
    """The pooled profile as the prior of the default method's posterior, tuned in the same way."""
    pooled = torch.tensor(frequencies, dtype=torch.float32, device=runtime.device)

    def means(counts: csr_matrix) -> torch.Tensor:
        return pooled.new_tensor(cell_totals(counts))[:, None] * pooled

    _, posterior = tune_posterior(lambda rows: means(sample.training.counts[rows]), sample, runtime)
    return lambda block: posterior.update(means(block.counts), block.counts).cpu().numpy()


def _log_ratios(first: Prediction, second: Prediction, held_out: csr_matrix) -> np.ndarray:
    return held_out.data * np.log2(first.shares / second.shares)


def _bits(first: Prediction, second: Prediction, held_out: csr_matrix) -> float:
    return float(_log_ratios(first, second, held_out).sum() / held_out.data.sum())


def _standard_error(first: Prediction, second: Prediction, held_out: csr_matrix) -> float:
    """Of the difference in bits, with cells as the independent units."""
    by_cell = np.add.reduceat(_log_ratios(first, second, held_out), held_out.indptr[:-1])
    molecules = cell_totals(held_out)
    return float(np.linalg.norm(by_cell - molecules * by_cell.sum() / molecules.sum()) / molecules.sum())


def _gene_gains(first: Prediction, second: Prediction, held_out: csr_matrix) -> np.ndarray:
    """The Poisson log-likelihood ratio of each gene, in bits for each of its molecules.

    Without the term for the totals, a model would gain on a gene just by predicting more of it everywhere.
    """
    gains = np.bincount(held_out.indices, _log_ratios(first, second, held_out), held_out.shape[1])
    gains -= (first.totals - second.totals) / np.log(2)
    molecules = gene_totals(held_out)
    return gains / np.where(molecules > 0, molecules, np.nan)
