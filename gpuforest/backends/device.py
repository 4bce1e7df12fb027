"""What a back end must provide: memory, a way to run jobs, and a launcher for each kernel."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol, TypeVar

from gpuforest.backends.forest import Forest
from gpuforest_kernels.records import (
    Array,
    Bagging,
    Batch,
    Codes,
    Edges,
    Growth,
    Objective,
    Sets,
    Tables,
    Training,
    Trees,
)
from gpuforest_kernels.shapley import Game

Job = TypeVar("Job")
Result = TypeVar("Result")


class Recipe(NamedTuple):
    """How to grow the trees of a forest."""

    bagging: Bagging
    growth: Growth

    @property
    def most_leaves(self) -> int:
        """A bound on the distinct rows in a bag."""
        n_rows = len(self.bagging.units)
        return min(self.bagging.n_draws, n_rows) if self.bagging.n_units == n_rows else n_rows


class Device(Protocol):
    """Its methods take and give arrays in its own memory."""

    name: str
    memory: str  # names the memory that it works in: the host's, or one card's
    xp: Any  # the NumPy-like module that allocates its arrays

    def on_this_card(self) -> AbstractContextManager:
        """Makes a new thread use the same GPU as the one that opened the device."""

    def put(self, array: Array) -> Array:
        """A contiguous array in this device's memory, from host or GPU memory."""

    def stage(self, matrix: Any) -> Any:
        """X where its columns are quickest to take: in this device's memory, if it has room."""

    def job_size(self, n_items: int, nanoseconds_each: float, bytes_each: int, coarse: bool = False) -> int:
        """How many items one job should take. The time is an estimate for one CPU core.

        `coarse` asks for few jobs, because each has a large fixed cost.
        """

    def map(self, work: Callable[[Job], Result], jobs: Sequence[Job]) -> list[Result]: ...

    def encode(self, values: Array, first_feature: int, edges: Edges, codes: Codes) -> None: ...

    def add_tables(self, codes: Codes, rows: range, tables: Tables, sums: Array) -> None: ...

    def grow_trees(self, training: Training, recipe: Recipe, batch: Batch) -> list[Forest]:
        """Add to the batch's totals or, if the trees are to be kept, return them in parts."""

    def distinct_rows(self, rows: Array) -> tuple[Array, Array]:
        """The distinct rows in order of first appearance, and each row's number among them. May overwrite `rows`."""

    def renumber_leaves(self, nodes: Array, new_numbers: Array) -> None: ...

    def score_sets(self, training: Training, totals: Array, sets: Sets, objective: Objective) -> Array: ...

    def tally(self, codes: Codes, rows: range, trees: Trees, leaves: Array, totals: Array) -> None: ...

    def tally_oob(
        self, codes: Codes, bagging: Bagging, trees: Trees, first_tree: int, leaves: Array, totals: Array
    ) -> None: ...

    def add_importance(
        self, training: Training, bagging: Bagging, trees: Trees, first: int, per_part: int, losses: Array, rises: Array
    ) -> None: ...

    def explain(self, game: Game, roots: Array, codes: Codes, rows: range, values: Array) -> None: ...


def map_arrays(convert: Callable[[Array], Any], record: Any) -> Any:
    """Convert an array, or each array in nested named tuples."""
    if isinstance(record, tuple):
        return type(record)(*(map_arrays(convert, field) for field in record))
    return convert(record) if getattr(record, "ndim", 0) else record


def as_matrix(codes: Codes) -> Array:
    """A (rows, features) view of the codes."""
    cells, n_rows = codes.cells, codes.n_rows
    return cells.reshape(-1, n_rows).T if codes.row_stride == 1 else cells.reshape(n_rows, -1)


def runs(items: range, size: int) -> list[range]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def parts_of(batch: Batch, size: int) -> list[Batch]:
    trees = range(batch.first_tree, batch.first_tree + batch.n_trees)
    return [batch._replace(first_tree=run.start, n_trees=len(run)) for run in runs(trees, max(1, size))]


def share_leaves(device: Device, forest: Forest) -> Forest:
    """Let the leaves of a new forest that have equal counts share one row."""
    leaf_counts, numbers = device.distinct_rows(forest.leaf_counts)
    device.renumber_leaves(forest.nodes, numbers)
    return forest._replace(leaf_counts=leaf_counts)


def join(device: Device, parts: Sequence[Forest]) -> Forest:
    if len(parts) == 1:
        return parts[0]
    leaf_counts, numbers = device.distinct_rows(device.xp.concatenate([part.leaf_counts for part in parts]))
    nodes = device.xp.concatenate([part.nodes for part in parts])
    roots, first_node, first_leaf = [], 0, 0
    for part in parts:
        device.renumber_leaves(nodes[first_node : first_node + len(part.nodes)], numbers[first_leaf:])
        roots.append(part.roots + first_node)
        first_node += len(part.nodes)
        first_leaf += len(part.leaf_counts)
    return Forest(nodes, device.xp.concatenate(roots), leaf_counts)
