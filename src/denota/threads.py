"""Giving each core whole pieces of work.

Numerical libraries divide every operation among their threads. Ours are too small for that to pay, and when another
program takes a core, those threads spend nearly all their time waiting for each other.
"""

import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from threading import Lock
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")
MOST_THREADS = 8
"""Each holds a block of cells in memory."""


class _Cores:
    """The libraries' thread counts belong to the process, so the first user lowers them and the last puts them back."""

    def __init__(self) -> None:
        self.count = 1
        self._users, self._lock, self._undo = 0, Lock(), ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                libraries = ThreadpoolController().select(user_api="blas")
                # Their own counts respect the affinity and OMP_NUM_THREADS.
                counts = [library["num_threads"] for library in libraries.info()]
                self._undo.enter_context(libraries.limit(limits=1))
                if torch := sys.modules.get("torch"):
                    counts.append(torch.get_num_threads())
                    self._undo.callback(torch.set_num_threads, counts[-1])
                self.count = min(MOST_THREADS, min(counts, default=2))
            self._users += 1
            _limit_torch()

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self.count = 1
                self._undo.close()


_cores = _Cores()


def _limit_torch() -> None:
    """In the calling thread, since torch keeps a count for each."""
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)


class _AtOnce(Executor):
    def submit(self, function: Callable[..., T], /, *arguments: Any, **keywords: Any) -> Future[T]:
        future: Future[T] = Future()
        future.set_result(function(*arguments, **keywords))
        return future


@contextmanager
def own_threads(wanted: bool = True) -> Iterator[int]:
    """Inside, each operation runs on one core, and `pool` and `side_by_side` use the others. Gives their number."""
    with _cores if wanted else ExitStack():
        yield _cores.count


def pool() -> Executor:
    """Runs work in the background inside `own_threads`, and at once elsewhere."""
    return ThreadPoolExecutor(_cores.count, initializer=_limit_torch) if _cores.count > 1 else _AtOnce()


def side_by_side(function: Callable[[Any], T], items: Iterable[Any]) -> list[T]:
    with pool() as threads:
        return list(threads.map(function, items))
