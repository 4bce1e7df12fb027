"""Sends rows down trees, many at a time, so that their memory loads overlap."""

import numpy as np
from numba.extending import register_jitable

from ..draws import derive
from ..nodes import FEATURE_SHIFT, code_at, goes_right, link_of, read_node, step, swapped_code
from ..records import Array, Bagging, Codes, Trees
from .bagging import draw_bag
from .compiling import kernel
from .lanes import BYTE_WIDTH, load, repeat, store, where
from .lowlevel import advance, keep_rolled, pointer
from .scratch import TOP_NODES, WALKERS, Scratch

ROWS, PLACES, ACTIVE, SWAPS, EXTRA = range(5)  # the rows of a walk
STEPS = 3  # between checks for a leaf; a step at a leaf is wasted, but costs less than the bookkeeping


@register_jitable
def descend(nodes: Array, codes: Codes, n_walkers: int, walk: Array, swapping: bool) -> None:
    """Move each walker from its node in walk[PLACES] to a leaf, by its row and perhaps its swap."""
    rows, places, active = pointer(walk[ROWS]), pointer(walk[PLACES]), pointer(walk[ACTIVE])
    n_active = 0
    for walker in range(n_walkers):
        keep_rolled()
        active[n_active] = walker
        n_active += link_of(nodes, places[walker]) > 0
    while n_active:
        n_moving = 0
        for i in range(n_active):
            keep_rolled()
            walker = active[i]
            node, row = places[walker], rows[walker]
            for _ in range(STEPS):
                test, link = read_node(nodes, node)
                if swapping:
                    code = swapped_code(codes, row, test, pointer(walk[SWAPS])[walker])
                else:
                    code = code_at(codes, row, test >> FEATURE_SHIFT)
                node = step(node, test, link, code)
            places[walker] = node
            active[n_moving] = walker
            n_moving += link_of(nodes, node) > 0
        n_active = n_moving


@register_jitable
def _skim(nodes: Array, root: int, codes: Codes, first_row: int, n_rows: int, scratch: Scratch) -> None:
    """Send a run of rows through the top of a tree: row i gets to node `top_nodes[top_places[i]]`.

    Each split there looks at every row, but at BYTE_WIDTH of them at once.
    """
    top_nodes, places = pointer(scratch.top_nodes), pointer(scratch.top_places)
    for chunk in range(0, n_rows, BYTE_WIDTH):
        store(places, chunk, 0)
    top_nodes[0], n_top, place = root, 1, 0
    if codes.row_stride != 1 or n_rows < BYTE_WIDTH:
        return
    while place < n_top < TOP_NODES - 1:
        test, link = read_node(nodes, top_nodes[place])
        if link > 0:
            column = advance(pointer(codes.cells), (test >> FEATURE_SHIFT) * codes.feature_stride + first_row)
            for chunk in range(0, n_rows, BYTE_WIDTH):
                keep_rolled()
                # The last vector is read from further back, so that it ends with the run. It has its own places.
                right = goes_right(test, load(column, min(chunk, n_rows - BYTE_WIDTH)))
                before = load(places, chunk)
                store(places, chunk, where(before == place, where(right, repeat(np.uint8(n_top + 1)), n_top), before))
            top_nodes[n_top], top_nodes[n_top + 1] = top_nodes[place] + link, top_nodes[place] + link + 1
            n_top += 2
        place += 1
    last = (n_rows - 1) // BYTE_WIDTH * BYTE_WIDTH
    store(places, n_rows - BYTE_WIDTH, load(places, last))


@register_jitable
def _add_walkers(
    nodes: Array, codes: Codes, n_walkers: int, walk: Array, table: Array, totals: Array, width: int
) -> None:
    """Add to each walker's totals the row of `table` for its leaf. Both are pointers to `width` columns."""
    descend(nodes, codes, n_walkers, walk, False)
    rows, places = pointer(walk[ROWS]), pointer(walk[PLACES])
    for walker in range(n_walkers):
        source = advance(table, -link_of(nodes, places[walker]) * width)
        target = advance(totals, rows[walker] * width)
        for j in range(0, width - 1, 2):
            keep_rolled()
            target[j], target[j + 1] = target[j] + source[j], target[j + 1] + source[j + 1]
        if width & 1:
            target[width - 1] += source[width - 1]


@register_jitable
def add_oob_rows(
    nodes: Array, root: int, codes: Codes, n_oob: int, table: Array, totals: Array, width: int, scratch: Scratch
) -> None:
    """`_add_walkers` for a tree's OOB rows."""
    rows, places, oob_rows = pointer(scratch.walk[ROWS]), pointer(scratch.walk[PLACES]), pointer(scratch.oob_rows)
    top_nodes, top_places = pointer(scratch.top_nodes), pointer(scratch.top_places)
    oob_rows[n_oob], done = codes.n_rows, 0
    for first in range(0, codes.n_rows, WALKERS):
        end = min(first + WALKERS, codes.n_rows)
        _skim(nodes, root, codes, first, end - first, scratch)
        n_walkers = 0
        while oob_rows[done + n_walkers] < end:
            row = np.int64(oob_rows[done + n_walkers])
            rows[n_walkers], places[n_walkers] = row, top_nodes[np.int64(top_places[row - first])]
            n_walkers += 1
        done += n_walkers
        _add_walkers(nodes, codes, n_walkers, scratch.walk, table, totals, width)


@kernel
def tally_oob(
    codes: Codes, bagging: Bagging, trees: Trees, first_tree: int, table: Array, totals: Array, scratch: Scratch
) -> None:
    """Sum the leaves' rows of `table` (leaves, width) into `totals` (rows, width), out of bag."""
    for offset in range(len(trees.roots)):
        n_oob = draw_bag(bagging, derive(bagging.key, first_tree + offset), scratch)
        root, width = trees.roots[offset], table.shape[1]
        add_oob_rows(trees.nodes, root, codes, n_oob, pointer(table), pointer(totals), width, scratch)


@kernel
def tally(
    codes: Codes, first_row: int, n_rows: int, trees: Trees, table: Array, totals: Array, scratch: Scratch
) -> None:
    """Like `tally_oob`, over all trees for a run of rows. Few rows walk several trees at once."""
    rows, places = pointer(scratch.walk[ROWS]), pointer(scratch.walk[PLACES])
    top_nodes, top_places = pointer(scratch.top_nodes), pointer(scratch.top_places)
    n_trees, end = len(trees.roots), first_row + n_rows
    together = max(1, WALKERS // n_rows)
    for first_tree in range(0, n_trees, together):
        for first in range(first_row, end, WALKERS):
            n_walkers, size = 0, min(WALKERS, end - first)
            for tree in range(first_tree, min(first_tree + together, n_trees)):
                _skim(trees.nodes, trees.roots[np.uint64(tree)], codes, first, size, scratch)
                for i in range(size):
                    keep_rolled()
                    rows[n_walkers + i], places[n_walkers + i] = first + i, top_nodes[np.int64(top_places[i])]
                n_walkers += size
            _add_walkers(trees.nodes, codes, n_walkers, scratch.walk, pointer(table), pointer(totals), table.shape[1])
