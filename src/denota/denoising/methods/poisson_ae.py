"""A Poisson autoencoder in which variable genes are the samples and cells the features."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from scipy.sparse import csr_matrix
from statsmodels.nonparametric.smoothers_lowess import lowess
from torch import Tensor, nn
from torch.nn import functional

from denota.cells.arithmetic import fingerprints, gene_moments, gene_totals, scaled, with_values
from denota.denoising.contract import Abilities, Block, Fitted, Method, TrainingCells
from denota.errors import DenotaError
from denota.model.file import Arrays
from denota.model.runtime import Runtime
from denota.model.settings import check_ranges
from denota.nn.corruptions import Dropout
from denota.nn.dense import Minibatches, dense_layers, in_chunks, perceptron
from denota.nn.optimisers import keras_rmsprop
from denota.nn.training import Course, train

VALIDATION_SHARE, RATE = 0.3, 1e-3
TREND_SPAN = 0.3
"""Seurat's: the share of genes in each local fit of variance on mean."""


@dataclass(frozen=True)
class Settings:
    max_cells: int = 20_000
    """The network grows with the cells, and more than this many are refused."""
    variable_genes: int = 2000
    threshold: float = 0.0
    """An output under this share of its cell's largest count becomes zero."""
    layers: tuple[int, ...] = (256, 64, 16, 64, 256)
    dropout: float = 0.2
    epochs: int = 20
    batch_size: int = 20

    def __post_init__(self) -> None:
        check_ranges(self, may_be_zero=["dropout", "threshold"], under_one=["dropout", "threshold"])
        if self.variable_genes < 2:
            raise DenotaError("Setting 'variable_genes' must be at least 2.")


def fit(sample: TrainingCells, settings: Settings, runtime: Runtime) -> Fitted:
    """The network has weights for each cell's own counts, so it is trained again once it may see all of them."""
    return replace(_fit(sample.seen(), settings, runtime), complete=lambda block: _fit(block, settings, runtime))


def _fit(block: Block, settings: Settings, runtime: Runtime) -> Fitted:
    genes = np.sort(np.argsort(-standardised_variances(block.counts), kind="stable")[: settings.variable_genes])
    counts, device = block.counts[:, genes], runtime.device
    by_gene = scaled(counts, sizes=_maxima(counts)).T.tocsr()
    network, curves = _train(by_gene, settings, runtime)
    codes = in_chunks(lambda rows: network[:-1](_dense(by_gene, rows)), len(genes), device)
    weights, biases = network[-1].parameters()
    arrays = {"gene_codes": codes, "cell_weights": weights, "cell_biases": biases}
    stored = {name: value.detach().cpu().numpy() for name, value in arrays.items()}
    return Fitted(stored | {"cells": fingerprints(counts)}, curves, genes)


def standardised_variances(counts: csr_matrix) -> np.ndarray:
    """Each gene's variance in units of the trend at its mean, with outliers clipped: Seurat's `vst` criterion."""
    n_cells = counts.shape[0]
    means, spreads = gene_moments(counts)
    variances = spreads**2 * n_cells / (n_cells - 1)
    varying = variances > 0
    expected = np.full(len(means), np.inf)
    if varying.any():
        x, y = np.log(means[varying]), np.log(variances[varying])
        with np.errstate(invalid="ignore"):  # where many genes have one mean, their distances are all zero
            trend = lowess(y, x, frac=TREND_SPAN, it=0, delta=np.ptp(x) / 100, return_sorted=False)
        expected[varying] = np.exp(trend)
    clipped = np.minimum(counts.data, (means + np.sqrt(n_cells * expected))[counts.indices])
    squares = gene_totals(with_values(counts, clipped * (clipped - 2 * means[counts.indices]))) + n_cells * means**2
    return squares / (n_cells - 1) / expected


def _train(by_gene: csr_matrix, settings: Settings, runtime: Runtime) -> tuple[nn.Sequential, pd.DataFrame]:
    generator, (n_genes, n_cells) = runtime.generator(), by_gene.shape
    layers = dense_layers([n_cells, *settings.layers, n_cells], generator)
    network = perceptron(layers, nn.Sequential(nn.ReLU(), Dropout(settings.dropout, generator)))
    order = torch.randperm(n_genes, generator=generator, device=generator.device)
    validation, training = order.tensor_split([max(1, int(VALIDATION_SHARE * n_genes))])
    batches = Minibatches(len(training), settings.batch_size, generator)
    course = Course()

    def poisson(network: nn.Module, rows: Tensor) -> Tensor:
        values = _dense(by_gene, rows)
        logits = network(values)
        return (logits.sigmoid() - values * functional.logsigmoid(logits)).mean(1)

    def loss(step: int) -> Tensor:
        return course.note(poisson(network.train(), training[batches(step)]).mean())

    def after_step(done: int) -> bool:
        if done % batches.per_epoch == 0:
            held_out = in_chunks(
                lambda rows: poisson(network.eval(), validation[rows]), len(validation), generator.device
            )
            course.check(done, float(held_out.mean()))
        return False

    optimiser, steps = keras_rmsprop(network.parameters()), settings.epochs * batches.per_epoch
    train(optimiser, loss, steps=steps, rate=lambda _: RATE, runtime=runtime, after_step=after_step)
    return network.eval(), course.table()


def _dense(by_gene: csr_matrix, rows: Tensor) -> Tensor:
    return torch.from_numpy(by_gene[rows.cpu().numpy()].toarray()).to(rows.device)


def _maxima(counts: csr_matrix) -> np.ndarray:
    return counts.max(axis=1).toarray().ravel()


class Restorer:
    """The network's last layer. A cell's row of it is found by the cell's counts."""

    def __init__(self, arrays: Arrays, settings: Settings, found: np.ndarray, runtime: Runtime) -> None:
        self.codes, self.weights, self.biases = (
            torch.tensor(arrays[name]) for name in ("gene_codes", "cell_weights", "cell_biases")
        )
        self.cells, self.rows = np.unique(arrays["cells"], return_index=True)
        self.threshold = settings.threshold

    def expect(self, block: Block, codes: Tensor) -> Tensor:
        known = pd.Index(self.cells).get_indexer(fingerprints(block.counts))
        if (known < 0).any():
            raise DenotaError(
                "Method 'poisson-ae' has weights for each of its training cells, and cannot denoise other cells or "
                "changed counts. Train it on this data, or use the default method."
            )
        rows = torch.from_numpy(self.rows[known])
        shares = torch.addmm(self.biases[rows, None], self.weights[rows], self.codes.T).sigmoid_()
        return shares * (shares >= self.threshold) * shares.new_tensor(_maxima(block.counts))[:, None]

    def encode(self, block: Block) -> Tensor:
        return torch.empty(len(block), 0)

    def embed(self, block: Block, codes: Tensor) -> Tensor:
        return codes


METHOD = Method(
    Settings,
    fit,
    Restorer,
    "An autoencoder with a Poisson loss was trained on the most variable genes, with genes as its samples and each "
    "cell divided by its largest count. Other genes kept their counts.",
    Abilities(new_cells=False, embeds=False),
)
