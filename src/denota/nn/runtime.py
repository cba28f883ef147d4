"""Where and how a computation runs. None of it is part of a model."""

from dataclasses import dataclass
from pathlib import Path

import torch

from denota.errors import DenotaError


@dataclass(frozen=True)
class Runtime:
    seed: int = 0
    device_name: str = "auto"
    progress: bool = False
    checkpoint: Path | None = None
    """Where a long training run keeps its state, so that it can resume."""

    @property
    def device(self) -> torch.device:
        """The device asked for; `auto` is CUDA where there is one."""
        if self.device_name == "auto":
            return torch.device("cuda" if torch.cuda.is_available() else "cpu")
        kind, _, number = self.device_name.partition(":")
        count = {"cpu": 1, "cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available())}
        if kind not in count or not (number or "0").isdigit():
            raise DenotaError(f"--device {self.device_name!r} is not one of auto, cpu, cuda, cuda:N and mps.")
        if int(number or 0) >= count[kind]:
            raise DenotaError(f"PyTorch finds no device {self.device_name!r} on this machine. Use --device cpu.")
        return torch.device(self.device_name)

    def generator(self) -> torch.Generator:
        """A freshly seeded generator on the device."""
        return torch.Generator(self.device).manual_seed(self.seed)
