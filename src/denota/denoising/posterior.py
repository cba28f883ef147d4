"""How far to trust a model over a cell's own count.

A model's mean `m` is the prior of a gamma-Poisson posterior. For a count `x` that gives `(m + odds * x) / (1 + odds)`.
The odds are the prior's variance over its mean, and have three parts:

- the gene's dispersion times `m`, for variation between cells that the model does not explain;
- a constant, for molecules that were counted twice;
- a term that grows as `x` outruns `m`, so that a burst or a rare cell's marker is never smoothed away.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import torch
from scipy.sparse import csr_matrix
from torch import Tensor

from denota.cells.arithmetic import cell_totals
from denota.cells.matrix import spans
from denota.denoising.contract import CHUNK_ROWS, TrainingCells
from denota.model.runtime import Runtime
from denota.nn.optimisers import AdamW
from denota.nn.rates import one_cycle
from denota.nn.training import train
from denota.threads import side_by_side

Prior = Callable[[np.ndarray], Tensor]
"""Gives the means (cells, genes) of the training cells at a few positions, each at its own depth."""

# Five numbers need few cells: this many for the residuals, and of those enough for this many dense values.
TUNING_CELLS, TUNING_VALUES = 4000, 6_000_000
TUNING_STEPS, TUNING_BATCH = 60, 8192


class Trust(NamedTuple):
    """The five numbers that held-out molecules choose."""

    constant: Tensor
    burst: Tensor
    dispersion_scale: Tensor
    typical_dispersion: Tensor
    shrinkage: Tensor
    """How many molecules a gene needs for its own dispersion to count as much as the typical one."""


@dataclass(frozen=True, eq=False)
class Posterior:
    dispersions: Tensor
    levels: Tensor
    """The share of each gene that does not come in bursts. Only that is expected of other cells."""
    constant: Tensor
    burst: Tensor

    @classmethod
    def of(cls, trust: Trust, residuals: Tensor) -> Self:
        """For genes with these `residuals`, from `measure_residuals`."""
        excess, linear, quadratic, levels = residuals
        own = (excess - trust.constant * linear).clamp(min=0)
        pooled = (own + trust.typical_dispersion * trust.shrinkage) / (quadratic + trust.shrinkage)
        return cls(trust.dispersion_scale * pooled, levels, trust.constant, trust.burst)

    def odds(self, means: Tensor, counts: Tensor) -> Tensor:
        """Of some entries, one for each of `dispersions`."""
        return self.dispersions * means + self.constant + self.burst * _surprise(means, counts)

    def update(self, means: Tensor, counts: csr_matrix) -> Tensor:
        """Turn the prior `means` (cells, genes) into posterior ones, in place, at each cell's observed depth.

        A cell keeps the trusted part of each count. The rest of its molecules are dealt out again by the prior.
        """
        positions, genes, values = _entries(counts, means.device)
        flat = means.view(-1)  # for `gather` and `scatter_`: Apple's GPUs have no kernels for `take` and `put_`
        expected, cells = flat.gather(0, positions) * self.levels.gather(0, genes), positions // means.shape[1]
        doubt = 1 / (1 + replace(self, dispersions=self.dispersions.gather(0, genes)).odds(expected, values))
        means.div_(torch.addcmul((1 + self.constant) / self.levels, means, self.dispersions))
        flat.scatter_(0, positions, doubt * expected)
        dealt = means.new_zeros(len(means)).index_add_(0, cells, doubt * values)
        means *= (dealt / means.sum(1).clamp(min=1e-20))[:, None]
        flat.scatter_add_(0, positions, (1 - doubt) * values)
        return means

    def store(self) -> dict[str, np.ndarray]:
        return {f"posterior.{name}": value.cpu().numpy() for name, value in vars(self).items()}

    @classmethod
    def load(cls, arrays: Mapping[str, np.ndarray], device: torch.device) -> Self:
        names = ("dispersions", "levels", "constant", "burst")
        return cls(*(torch.tensor(arrays[f"posterior.{name}"], device=device) for name in names))


def _entries(counts: csr_matrix, device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """The stored entries: their positions in the flattened dense matrix, their genes and their values."""
    genes = counts.indices.astype(np.int64)
    positions = genes + np.repeat(np.arange(counts.shape[0]) * counts.shape[1], np.diff(counts.indptr))
    values = torch.tensor(counts.data, device=device)
    return torch.from_numpy(positions).to(device), torch.from_numpy(genes).to(device), values


def _surprise(means: Tensor, counts: Tensor) -> Tensor:
    return ((counts - 1 - means).clamp(min=0) / (1 + means)).square()


def measure_residuals(prior: Prior, counts: csr_matrix, cells: np.ndarray, device: torch.device) -> Tensor:
    """Four rows of genes: the variance beyond Poisson, `m` and `m²`, as sums over `cells` weighted by `1 / (1 + m)`,
    and the share of the gene that does not come in bursts."""

    def sums(rows: np.ndarray) -> Tensor:
        means, (excess, bursts) = prior(rows), torch.zeros(2, counts.shape[1], device=device)
        positions, genes, values = _entries(counts[rows], device)
        expected = means.view(-1).gather(0, positions)
        # Bursts have their own term in the odds, and would otherwise make their gene look dispersed in every cell.
        ordinary = 1 / (1 + _surprise(expected, values) / 10)
        excess.index_add_(0, genes, ordinary * values * ((values - 1).clamp(min=0) - 2 * expected) / (1 + expected))
        bursts.index_add_(0, genes, (1 - ordinary) * (values - expected))
        return torch.stack([excess, bursts, means.sum(0), means.div_(means + 1).sum(0)])

    excess, bursts, total, linear = torch.stack(side_by_side(sums, _chunks(cells))).sum(0)
    quadratic = (total - linear).clamp(min=0)
    return torch.stack([excess + quadratic, linear, quadratic, (1 - bursts / total.clamp(min=1)).clamp(min=0.02)])


def tune_posterior(prior: Prior, sample: TrainingCells, runtime: Runtime) -> tuple[Trust, Posterior]:
    """The trust under which the posterior of the training molecules best predicts the tuning molecules."""
    rng, device, n_genes = np.random.default_rng(runtime.seed), runtime.device, sample.tuning.shape[1]
    cells = rng.permutation(np.flatnonzero(sample.training.counts.getnnz(axis=1)))[:TUNING_CELLS]
    residuals = measure_residuals(prior, sample.training.counts, cells, device)
    chunks = _chunks(cells[: 1 + TUNING_VALUES // n_genes])
    drawn = side_by_side(
        lambda job: _draw_entries(prior, sample, *job), zip(chunks, rng.spawn(len(chunks)), strict=True)
    )
    genes, table = (torch.tensor(np.concatenate(parts), device=device) for parts in zip(*drawn, strict=True))
    logs = residuals.new_tensor([0.01, 0.03, 1.0, 0.1, 10.0]).log().requires_grad_()

    def loss(step: int) -> Tensor:
        batch = torch.tensor(rng.integers(len(genes), size=TUNING_BATCH), device=device)
        means, counts, held_out, exposure, weights = table.index_select(0, batch).T.contiguous()
        posterior = Posterior.of(Trust(*logs.exp()), residuals.index_select(1, genes.gather(0, batch)))
        means = means * posterior.levels
        odds = posterior.odds(means, counts)
        rates = (means + odds * counts) / (1 + odds)
        return (weights * (exposure * rates - held_out * (rates + 1e-9).log())).mean()

    rate = one_cycle(0.25, TUNING_STEPS, warm_up=0.05)
    train(AdamW([logs]), loss, steps=TUNING_STEPS, rate=rate, runtime=replace(runtime, progress=False))
    trust = Trust(*logs.detach().exp())
    return trust, Posterior.of(trust, residuals)


def _draw_entries(
    prior: Prior, sample: TrainingCells, rows: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The genes of some entries, and for each its mean, count, held-out count, exposure and weight.

    Nearly all entries are zeros that were expected to be. Each is kept with a chance that follows how much it can say.
    """
    training, tuning = sample.training.counts[rows], sample.tuning[rows]
    means, counts, held_out = prior(rows).cpu().numpy(), training.toarray(), tuning.toarray()
    chances = (counts * counts + means) * 0.3 + held_out
    kept = np.flatnonzero(rng.random(chances.shape, np.float32) < chances)
    cell, gene = np.divmod(kept, chances.shape[1])
    exposure = cell_totals(tuning) / np.maximum(cell_totals(training), 1)
    values = [matrix.take(kept) for matrix in (means, counts, held_out)]
    return gene, np.column_stack([*values, exposure[cell], np.maximum(1 / chances.take(kept), 1)])


def _chunks(cells: np.ndarray) -> list[np.ndarray]:
    return [cells[span] for span in spans(len(cells), CHUNK_ROWS)]
