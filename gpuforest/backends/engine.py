"""Cuts work on forests into jobs for a device. Arguments and results are host arrays."""

import math
import threading
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from gpuforest.backends.device import Device, Recipe, Table, map_arrays, slot_bytes
from gpuforest.backends.forest import Forest
from gpuforest.common.arrays import to_host
from gpuforest.common.progress import Progress
from gpuforest_kernels.permutation import MAX_ROWS, TREE_ONE
from gpuforest_kernels.records import (
    KEEP,
    LOSS_ONE,
    MEANS,
    RPS,
    SHARES,
    Array,
    Bagging,
    Batch,
    Codes,
    Objective,
    Sets,
    Trees,
)

STEP_NS = 1.5  # roughly what a CPU core takes for one row at one node; only job sizes depend on it
IMPORTANCE_PARTS = 20  # the spread between these parts of a forest gives the standard error


def runs(items: range, size: int) -> list[range]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def part_of(sets: Sets, run: range) -> Sets:
    return Sets(sets.scores[run.start : run.stop], sets.borders[run.start : run.stop])


class Engine:
    """Grows and judges forests on one training table."""

    def __init__(self, device: Device, table: Table, progress: Progress | None = None) -> None:
        self.device = device
        self.name = device.name
        self.table: Table = self._put(table)
        self.progress = progress or Progress()

    def score_sets(self, recipe: Recipe, sets: Sets, objective: Objective, first_set: int = 0) -> np.ndarray:
        """Grow a prior forest for each set, and return the objective of its OOB predictions."""
        recipe, sets, objective = self._put(recipe), self._put(sets), self._put(objective)
        mode, width = (SHARES, self.table.n_classes) if objective.kind == RPS else (MEANS, 1)
        n_sets, n_trees, n_rows = len(sets.scores), recipe.growth.trees_per_set, self.table.codes.n_rows

        def score_whole_sets(run: range) -> np.ndarray:
            part, first = part_of(sets, run), first_set + run.start
            totals = self.device.xp.zeros((len(run), n_rows, width), np.int64)
            batch = Batch(first * n_trees, len(run) * n_trees, first, mode, part.scores, totals)
            self.device.grow_trees(self.table, recipe, batch)
            self.progress.advance(batch.n_trees)
            return to_host(self.device.score_sets(self.table, totals, part, objective))

        def score_in_pieces(run: range) -> np.ndarray:
            part = part_of(sets, run)
            totals = self._oob_totals(recipe, part.scores, first_set + run.start, mode, width)
            return to_host(self.device.score_sets(self.table, totals, part, objective))

        job_trees = self.device.job_size(n_sets * n_trees, self._growing_ns(recipe), 8 * n_rows * width // n_trees)
        if 4 * job_trees < n_trees:
            return np.concatenate([score_in_pieces(run) for run in runs(range(n_sets), 1)])
        return np.concatenate(self.device.map(score_whole_sets, runs(range(n_sets), max(1, job_trees // n_trees))))

    def oob_shares(self, recipe: Recipe, scores: np.ndarray) -> np.ndarray:
        """Each row's OOB totals of leaf shares, (rows, classes), from a forest that is not kept."""
        totals = self._oob_totals(self._put(recipe), self._put(scores[None]), 0, SHARES, self.table.n_classes)
        return to_host(totals)[0]

    def score_shared(self, shares: np.ndarray, sets: Sets, objective: Objective) -> np.ndarray:
        """The objective of every set, with one forest's OOB shares standing in for its own."""
        totals, sets, objective = self._put(shares[None]), self._put(sets), self._put(objective)
        n_sets = len(sets.scores)

        def score(run: range) -> np.ndarray:
            return to_host(self.device.score_sets(self.table, totals, part_of(sets, run), objective))

        size = self.device.job_size(n_sets, shares.size * STEP_NS, 8)
        return np.concatenate(self.device.map(score, runs(range(n_sets), size)))

    def grow(self, recipe: Recipe, scores: np.ndarray, trees: range) -> list[Forest]:
        """Grow trees and keep them, in parts for `Forest.join`. `scores` is (sets, classes)."""
        recipe, scores = self._put(recipe), self._put(scores)
        no_totals = self.device.xp.zeros((1, 1, 1), np.int64)

        def grow_run(run: range) -> Forest:
            grown = self.device.grow_trees(self.table, recipe, Batch(run.start, len(run), 0, KEEP, scores, no_totals))
            self.progress.advance(len(run))
            return Forest.pack(map_arrays(lambda array: np.ascontiguousarray(to_host(array)), grown))

        tree_bytes = slot_bytes(recipe.most_leaves, self.table.n_classes)
        size = self.device.job_size(len(trees), self._growing_ns(recipe), tree_bytes)
        return self.device.map(grow_run, runs(trees, size))

    def tally_oob(self, forest: Forest, bagging: Bagging, leaves: np.ndarray) -> np.ndarray:
        """For each row, the sum of `leaves` (kinds of leaf, width) over the trees that did not draw it."""
        trees, bagging, leaves = put_trees(self.device, forest), self._put(bagging), self._put(leaves)
        n_rows = self.table.codes.n_rows

        def add(run: range, totals: Array) -> None:
            self.device.tally_oob(self.table, bagging, _some(trees, run), run.start, leaves, totals)

        tree_ns = n_rows * _walking_ns(forest, leaves.shape[1])
        return to_host(self._sum(add, range(len(forest.roots)), tree_ns, (n_rows, leaves.shape[1])))

    def importance(self, forest: Forest, bagging: Bagging, losses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each feature's mean rise in `losses` (kinds of leaf, true class), and its standard error."""
        trees, bagging = put_trees(self.device, forest), self._put(bagging)
        losses = self._put(np.rint(losses * LOSS_ONE).astype(np.int32))
        n_trees, n_rows = len(forest.roots), self.table.codes.n_rows
        tree_ns = 4 * min(n_rows, MAX_ROWS) * _walking_ns(forest, 1) + 4 * n_rows * STEP_NS
        parts = runs(range(n_trees), -(-n_trees // IMPORTANCE_PARTS))
        rises = self.device.xp.zeros((len(parts), self.table.n_features), np.int64)
        size, lock = self.device.job_size(n_trees, tree_ns, 0), threading.Lock()

        def add(job: tuple[int, range]) -> None:
            part, run = job
            own = self.device.xp.zeros(self.table.n_features, np.int64)
            self.device.add_importance(self.table, bagging, _some(trees, run), run.start, losses, own)
            with lock:
                rises[part] += own
            self.progress.advance(len(run))

        self.device.map(add, [(number, run) for number, part in enumerate(parts) for run in runs(part, size)])
        sizes = np.array([len(part) for part in parts])
        sums = to_host(rises) / (LOSS_ONE * TREE_ONE)
        mean = sums.sum(axis=0) / n_trees
        spread = ((sums - sizes[:, None] * mean) ** 2 / sizes[:, None]).sum(axis=0) / max(len(parts) - 1, 1)
        return mean, np.sqrt(spread / n_trees)

    def _put(self, record: Any) -> Any:
        return map_arrays(self.device.put, record)

    def _growing_ns(self, recipe: Recipe) -> float:
        n_rows, in_bag = self.table.codes.n_rows, recipe.most_leaves
        visits = in_bag * (recipe.growth.candidates.shape[1] + 2) * 0.6 + n_rows * 0.6
        return visits * math.log2(in_bag + 1) * STEP_NS + 1000

    def _oob_totals(self, recipe: Recipe, scores: Array, which: int, mode: int, width: int) -> Array:
        def add(run: range, totals: Array) -> None:
            self.device.grow_trees(self.table, recipe, Batch(run.start, len(run), which, mode, scores, totals))

        n_trees, shape = recipe.growth.trees_per_set, (1, self.table.codes.n_rows, width)
        return self._sum(add, range(which * n_trees, (which + 1) * n_trees), self._growing_ns(recipe), shape)

    def _sum(self, add: Callable[[range, Array], None], trees: range, tree_ns: float, shape: tuple) -> Array:
        """Let each thread add runs of trees to totals of its own, and return their sum."""
        totals: dict[int, Array] = defaultdict(lambda: self.device.xp.zeros(shape, np.int64))

        def work(run: range) -> None:
            add(run, totals[threading.get_ident()])
            self.progress.advance(len(run))

        self.device.map(work, runs(trees, self.device.job_size(len(trees), tree_ns, 0)))
        first, *others = totals.values()
        return sum(others, first)


def put_trees(device: Device, forest: Forest) -> Trees:
    return Trees(device.put(forest.nodes), device.put(forest.roots))


def _some(trees: Trees, run: range) -> Trees:
    return Trees(trees.nodes, trees.roots[run.start : run.stop])


def _walking_ns(forest: Forest, width: int) -> float:
    return (math.log2(len(forest.nodes) / len(forest.roots) + 1) + width / 4) * STEP_NS


def tally(device: Device, codes: Codes, forest: Forest, trees: Trees, leaves: Array) -> Array:
    """For each row, the sum of `leaves` (kinds of leaf, width) over all trees, in the device's memory."""
    totals = device.xp.zeros((codes.n_rows, leaves.shape[1]), np.int64)
    row_ns = len(forest.roots) * _walking_ns(forest, leaves.shape[1])
    size = device.job_size(codes.n_rows, row_ns, 0, coarse=True)  # each job reads the whole forest
    device.map(lambda rows: device.tally(codes, rows, trees, leaves, totals), runs(range(codes.n_rows), size))
    return totals
