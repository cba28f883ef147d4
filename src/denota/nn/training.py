"""The training loop of the networks that are written in torch."""

from collections.abc import Callable

import pandas as pd
import torch
from torch import Tensor

from denota.model.runtime import Runtime
from denota.nn.optimisers import Optimiser
from denota.progress import track


def train(
    optimiser: Optimiser,
    loss: Callable[[int], Tensor],
    *,
    steps: int,
    rate: Callable[[int], float],
    runtime: Runtime,
    description: str = "Training",
    after_step: Callable[[int], bool] | None = None,
    start: int = 0,
) -> None:
    """Minimise `loss(step)` at the learning rate `rate(step)`, from step `start`.

    `after_step(steps done)` is the place for validation and checkpoints, and ends training by returning True.
    """
    for step in track(range(start, steps), description, total=steps, done=start, show=runtime.progress):
        with torch.enable_grad():
            gradients = torch.autograd.grad(loss(step), optimiser.parameters)
        with torch.no_grad():
            # Fused updates walk memory in order, so a gradient must be laid out as its parameter is.
            optimiser.step([gradient.contiguous() for gradient in gradients], rate(step))
            if after_step is not None and after_step(step + 1):
                return


class Course:
    """The losses of a training run, at each check."""

    def __init__(self) -> None:
        self.steps: list[int] = []
        self.training: list[float] = []
        self.validation: list[float] = []
        self._since_check: list[Tensor] = []

    def note(self, loss: Tensor) -> Tensor:
        """Count a step's loss towards the next check, and hand it on."""
        self._since_check.append(loss.detach())
        return loss

    def check(self, step: int, validation: float) -> None:
        self.steps.append(step)
        self.training.append(float(torch.stack(self._since_check).mean()))
        self.validation.append(validation)
        self._since_check.clear()

    def table(self) -> pd.DataFrame:
        return pd.DataFrame({"step": self.steps, "training": self.training, "validation": self.validation})
