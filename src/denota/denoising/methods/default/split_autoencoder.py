"""An autoencoder that sees half of a cell's molecules and predicts the other half, so that it cannot copy noise."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from denota.denoising.methods.default.halving import Halving
from denota.model.runtime import Runtime
from denota.nn.dense import Dense, Minibatches, dense_layers, load_layers, parameters, store_layers
from denota.nn.optimisers import AdamW
from denota.nn.training import Course, train
from denota.threads import side_by_side

BATCH, PEAK_RATE, WEIGHT_DECAY = 128, 1.5e-2, 0.1
WARM_UP, CHECK_EVERY, COOL_DOWN = 20, 20, 80
VALIDATION_CELLS = 1024
# Training stops when this many checks in a row have not improved the validation loss by this many bits.
PATIENCE, LEAST_GAIN = 2, 4e-3
# The loss is negative binomial with this shape, so that a few abundant genes cannot claim the whole network.
SHAPE = 5.0


@dataclass(frozen=True, eq=False)
class Encoder:
    """From counts (cells, genes + 1) to a code. The last column is the sum of all other genes."""

    layers: list[Dense]
    depth: Tensor
    """What each cell is scaled to before the logarithm."""
    centre: Tensor
    gain: Tensor

    @classmethod
    def untrained(cls, counts: Tensor, widths: tuple[int, ...], generator: torch.Generator) -> Self:
        depth = counts.sum(1).median().clamp(min=1)
        logged = _logged(counts, depth)
        layers = dense_layers([counts.shape[1], *widths], generator)
        return cls(layers, depth, logged.mean(0), 0.5 / logged.var(0).mean().sqrt().clamp(min=1e-3))

    def __call__(self, counts: Tensor) -> Tensor:
        return self._from_hidden(self._to_hidden(counts))

    def echo(self, counts: Tensor) -> Tensor:
        """How far each gene's molecules (genes + 1, dimensions) have moved their own cells' codes, in sum.

        A code agrees with the noise of the counts that it was computed from. For Poisson counts, this is by how much
        (Hudson's identity), to first order in the effect of taking one molecule away.
        """
        scale = self.depth / counts.sum(1, keepdim=True).clamp(min=1)
        nudges = counts * self.gain * ((counts * scale).log1p() - ((counts - 1).clamp(min=0) * scale).log1p())
        with torch.enable_grad():
            hidden = self._to_hidden(counts).detach().requires_grad_()
            totals = self._from_hidden(hidden).sum(0)
            slopes = [torch.autograd.grad(total, hidden, retain_graph=True)[0] for total in totals]
        weight = self.layers[0].weight.detach()
        return torch.stack(side_by_side(lambda slope: ((slope.T @ nudges) * weight).sum(0), slopes), dim=1)

    def _to_hidden(self, counts: Tensor) -> Tensor:
        return self.layers[0](_logged(counts, self.depth).sub_(self.centre).mul_(self.gain))

    def _from_hidden(self, values: Tensor) -> Tensor:
        for layer in self.layers[1:]:
            values = layer(functional.gelu(functional.layer_norm(values, values.shape[1:])))
        return values

    def store(self) -> dict[str, np.ndarray]:
        inputs = {f"input.{name}": getattr(self, name).cpu().numpy() for name in ("depth", "centre", "gain")}
        return inputs | store_layers("encoder", self.layers)

    @classmethod
    def load(cls, arrays: Mapping[str, np.ndarray], device: torch.device) -> Self:
        inputs = (torch.tensor(arrays[f"input.{name}"], device=device) for name in ("depth", "centre", "gain"))
        return cls(load_layers("encoder", arrays, device), *inputs)


def _logged(counts: Tensor, depth: Tensor) -> Tensor:
    return (counts * (depth / counts.sum(1, keepdim=True).clamp(min=1))).log1p_()


def train_encoder(
    counts: Tensor, tuning: Tensor, widths: tuple[int, ...], max_steps: int, runtime: Runtime
) -> tuple[Encoder, Course]:
    """An encoder for `counts`, trained until the same cells' `tuning` molecules are predicted no better.

    Also gives its course, with losses in bits a molecule from the pooled profile.
    """
    generator = runtime.generator()
    encoder = Encoder.untrained(counts, widths, generator)
    (decoder,) = dense_layers([widths[-1], counts.shape[1]], generator, sd=0.01)
    pooled = (counts.sum(0) + 0.1).log().log_softmax(0)
    halve, batches = Halving(generator), Minibatches.even(len(counts), BATCH, generator)
    checked = torch.randperm(len(counts), generator=generator, device=counts.device)[:VALIDATION_CELLS]
    validation = counts[checked], tuning[checked]
    course, end = Course(), max_steps

    def loss(step: int) -> Tensor:
        whole = counts[batches(step)]
        seen = halve(whole)
        hidden = whole - seen
        log_odds = decoder(encoder(seen)) + pooled + (hidden.sum(1, keepdim=True).clamp(min=1e-3) / SHAPE).log()
        # Only the likelihood's gradient is needed, and it is far cheaper than the likelihood.
        slopes = log_odds.detach().sigmoid().mul_(hidden + SHAPE).sub_(hidden)
        return log_odds.view(-1) @ slopes.view(-1) / len(whole)

    def after_step(done: int) -> bool:
        nonlocal end
        if done % CHECK_EVERY == 0 or done == end:
            surprise = pooled - (decoder(encoder(validation[0])) + pooled).log_softmax(1)
            seen, unseen = ((part * surprise).sum() / part.sum().clamp(min=1) / math.log(2) for part in validation)
            course.note(seen)
            course.check(done, float(unseen))
            if _has_stalled(course.validation):
                end = min(end, done + COOL_DOWN)
        return done >= end

    train(
        AdamW(parameters([*encoder.layers, decoder]), WEIGHT_DECAY),
        loss,
        steps=max_steps,
        rate=lambda step: PEAK_RATE * min(1, (step + 1) / WARM_UP, (end - step) / COOL_DOWN),
        runtime=runtime,
        after_step=after_step,
    )
    return encoder, course


def _has_stalled(losses: list[float]) -> bool:
    return len(losses) > PATIENCE and min(losses[-PATIENCE:]) > min(losses[:-PATIENCE]) - LEAST_GAIN
