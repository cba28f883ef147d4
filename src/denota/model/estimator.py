"""What `Annotator` and `Denoiser` have in common: a method with its settings, and a file for what it learned."""

from abc import ABC, abstractmethod
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Generic, Protocol, Self, TypeVar

from denota.errors import DenotaError
from denota.model.file import Arrays, SavedModel
from denota.model.registry import Registry
from denota.model.runtime import Runtime
from denota.model.settings import make_settings


class HasSettings(Protocol):
    @property
    def settings(self) -> type: ...


M = TypeVar("M", bound=HasSettings)


class Estimator(ABC, Generic[M]):
    kind: ClassVar[str]
    methods: Registry[M]
    arrays_: Arrays
    """All that the method learned. Only the method reads them."""

    def __init__(
        self,
        method: str = "denota",
        *,
        seed: int = 0,
        device: str = "auto",
        progress: bool = False,
        checkpoint: str | PathLike[str] | None = None,
        **settings: Any,
    ) -> None:
        self.method = method
        self.settings = make_settings(self.contract.settings, settings, method)
        self.runtime = Runtime(seed, device, progress, None if checkpoint is None else Path(checkpoint))

    @property
    def contract(self) -> M:
        """The method's functions and abilities."""
        return self.methods[self.method]

    def check_fitted(self) -> None:
        if not hasattr(self, "arrays_"):
            raise DenotaError(
                f"This {type(self).__name__} has not been trained. Call `fit` first, or open a model with denota.load."
            )

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model as one safetensors file, which `denota.load` opens."""
        self.check_fitted()
        described = (self.kind, self.method, asdict(self.settings), self.runtime.seed)
        SavedModel(*described, self.arrays_, *self._state()).write(Path(path))

    @classmethod
    def restore(cls, saved: SavedModel, *, device: str = "auto", progress: bool = False) -> Self:
        """The model that a file holds, with every attribute that `fit` gives."""
        model = cls(saved.method, seed=saved.seed, device=device, progress=progress, **saved.settings)
        model.arrays_ = saved.method_arrays
        model._set_state(saved.state, saved.state_arrays)
        return model

    @abstractmethod
    def _state(self) -> tuple[dict[str, Any], Arrays]:
        """What the estimator learned besides the method's arrays: values that JSON can hold, and arrays."""

    @abstractmethod
    def _set_state(self, state: dict[str, Any], arrays: Arrays) -> None:
        """The reverse of `_state`."""
