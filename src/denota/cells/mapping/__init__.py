"""Applying a pure function to every block of a data set, in this process or on a dask cluster."""

import pickle
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, TypeVar

import pandas as pd
from scipy.sparse import csr_matrix

from denota.cells.cells import BLOCK_ROWS, Cells
from denota.cells.mapping.workers import await_result, explaining_failures, portable
from denota.progress import track
from denota.threads import own_threads, pool

T = TypeVar("T")
BlockFunction = Callable[[range, csr_matrix], T]


def map_blocks(
    function: BlockFunction[T],
    cells: Cells,
    *,
    client: Any = None,
    side_by_side: bool = False,
    size: int = BLOCK_ROWS,
    description: str = "Reading",
    progress: bool = False,
) -> Iterator[tuple[range, T]]:
    """The rows of each block and `function(rows, block)`, in order.

    Given a dask `client`, its workers read and compute. Otherwise `side_by_side` gives each core a block of its own.
    """
    ranges = cells.ranges(size)
    if client is not None:
        results = _on_cluster(function, cells, ranges, client)
    elif side_by_side:
        results = _on_threads(function, cells, ranges)
    else:
        results = ((rows, function(rows, block)) for rows, block in cells.blocks(size))
    yield from track(results, description, total=len(ranges), show=progress)


def _on_threads(function: BlockFunction[T], cells: Cells, ranges: list[range]) -> Iterator[tuple[range, T]]:
    with own_threads() as count, pool() as threads:
        for rows, future in _in_order(lambda rows: threads.submit(_apply, (function, cells), rows), ranges, count):
            yield rows, future.result()


def _on_cluster(
    function: BlockFunction[T], cells: Cells, ranges: list[range], client: Any
) -> Iterator[tuple[range, T]]:
    # Workers need no cell metadata. The job is a task and not scattered data, so that it outlives a dead worker.
    bare = replace(cells, obs=pd.DataFrame(index=pd.RangeIndex(cells.n_cells)))
    with explaining_failures():
        job = client.submit(pickle.loads, portable((function, bare)), pure=False)
        ahead = 4 * max(4, sum(client.nthreads().values()))
        for rows, future in _in_order(lambda rows: client.submit(_apply, job, rows, pure=False), ranges, ahead):
            yield rows, await_result(future, client)


def _in_order(submit: Callable[[range], Any], ranges: list[range], ahead: int) -> Iterator[tuple[range, Any]]:
    """Futures, with few enough blocks submitted `ahead` that finished ones do not pile up."""
    pending: deque[Any] = deque(submit(rows) for rows in ranges[:ahead])
    for position, rows in enumerate(ranges):
        pending.extend(submit(later) for later in ranges[position + ahead : position + ahead + 1])
        yield rows, pending.popleft()


def _apply(job: tuple[BlockFunction[T], Cells], rows: range) -> T:
    function, cells = job
    return function(rows, cells.read(rows))
