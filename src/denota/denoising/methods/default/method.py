"""The default method: an encoder trained on split molecules, a shrunken decoder for all genes, and a posterior."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import torch
from scipy.sparse import csr_matrix
from torch import Tensor

from denota.cells.arithmetic import cell_totals, gene_totals
from denota.denoising.contract import Abilities, Block, Fitted, Method, TrainingCells
from denota.denoising.inputs.variable_genes import variable_genes
from denota.denoising.methods.default.loadings import (
    GeneSums,
    expression_axes,
    fit_loadings,
    prior_variances,
    shared_directions,
    whitening,
)
from denota.denoising.methods.default.split_autoencoder import Encoder, train_encoder
from denota.denoising.methods.default.states import STATES, States, gene_weights
from denota.denoising.posterior import Posterior, Prior, measure_residuals, tune_posterior
from denota.model.file import Arrays
from denota.model.runtime import Runtime
from denota.model.settings import check_ranges
from denota.threads import side_by_side

ECHO_CELLS = 1500
EMBEDDING_ARRAYS = ("embedding.states", "embedding.weights", "embedding.axes")


@dataclass(frozen=True)
class Settings:
    max_cells: int = 10_000
    """The most cells to train on."""
    input_genes: int = 1000
    """How many variable genes the encoder reads."""
    layers: tuple[int, ...] = (96, 24)
    """The widths of the encoder. The last is that of the embedding."""
    max_steps: int = 1000
    """Training usually stops earlier, on held-out molecules."""

    def __post_init__(self) -> None:
        check_ranges(self)


@dataclass(frozen=True, eq=False)
class Model:
    """The prior means of any cell. Its code is whitened, with the directions that most genes follow first."""

    encoder: Encoder
    inputs: np.ndarray
    """The genes that the encoder reads."""
    axes: Tensor
    centre: Tensor
    variances: Tensor
    """Of a typical gene's loading on each direction."""
    loadings: Tensor
    """(genes, dimensions)."""
    offsets: Tensor
    """A row of genes for each sample, if there are several, and a last one for a cell of no known sample."""

    def code(self, block: Block) -> Tensor:
        @torch.no_grad()
        def encode(rows: slice) -> Tensor:
            return self.encoder(_encoder_input(block.counts[rows], self.inputs).to(self.centre))

        chunks = block.chunks(512)
        return (
            torch.cat(side_by_side(encode, chunks) if len(chunks) > 1 else [encode(chunks[0])]) @ self.axes
            - self.centre
        )

    def means(self, codes: Tensor, batches: np.ndarray, depths: np.ndarray) -> Tensor:
        offsets = self.offsets[0] if len(self.offsets) == 1 else self.offsets[torch.tensor(batches).long()]
        return torch.addmm(offsets, codes, self.loadings.T).softmax(1).mul_(codes.new_tensor(depths)[:, None])

    def prior(self, codes: Tensor, block: Block) -> Prior:
        depths = cell_totals(block.counts)
        return lambda rows: self.means(codes[rows], block.batches[rows], depths[rows])

    def store(self) -> Arrays:
        tensors = {name: value.cpu().numpy() for name, value in vars(self).items() if isinstance(value, Tensor)}
        return tensors | {"inputs": self.inputs} | self.encoder.store()

    @classmethod
    def load(cls, arrays: Arrays, device: torch.device) -> Self:
        names = ("axes", "centre", "variances", "loadings", "offsets")
        tensors = (torch.tensor(arrays[name], device=device) for name in names)
        return cls(Encoder.load(arrays, device), arrays["inputs"], *tensors)


