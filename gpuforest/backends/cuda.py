"""The CUDA back end: launches of numba kernels on CuPy memory."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import lru_cache
from typing import Any

import numpy as np

from gpuforest.backends.device import Job, Recipe, Result, map_arrays, parts_of, runs, share_leaves
from gpuforest.backends.forest import Forest
from gpuforest.common.arrays import to_host
from gpuforest.common.errors import BackendUnavailableError, option
from gpuforest_kernels.cuda import (
    bagging,
    encoding,
    explaining,
    growing,
    harvesting,
    importance,
    packing,
    scoring,
    walking,
)
from gpuforest_kernels.cuda.arena import N_NODES, Arena, lay_out
from gpuforest_kernels.cuda.compiling import cuda
from gpuforest_kernels.cuda.teams import WARP
from gpuforest_kernels.permutation import MAX_JUDGED_ROWS
from gpuforest_kernels.records import (
    KEEP,
    MEANS,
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

# A display driver stops a launch after 2 s. Launches are cut to a few tenths of that, by the work that they hold.
LAUNCH_NS_PER_MULTIPROCESSOR = 2e8  # as a CPU core would take
LAUNCH_VISITS_PER_WARP = 1.5e7  # of a row by a candidate feature
MOST_NODE_VISITS = 1 << 30  # one node's search cannot be cut
LAUNCH_STEPS_PER_LANE = 1e6  # of a node by a point of the Shapley integral

WARPS_PER_MULTIPROCESSOR = 32  # at 64 registers a lane
TREES_PER_MULTIPROCESSOR = 3  # the fewest that keep one busy
ROWS_PER_WARP = 256  # a block has no more warps than this many rows each would occupy
JOB_BYTES = 1 << 32  # unless more is needed to fill the card
_DESCRIPTION = ("data", "shape", "strides", "typestr")

# A small job cannot fill the card. This filter is set once, since `catch_warnings` is not safe in threads.
warnings.filterwarnings("ignore", "(?s).*Grid size .* will likely result in GPU under-utilization")


class CudaDevice:
    name = "cuda"

    def __init__(self) -> None:
        import cupy

        self.xp: Any = cupy
        self._card = cupy.cuda.Device().id
        self.memory = f"card {self._card}"
        self.n_multiprocessors = cupy.cuda.Device().attributes["MultiProcessorCount"]

    def on_this_card(self) -> AbstractContextManager:
        return self.xp.cuda.Device(self._card)

    def spare_bytes(self) -> int:
        """What one job may take: half of the free memory."""
        pool = self.xp.get_default_memory_pool()
        reusable = pool.free_bytes() if self.xp.cuda.get_allocator() == pool.malloc else 0  # RAPIDS replaces it
        return (self.xp.cuda.Device().mem_info[0] + reusable) // 2

    def warps(self, n_blocks: int, n_rows: int) -> int:
        """The size of a block: one warp if the blocks fill the card as they are, and more as they leave room."""
        room = WARPS_PER_MULTIPROCESSOR // -(-n_blocks // self.n_multiprocessors)
        return max(1, min(room, n_rows // ROWS_PER_WARP, bagging.MAX_WARPS))

    def warp_rows(self, n_warps: int, n_rows: int) -> int:
        """The largest node for one warp: small enough that the warps get even shares."""
        return min(max(n_rows // (16 * n_warps), 2 * WARP) if n_warps > 1 else n_rows, growing.MOST_WARP_ROWS)

    def launch(self, kernel: Any, n_blocks: int, n_warps: int, *arguments: Any, shared_bytes: int = 0) -> None:
        self.xp.cuda.get_current_stream().synchronize()  # CuPy may have filled the arguments on another stream
        with cuda.gpus[self._card]:
            kernel[n_blocks, n_warps * WARP, 0, shared_bytes](*(map_arrays(self._view, each) for each in arguments))
            cuda.synchronize()

    def _view(self, array: Array) -> Array:
        described = array.__cuda_array_interface__
        return _view_of(self._card, *(described[key] for key in _DESCRIPTION))

    def _grid(self, n_items: int, n_rows: int, bytes_per_block: int) -> tuple[int, int]:
        """Enough blocks to fill the card, if their scratch fits. Blocks loop over the items."""
        filling = self.n_multiprocessors * WARPS_PER_MULTIPROCESSOR
        n_blocks = max(1, min(n_items, filling, self._how_many_fit(bytes_per_block)))
        return n_blocks, self.warps(n_blocks, 8 * n_rows)

    def _flat_grid(self, n_items: int) -> tuple[int, int]:
        return min(-(-n_items // (8 * WARP)), self.n_multiprocessors * WARPS_PER_MULTIPROCESSOR), 8

    def _how_many_fit(self, bytes_each: int) -> int:
        usual = max(JOB_BYTES // bytes_each, TREES_PER_MULTIPROCESSOR * self.n_multiprocessors)
        return min(usual, self.spare_bytes() // bytes_each)

    def put(self, array: Array) -> Array:
        return self.xp.ascontiguousarray(self.xp.asarray(array))

    def stage(self, matrix: Any) -> Any:
        is_plain = isinstance(matrix, np.ndarray) and matrix.dtype.isnative and matrix.dtype.itemsize <= 8
        return self.xp.asarray(matrix) if is_plain and 2 * matrix.nbytes < self.spare_bytes() else matrix

    def job_size(self, n_items: int, nanoseconds_each: float, bytes_each: int, coarse: bool = False) -> int:
        each = max(int(LAUNCH_NS_PER_MULTIPROCESSOR / nanoseconds_each), TREES_PER_MULTIPROCESSOR)
        most = max(1, min(each * self.n_multiprocessors, self._how_many_fit(max(bytes_each, 1))))
        return _even_size(n_items, most)

    def map(self, work: Callable[[Job], Result], jobs: Sequence[Job]) -> list[Result]:
        return [work(job) for job in jobs]

    def encode(self, values: Array, first_feature: int, edges: Edges, codes: Codes) -> None:
        self.launch(encoding.encode, *self._flat_grid(values.size), values, first_feature, edges, codes)

    def add_tables(self, codes: Codes, rows: range, tables: Tables, sums: Array) -> None:
        grid = self._flat_grid(len(rows) * -(-len(tables.features) // encoding.TABLES_AT_ONCE))
        self.launch(encoding.add_tables, *grid, codes, rows.start, len(rows), tables, sums)

    def grow_trees(self, training: Training, recipe: Recipe, batch: Batch) -> list[Forest]:
        most_leaves, n_candidates = recipe.most_leaves, recipe.growth.candidates.shape[1]
        if most_leaves * n_candidates > MOST_NODE_VISITS:
            raise BackendUnavailableError(
                f"A GPU cannot search {most_leaves:,} rows by {n_candidates:,} candidate features in one launch. "
                f"Lower {option('max_features')} or {option('max_samples')}, or use {option('backend', 'cpu')}."
            )
        n_words, places = lay_out(recipe.bagging.n_units, most_leaves, batch.mode == MEANS)
        stored_bytes = 0 if batch.mode == MEANS else most_leaves * (4 + training.n_classes)  # for four rows a leaf
        size = _even_size(batch.n_trees, max(1, self._how_many_fit(8 * n_words + stored_bytes)))
        words, forests = self.xp.empty((size, n_words), np.int64), []
        for part in parts_of(batch, size):
            arena = Arena(words[: part.n_trees], *places)
            grid = part.n_trees, self.warps(part.n_trees, 8 * training.codes.n_rows)
            self.launch(bagging.plant_trees, *grid, training, *recipe, part, arena)
            self._grow(training, recipe, part, arena)
            if batch.mode == MEANS:
                self.launch(harvesting.add_votes, *grid, training, *recipe, part, arena)
                continue
            sizes = to_host(arena.words[:, N_NODES])
            nodes, roots = self.xp.empty(int(sizes.sum()), np.int64), self.put(np.cumsum(sizes) - sizes)
            counts = self.xp.zeros(((len(nodes) + len(roots)) // 2, training.n_classes), np.int32)
            self.launch(harvesting.store_trees, *grid, training, *recipe, part, arena, Trees(nodes, roots), counts)
            if batch.mode == KEEP:
                forests.append(share_leaves(self, Forest(nodes, roots, counts)))
        return forests

    def _grow(self, training: Training, recipe: Recipe, batch: Batch, arena: Arena) -> None:
        n_trees, n_rows = batch.n_trees, recipe.most_leaves
        n_warps = self.warps(n_trees, n_rows)
        n_waves = max(1, n_trees * n_warps / (self.n_multiprocessors * WARPS_PER_MULTIPROCESSOR))
        budget = 1 + int(LAUNCH_VISITS_PER_WARP * n_warps / n_waves / (recipe.growth.candidates.shape[1] + 2))
        arguments = training, recipe.growth, batch, arena, self.warp_rows(n_warps, n_rows), budget
        while True:
            unfinished = self.xp.zeros(1, np.int32)
            shared_bytes = n_warps * growing.SHARED_BYTES_PER_WARP
            self.launch(growing.grow_trees, n_trees, n_warps, *arguments, unfinished, shared_bytes=shared_bytes)
            if not to_host(unfinished)[0]:
                return

    def distinct_rows(self, rows: Array) -> tuple[Array, Array]:
        table = self.xp.full(2 << len(rows).bit_length(), packing.EMPTY, np.int32)
        places = self.xp.empty(len(rows), np.int64)
        self.launch(packing.find_equal_rows, *self._flat_grid(len(rows)), rows, table, places)
        firsts = table[places]
        is_first = firsts == self.xp.arange(len(rows), dtype=np.int32)
        return rows[is_first], self.xp.cumsum(is_first, dtype=np.int32)[firsts] - 1

    def renumber_leaves(self, nodes: Array, new_numbers: Array) -> None:
        self.launch(packing.renumber_leaves, *self._flat_grid(len(nodes)), nodes, new_numbers)

    def score_sets(self, training: Training, totals: Array, sets: Sets, objective: Objective) -> Array:
        side = training.n_classes + 1
        n_blocks, n_warps = self._grid(len(sets.scores), training.codes.n_rows, 8 * side * side)
        confusions, values = self.xp.empty((n_blocks, side, side), np.int64), self.xp.empty(len(sets.scores))
        self.launch(scoring.score_sets, n_blocks, n_warps, training, totals, sets, objective, confusions, values)
        return values

    def tally(self, codes: Codes, rows: range, trees: Trees, leaves: Array, totals: Array) -> None:
        grid = self._flat_grid(len(rows) * -(-len(trees.roots) // walking.TREES_AT_ONCE))
        self.launch(walking.tally, *grid, codes, rows.start, len(rows), trees, leaves, totals)

    def tally_oob(
        self, codes: Codes, bagging: Bagging, trees: Trees, first_tree: int, leaves: Array, totals: Array
    ) -> None:
        n_blocks, n_warps = self._grid(len(trees.roots), codes.n_rows, 4 * bagging.n_units)
        counts = self.xp.empty((n_blocks, bagging.n_units), np.int32)
        self.launch(walking.tally_oob, n_blocks, n_warps, codes, bagging, trees, first_tree, leaves, totals, counts)

    def add_importance(
        self, training: Training, bagging: Bagging, trees: Trees, first: int, per_part: int, losses: Array, rises: Array
    ) -> None:
        size = bagging.n_units + min(MAX_JUDGED_ROWS, training.codes.n_rows)
        n_blocks, n_warps = self._grid(len(trees.roots), training.codes.n_rows, 4 * size)
        arguments = training, bagging, trees, first, per_part, losses, rises, self.xp.empty((n_blocks, size), np.int32)
        self.launch(importance.add_importance, n_blocks, n_warps, *arguments)

    def explain(self, game: Game, roots: Array, codes: Codes, rows: range, values: Array) -> None:
        lane_cells = (game.depth + 1) * np.array([PATH_FIELDS, numbers_per_depth(len(game.points))])
        filling = self.n_multiprocessors * WARPS_PER_MULTIPROCESSOR * WARP
        n_lanes = max(1, min(filling, self._how_many_fit(16 * int(lane_cells.sum()))))
        n_groups = max(1, min(len(roots), n_lanes // len(rows), self._how_many_fit(2 * values.nbytes)))
        per_lane = max(1, int(LAUNCH_STEPS_PER_LANE * len(roots) / len(game.nodes) / len(game.points)))
        sums, size = self.xp.zeros((n_groups, *values.shape)), n_groups * min(n_lanes, len(rows))
        scratch = self.xp.empty(size * int(lane_cells[0]), np.int64), self.xp.empty(size * int(lane_cells[1]))
        for some in runs(rows, n_lanes):
            for trees in runs(range(len(roots)), n_groups * per_lane):
                arguments = game, roots[trees.start : trees.stop], codes, some.start, len(some), sums, *scratch
                self.launch(explaining.explain, -(-size // (4 * WARP)), 4, *arguments)
        values += sums.sum(axis=0)


@lru_cache(1024)
def _view_of(card: int, *description: Any) -> Array:
    """numba takes longer to wrap and type an array than a small kernel runs. A view owns no memory, so it is kept."""
    return cuda.from_cuda_array_interface(dict(zip(_DESCRIPTION, description, strict=True), version=2), sync=False)


def _even_size(n_items: int, most: int) -> int:
    """The size of the fewest equal runs, so that no launch gets a small remainder."""
    return max(1, -(-n_items // max(1, -(-n_items // most))))
