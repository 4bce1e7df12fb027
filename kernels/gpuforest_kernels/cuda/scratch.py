"""The working memory of the blocks, in global memory. Each array has a row for each block."""

from typing import Any, NamedTuple

import numpy as np

from ..records import Array

MAX_LANES = 256

# The state of a node while its tree grows.
START, END, TOTAL, KEY, OPEN, BEST, TRIAL, LEFT_TOTAL, CURSORS, LEAST_OVERSHOOT, SAW_MISSING = range(11)
_FIELDS = 11


class BagScratch(NamedTuple):
    unit_counts: Array  # int32 (units,)
    oob_rows: Array  # int32 (the most rows that importance judges,)


class GrowScratch(NamedTuple):
    rows: Array  # int32 (2, most leaves): the in-bag rows by node, and a buffer for moving them
    totals: Array  # int64, like `rows`
    owners: Array  # int32 (most leaves,): the node of each place in `rows`
    state: Array  # int64 (2 * most leaves, fields)
    large: Array  # int32 (most leaves,): this level's nodes that need histograms


def make_bag_scratch(xp: Any, n_blocks: int, n_units: int, n_judged: int) -> BagScratch:
    return BagScratch(xp.empty((n_blocks, n_units), np.int32), xp.empty((n_blocks, n_judged), np.int32))


def make_grow_scratch(xp: Any, n_blocks: int, most_leaves: int) -> GrowScratch:
    return GrowScratch(
        rows=xp.empty((n_blocks, 2, most_leaves), np.int32),
        totals=xp.empty((n_blocks, 2, most_leaves), np.int64),
        owners=xp.empty((n_blocks, most_leaves), np.int32),
        state=xp.empty((n_blocks, 2 * most_leaves, _FIELDS), np.int64),
        large=xp.empty((n_blocks, most_leaves), np.int32),
    )


GROW_BYTES_PER_LEAF = sum(array.nbytes for array in make_grow_scratch(np, 1, 1))
