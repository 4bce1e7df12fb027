"""The working memory of one CPU thread."""

import math
from typing import NamedTuple

import numpy as np

from ..records import N_CODES, Array
from .lanes import WIDTH

FEW_ROWS = 48  # the most rows that the search without histograms takes
FEW_DRAWS = 255  # up to here, a count and a sum fit in one int32
GROUP = 4  # features that share a pass over a node's rows
WALKERS = 1024  # rows that walk down a tree together
TOP_NODES = 256  # as many as a byte can number
STACK_FIELDS = 7


class Scratch(NamedTuple):
    unit_counts: Array  # int32 (units,)
    oob_rows: Array  # uint32 (rows + 1,)
    rows: Array  # uint32 (2, most leaves + WIDTH): a node reads one half, and writes its children to the other
    totals: Array  # int64, like `rows`
    stack: Array  # int64 (most leaves, STACK_FIELDS): nodes that wait to be split
    leaf_values: Array  # int64 (most leaves + 1, node sizes)
    histograms: Array  # int64 (GROUP, N_CODES), zero between uses
    few_histograms: Array  # the same in int32
    few_codes: Array  # int32 (GROUP, FEW_ROWS)
    few_totals: Array  # int32 (FEW_DRAWS + 1,)
    walk: Array  # int64 (5, WALKERS + 8): see `walking.descend`
    detours: Array  # a second walk
    top_nodes: Array  # int64 (TOP_NODES,)
    top_places: Array  # uint8 (WALKERS,)


class Grown(NamedTuple):
    """Slots for trees as they come from the grower, their nodes in any order. See `nodes` for the format."""

    nodes: Array  # int64 (slots, 2 * most leaves)
    leaf_counts: Array  # int32 (slots, most leaves, classes)
    n_leaves: Array  # int32 (slots,)


def make_slots(n_slots: int, most_leaves: int, n_classes: int) -> Grown:
    return Grown(
        np.empty((n_slots, 2 * most_leaves), np.int64),
        np.empty((n_slots, most_leaves, n_classes), np.int32),
        np.empty(n_slots, np.int32),
    )


def _aligned(shape: tuple[int, ...], dtype: type) -> Array:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, np.uint8)
    return memory[-memory.ctypes.data % 64 :][:size].view(dtype).reshape(shape)


def _make_walk() -> Array:
    return np.empty((5, WALKERS + 8), np.int64)  # the spare columns keep the rows in different cache sets


def make_scratch(n_rows: int, most_leaves: int, n_node_sizes: int) -> Scratch:
    return Scratch(
        unit_counts=np.empty(n_rows, np.int32),
        oob_rows=np.empty(n_rows + 1, np.uint32),
        rows=np.empty((2, most_leaves + WIDTH), np.uint32),
        totals=np.empty((2, most_leaves + WIDTH), np.int64),
        stack=np.empty((most_leaves + 1, STACK_FIELDS), np.int64),
        leaf_values=np.empty((most_leaves + 1, n_node_sizes), np.int64),
        histograms=_aligned((GROUP, N_CODES), np.int64),
        few_histograms=_aligned((GROUP, N_CODES), np.int32),
        few_codes=_aligned((GROUP, FEW_ROWS), np.int32),
        few_totals=_aligned((FEW_DRAWS + 1,), np.int32),
        walk=_make_walk(),
        detours=_make_walk(),
        top_nodes=np.empty(TOP_NODES, np.int64),
        top_places=_aligned((WALKERS,), np.uint8),
    )
