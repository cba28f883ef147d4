"""Applying a pure function to every block of a data set, in this process or on a dask cluster."""

import pickle
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, TypeVar

import pandas as pd
from scipy.sparse import csr_matrix

from denota.cells.cells import BLOCK_ROWS, Cells
from denota.progress import track

T = TypeVar("T")
BlockFunction = Callable[[range, csr_matrix], T]


def map_blocks(
    function: BlockFunction[T],
    cells: Cells,
    *,
    client: Any = None,
    size: int = BLOCK_ROWS,
    description: str = "Reading",
    progress: bool = False,
) -> Iterator[tuple[range, T]]:
    """The rows of each block and `function(rows, block)`, in order. Given a `client`, its workers do the work."""
    if client is None:
        results: Iterator[tuple[range, T]] = ((rows, function(rows, block)) for rows, block in cells.blocks(size))
    else:
        results = _on_cluster(function, cells, client, size)
    yield from track(results, description, total=len(cells.ranges(size)), show=progress)


def _on_cluster(function: BlockFunction[T], cells: Cells, client: Any, size: int) -> Iterator[tuple[range, T]]:
    # Workers need no cell metadata. The job is a task and not scattered data, so that it outlives a dead worker.
    bare = replace(cells, obs=pd.DataFrame(index=pd.RangeIndex(cells.n_cells)))
    job = client.submit(pickle.loads, pickle.dumps((function, bare)), pure=False)
    pending: deque[tuple[range, Any]] = deque()
    for rows in cells.ranges(size):
        pending.append((rows, client.submit(_apply, job, rows, pure=False)))
        # Enough in flight to keep every thread busy, yet few enough that finished blocks do not pile up.
        if len(pending) > 4 * max(1, sum(client.nthreads().values())):
            done, future = pending.popleft()
            yield done, future.result()
    for done, future in pending:
        yield done, future.result()


def _apply(job: tuple[BlockFunction[T], Cells], rows: range) -> T:
    function, cells = job
    return function(rows, cells.read(rows))
