"""Cuts work on one training table into jobs for a device. Arguments and results are host arrays."""

import math
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpuforest.backends.device import Device, Recipe, join, map_arrays, runs
from gpuforest.backends.forest import Forest
from gpuforest.common.arrays import to_host
from gpuforest.common.progress import Progress
from gpuforest_kernels.permutation import MAX_JUDGED_ROWS, TREE_ONE
from gpuforest_kernels.records import (
    KEEP,
    LOSS_ONE,
    MEANS,
    RPS,
    SHARES,
    Array,
    Bagging,
    Batch,
    Objective,
    Sets,
    Training,
    Trees,
)

STEP_NS = 1.5  # roughly what a CPU core takes for one row at one node; only job sizes and the device depend on it
IMPORTANCE_PARTS = 20  # the spread between these parts of a forest gives the noise due to its trees
_AT_LEAVES = np.zeros(1, np.int64)  # the node sizes of trees that are not pruned


class Needs(NamedTuple):
    """What a fit asks of its prior forests."""

    search: str  # "none" if it has none
    by_rps: bool
    feature_weights: bool
    always_split: bool
    replace: bool
    more_draws_than_rows: bool
    groups: bool
    missing_values: Callable[[], bool]


def part_of(sets: Sets, run: range) -> Sets:
    return Sets(sets.scores[run.start : run.stop], sets.borders[run.start : run.stop])


def growing_ns(n_rows: int, in_bag: int, n_candidates: int) -> float:
    """About what a CPU core takes for one tree."""
    return (in_bag * (n_candidates + 2) * 0.6 + n_rows * 0.6) * math.log2(in_bag + 1) * STEP_NS + 1000


def walking_ns(forest: Forest, width: int) -> float:
    """About what a CPU core takes for one row and one tree."""
    return (math.log2(len(forest.nodes) / len(forest.roots) + 1) + width / 4) * STEP_NS


