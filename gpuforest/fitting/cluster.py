"""Spreads a width search over the Dask cluster that joblib was told to use."""

import time
import uuid
from collections.abc import Iterator
from concurrent.futures import CancelledError
from typing import Any

import numpy as np
from joblib.parallel import get_active_backend

from gpuforest.backends import engine_of, run_on
from gpuforest.backends.device import Device, map_arrays, runs
from gpuforest.backends.engine import Engine
from gpuforest.common.arrays import to_host
from gpuforest.common.errors import ClusterError, option, warn
from gpuforest.fitting.sets import SetScoring
from gpuforest_kernels.records import Training

BATCHES_PER_WORKER = 8
LEAST_BATCHES = 32  # workers may still be starting
# Without workers, the search says so after the first of these, and gives up after the second.
NOTICE_SECONDS, PATIENCE_SECONDS = 5.0, 600.0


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

    def __init__(self, search: SetScoring, training: Training, backend: str) -> None:
        self.search, self.training, self.backend = search, training, backend
        self.engines: dict[str, Engine] = {}

    def __reduce__(self) -> tuple[type, tuple]:
        return _Parcel, (self.search, self.training, self.backend)


def _score_batch(parcel: _Parcel, run: range) -> tuple[range, np.ndarray]:
    def score(device: Device) -> np.ndarray:
        if device.memory not in parcel.engines:
            parcel.engines[device.memory] = engine_of(parcel.backend)(device, parcel.training)
        return parcel.search.score(parcel.engines[device.memory], run)

    # Dask runs a task on each of a worker's threads, so one task takes one core. A worker with a card always uses it.
    return run, run_on(parcel.backend, 1, np.inf, score)


def score_on_workers(
    client: Any, search: SetScoring, engine: Engine, backend: str, gaps: list[range]
) -> Iterator[tuple[range, np.ndarray]]:
    import dask
    from distributed.client import ClosedClientError

    futures: list[Any] = []
    try:
        n_batches = max(LEAST_BATCHES, BATCHES_PER_WORKER * _count_threads(client))
        size = -(-len(search.sets.scores) // n_batches)
        # As part of the graph, unlike scattered data, the parcel survives the loss of any worker.
        parcel = _Parcel(search, map_arrays(to_host, engine.training), backend)
        futures += [client.compute(dask.delayed(parcel, name=f"gpuforest-data-{uuid.uuid4().hex}", traverse=False))]
        futures += [client.submit(_score_batch, futures[0], run, pure=False) for gap in gaps for run in runs(gap, size)]
        for run, values in _as_finished(client, futures[1:]):
            engine.progress.advance(len(run) * search.trees_per_set)
            yield run, values
    except ClusterError:
        raise
    except (CancelledError, ClosedClientError, OSError) as error:
        raise _stopped(f"The connection to the Dask scheduler was lost ({type(error).__name__})") from error
    finally:
        if client.status == "running":
            client.cancel(futures)


def _count_threads(client: Any) -> int:
    if client.status != "running" or client.scheduler is None:
        raise _stopped("The connection to the Dask scheduler was lost")
    return sum(client.nthreads().values())


def _as_finished(client: Any, waiting: list[Any]) -> Iterator[tuple[range, np.ndarray]]:
    last_worker, has_warned = time.monotonic(), False
    checked = last_worker
    while waiting:
        done = {future.key for future in waiting if future.done()}
        yield from (future.result() for future in waiting if future.key in done)
        waiting = [future for future in waiting if future.key not in done]
        time.sleep(0.01)
        if (now := time.monotonic()) - checked < NOTICE_SECONDS / 10:
            continue
        checked = now
        if _count_threads(client):
            last_worker, has_warned = now, False
        elif now - last_worker > PATIENCE_SECONDS:
            raise _stopped(f"The Dask cluster has had no workers for {PATIENCE_SECONDS:.0f} s")
        elif now - last_worker > NOTICE_SECONDS and not has_warned:
            has_warned = True
            warn(RuntimeWarning(f"The Dask cluster has no workers. Waiting up to {PATIENCE_SECONDS:.0f} s for one."))


def _stopped(what: str) -> ClusterError:
    return ClusterError(
        f"{what}. Run the same fit again when the cluster is back: "
        f"with a {option('checkpoint')}, it resumes where it stopped."
    )
