"""Spreads a width search over the Dask cluster that joblib was told to use."""

import uuid
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from joblib.parallel import get_active_backend

from gpuforest.backends import make_engine, open_device
from gpuforest.backends.device import Table, map_arrays
from gpuforest.backends.engine import Engine, runs
from gpuforest.common.arrays import to_host

if TYPE_CHECKING:
    from gpuforest.fitting.search import Search

BATCHES_PER_WORKER = 8
LEAST_BATCHES = 32  # workers may still be starting


def active_client() -> Any:
    """The client under `joblib.parallel_config(backend="dask")`, unless this fit is itself one of its tasks."""
    client = getattr(get_active_backend()[0], "client", None)
    if client is None:
        return None
    from distributed import get_worker

    try:
        get_worker()
    except ValueError:
        return client
    return None  # tasks that wait for tasks would fill every worker, and none could finish


class _Parcel:
    """The search and its data, as each worker receives them once."""

    def __init__(self, search: "Search", table: Table, backend: str) -> None:
        self.search, self.table, self.backend = search, table, backend
        self.engine: Engine | None = None

    def __reduce__(self) -> tuple[type, tuple]:
        return _Parcel, (self.search, self.table, self.backend)


def _score_batch(parcel: _Parcel, run: range) -> tuple[range, np.ndarray]:
    if parcel.engine is None:
        # Dask runs a task on each of a worker's threads, so one task takes one core.
        parcel.engine = make_engine(parcel.backend, open_device(parcel.backend, n_jobs=1), parcel.table)
    return run, parcel.search.score(parcel.engine, run)


def score_on_workers(
    client: Any, search: "Search", engine: Engine, backend: str, gaps: list[range]
) -> Iterator[tuple[range, np.ndarray]]:
    import dask
    from distributed import as_completed

    n_batches = max(LEAST_BATCHES, BATCHES_PER_WORKER * sum(client.nthreads().values()))
    size = -(-len(search.sets.scores) // n_batches)
    # As part of the graph, unlike scattered data, the parcel survives the loss of any worker.
    parcel = _Parcel(search, map_arrays(to_host, engine.table), backend)
    shared = client.compute(dask.delayed(parcel, name=f"gpuforest-data-{uuid.uuid4().hex}", traverse=False))
    futures = [client.submit(_score_batch, shared, run, pure=False) for gap in gaps for run in runs(gap, size)]
    try:
        for _, (run, values) in as_completed(futures, loop=client.loop, with_results=True):
            engine.progress.advance(len(run) * search.trees_per_set)
            yield run, values
    finally:
        client.cancel([*futures, shared])
