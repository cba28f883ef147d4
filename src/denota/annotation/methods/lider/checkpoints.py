"""The state of a long training run on disk, so that it can resume."""

import time
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from denota.errors import DenotaError
from denota.model.file import Arrays, read_model, write_model

SECONDS_BETWEEN_SAVES = 60.0


class Checkpoint:
    """One file that holds where a run stands. Without a `path` nothing is kept.

    `fingerprint` stands for the data, settings and seed: a run resumes only from its own state.
    """

    def __init__(self, path: Path | None, fingerprint: str) -> None:
        self.path, self.fingerprint = path, fingerprint
        self.stage, self.epoch = 0, 0
        """Where the interrupted run stood."""
        self._arrays: Arrays = {}
        self._saved_at = time.monotonic()
        if path is not None and path.exists():
            self._read(path)

    def _read(self, path: Path) -> None:
        advice = "Delete it, or choose another path for the checkpoint."
        try:
            document, self._arrays = read_model(path)
        except DenotaError:
            raise DenotaError(f"{path} exists and is not a readable checkpoint. {advice}") from None
        if document.get("fingerprint") != self.fingerprint:
            raise DenotaError(f"{path} is not the checkpoint of a run with this data, settings and seed. {advice}")
        self.stage, self.epoch = document["stage"], document["epoch"]

    def restore(self, name: str, tensors: Sequence[Tensor]) -> None:
        """Overwrite `tensors` with those saved as `name`, if the run is a resumed one. Each name is given out once."""
        with torch.no_grad():
            for position, tensor in enumerate(tensors):
                if (saved := self._arrays.pop(f"{name}.{position}", None)) is not None:
                    tensor.copy_(torch.tensor(saved))

    @property
    def due(self) -> bool:
        return self.path is not None and time.monotonic() - self._saved_at >= SECONDS_BETWEEN_SAVES

    def save(self, stage: int, epoch: int, **groups: Sequence[Tensor]) -> None:
        """Record that `epoch` epochs of `stage` are done."""
        assert self.path is not None
        arrays = {
            f"{name}.{position}": tensor.detach().cpu().numpy()
            for name, tensors in groups.items()
            for position, tensor in enumerate(tensors)
        }
        document = {"kind": "checkpoint", "fingerprint": self.fingerprint, "stage": stage, "epoch": epoch}
        write_model(self.path, document, arrays)
        self._saved_at = time.monotonic()

    def discard(self) -> None:
        """Remove the file of a run that has finished."""
        if self.path is not None:
            self.path.unlink(missing_ok=True)
