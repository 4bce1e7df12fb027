"""The CPU back end: threads that run kernels without the GIL."""

import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

import joblib
import numpy as np

from gpuforest.backends.device import Job, Recipe, Result, parts_of, share_leaves
from gpuforest.backends.forest import Forest
from gpuforest.common.arrays import to_host
from gpuforest_kernels.cpu import encoding, explaining, growing, importance, packing, scoring, walking
from gpuforest_kernels.cpu.scratch import FEW_ROWS, Grown, Scratch, make_scratch, make_slots
from gpuforest_kernels.records import (
    KEEP,
    Array,
    Bagging,
    Batch,
    Codes,
    Edges,
    Objective,
    Sets,
    Tables,
    Training,
    Trees,
)
from gpuforest_kernels.shapley import PATH_FIELDS, Game, numbers_per_depth

# Jobs are long enough to be worth a thread, and short enough for Ctrl-C and the progress bar.
SHORTEST_JOB_NS, LONGEST_JOB_NS = 1e6, 2e8
JOBS_PER_THREAD = 32  # so that threads finish together
JOB_BYTES = 1 << 26
SLOT_BYTES = 1 << 24
KEPT_SCRATCH_ROWS, KEPT_NODE_SIZES = 2000, 12

_per_thread = threading.local()
_usable_cores = cache(joblib.cpu_count)  # heeds container quotas, but reads files to do so


class CpuDevice:
    name, memory = "cpu", "host"
    xp: Any = np

    def __init__(self, n_jobs: int | None = None) -> None:
        n_jobs = -1 if n_jobs is None else int(n_jobs)
        self.n_threads = n_jobs if n_jobs > 0 else max(1, _usable_cores() + 1 + n_jobs)

    def on_this_card(self) -> AbstractContextManager:
        return nullcontext()

    def put(self, array: Array) -> Array:
        # A read-only array is another type to numba, for which it would compile every kernel again.
        return np.require(to_host(array), requirements=("C", "W"))

    def stage(self, matrix: Any) -> Any:
        return matrix

    def job_size(self, n_items: int, nanoseconds_each: float, bytes_each: int, coarse: bool = False) -> int:
        n_jobs = 1 if self.n_threads == 1 else self.n_threads * (2 if coarse else JOBS_PER_THREAD)
        even = n_items * nanoseconds_each / n_jobs
        duration = min(max(even, SHORTEST_JOB_NS), LONGEST_JOB_NS)
        return max(1, math.ceil(min(duration / nanoseconds_each, JOB_BYTES / max(bytes_each, 1))))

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
        encoding.encode(values, first_feature, edges, codes, np.empty(encoding.SCRATCH_WORDS, np.int64))

    def add_tables(self, codes: Codes, rows: range, tables: Tables, sums: Array) -> None:
        encoding.add_tables(codes, rows.start, len(rows), tables, sums)

    def grow_trees(self, training: Training, recipe: Recipe, batch: Batch) -> list[Forest]:
        most_leaves, n_classes, forests = recipe.most_leaves, training.n_classes, []
        scratch = _scratch(training.codes.n_rows, most_leaves, len(batch.node_sizes))
        if batch.mode != KEEP:
            growing.grow_trees(training, *recipe, batch, make_slots(1, most_leaves, n_classes), FEW_ROWS, scratch)
            return []
        parts = parts_of(batch, SLOT_BYTES // (most_leaves * (16 + 4 * n_classes)))
        slots = make_slots(parts[0].n_trees, most_leaves, n_classes)
        for part in parts:
            growing.grow_trees(training, *recipe, part, slots, FEW_ROWS, scratch)
            forests.append(share_leaves(self, _pack(slots._replace(n_leaves=slots.n_leaves[: part.n_trees]))))
        return forests

    def distinct_rows(self, rows: Array) -> tuple[Array, Array]:
        numbers, table = np.empty(len(rows), np.int32), np.zeros(2 << len(rows).bit_length(), np.int32)
        return rows[: packing.merge_equal_rows(rows, table, numbers)].copy(), numbers

    def renumber_leaves(self, nodes: Array, new_numbers: Array) -> None:
        packing.renumber_leaves(nodes, new_numbers)

    def score_sets(self, training: Training, totals: Array, sets: Sets, objective: Objective) -> Array:
        values = np.empty(len(sets.scores))
        confusion = np.empty((training.n_classes + 1,) * 2, np.int64)
        scoring.score_sets(training, totals, sets, objective, confusion, values)
        return values

    def tally(self, codes: Codes, rows: range, trees: Trees, leaves: Array, totals: Array) -> None:
        walking.tally(codes, rows.start, len(rows), trees, leaves, totals, _scratch(0))

    def tally_oob(
        self, codes: Codes, bagging: Bagging, trees: Trees, first_tree: int, leaves: Array, totals: Array
    ) -> None:
        walking.tally_oob(codes, bagging, trees, first_tree, leaves, totals, _scratch(codes.n_rows))

    def add_importance(
        self, training: Training, bagging: Bagging, trees: Trees, first: int, per_part: int, losses: Array, rises: Array
    ) -> None:
        scratch = _scratch(training.codes.n_rows)
        importance.add_importance(training, bagging, trees, first, per_part, losses, rises, scratch)

    def explain(self, game: Game, roots: Array, codes: Codes, rows: range, values: Array) -> None:
        size = (game.depth + 1) * explaining.ROWS_AT_ONCE
        path, numbers = np.empty(size * PATH_FIELDS, np.int64), np.empty(size * numbers_per_depth(len(game.points)))
        explaining.explain(game, roots, codes, rows.start, len(rows), values, path, numbers)


def _pack(grown: Grown) -> Forest:
    sizes = 2 * grown.n_leaves.astype(np.int64) - 1
    nodes = np.empty(sizes.sum(), np.int64)
    leaf_counts = np.empty((grown.n_leaves.sum(), grown.leaf_counts.shape[2]), np.int32)
    packing.pack_trees(grown, nodes, leaf_counts)
    return Forest(nodes, np.cumsum(sizes) - sizes, leaf_counts)


def _scratch(n_rows: int, most_leaves: int = 0, n_node_sizes: int = 0) -> Scratch:
    """This thread's scratch. A small one is kept, as making it would take longer than a small job."""
    if n_rows > KEPT_SCRATCH_ROWS or n_node_sizes > KEPT_NODE_SIZES:
        return make_scratch(n_rows, most_leaves, n_node_sizes)
    if not hasattr(_per_thread, "scratch"):
        _per_thread.scratch = make_scratch(KEPT_SCRATCH_ROWS, KEPT_SCRATCH_ROWS, KEPT_NODE_SIZES)
    return _per_thread.scratch
