"""DCA (Eraslan et al. 2019): an autoencoder over cells with a negative binomial or zero-inflated loss."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from denota.cells.arithmetic import cell_totals, gene_moments, log_scaled
from denota.denoising.contract import Block, Fitted, Method, TrainingCells
from denota.errors import DenotaError
from denota.model.file import Arrays
from denota.model.runtime import Runtime
from denota.model.settings import check_ranges
from denota.nn.dense import Dense, Minibatches, dense_layers, load_layers, parameters, store_layers
from denota.nn.optimisers import keras_rmsprop
from denota.nn.training import Course, train

VALIDATION_SHARE = 0.1
STALLS_TO_CUT, STALLS_TO_STOP = 10, 15


@dataclass(frozen=True)
class Settings:
    max_cells: int = 10_000
    loss: str = "nb"
    """`nb`, or `zinb` for zero inflation."""
    layers: tuple[int, ...] = (64, 32, 64)
    epochs: int = 300
    batch_size: int = 32
    rate: float = 1e-3

    def __post_init__(self) -> None:
        check_ranges(self)
        if self.loss not in ("nb", "zinb"):
            raise DenotaError(f"Setting 'loss' is 'nb' or 'zinb', not {self.loss!r}.")


class Network:
    """The hidden layers and the head for the means. Training adds the other heads."""

    def __init__(self, layers: list[Dense], state: dict[str, Tensor], found: Tensor) -> None:
        self.layers, self.state, self.found = layers, state, found

    def encode(self, block: Block, *, training: bool = False) -> Tensor:
        """The middle layer, before its ReLU."""
        counts = block.dense(self.found.device)
        values = (counts / self.size_factors(counts)).log1p_().sub_(self.state["centre"]).div_(self.state["spread"])
        return self._through(values.mul_(self.found), range(len(self.layers) // 2), training)

    def embed(self, block: Block, codes: Tensor) -> Tensor:
        return codes

    def decode(self, embedding: Tensor, *, training: bool = False) -> Tensor:
        """The last hidden layer."""
        return self._through(embedding, range(len(self.layers) // 2, len(self.layers) - 1), training).relu()

    def size_factors(self, counts: Tensor) -> Tensor:
        return counts.sum(1, keepdim=True).clamp(min=1e-3) / self.state["depth"]

    def log_means(self, hidden: Tensor) -> Tensor:
        return self.layers[-1](hidden).clamp(math.log(1e-5), math.log(1e6))

    def expect(self, block: Block, codes: Tensor) -> Tensor:
        shares = (self.log_means(self.decode(codes)) + self.found.log()).softmax(1)
        return shares * shares.new_tensor(cell_totals(block.counts))[:, None]

    def _through(self, values: Tensor, depths: range, training: bool) -> Tensor:
        for depth in depths:
            layer, running = self.layers[depth], (self.state[f"mean.{depth}"], self.state[f"variance.{depth}"])
            product = functional.linear(values.relu() if depth else values, layer.weight)
            values = functional.batch_norm(product, *running, training=training and len(values) > 1, eps=1e-3)
            values = values + layer.bias
        return values


def fit(sample: TrainingCells, settings: Settings, runtime: Runtime) -> Fitted:
    cells, generator = sample.seen(), runtime.generator()
    cells = cells[cell_totals(cells.counts) > 0]
    network = _untrained(cells, settings, generator)
    widths = [settings.layers[-1], cells.counts.shape[1]]
    heads = [dense_layers(widths, generator)[0] for _ in range(2 if settings.loss == "zinb" else 1)]
    order = np.random.default_rng(runtime.seed).permutation(len(cells))
    validation, training = (cells[rows] for rows in np.split(order, [max(1, round(VALIDATION_SHARE * len(cells)))]))
    batches, loss_of = Minibatches(len(training), settings.batch_size, generator), partial(_loss, network, heads)
    course, rate = Course(), settings.rate

    def loss(step: int) -> Tensor:
        return course.note(loss_of(training[batches(step).cpu().numpy()], training=True))

    def after_step(done: int) -> bool:
        nonlocal rate
        if done % batches.per_epoch:
            return False
        held_out = sum(float(loss_of(validation[rows])) * len(validation[rows]) for rows in validation.chunks())
        course.check(done, held_out / len(validation))
        stalls = int(np.argmin(course.validation[::-1]))
        rate *= 0.1 if stalls == STALLS_TO_CUT else 1
        return stalls >= STALLS_TO_STOP

    optimiser, steps = keras_rmsprop(parameters(network.layers + heads)), settings.epochs * batches.per_epoch
    train(optimiser, loss, steps=steps, rate=lambda step: rate, runtime=runtime, after_step=after_step)
    state = {f"state.{name}": value.cpu().numpy() for name, value in network.state.items()}
    return Fitted(store_layers("network", network.layers) | state, course.table())


def _untrained(cells: Block, settings: Settings, generator: torch.Generator) -> Network:
    depths, n_genes = cell_totals(cells.counts), cells.counts.shape[1]
    centre, spread = gene_moments(log_scaled(cells.counts, float(np.median(depths))))
    state = {"depth": np.median(depths), "centre": centre, "spread": np.where(spread > 1e-3, spread, 1)}
    for index, width in enumerate(settings.layers):
        state |= {f"mean.{index}": np.zeros(width), f"variance.{index}": np.ones(width)}
    tensors = {name: torch.tensor(value, dtype=torch.float32, device=generator.device) for name, value in state.items()}
    layers = dense_layers([n_genes, *settings.layers, n_genes], generator)
    return Network(layers, tensors, torch.ones(n_genes, device=generator.device))


def _loss(network: Network, heads: list[Dense], block: Block, *, training: bool = False) -> Tensor:
    counts = block.dense(network.found.device)
    hidden = network.decode(network.encode(block, training=training), training=training)
    log_means = network.log_means(hidden) + network.size_factors(counts).log()
    likelihood = negative_binomial(counts, log_means, functional.softplus(heads[0](hidden)).clamp(1e-4, 1e4))
    if len(heads) > 1:
        likelihood = zero_inflated(counts, likelihood, heads[1](hidden))
    return -likelihood.mean()


def negative_binomial(counts: Tensor, log_means: Tensor, shapes: Tensor) -> Tensor:
    """The log-probability of each count, under the variance `mean + mean² / shape`."""
    log_odds = log_means - shapes.log()
    kernel = counts * log_odds - (counts + shapes) * functional.softplus(log_odds)
    # The gamma functions are slow, and cancel at a count of zero.
    detected = counts.nonzero(as_tuple=True)
    count, shape = counts[detected], shapes[detected]
    return kernel.index_put(detected, (count + shape).lgamma() - shape.lgamma() - (count + 1).lgamma(), accumulate=True)


def zero_inflated(counts: Tensor, log_probabilities: Tensor, dropout_logits: Tensor) -> Tensor:
    """The log-probability of each count, if it is replaced by zero with the probability `sigmoid(dropout_logits)`."""
    either = torch.where(counts == 0, torch.logaddexp(log_probabilities, dropout_logits), log_probabilities)
    return either - functional.softplus(dropout_logits)


def prepare(arrays: Arrays, settings: Settings, found: np.ndarray, runtime: Runtime) -> Network:
    device = runtime.device
    names = [name for name in arrays if name.startswith("state.")]
    state = {name.removeprefix("state."): torch.tensor(arrays[name], device=device) for name in names}
    return Network(load_layers("network", arrays, device), state, torch.tensor(found, device=device).float())


METHOD = Method(
    Settings,
    fit,
    prepare,
    "DCA's autoencoder was trained on depth-normalised, logged and scaled counts, with a negative binomial loss.",
)
