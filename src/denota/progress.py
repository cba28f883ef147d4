"""Progress bars, on stderr."""

from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")


def track(items: Iterable[T], description: str, *, total: int, show: bool, done: int = 0) -> Iterable[T]:
    """`items`, with a bar and the time remaining if `show`. `done` of the `total` were finished earlier."""
    if not show:
        return items
    from rich import progress
    from rich.console import Console

    return progress.track(items, description, total=total, completed=done, console=Console(stderr=True))