@torch.no_grad()
def fit(sample: TrainingCells, settings: Settings, runtime: Runtime) -> Fitted:
    untuned, curves = _fit_encoder(sample, settings, runtime)
    echo = _echo(untuned, sample.training.counts, runtime.seed)
    model, codes = _fit_decoder(untuned, echo, sample.training, sample.n_batches)
    trust, posterior = tune_posterior(model.prior(codes, sample.training), sample, runtime)

    @torch.no_grad()
    def complete(block: Block) -> Fitted:
        final, codes = _fit_decoder(model, echo, block, sample.n_batches)
        residuals = measure_residuals(final.prior(codes, block), block.counts, np.arange(len(block)), runtime.device)
        states = np.random.default_rng(runtime.seed).permutation(codes.cpu().numpy())[:STATES]
        axes = expression_axes(final.loadings, codes.new_tensor(gene_totals(block.counts))).cpu().numpy()
        arrays = dict(zip(EMBEDDING_ARRAYS, (states, gene_weights(block.counts), axes), strict=True))
        return Fitted(arrays | final.store() | Posterior.of(trust, residuals).store(), curves)

    return Fitted(model.store() | posterior.store(), curves, complete=complete)


def _fit_encoder(sample: TrainingCells, settings: Settings, runtime: Runtime) -> tuple[Model, pd.DataFrame]:
    """A model whose decoder is still all zeros, and the course of its training."""
    counts = sample.training.counts
    inputs = variable_genes(counts, settings.input_genes)
    training, tuning = (_encoder_input(part, inputs).to(runtime.device) for part in (counts, sample.tuning))
    encoder, course = train_encoder(training, tuning, settings.layers, settings.max_steps, runtime)
    codes, depths = encoder(training), training.sum(1)
    codes -= depths @ codes / depths.sum()
    axes, noise = whitening(codes, depths), _noise(counts)
    variances, directions = shared_directions(*(_sums(part, codes @ axes, noise) for part in (counts, sample.tuning)))
    loadings, offsets = codes.new_zeros(counts.shape[1], len(variances)), codes.new_zeros(1, counts.shape[1])
    model = Model(encoder, inputs, axes @ directions, torch.zeros_like(variances), variances, loadings, offsets)
    return model, course.table()


def _echo(model: Model, counts: csr_matrix, seed: int) -> Tensor:
    """The part of each gene's sum of codes (genes, dimensions) that is only its own noise, fed through the encoder."""
    cells = np.random.default_rng(seed).permutation(counts.shape[0])[:ECHO_CELLS]
    measured = model.encoder.echo(_encoder_input(counts[cells], model.inputs).to(model.axes))
    echo, totals = torch.zeros_like(model.loadings), model.axes.new_tensor(gene_totals(counts))
    echo[model.inputs] = measured[:-1] @ model.axes * (counts.shape[0] / len(cells))
    # Codes are centred, so over all genes their sums cancel.
    return echo - torch.outer(totals / totals.sum(), echo.sum(0))


def _fit_decoder(model: Model, echo: Tensor, block: Block, n_batches: int) -> tuple[Model, Tensor]:
    """The model with its decoder fitted to `block`, starting from the one that it has, and those cells' codes."""
    codes = model.code(block)
    depths = codes.new_tensor(cell_totals(block.counts))
    shift = depths @ codes / depths.sum()
    codes -= shift
    noise = _noise(block.counts)
    sums = _sums(block.counts, codes, noise)
    sums = replace(sums, codes=sums.codes - echo / echo.new_tensor(noise)[:, None])
    loadings, mean = fit_loadings(codes, depths, sums, prior_variances(sums, model.variances), model.loadings)
    offsets = (codes.new_tensor(gene_totals(block.counts)).clamp(min=0.5) / mean).log()[None]
    model = replace(model, centre=model.centre + shift, loadings=loadings, offsets=offsets)
    if n_batches > 1:
        effects = _sample_effects(model.prior(codes, block), block, n_batches - 1, codes.device)
        model = replace(model, offsets=torch.cat([offsets + effects, offsets]))
    return model, codes


