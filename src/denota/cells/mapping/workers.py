"""Sending work to dask workers that may be absent, may die, or may lack the caller's GPU."""

import io
import pickle
import sys
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any

from denota.errors import DenotaError

POLL_SECONDS = 1.0
WORKER_TIMEOUT = "30s"
"""As long as dask waits for a connection, which is time enough for a dead worker to be restarted."""


def await_result(future: Any, client: Any) -> Any:
    """The result of a task. Dask itself would wait for ever on a cluster that has no workers."""
    import dask

    limit = dask.utils.parse_timedelta(dask.config.get("denota.worker-timeout", WORKER_TIMEOUT))
    last_seen = time.monotonic()
    while not future.done():
        with suppress(TimeoutError):
            future.exception(POLL_SECONDS)
        if future.done() or client.nthreads():
            last_seen = time.monotonic()
        elif time.monotonic() - last_seen >= limit:
            raise DenotaError(
                f"The dask cluster has had no workers for {limit:g} s. Start some, or run without the cluster. To wait "
                "longer, as for a queue, set DASK_DENOTA__WORKER_TIMEOUT=10m."
            )
    return future.result()


@contextmanager
def explaining_failures() -> Iterator[None]:
    """Give one message for each way in which a cluster fails."""
    from distributed import KilledWorker
    from distributed.client import ClosedClientError
    from distributed.comm import CommClosedError

    try:
        yield
    except KilledWorker:
        raise DenotaError(
            "Dask workers keep dying on the same block of cells, most likely for lack of memory. See their logs, and "
            "give each about 2 GB a thread."
        ) from None
    except (CancelledError, ClosedClientError, CommClosedError):
        raise DenotaError("The dask scheduler went away, or cancelled the work. Restart it, and run again.") from None
    except ImportError as error:
        raise DenotaError(f"A dask worker cannot run denota: {error}. Install the same version on each.") from None


def portable(job: object) -> bytes:
    """A pickle whose tensors go to the same device where the worker has it, and else to its CPU."""
    _DevicePickler(packed := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(job)
    return packed.getvalue()


class _DevicePickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if torch := sys.modules.get("torch"):
            if isinstance(value, torch.device):
                return _device_here, (str(value),)
            if isinstance(value, torch.Tensor) and value.device.type != "cpu":
                return _moved, (value.detach().cpu(), value.device)
        return NotImplemented


def count_devices() -> dict[str, int]:
    """How many of each kind this machine has."""
    import torch

    return {"cpu": 1, "cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available())}


def _device_here(name: str) -> Any:
    import torch

    kind, _, number = name.partition(":")
    return torch.device(name if int(number or 0) < count_devices()[kind] else "cpu")


def _moved(tensor: Any, device: Any) -> Any:
    return tensor.to(device)
