"""Where and how a computation runs. None of it is part of a model."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from denota.cells.mapping.workers import Accelerator, count_devices
from denota.errors import DenotaError

if TYPE_CHECKING:
    import torch


@dataclass(frozen=True)
class Runtime:
    seed: int = 0
    device_name: str = "auto"
    progress: bool = False
    checkpoint: Path | None = None
    """Where a long training run keeps its state, so that it can resume."""

    def __post_init__(self) -> None:
        if not 0 <= self.seed < 2**32:
            raise DenotaError(f"The seed must be from 0 to {2**32 - 1:,}, not {self.seed}.")

    @property
    def device(self) -> "torch.device":
        """The device asked for; `auto` is CUDA where there is one."""
        import torch

        if self.device_name == "auto":
            return torch.device("cuda" if torch.cuda.is_available() else "cpu")
        kind, _, number = self.device_name.partition(":")
        count = count_devices()
        if kind not in count or not (number or "0").isdigit():
            raise DenotaError(f"`device=` {self.device_name!r} is not one of auto, cpu, cuda, cuda:N and mps.")
        if int(number or 0) >= count[kind]:
            raise DenotaError(f"PyTorch finds no device {self.device_name!r} on this machine. Use `device='cpu'`.")
        return torch.device(self.device_name)

    @property
    def accelerator(self) -> str | None:
        """The device, unless it is the CPU. Without NVIDIA's driver this answers before torch's seconds of import."""
        if self.device_name == "cpu" or (self.device_name == "auto" and shutil.which("nvidia-smi") is None):
            return None
        return None if self.device.type == "cpu" else Accelerator(self.device)

    def generator(self) -> "torch.Generator":
        """A freshly seeded generator on the device."""
        import torch

        return torch.Generator(self.device).manual_seed(self.seed)
