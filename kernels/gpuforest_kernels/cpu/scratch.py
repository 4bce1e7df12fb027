"""The working memory of one CPU thread."""

from typing import NamedTuple

import numpy as np

from ..records import N_CODES, Array

FEW_ROWS = 64  # the most rows that the search without histograms takes
GROUP = 8  # features whose codes are gathered together
WALKERS = 1024  # rows that walk down a tree together
STACK_FIELDS = 6


class Scratch(NamedTuple):
    unit_counts: Array  # int32 (units,)
    oob_rows: Array  # uint32 (rows + 1,)
    rows: Array  # uint32 (2, most leaves + 1): a node reads one half, and writes its children to the other
    totals: Array  # int64, like `rows`
    stack: Array  # int64 (most leaves, STACK_FIELDS): nodes that wait to be split
    leaf_totals: Array  # int64 (most leaves,)
    histograms: Array  # int64 (GROUP, N_CODES), zero between uses
    few_codes: Array  # int32 (GROUP, FEW_ROWS)
    few_totals: Array  # int32 (FEW_ROWS,)
    walk: Array  # int64 (5, WALKERS + 8): see `walking.descend`
    detours: Array  # a second walk


def _aligned(shape: tuple[int, ...], dtype: type) -> Array:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, np.uint8)
    return memory[-memory.ctypes.data % 64 :][:size].view(dtype).reshape(shape)


def make_walk() -> Array:
    return np.empty((5, WALKERS + 8), np.int64)  # the spare columns keep the rows in different cache sets


def make_scratch(n_rows: int, most_leaves: int) -> Scratch:
    return Scratch(
        unit_counts=np.empty(n_rows, np.int32),
        oob_rows=np.empty(n_rows + 1, np.uint32),
        rows=np.empty((2, most_leaves + 1), np.uint32),
        totals=np.empty((2, most_leaves + 1), np.int64),
        stack=np.empty((most_leaves + 1, STACK_FIELDS), np.int64),
        leaf_totals=np.empty(most_leaves, np.int64),
        histograms=_aligned((GROUP, N_CODES), np.int64),
        few_codes=_aligned((GROUP, FEW_ROWS), np.int32),
        few_totals=_aligned((FEW_ROWS,), np.int32),
        walk=make_walk(),
        detours=make_walk(),
    )
