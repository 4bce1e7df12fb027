"""Sends rows down trees, many at a time, so that their memory loads overlap."""

import numpy as np
from numba.extending import register_jitable

from ..draws import derive
from ..nodes import FEATURE_SHIFT, code_at, read_node, step, swapped_code
from ..records import Array, Bagging, Codes, Trees
from .bagging import draw_bag
from .compiling import kernel
from .lanes import advance, pointer
from .scratch import WALKERS, Scratch

ROWS, PLACES, ACTIVE, SWAPS, EXTRA = range(5)  # the rows of a walk


@register_jitable
def descend(nodes: Array, codes: Codes, n_walkers: int, walk: Array, swapping: bool) -> None:
    """Move each walker from its node in walk[PLACES] to a leaf, by its row and perhaps its swap."""
    rows, places, active = pointer(walk[ROWS]), pointer(walk[PLACES]), pointer(walk[ACTIVE])
    for walker in range(n_walkers):
        active[walker] = walker
    n_active = n_walkers
    while n_active:
        n_moving = 0
        for i in range(n_active):
            walker = active[i]
            node, row = places[walker], rows[walker]
            for _ in range(2):  # a step at a leaf is wasted, but costs less than the bookkeeping
                test, link = read_node(nodes, node)
                if swapping:
                    code = swapped_code(codes, row, test, pointer(walk[SWAPS])[walker])
                else:
                    code = code_at(codes, row, test >> FEATURE_SHIFT)
                node = step(node, test, link, code)
            places[walker] = node
            active[n_moving] = walker
            n_moving += read_node(nodes, node)[1] > 0
        n_active = n_moving


@register_jitable
def _add_walkers(nodes: Array, n_walkers: int, walk: Array, table: Array, totals: Array, width: int) -> None:
    rows, places = pointer(walk[ROWS]), pointer(walk[PLACES])
    for walker in range(n_walkers):
        source = advance(table, -read_node(nodes, places[walker])[1] * width)
        target = advance(totals, rows[walker] * width)
        for j in range(width):
            target[j] += source[j]


@register_jitable
def add_leaf_rows(
    nodes: Array, root: int, codes: Codes, n_oob: int, table: Array, totals: Array, width: int, scratch: Scratch
) -> None:
    """Add to each OOB row's totals the row of `table` for its leaf. Both are pointers to `width` columns."""
    rows, places = pointer(scratch.walk[ROWS]), pointer(scratch.walk[PLACES])
    for first in range(0, n_oob, WALKERS):
        n_walkers = min(WALKERS, n_oob - first)
        for walker in range(n_walkers):
            rows[walker], places[walker] = pointer(scratch.oob_rows)[first + walker], root
        descend(nodes, codes, n_walkers, scratch.walk, False)
        _add_walkers(nodes, n_walkers, scratch.walk, table, totals, width)


@kernel
def tally_oob(
    codes: Codes, bagging: Bagging, trees: Trees, first_tree: int, table: Array, totals: Array, scratch: Scratch
) -> None:
    """Sum the leaves' rows of `table` (leaves, width) into `totals` (rows, width), out of bag."""
    for offset in range(len(trees.roots)):
        n_oob = draw_bag(bagging, derive(bagging.key, first_tree + offset), scratch)
        root, width = trees.roots[offset], table.shape[1]
        add_leaf_rows(trees.nodes, root, codes, n_oob, pointer(table), pointer(totals), width, scratch)


@kernel
def tally(codes: Codes, first_row: int, n_rows: int, trees: Trees, table: Array, totals: Array, walk: Array) -> None:
    """Like `tally_oob`, over all trees for a run of rows. Few rows walk several trees at once."""
    rows, places = pointer(walk[ROWS]), pointer(walk[PLACES])
    n_trees, end = len(trees.roots), first_row + n_rows
    together = max(1, WALKERS // n_rows)
    for first_tree in range(0, n_trees, together):
        for first in range(first_row, end, WALKERS):
            n_walkers = 0
            for tree in range(first_tree, min(first_tree + together, n_trees)):
                root = trees.roots[np.uint64(tree)]
                for row in range(first, min(first + WALKERS, end)):
                    rows[n_walkers], places[n_walkers] = row, root
                    n_walkers += 1
            descend(trees.nodes, codes, n_walkers, walk, False)
            _add_walkers(trees.nodes, n_walkers, walk, pointer(table), pointer(totals), table.shape[1])
