"""What a back end must provide: memory, a way to run jobs, and a launcher for each kernel."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from gpuforest_kernels.records import (
    Array,
    Bagging,
    Batch,
    Codes,
    Edges,
    Grown,
    Growth,
    Objective,
    Sets,
    Training,
    Trees,
)

Job = TypeVar("Job")
Result = TypeVar("Result")


class Table(NamedTuple):
    """Training data in a device's memory."""

    codes: Codes
    training: Training
    n_classes: int

    @property
    def n_features(self) -> int:
        return len(self.training.n_bins)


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
    name: str
    xp: Any  # the NumPy-like module that allocates its arrays

    def on_this_card(self) -> AbstractContextManager:
        """Makes a new thread use the same GPU as the one that opened the device."""

    def put(self, array: Array) -> Array:
        """A contiguous array in this device's memory, from host or GPU memory."""

    def job_size(self, n_items: int, nanoseconds_each: float, bytes_each: int, coarse: bool = False) -> int:
        """How many items one job should take. The time is an estimate for one CPU core.

        `coarse` asks for few jobs, because each has a large fixed cost.
        """

    def map(self, work: Callable[[Job], Result], jobs: Sequence[Job]) -> list[Result]: ...

    def encode(self, values: Array, first_feature: int, edges: Edges, codes: Codes) -> None: ...

    def grow_trees(self, table: Table, recipe: Recipe, batch: Batch) -> Grown: ...

    def score_sets(self, table: Table, totals: Array, sets: Sets, objective: Objective) -> Array: ...

    def tally(self, codes: Codes, rows: range, trees: Trees, leaves: Array, totals: Array) -> None: ...

    def tally_oob(
        self, table: Table, bagging: Bagging, trees: Trees, first_tree: int, leaves: Array, totals: Array
    ) -> None: ...

    def add_importance(
        self, table: Table, bagging: Bagging, trees: Trees, first_tree: int, losses: Array, rises: Array
    ) -> None: ...


def map_arrays(convert: Callable[[Array], Any], record: Any) -> Any:
    """Convert an array, or each array in nested named tuples."""
    if isinstance(record, tuple):
        return type(record)(*(map_arrays(convert, field) for field in record))
    return convert(record) if getattr(record, "ndim", 0) else record


def make_slots(xp: Any, n_slots: int, most_leaves: int, n_classes: int) -> Grown:
    return Grown(
        xp.empty((n_slots, 2 * most_leaves), np.int64),
        xp.empty((n_slots, most_leaves, n_classes), np.int32),
        xp.empty(n_slots, np.int32),
    )


def slot_bytes(most_leaves: int, n_classes: int) -> int:
    return most_leaves * (16 + 4 * n_classes)
