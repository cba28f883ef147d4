"""A stacked denoising autoencoder: trained one layer at a time, then as a whole."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import torch
from torch import Tensor
from torch.nn import functional

from denota.annotation.methods.lider.checkpoints import Checkpoint
from denota.annotation.methods.lider.momentum import MomentumSGD, has_bfloat16
from denota.errors import DenotaError
from denota.model.runtime import Runtime
from denota.nn.corruptions import drop_out
from denota.nn.dense import Dense, Layer, Minibatches, Rows, dense_layers, forward, in_chunks, parameters
from denota.nn.training import train
from denota.progress import track

PUBLISHED_BATCH = 32
LARGEST_BOOST = 8
FEATURES_PER_BOOST = 125
TICKS = 100_000


@dataclass(frozen=True)
class Schedule:
    """The shape of the autoencoder and the course of its training. But for `batch_size`, the defaults are LIDER's."""

    layers: tuple[int, ...] = (500, 500, 2000, 1000)
    corruption: float = 0.2
    pretrain_epochs: int = 200
    pretrain_rates: tuple[float, ...] = (0.1, 0.01, 0.001)
    """Each holds for an equal share of a layer's epochs."""
    finetune_epochs: int = 400
    finetune_rate: float = 0.1
    decay_epochs: int = 80
    """The fine-tuning rate is divided by ten after every so many epochs."""
    momentum: float = 0.9
    batch_size: int = 256
    """Rates are given for a batch of 32; `rate_boost` scales them to this."""
    bfloat16: bool = True
    """Multiply in bfloat16 where the processor has it. Weights and updates stay in float32."""

    def pretrain_rate_at(self, epoch: int) -> float:
        return self.pretrain_rates[epoch // math.ceil(self.pretrain_epochs / len(self.pretrain_rates))]

    def finetune_rate_at(self, epoch: int) -> float:
        return self.finetune_rate * 0.1 ** (epoch // self.decay_epochs)


def rate_boost(batch_size: int, n_features: int) -> float:
    """The factor on the published rates with which an epoch of larger batches goes as far as one of batches of 32."""
    # The loss is a mean over features, so it curves more sharply over few. There a raised rate drives tanh into
    # saturation, and training stalls without any number overflowing.
    return min(batch_size / PUBLISHED_BATCH, LARGEST_BOOST, max(1, n_features / FEATURES_PER_BOOST))


def encode(encoder: Sequence[Layer], values: Tensor) -> Tensor:
    """The embedding (cells, code) of `values` (cells, genes)."""
    return forward(encoder, values, torch.relu_).tanh_()


def autoencode(layers: Sequence[Layer], values: Tensor) -> Tensor:
    """`values` through the encoder, which is the first half of `layers`, and back through the decoder."""
    half = len(layers) // 2
    return forward(layers[half:], encode(layers[:half], values), torch.relu_).tanh_()


@dataclass(frozen=True)
class Stage:
    """A part of the training: `layers` learn to `reconstruct` their input."""

    layers: list[Dense]
    reconstruct: Callable[[Sequence[Layer], Tensor], Tensor]
    epochs: int
    rate: Callable[[int], float]
    """By epoch."""


class _Progress:
    """One bar for all stages, in which an epoch counts as much as the weights that it trains."""

    def __init__(self, stages: list[Stage], checkpoint: Checkpoint, show: bool) -> None:
        self._costs = [sum(layer.weight.numel() for layer in stage.layers) for stage in stages]
        self._work = [cost * stage.epochs for cost, stage in zip(self._costs, stages, strict=True)]
        self._done = self._ticks(checkpoint.stage, checkpoint.epoch)
        self._bar = iter(track(range(self._done, TICKS), "Autoencoder", total=TICKS, done=self._done, show=show))

    def _ticks(self, stage: int, epochs: float) -> int:
        return int(TICKS * (sum(self._work[:stage]) + epochs * self._costs[stage]) / max(1, sum(self._work)))

    def reach(self, stage: int, epochs: float) -> None:
        ticks = self._ticks(stage, epochs)
        deque(islice(self._bar, ticks - self._done), maxlen=0)
        self._done = ticks

    def finish(self) -> None:
        deque(self._bar, maxlen=0)


class StackedAutoencoder:
    """Stage `i` trains layer `i` to undo the corruption of its input; the last stage trains all layers together."""

    def __init__(self, n_features: int, schedule: Schedule, runtime: Runtime, checkpoint: Checkpoint) -> None:
        self.schedule, self.runtime, self.checkpoint = schedule, runtime, checkpoint
        self.device, self.generator = runtime.device, runtime.generator()
        widths = [n_features, *schedule.layers]
        self.encoder = dense_layers(widths, self.generator)
        self.decoder = dense_layers(widths[::-1], self.generator)
        self.weights = parameters(self.encoder + self.decoder)

    def fit(self, features: Rows, n_rows: int) -> None:
        """Train on `features`, from the checkpoint if there is one."""
        schedule, depth = self.schedule, len(self.encoder)
        stages = [self._layer_stage(layer) for layer in range(depth)]
        whole = self.encoder + self.decoder
        stages.append(Stage(whole, autoencode, schedule.finetune_epochs, schedule.finetune_rate_at))
        self._restore()
        progress = _Progress(stages, self.checkpoint, self.runtime.progress)
        batches = Minibatches.even(n_rows, schedule.batch_size, self.generator)
        inputs = features
        for number, stage in enumerate(stages):
            inputs = self._codes(self.encoder[number - 1], inputs, n_rows) if 0 < number < depth else features
            if number >= self.checkpoint.stage:
                self._run(number, stage, inputs, batches, progress)
        progress.finish()

    def _restore(self) -> None:
        random_state = self.generator.get_state()
        self.checkpoint.restore("random", [random_state])
        self.checkpoint.restore("weights", self.weights)
        self.generator.set_state(random_state)

    def _codes(self, layer: Dense, inputs: Rows, n_rows: int) -> Rows:
        """The output of a trained layer, computed once for all the epochs of the next."""
        return in_chunks(lambda rows: layer(inputs(rows)).relu_(), n_rows, self.device).__getitem__

    def _layer_stage(self, depth: int) -> Stage:
        code_activation = torch.tanh_ if depth == len(self.encoder) - 1 else torch.relu_
        output_activation = torch.tanh_ if depth == 0 else torch.relu_

        def reconstruct(layers: Sequence[Layer], clean: Tensor) -> Tensor:
            up, down = layers
            code = code_activation(up(drop_out(clean, self.schedule.corruption, self.generator)))
            return output_activation(down(drop_out(code, self.schedule.corruption, self.generator)))

        layers = [self.encoder[depth], self.decoder[-1 - depth]]
        return Stage(layers, reconstruct, self.schedule.pretrain_epochs, self.schedule.pretrain_rate_at)

    def _run(self, number: int, stage: Stage, inputs: Rows, batches: Minibatches, progress: _Progress) -> None:
        dtype = torch.bfloat16 if self.schedule.bfloat16 and has_bfloat16(self.device) else torch.float32
        optimiser = MomentumSGD(stage.layers, self.schedule.momentum, dtype)
        self.checkpoint.restore("velocity", optimiser.state["velocity"])
        boost = rate_boost(batches.size, self.encoder[0].weight.shape[1])

        def loss(step: int) -> Tensor:
            clean = inputs(batches(step))
            return functional.mse_loss(stage.reconstruct(optimiser.layers, clean).float(), clean)

        def after_step(done: int) -> bool:
            progress.reach(number, done / batches.per_epoch)
            if done % batches.per_epoch == 0:
                self._end_epoch(number, done // batches.per_epoch, optimiser)
            return False

        train(
            optimiser,
            loss,
            steps=stage.epochs * batches.per_epoch,
            rate=lambda step: boost * stage.rate(step // batches.per_epoch),
            runtime=replace(self.runtime, progress=False),
            after_step=after_step,
            start=self.checkpoint.epoch * batches.per_epoch if number == self.checkpoint.stage else 0,
        )

    def _end_epoch(self, stage: int, epochs_done: int, optimiser: MomentumSGD) -> None:
        if not all(tensor.isfinite().all() for tensor in optimiser.parameters if tensor.ndim == 1):
            raise DenotaError("The autoencoder's training diverged. Lower its pretrain_rates and finetune_rate.")
        if self.checkpoint.due:
            velocity, random = optimiser.state["velocity"], [self.generator.get_state()]
            self.checkpoint.save(stage, epochs_done, weights=self.weights, velocity=velocity, random=random)
