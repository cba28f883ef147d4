"""ACTINN (Ma and Pellegrini 2020), reimplemented: a small ReLU network on log2 expression."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.sparse import csr_matrix
from torch import Tensor, nn
from torch.nn import functional

from denota.annotation.contract import Block, Fitted, Method, Query, Reference, Scores
from denota.annotation.methods.expression import found_share, gene_shares, log_expression
from denota.cells.arithmetic import gene_moments
from denota.model.file import Arrays
from denota.model.runtime import Runtime
from denota.model.settings import check_ranges
from denota.nn.dense import Minibatches, Rows, dense_layers, in_chunks, load_layers, perceptron, store_layers
from denota.nn.optimisers import TorchOptimiser
from denota.nn.training import train

DECAY, DECAY_STEPS = 0.95, 1000


@dataclass(frozen=True)
class Settings:
    layers: tuple[int, ...] = (100, 50, 25)
    epochs: int = 50
    batch_size: int = 128
    rate: float = 1e-4
    penalty: float = 0.005
    """Times half the sum of squared weights."""

    def __post_init__(self) -> None:
        check_ranges(self, may_be_zero=["penalty"])


def select_genes(mean: np.ndarray, sd: np.ndarray) -> np.ndarray:
    """The expressed genes that are extreme neither in their mean nor, among those, in their sd/mean."""
    genes = np.flatnonzero(mean)
    genes = genes[_central(mean[genes])]
    return genes[_central(sd[genes] / mean[genes])]


def _central(values: np.ndarray) -> np.ndarray:
    low, high = np.percentile(values, [1, 99])
    inside = (values >= low) & (values <= high)
    return inside if inside.any() else ~inside  # of two genes, both are extreme


def _log2_expression(counts: csr_matrix, share_found: float = 1.0) -> csr_matrix:
    values = log_expression(counts, share_found)
    values.data /= np.log(np.float32(2))
    return values


def _dense_rows(values: csr_matrix, device: torch.device) -> Rows:
    return lambda rows: torch.from_numpy(values[rows.cpu().numpy()].toarray()).to(device)


def fit(reference: Reference, settings: Settings, runtime: Runtime) -> Fitted:
    counts = reference.counts()
    share, values = gene_shares(counts), _log2_expression(counts)
    mean, sd = gene_moments(values)
    kept = select_genes(mean, sd)
    features = _dense_rows(values[:, kept], runtime.device)
    generator = runtime.generator()
    layers = dense_layers([len(kept), *settings.layers, len(reference.types)], generator)
    network = perceptron(layers, nn.ReLU())
    codes = torch.tensor(reference.codes, dtype=torch.int64, device=runtime.device)
    batches = Minibatches(len(codes), settings.batch_size, generator)

    def loss(step: int) -> Tensor:
        rows = batches(step)
        squares = sum(layer.weight.flatten() @ layer.weight.flatten() for layer in layers)
        error = functional.cross_entropy(network(features(rows)), codes[rows])
        return error + settings.penalty / 2 * squares

    train(
        TorchOptimiser(torch.optim.Adam(network.parameters(), fused=True)),
        loss,
        steps=settings.epochs * batches.per_epoch,
        rate=lambda step: settings.rate * DECAY ** (step // DECAY_STEPS),
        runtime=runtime,
    )
    # The model reads every gene, as cells are scaled before genes are filtered.
    arrays = {"share": share, "kept": kept, "mean": mean[kept].astype(np.float32)}
    return Fitted(np.arange(counts.shape[1]), arrays | store_layers("network", layers))


@dataclass(frozen=True, eq=False)
class NetworkScorer:
    network: nn.Module
    kept: np.ndarray
    missing_at_mean: Tensor
    share_found: float

    def __call__(self, block: Block) -> Scores:
        device = self.missing_at_mean.device
        features = _dense_rows(_log2_expression(block.counts, self.share_found)[:, self.kept], device)

        def logits(rows: Tensor) -> Tensor:
            return self.network(features(rows).add_(self.missing_at_mean))

        return Scores(in_chunks(logits, block.counts.shape[0], device).softmax(dim=1).cpu().numpy())


def prepare(arrays: Arrays, settings: Settings, query: Query, runtime: Runtime) -> NetworkScorer:
    network = perceptron(load_layers("network", arrays, runtime.device), nn.ReLU())
    missing_at_mean = torch.tensor(arrays["mean"] * ~query.found[arrays["kept"]], device=runtime.device)
    return NetworkScorer(network, arrays["kept"], missing_at_mean, found_share(arrays, query.found))


METHOD = Method(
    Settings,
    fit,
    prepare,
    "Counts are scaled to 10,000 a cell and transformed by log2(1+x); genes of extreme mean or variation are left out.",
)
