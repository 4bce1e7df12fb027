"""The CUDA back end: launches of numba kernels on CuPy memory."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import numpy as np

from gpuforest.backends.device import Job, Recipe, Result, Table, make_slots, map_arrays, slot_bytes
from gpuforest_kernels.cuda import encoding, growing, importance, scoring, walking
from gpuforest_kernels.cuda.compiling import cuda
from gpuforest_kernels.cuda.scratch import GROW_BYTES_PER_LEAF, MAX_LANES, make_bag_scratch, make_grow_scratch
from gpuforest_kernels.permutation import MAX_ROWS
from gpuforest_kernels.records import KEEP, Array, Bagging, Batch, Codes, Edges, Grown, Objective, Sets, Trees

# A launch should end within a display driver's watchdog time, even if a multiprocessor is several
# times slower than a CPU core.
LAUNCH_NS_PER_MULTIPROCESSOR = 1e8
LANES_PER_MULTIPROCESSOR = 1024
MEMORY_SHARE = 4  # a job's results, and a launch's scratch, may each take this fraction of free memory
JOB_BYTES = 1 << 30


class CudaDevice:
    name = "cuda"
    few_rows = 32  # nodes up to this size are searched without histograms

    def __init__(self) -> None:
        import cupy

        self.xp: Any = cupy
        self._card = cupy.cuda.Device().id
        self.n_multiprocessors = cupy.cuda.Device().attributes["MultiProcessorCount"]

    def on_this_card(self) -> AbstractContextManager:
        return self.xp.cuda.Device(self._card)

    def try_out(self) -> None:
        """Run the smallest kernel, which needs the driver, the compiler and CuPy all to work."""
        edges = Edges(self.xp.zeros(2), self.xp.arange(2, dtype=np.int64))
        codes = Codes(self.xp.zeros(1, np.uint8), 1, 1, 1)
        self.encode(self.xp.ones((1, 1)), 0, edges, codes)
        if int(codes.cells[0]) != 1:
            raise RuntimeError("a test kernel gave a wrong result")

    def free_bytes(self) -> int:
        pool = self.xp.get_default_memory_pool()
        reusable = pool.free_bytes() if self.xp.cuda.get_allocator() == pool.malloc else 0  # RAPIDS replaces it
        return self.xp.cuda.Device().mem_info[0] + reusable

    def lanes(self, n_items: int) -> int:
        """The block size: one warp for a small table, and more as there is work for them."""
        return min(MAX_LANES, max(32, 1 << (n_items // 32).bit_length()))

    def launch(self, kernel: Any, n_blocks: int, lanes: int, *arguments: Any) -> None:
        stream = self.xp.cuda.get_current_stream()
        stream.synchronize()  # CuPy may have filled the arguments on another stream than numba's
        with cuda.gpus[self._card], warnings.catch_warnings():
            warnings.filterwarnings("ignore", "(?s).*Grid size")  # small jobs cannot fill the card
            view = partial(cuda.as_cuda_array, sync=False)
            kernel[n_blocks, lanes](*(map_arrays(view, argument) for argument in arguments))
            cuda.synchronize()

    def _grid(self, n_items: int, n_rows: int, bytes_per_block: int) -> tuple[int, int]:
        """Enough blocks to fill the card, if their scratch fits. Blocks loop over the items."""
        lanes = self.lanes(n_rows)
        filling = self.n_multiprocessors * (LANES_PER_MULTIPROCESSOR // lanes)
        return max(1, min(n_items, filling, self.free_bytes() // MEMORY_SHARE // bytes_per_block)), lanes

    def _flat_grid(self, n_items: int) -> tuple[int, int]:
        return self._grid(-(-n_items // self.lanes(n_items)), n_items, 1)

    def put(self, array: Array) -> Array:
        return self.xp.ascontiguousarray(self.xp.asarray(array))

    def job_size(self, n_items: int, nanoseconds_each: float, bytes_each: int, coarse: bool = False) -> int:
        by_time = self.n_multiprocessors * LAUNCH_NS_PER_MULTIPROCESSOR / nanoseconds_each
        by_memory = min(JOB_BYTES, self.free_bytes() // MEMORY_SHARE) / max(bytes_each, 1)
        return max(1, int(min(by_time, by_memory)))

    def map(self, work: Callable[[Job], Result], jobs: Sequence[Job]) -> list[Result]:
        return [work(job) for job in jobs]

    def encode(self, values: Array, first_feature: int, edges: Edges, codes: Codes) -> None:
        self.launch(encoding.encode, *self._flat_grid(values.size), values, first_feature, edges, codes)

    def grow_trees(self, table: Table, recipe: Recipe, batch: Batch) -> Grown:
        most_leaves, n_units = recipe.most_leaves, recipe.bagging.n_units
        per_block = GROW_BYTES_PER_LEAF * most_leaves + slot_bytes(most_leaves, table.n_classes) + 4 * n_units
        n_blocks, lanes = self._grid(batch.n_trees, most_leaves, per_block)
        n_slots = batch.n_trees if batch.mode == KEEP else n_blocks
        grown = make_slots(self.xp, n_slots, most_leaves, table.n_classes)
        scratch = (self.xp.empty((n_blocks, n_units), np.int32), make_grow_scratch(self.xp, n_blocks, most_leaves))
        data = table.codes, table.training, *recipe
        self.launch(growing.grow_trees, n_blocks, lanes, *data, batch, grown, self.few_rows, *scratch)
        if batch.mode != KEEP:
            return grown
        used = int(grown.n_leaves.max())  # less to copy to the host
        return Grown(grown.nodes[:, : 2 * used], grown.leaf_counts[:, :used], grown.n_leaves)

    def score_sets(self, table: Table, totals: Array, sets: Sets, objective: Objective) -> Array:
        side = table.n_classes + 1
        n_blocks, lanes = self._grid(len(sets.scores), table.codes.n_rows, 8 * side * side)
        confusions, values = self.xp.empty((n_blocks, side, side), np.int64), self.xp.empty(len(sets.scores))
        self.launch(scoring.score_sets, n_blocks, lanes, table.training, totals, sets, objective, confusions, values)
        return values

    def tally(self, codes: Codes, rows: range, trees: Trees, leaves: Array, totals: Array) -> None:
        grid = self._flat_grid(len(rows) * len(trees.roots))
        self.launch(walking.tally, *grid, codes, rows.start, len(rows), trees, leaves, totals)

    def tally_oob(
        self, table: Table, bagging: Bagging, trees: Trees, first_tree: int, leaves: Array, totals: Array
    ) -> None:
        n_blocks, lanes = self._grid(len(trees.roots), table.codes.n_rows, 4 * bagging.n_units)
        unit_counts = self.xp.empty((n_blocks, bagging.n_units), np.int32)
        arguments = table.codes, bagging, trees, first_tree, leaves, totals, unit_counts
        self.launch(walking.tally_oob, n_blocks, lanes, *arguments)

    def add_importance(
        self, table: Table, bagging: Bagging, trees: Trees, first_tree: int, losses: Array, rises: Array
    ) -> None:
        n_judged = min(MAX_ROWS, table.codes.n_rows)
        n_blocks, lanes = self._grid(len(trees.roots), table.codes.n_rows, 4 * (bagging.n_units + n_judged))
        scratch = make_bag_scratch(self.xp, n_blocks, bagging.n_units, n_judged)
        arguments = table.codes, table.training, bagging, trees, first_tree, losses, rises, scratch
        self.launch(importance.add_importance, n_blocks, lanes, *arguments)