def _sample_effects(prior: Prior, block: Block, freedom: int, device: torch.device) -> Tensor:
    """The log-ratios (samples, genes) of observed to expected totals, shrunk as far as chance could explain them.

    `freedom` is the number of samples, less one if the `prior` was fitted to them.
    """
    observed, expected = torch.zeros(2, int(block.batches.max()) + 1, block.counts.shape[1], device=device)
    batches, cells = torch.tensor(block.batches, device=device).long(), np.arange(len(block))
    for rows in block.chunks():
        observed.index_add_(0, batches[rows], block[rows].dense(device))
        expected.index_add_(0, batches[rows], prior(cells[rows]))
    misfits = (observed - expected) ** 2 / (expected + 1)
    strength = expected.sum(0).clamp(min=1) / (misfits.sum(0) - freedom).clamp(min=1e-3)
    # The samples that hold most of a gene would otherwise decide how far one that nearly lacks it can differ.
    strength = strength.minimum((expected + 1) / (misfits - 4).clamp(min=1e-3))
    return ((observed + strength) / (expected + strength)).log()


def _encoder_input(counts: csr_matrix, inputs: np.ndarray) -> Tensor:
    chosen = counts[:, inputs].toarray()
    others = np.maximum(cell_totals(counts) - chosen.sum(axis=1), 0)
    return torch.from_numpy(np.column_stack([chosen, others]))


def _noise(counts: csr_matrix) -> np.ndarray:
    """By how much each gene's largest count inflates its variance. One burst must not pass for many observations."""
    largest = np.ones(counts.shape[1], np.float32)
    np.maximum.at(largest, counts.indices, counts.data)
    return 1 + largest * (largest - 1) / np.maximum(gene_totals(counts), 1)


def _sums(counts: csr_matrix, codes: Tensor, noise: np.ndarray) -> GeneSums:
    summed, molecules = counts.T @ codes.cpu().numpy(), np.maximum(gene_totals(counts), 1e-3)
    return GeneSums(codes.new_tensor(summed / noise[:, None]), codes.new_tensor(molecules / noise)[:, None])


@dataclass(frozen=True, eq=False)
class Restorer:
    model: Model
    posterior: Posterior
    for_embedding: tuple[Tensor, ...]
    """`EMBEDDING_ARRAYS`, which a model of format 1 lacks."""

    @classmethod
    def prepare(cls, arrays: Arrays, settings: Settings, found: np.ndarray, runtime: Runtime) -> Self:
        model = Model.load(arrays, runtime.device)
        # A gene that the data lacks gets no share of a cell's depth.
        model = replace(model, offsets=model.offsets + model.offsets.new_tensor(found).log())
        for_embedding = tuple(model.offsets.new_tensor(arrays[name]) for name in EMBEDDING_ARRAYS if name in arrays)
        return cls(model, Posterior.load(arrays, runtime.device), for_embedding)

    def encode(self, block: Block) -> Tensor:
        return self.model.code(block)

    def expect(self, block: Block, codes: Tensor) -> Tensor:
        return self.posterior.update(self.model.means(codes, block.batches, cell_totals(block.counts)), block.counts)

    def embed(self, block: Block, codes: Tensor) -> Tensor:
        if not self.for_embedding:
            return codes * self.model.variances.sqrt()
        return self._states.refine(codes, block.counts) @ self.for_embedding[-1]

    @torch.no_grad()
    def add_sample(self, block: Block) -> Self:
        offsets, unknown = self.model.offsets, np.full(len(block), -1)
        prior = self.model.prior(self.encode(block), Block(block.counts, unknown))
        effect = _sample_effects(prior, Block(block.counts, unknown + 1), 1, offsets.device)
        known, pooled = offsets[: max(len(offsets) - 1, 1)], offsets[-1:]
        return replace(self, model=replace(self.model, offsets=torch.cat([known, pooled + effect, pooled])))

    @cached_property
    def _states(self) -> States:
        codes, weights, _ = self.for_embedding
        return States.of(codes, self.model.loadings, self.model.offsets[-1], weights)


METHOD = Method(
    Settings,
    fit,
    Restorer.prepare,
    "An autoencoder was trained to predict half of each cell's molecules from the other half. Its mean for each gene "
    "was the prior of a gamma-Poisson posterior, whose weight on the cell's own count was tuned on held-out molecules.",
    Abilities(side_by_side=True),
    Restorer.add_sample,
)
