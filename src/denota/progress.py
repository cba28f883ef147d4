"""Progress bars and remarks, on stderr."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from threading import Event
from typing import TypeVar

T = TypeVar("T")
_quiet = Event()


@contextmanager
def quiet() -> Iterator[None]:
    """Inside, `track` and `say` show nothing, in any thread. It is for the command, which has the process to itself."""
    _quiet.set()
    try:
        yield
    finally:
        _quiet.clear()


def say(line: str) -> None:
    if not _quiet.is_set():
        print(line, file=sys.stderr)


def track(items: Iterable[T], description: str, *, total: int, show: bool, done: int = 0) -> Iterable[T]:
    """`items`, with a bar and the time remaining if `show`. `done` of the `total` were finished earlier."""
    if not show or _quiet.is_set():
        return items
    from rich import progress
    from rich.console import Console

    return progress.track(items, description, total=total, completed=done, console=Console(stderr=True))