class Engine:
    """Grows and judges forests."""

    shares_forests = True  # whether one forest can stand in for those of all the sets

    def __init__(self, device: Device, training: Training, progress: Progress | None = None) -> None:
        self.device = device
        self.name = device.name
        self.training: Training = self._put(training)
        self.progress = progress or Progress()
        self._latest: tuple[Forest, Trees] | None = None  # a forest, and its trees on the device

    @staticmethod
    def refuse(needs: Needs) -> None:
        """Raise an error if a fit asks for something that this engine cannot do."""

    def score_sets(self, recipe: Recipe, sets: Sets, objective: Objective, first_set: int = 0) -> np.ndarray:
        """Grow a prior forest for each set, and return the objective of its OOB predictions."""
        recipe, sets, objective = self._put(recipe), self._put(sets), self._put(objective)
        mode, width = (SHARES, self.training.n_classes) if objective.kind == RPS else (MEANS, 1)
        n_sets, n_trees, n_rows = len(sets.scores), recipe.growth.trees_per_set, self.training.codes.n_rows
        sizes = self._put(_AT_LEAVES)

        def score_whole_sets(run: range) -> np.ndarray:
            part, first = part_of(sets, run), first_set + run.start
            totals = self.device.xp.zeros((len(run), n_rows, width), np.int64)
            batch = Batch(first * n_trees, len(run) * n_trees, first, mode, part.scores, sizes, totals)
            self.device.grow_trees(self.training, recipe, batch)
            self.progress.advance(batch.n_trees)
            return to_host(self.device.score_sets(self.training, totals, part, objective))

        def score_in_pieces(run: range) -> np.ndarray:
            part = part_of(sets, run)
            totals = self._oob_totals(recipe, part.scores, first_set + run.start, mode, sizes)
            return to_host(self.device.score_sets(self.training, totals, part, objective))

        job_trees = self.device.job_size(n_sets * n_trees, self._growing_ns(recipe), 8 * n_rows * width // n_trees)
        if 4 * job_trees < n_trees:
            return np.concatenate([score_in_pieces(run) for run in runs(range(n_sets), 1)])
        return np.concatenate(self.device.map(score_whole_sets, runs(range(n_sets), -(-job_trees // n_trees))))

    def oob_shares(self, recipe: Recipe, scores: np.ndarray) -> np.ndarray:
        """Each row's OOB totals of leaf shares, (rows, classes), from a forest that is not kept."""
        return to_host(self._oob_totals(*map(self._put, (recipe, scores[None], 0, SHARES, _AT_LEAVES))))[0]

    def oob_means(self, recipe: Recipe, scores: np.ndarray, first_set: int, node_sizes: np.ndarray) -> np.ndarray:
        """OOB totals of leaf means, (sets, rows, node sizes), from forests that are not kept.

        Each tree is grown once, and read as it would be at each of the descending `node_sizes`.
        """
        return to_host(self._oob_totals(*map(self._put, (recipe, scores, first_set, MEANS, node_sizes))))

    def score_shared(self, shares: np.ndarray, sets: Sets, objective: Objective) -> np.ndarray:
        """The objective of every set, with one forest's OOB shares standing in for its own."""
        totals, sets, objective = self._put(shares[None]), self._put(sets), self._put(objective)
        n_sets = len(sets.scores)

        def score(run: range) -> np.ndarray:
            return to_host(self.device.score_sets(self.training, totals, part_of(sets, run), objective))

        size = self.device.job_size(n_sets, shares.size * STEP_NS, 8)
        return np.concatenate(self.device.map(score, runs(range(n_sets), size)))

    def grow(self, recipes: Sequence[tuple[Recipe, range]], scores: np.ndarray) -> Forest:
        """Grow a forest, with a recipe for each run of its trees. `scores` is (sets, classes)."""
        blank = Batch(
            0, 0, 0, KEEP, self._put(scores), self._put(_AT_LEAVES), self.device.xp.zeros((1, 1, 1), np.int64)
        )

        def grow_run(job: tuple[Recipe, range]) -> list[Forest]:
            recipe, run = job
            parts = self.device.grow_trees(
                self.training, recipe, blank._replace(first_tree=run.start, n_trees=len(run))
            )
            self.progress.advance(len(run))
            return parts

        jobs, n_trees = [], sum(len(trees) for _, trees in recipes)
        for recipe, trees in recipes:
            size, recipe = self.device.job_size(n_trees, self._growing_ns(recipe), 0), self._put(recipe)
            jobs += [(recipe, run) for run in runs(trees, size)]
        grown = join(self.device, [part for parts in self.device.map(grow_run, jobs) for part in parts])
        self._latest = map_arrays(to_host, grown), grown.trees
        return self._latest[0]

    def tally_oob(self, forest: Forest, bagging: Bagging, leaves: np.ndarray) -> np.ndarray:
        """For each row, the sum of `leaves` (kinds of leaf, width) over the trees that did not draw it."""
        trees, bagging, leaves, codes = self._trees(forest), self._put(bagging), self._put(leaves), self.training.codes

        def add(run: range, totals: Array) -> None:
            self.device.tally_oob(codes, bagging, _some(trees, run), run.start, leaves, totals)

        tree_ns = codes.n_rows * walking_ns(forest, leaves.shape[1])
        return to_host(self._sum(add, range(len(forest.roots)), tree_ns, (codes.n_rows, leaves.shape[1])))

    def importance(self, forest: Forest, bagging: Bagging, losses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each feature's mean rise in `losses` (kinds of leaf, true class), and its noise due to the trees."""
        trees, bagging = self._trees(forest), self._put(bagging)
        losses = self._put(np.rint(losses * LOSS_ONE).astype(np.int32))
        n_trees, n_rows, n_features = len(forest.roots), self.training.codes.n_rows, len(self.training.n_bins)
        tree_ns = 4 * min(n_rows, MAX_JUDGED_ROWS) * walking_ns(forest, 1) + 4 * n_rows * STEP_NS
        per_part, lock = -(-n_trees // IMPORTANCE_PARTS), threading.Lock()
        sizes = np.array([len(part) for part in runs(range(n_trees), per_part)])
        rises = self.device.xp.zeros((len(sizes), n_features), np.int64)

        def add(run: range) -> None:
            first, last = run.start // per_part, run[-1] // per_part
            own = self.device.xp.zeros((last + 1 - first, n_features), np.int64)
            self.device.add_importance(self.training, bagging, _some(trees, run), run.start, per_part, losses, own)
            with lock:
                rises[first : last + 1] += own
            self.progress.advance(len(run))

        self.device.map(add, runs(range(n_trees), self.device.job_size(n_trees, tree_ns, 0)))
        sums = to_host(rises) / (LOSS_ONE * TREE_ONE)
        mean = sums.sum(axis=0) / n_trees
        spread = ((sums - sizes[:, None] * mean) ** 2 / sizes[:, None]).sum(axis=0) / max(len(sizes) - 1, 1)
        return mean, np.sqrt(spread / n_trees)

    def _put(self, record: Any) -> Any:
        return map_arrays(self.device.put, record)

    def _trees(self, forest: Forest) -> Trees:
        """The latest forest is still on the device, also when only its first trees are asked for."""
        if self._latest and self._latest[0].nodes is forest.nodes:
            return _some(self._latest[1], range(len(forest.roots)))
        return self._put(forest.trees)

    def _growing_ns(self, recipe: Recipe) -> float:
        return growing_ns(self.training.codes.n_rows, recipe.most_leaves, recipe.growth.candidates.shape[1])

    def _oob_totals(self, recipe: Recipe, scores: Array, first_set: int, mode: int, node_sizes: Array) -> Array:
        width = len(node_sizes) if mode == MEANS else self.training.n_classes

        def add(run: range, totals: Array) -> None:
            batch = Batch(run.start, len(run), first_set, mode, scores, node_sizes, totals)
            self.device.grow_trees(self.training, recipe, batch)

        n_trees, shape = recipe.growth.trees_per_set, (len(scores), self.training.codes.n_rows, width)
        trees = range(first_set * n_trees, (first_set + len(scores)) * n_trees)
        return self._sum(add, trees, self._growing_ns(recipe), shape)

    def _sum(self, add: Callable[[range, Array], None], trees: range, tree_ns: float, shape: tuple) -> Array:
        """Let each thread add runs of trees to totals of its own, and return their sum."""
        totals: dict[int, Array] = defaultdict(lambda: self.device.xp.zeros(shape, np.int64))

        def work(run: range) -> None:
            add(run, totals[threading.get_ident()])
            self.progress.advance(len(run))

        self.device.map(work, runs(trees, self.device.job_size(len(trees), tree_ns, 0)))
        first, *others = totals.values()
        return sum(others, first)


def _some(trees: Trees, run: range) -> Trees:
    return Trees(trees.nodes, trees.roots[run.start : run.stop])
