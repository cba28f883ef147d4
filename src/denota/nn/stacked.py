"""A stacked denoising autoencoder: trained one layer at a time, then as a whole."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from denota.errors import DenotaError
from denota.nn.checkpoints import Checkpoint
from denota.nn.dense import Dense, Minibatches, Rows, dense_layers, forward, in_chunks, parameters
from denota.nn.optimisers import MomentumSGD
from denota.nn.runtime import Runtime
from denota.nn.training import train

PUBLISHED_BATCH = 32
LARGEST_BOOST = 8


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
    """Rates are given for a batch of 32 and scaled with the batch, up to eightfold, so that an epoch goes as far."""
    bfloat16: bool = True
    """Multiply in bfloat16 where the processor has it. Weights and updates stay in float32."""

    def pretrain_rate(self, epoch: int) -> float:
        return self.pretrain_rates[epoch // math.ceil(self.pretrain_epochs / len(self.pretrain_rates))]

    def finetune_rate_at(self, epoch: int) -> float:
        return self.finetune_rate * 0.1 ** (epoch // self.decay_epochs)


def encode(encoder: Sequence[Dense], values: Tensor) -> Tensor:
    """The embedding (cells, code) of `values` (cells, genes)."""
    return forward(encoder, values, torch.relu_).tanh_()


def drop_out(values: Tensor, share: float, generator: torch.Generator) -> Tensor:
    """`values` with a random `share` set to zero, and the others raised to keep the mean."""
    # Drawing costs the same for 64 bits as for 16, and a draw for each value would take a fifth of the training time.
    words = torch.empty(math.ceil(values.numel() / 4), dtype=torch.int64, device=values.device)
    draws = words.random_(-(2**63), None, generator=generator).view(torch.int16)[: values.numel()]
    kept = draws.view(values.shape) >= int(share * 2**16) - 2**15
    return values * kept.to(values.dtype).div_(1 - share)


def has_bfloat16(device: torch.device) -> bool:
    """Whether `device` multiplies bfloat16 natively. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


class StackedAutoencoder:
    """Stage `i` trains layer `i` to undo the corruption of its input; the last stage trains all layers together."""

    def __init__(self, n_features: int, schedule: Schedule, runtime: Runtime, checkpoint: Checkpoint) -> None:
        self.schedule, self.runtime, self.checkpoint = schedule, runtime, checkpoint
        self.generator = runtime.generator()
        widths = [n_features, *schedule.layers]
        self.encoder = dense_layers(widths, self.generator)
        self.decoder = dense_layers(widths[::-1], self.generator)
        self.weights = parameters(self.encoder + self.decoder)

    def fit(self, features: Rows, n_rows: int) -> None:
        """Train on `features`, from the checkpoint if there is one."""
        random_state = self.generator.get_state()
        self.checkpoint.restore("random", [random_state])
        self.checkpoint.restore("weights", self.weights)
        self.generator.set_state(random_state)
        # Batches of equal size: a last batch of a few cells would take a full-sized step on a noisy gradient.
        size = math.ceil(n_rows / math.ceil(n_rows / self.schedule.batch_size))
        batches = Minibatches(n_rows, size, self.generator)
        inputs = features
        for depth in range(len(self.encoder)):
            if depth:
                inputs = self._codes(self.encoder[depth - 1], inputs, n_rows).__getitem__
            self._pretrain(depth, inputs, batches)
        self._fine_tune(features, batches)

    def _codes(self, layer: Dense, inputs: Rows, n_rows: int) -> Tensor:
        return in_chunks(lambda rows: layer(inputs(rows)).relu_(), n_rows, self.generator.device)

    def _pretrain(self, depth: int, inputs: Rows, batches: Minibatches) -> None:
        up, down = self.encoder[depth], self.decoder[-1 - depth]
        code_activation = torch.tanh_ if depth == len(self.encoder) - 1 else torch.relu_
        output_activation = torch.tanh_ if depth == 0 else torch.relu_

        def reconstruct(clean: Tensor) -> Tensor:
            code = code_activation(up(drop_out(clean, self.schedule.corruption, self.generator)))
            return output_activation(down(drop_out(code, self.schedule.corruption, self.generator)))

        epochs, rate = self.schedule.pretrain_epochs, self.schedule.pretrain_rate
        self._run(depth, [up, down], reconstruct, inputs, batches, epochs, rate)

    def _fine_tune(self, features: Rows, batches: Minibatches) -> None:
        def reconstruct(clean: Tensor) -> Tensor:
            return forward(self.decoder, encode(self.encoder, clean), torch.relu_).tanh_()

        epochs, rate = self.schedule.finetune_epochs, self.schedule.finetune_rate_at
        self._run(len(self.encoder), self.encoder + self.decoder, reconstruct, features, batches, epochs, rate)

    def _run(
        self,
        stage: int,
        layers: list[Dense],
        reconstruct: Callable[[Tensor], Tensor],
        inputs: Rows,
        batches: Minibatches,
        epochs: int,
        rate: Callable[[int], float],
    ) -> None:
        if stage < self.checkpoint.stage:
            return
        optimiser = MomentumSGD(parameters(layers), self.schedule.momentum)
        self.checkpoint.restore("velocity", optimiser.state["velocity"])
        device = self.generator.device
        narrow = self.schedule.bfloat16 and has_bfloat16(device)
        boost = min(batches.size / PUBLISHED_BATCH, LARGEST_BOOST)

        def loss(step: int) -> Tensor:
            clean = inputs(batches(step))
            with torch.autocast(device.type, torch.bfloat16, enabled=narrow):
                output = reconstruct(clean)
            return functional.mse_loss(output.float(), clean)

        def after_step(done: int) -> bool:
            epoch, within = divmod(done, batches.per_epoch)
            if not within and not layers[0].bias.isfinite().all():
                raise DenotaError("The autoencoder's training diverged. Lower pretrain_rates and finetune_rate.")
            if not within and self.checkpoint.due:
                velocity, random = optimiser.state["velocity"], [self.generator.get_state()]
                self.checkpoint.save(stage, epoch, weights=self.weights, velocity=velocity, random=random)
            return False

        train(
            optimiser,
            loss,
            steps=epochs * batches.per_epoch,
            rate=lambda step: boost * rate(step // batches.per_epoch),
            runtime=self.runtime,
            description=f"Autoencoder, stage {stage + 1} of {len(self.encoder) + 1}",
            after_step=after_step,
            start=self.checkpoint.epoch * batches.per_epoch if stage == self.checkpoint.stage else 0,
        )
