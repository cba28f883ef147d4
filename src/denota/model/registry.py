"""A table of methods by name."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import Generic, TypeVar

from denota.errors import DenotaError

M = TypeVar("M")


@dataclass(frozen=True)
class Registry(Generic[M]):
    """Each method is the `METHOD` of a module in `package`, imported when it is asked for."""

    job: str
    package: str
    modules: Mapping[str, str]
    unlisted: Mapping[str, str] = field(default_factory=dict)
    """Methods that a model can have, but that a user cannot choose to train."""

    def __iter__(self) -> Iterator[str]:
        return iter(self.modules)

    def __len__(self) -> int:
        return len(self.modules)

    def __getitem__(self, name: str) -> M:
        module = self.modules.get(name) or self.unlisted.get(name)
        if module is None:
            raise DenotaError(f"There is no {self.job} method {name!r}. Choose from {', '.join(self)}.")
        return import_module(f"{self.package}.{module}").METHOD
