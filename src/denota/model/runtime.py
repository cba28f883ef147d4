"""Where and how a computation runs. None of it is part of a model."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from denota.cells.mapping.workers import count_devices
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

    def check_device(self) -> None:
        """Refuse a device that this machine lacks, for a method that runs on the CPU whatever is asked."""
        if self.device_name not in ("auto", "cpu"):
            _ = self.device

    @property
    def on_cpu(self) -> bool:
        return self.device.type == "cpu"

    def generator(self) -> "torch.Generator":
        """A freshly seeded generator on the device."""
        import torch

        return torch.Generator(self.device).manual_seed(self.seed)
