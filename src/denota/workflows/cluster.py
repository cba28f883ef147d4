"""Connecting to a dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from denota.cells.mapping.workers import await_result, explaining_failures
from denota.errors import DenotaError


@contextmanager
def connect(address: str | None) -> Iterator[Any]:
    """A client of the scheduler at `address`, or None without an address. It has shown that it has a worker."""
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise DenotaError("--scheduler needs dask. Install denota with its `cluster` extra.") from None
    try:
        client = Client(address, timeout=15, set_as_default=False)
    except (OSError, ValueError) as error:
        raise DenotaError(f"No dask scheduler answers at {address}: {error}") from None
    with client:
        # A task, and no mere count of workers, so that a cluster that scales on demand starts one.
        with explaining_failures():
            await_result(client.submit(int, pure=False), client)
        yield client
