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

from denota.denoising.contract import Block, Sample, entries
from denota.denoising.summaries import cell_totals
from denota.nn.optimisers import AdamW
from denota.nn.runtime import Runtime
from denota.nn.training import one_cycle, train

Prior = Callable[[Block], Tensor]
"""Gives the means (cells, genes) of a few cells, each at its own depth."""

TUNING_VALUES, TUNING_STEPS, TUNING_BATCH = 2**24, 80, 8192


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
    constant: Tensor
    burst: Tensor

    @classmethod
    def of(cls, trust: Trust, residuals: Tensor) -> Self:
        """For genes with these `residuals`, from `measure_residuals`."""
        excess, linear, quadratic = residuals
        own = (excess - trust.constant * linear).clamp(min=0)
        pooled = (own + trust.typical_dispersion * trust.shrinkage) / (quadratic + trust.shrinkage)
        return cls(trust.dispersion_scale * pooled, trust.constant, trust.burst)

    def at(self, means: Tensor, counts: Tensor) -> Tensor:
        """The posterior means of entries, one for each of `dispersions`."""
        odds = self.dispersions * means + self.constant + self.burst * _surprise(means, counts)
        return (means + odds * counts) / (1 + odds)

    def update(self, means: Tensor, counts: csr_matrix) -> Tensor:
        """Turn the prior `means` (cells, genes) into posterior ones, in place."""
        positions, genes, values = entries(counts, means.device)
        observed = replace(self, dispersions=self.dispersions.take(genes)).at(means.take(positions), values)
        means /= torch.addcmul(1 + self.constant, means, self.dispersions)
        return means.put_(positions, observed)

    def store(self) -> dict[str, np.ndarray]:
        return {f"posterior.{name}": value.cpu().numpy() for name, value in vars(self).items()}

    @classmethod
    def load(cls, arrays: Mapping[str, np.ndarray], device: torch.device) -> Self:
        names = ("dispersions", "constant", "burst")
        return cls(*(torch.tensor(arrays[f"posterior.{name}"], device=device) for name in names))


def _surprise(means: Tensor, counts: Tensor) -> Tensor:
    return ((counts - 1 - means).clamp(min=0) / (1 + means)).square()


def measure_residuals(prior: Prior, block: Block, device: torch.device) -> Tensor:
    """Three sums (3, genes) over cells, each weighted by `1 / (1 + m)`: the variance beyond Poisson, `m` and `m²`."""
    excess, linear, total = torch.zeros(3, block.counts.shape[1], device=device)
    for rows in block.chunks():
        chunk = block[rows]
        means = prior(chunk)
        positions, genes, counts = entries(chunk.counts, device)
        expected = means.take(positions)
        # Bursts have their own term in the odds, and would otherwise make their gene look dispersed in every cell.
        weights = (1 + expected) * (1 + _surprise(expected, counts) / 10)
        excess.index_add_(0, genes, counts * ((counts - 1).clamp(min=0) - 2 * expected) / weights)
        total += means.sum(0)
        linear += means.div_(means + 1).sum(0)
    quadratic = (total - linear).clamp(min=0)
    return torch.stack([excess + quadratic, linear, quadratic])


def tune_trust(prior: Prior, residuals: Tensor, sample: Sample, runtime: Runtime) -> Trust:
    """The trust under which the posterior of the training molecules best predicts the tuning molecules."""
    generator = runtime.generator()
    genes, table = _draw_entries(prior, sample, generator)
    logs = residuals.new_tensor([0.01, 0.03, 1.0, 0.1, 10.0]).log().requires_grad_()

    def loss(step: int) -> Tensor:
        drawn = torch.randint(len(genes), (TUNING_BATCH,), generator=generator, device=genes.device)
        means, counts, held_out, exposure, weights = table[drawn].T.contiguous()
        rates = Posterior.of(Trust(*logs.exp()), residuals[:, genes[drawn]]).at(means, counts)
        return (weights * (exposure * rates - held_out * (rates + 1e-9).log())).mean()

    rate = one_cycle(0.25, TUNING_STEPS, warm_up=0.05)
    train(AdamW([logs]), loss, steps=TUNING_STEPS, rate=rate, runtime=replace(runtime, progress=False))
    return Trust(*logs.detach().exp())


def _draw_entries(prior: Prior, sample: Sample, generator: torch.Generator) -> tuple[Tensor, Tensor]:
    """The genes of some entries, and for each its mean, count, held-out count, exposure and weight.

    Nearly all entries are zeros that were expected to be. Each is kept with a chance that follows how much it can say.
    """
    device, (n_cells, n_genes) = generator.device, sample.tuning.shape
    order = torch.randperm(n_cells, generator=generator, device=device)[: max(64, TUNING_VALUES // n_genes)]
    genes, tables = [], []
    for part in order.split(64):
        rows = part.cpu().numpy()
        chunk, tuning = sample.training[rows], sample.tuning[rows]
        means, counts, held_out = prior(chunk), chunk.dense(device), chunk.with_counts(tuning).dense(device)
        chances = torch.addcmul(means, counts, counts).add_(held_out, alpha=3).mul_(0.1).clamp_(max=1)
        cell, gene = (torch.rand(chances.shape, generator=generator, device=device) < chances).nonzero().T
        exposure = means.new_tensor(cell_totals(tuning) / np.maximum(cell_totals(chunk.counts), 1))
        values = [matrix[cell, gene] for matrix in (means, counts, held_out)]
        genes.append(gene)
        tables.append(torch.stack([*values, exposure[cell], 1 / chances[cell, gene]], dim=1))
    return torch.cat(genes), torch.cat(tables)
