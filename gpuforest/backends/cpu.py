"""The CPU back end: threads that run kernels without the GIL."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

import joblib
import numpy as np

from gpuforest.backends.device import Job, Recipe, Result, Table, make_slots
from gpuforest.common.arrays import to_host
from gpuforest_kernels.cpu import encoding, growing, importance, scoring, walking
from gpuforest_kernels.cpu.scratch import FEW_ROWS, Scratch, make_scratch
from gpuforest_kernels.records import KEEP, Array, Bagging, Batch, Codes, Edges, Grown, Objective, Sets, Trees

# Jobs are long enough to be worth a thread, and short enough for Ctrl-C and the progress bar.
SHORTEST_JOB_NS, LONGEST_JOB_NS = 1e6, 2e8
JOBS_PER_THREAD = 32  # so that threads finish together
JOB_BYTES = 1 << 26
KEPT_SCRATCH_ROWS = 1000

_per_thread = threading.local()
_usable_cores = cache(joblib.cpu_count)  # heeds container quotas, but reads files to do so


class CpuDevice:
    name = "cpu"
    xp: Any = np

    def __init__(self, n_jobs: int | None = None) -> None:
        n_jobs = -1 if n_jobs is None else int(n_jobs)
        self.n_threads = n_jobs if n_jobs > 0 else max(1, _usable_cores() + 1 + n_jobs)

    def on_this_card(self) -> AbstractContextManager:
        return nullcontext()

    def put(self, array: Array) -> Array:
        # A read-only array is another type to numba, for which it would compile every kernel again.
        return np.require(to_host(array), requirements=("C", "W"))

    def job_size(self, n_items: int, nanoseconds_each: float, bytes_each: int, coarse: bool = False) -> int:
        even = n_items * nanoseconds_each / (self.n_threads * (2 if coarse else JOBS_PER_THREAD))
        duration = min(max(even, SHORTEST_JOB_NS), LONGEST_JOB_NS)
        return max(1, int(min(duration / nanoseconds_each, JOB_BYTES / max(bytes_each, 1))))

    def map(self, work: Callable[[Job], Result], jobs: Sequence[Job]) -> list[Result]:
        n_helpers = min(self.n_threads, len(jobs)) - 1
        if n_helpers < 1:
            return [work(job) for job in jobs]
        results: list[Any] = [None] * len(jobs)
        waiting, lock, stop = enumerate(jobs), threading.Lock(), threading.Event()

        def take_jobs() -> None:
            try:
                while not stop.is_set():
                    with lock:
                        number, job = next(waiting, (-1, jobs[0]))
                    if number < 0:
                        break
                    results[number] = work(job)
            finally:  # on an error or Ctrl-C too
                stop.set()

        with ThreadPoolExecutor(n_helpers) as pool:
            try:
                helpers = [pool.submit(take_jobs) for _ in range(n_helpers)]
                take_jobs()
            finally:
                stop.set()
        for helper in helpers:
            helper.result()
        return results

    def encode(self, values: Array, first_feature: int, edges: Edges, codes: Codes) -> None:
        encoding.encode(values, first_feature, edges, codes, np.empty(512, np.int64))

    def grow_trees(self, table: Table, recipe: Recipe, batch: Batch) -> Grown:
        n_slots = batch.n_trees if batch.mode == KEEP else 1
        grown = make_slots(np, n_slots, recipe.most_leaves, table.n_classes)
        scratch = _scratch(table.codes.n_rows, recipe.most_leaves)
        growing.grow_trees(table.codes, table.training, *recipe, batch, grown, FEW_ROWS, scratch)
        return grown

    def score_sets(self, table: Table, totals: Array, sets: Sets, objective: Objective) -> Array:
        values = np.empty(len(sets.scores))
        confusion = np.empty((table.n_classes + 1,) * 2, np.int64)
        scoring.score_sets(table.training, totals, sets, objective, confusion, values)
        return values

    def tally(self, codes: Codes, rows: range, trees: Trees, leaves: Array, totals: Array) -> None:
        walking.tally(codes, rows.start, len(rows), trees, leaves, totals, _scratch(0, 0))

    def tally_oob(
        self, table: Table, bagging: Bagging, trees: Trees, first_tree: int, leaves: Array, totals: Array
    ) -> None:
        walking.tally_oob(table.codes, bagging, trees, first_tree, leaves, totals, _scratch(table.codes.n_rows, 0))

    def add_importance(
        self, table: Table, bagging: Bagging, trees: Trees, first_tree: int, losses: Array, rises: Array
    ) -> None:
        scratch = _scratch(table.codes.n_rows, 0)
        importance.add_importance(table.codes, table.training, bagging, trees, first_tree, losses, rises, scratch)


def _scratch(n_rows: int, most_leaves: int) -> Scratch:
    """This thread's scratch. A small one is kept, as making it would take longer than a small job."""
    if n_rows > KEPT_SCRATCH_ROWS:
        return make_scratch(n_rows, most_leaves)
    if not hasattr(_per_thread, "scratch"):
        _per_thread.scratch = make_scratch(KEPT_SCRATCH_ROWS, KEPT_SCRATCH_ROWS)
    return _per_thread.scratch
