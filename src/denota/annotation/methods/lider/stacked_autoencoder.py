"""A stacked denoising autoencoder: trained one layer at a time, then as a whole."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import islice

import torch
from torch import Tensor, nn
from torch.nn import functional

from denota.annotation.methods.lider.checkpoints import Checkpoint
from denota.errors import DenotaError
from denota.model.runtime import Runtime
from denota.nn.corruptions import Dropout
from denota.nn.dense import Dense, Minibatches, Rows, dense_layers, in_chunks, parameters, perceptron
from denota.nn.optimisers import TorchOptimiser
from denota.nn.training import train
from denota.progress import track

PUBLISHED_BATCH = 32
LARGEST_BOOST = 8
FEATURES_PER_BOOST = 125
TICKS = 100_000
STEPS_BETWEEN_FLUSHES = 100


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


def coder(layers: Sequence[Dense]) -> nn.Sequential:
    """The encoder or the decoder: ReLU between `layers`, and tanh after the last."""
    return perceptron(layers, nn.ReLU(inplace=True)).append(nn.Tanh())


def has_bfloat16(device: torch.device) -> bool:
    """Whether `device` is known to multiply bfloat16 natively. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities: dict = getattr(torch.cpu, "get_capabilities", dict)()  # older versions of torch do not tell
    return device.type == "cpu" and capabilities.get("avx512_bf16", False)


@dataclass(frozen=True)
class Stage:
    """A part of the training: `network` learns to reconstruct its input."""

    network: nn.Module
    epochs: int
    rate: Callable[[int], float]
    """By epoch."""


class _Progress:
    """One bar for all stages, in which an epoch counts as much as the weights that it trains."""

    def __init__(self, stages: list[Stage], checkpoint: Checkpoint, show: bool) -> None:
        self._costs = [sum(part.numel() for part in stage.network.parameters() if part.ndim > 1) for stage in stages]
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
        self.network = nn.Sequential(coder(self.encoder), coder(self.decoder))
        self.weights = parameters(self.encoder + self.decoder)

    def fit(self, features: Rows, n_rows: int) -> None:
        """Train on `features`, from the checkpoint if there is one."""
        schedule, depth = self.schedule, len(self.encoder)
        stages = [self._layer_stage(layer) for layer in range(depth)]
        stages.append(Stage(self.network, schedule.finetune_epochs, schedule.finetune_rate_at))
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
        dropout = Dropout(self.schedule.corruption, self.generator)
        up = [self.encoder[depth], nn.Tanh() if depth == len(self.encoder) - 1 else nn.ReLU(inplace=True)]
        down = [self.decoder[-1 - depth], nn.Tanh() if depth == 0 else nn.ReLU(inplace=True)]
        network = nn.Sequential(dropout, *up, dropout, *down)
        return Stage(network, self.schedule.pretrain_epochs, self.schedule.pretrain_rate_at)

    def _run(self, number: int, stage: Stage, inputs: Rows, batches: Minibatches, progress: _Progress) -> None:
        bfloat16 = self.schedule.bfloat16 and has_bfloat16(self.device)
        weights = list(stage.network.parameters())
        velocities = [torch.zeros_like(weight) for weight in weights]
        self.checkpoint.restore("velocity", velocities)
        optimiser = torch.optim.SGD(weights, momentum=self.schedule.momentum, fused=True)
        for weight, velocity in zip(weights, velocities, strict=True):
            optimiser.state[weight]["momentum_buffer"] = velocity
        boost = rate_boost(batches.size, self.encoder[0].weight.shape[1])

        def loss(step: int) -> Tensor:
            clean = inputs(batches(step))
            with torch.autocast(self.device.type, torch.bfloat16) if bfloat16 else nullcontext():
                restored = stage.network(clean)
            return functional.mse_loss(restored.float(), clean)

        def after_step(done: int) -> bool:
            progress.reach(number, done / batches.per_epoch)
            if done % STEPS_BETWEEN_FLUSHES == 0:
                # The velocity of a dead ReLU unit decays into denormal numbers, on which processors are far slower.
                for velocity in velocities:
                    velocity.copy_(velocity.hardshrink(1e-25))
            if done % batches.per_epoch == 0:
                self._end_epoch(number, done // batches.per_epoch, velocities)
            return False

        train(
            TorchOptimiser(optimiser),
            loss,
            steps=stage.epochs * batches.per_epoch,
            rate=lambda step: boost * stage.rate(step // batches.per_epoch),
            runtime=replace(self.runtime, progress=False),
            after_step=after_step,
            start=self.checkpoint.epoch * batches.per_epoch if number == self.checkpoint.stage else 0,
        )

    def _end_epoch(self, stage: int, epochs_done: int, velocities: list[Tensor]) -> None:
        if not all(tensor.isfinite().all() for tensor in self.weights if tensor.ndim == 1):
            raise DenotaError("The autoencoder's training diverged. Lower its pretrain_rates and finetune_rate.")
        if self.checkpoint.due:
            random = [self.generator.get_state()]
            self.checkpoint.save(stage, epochs_done, weights=self.weights, velocity=velocities, random=random)
