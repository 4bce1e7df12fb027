"""Sends rows down stored trees."""

import numpy as np

from ..draws import derive, is_out_of_bag
from ..nodes import NO_SWAP, find_leaf
from ..records import Array, Bagging, Codes, Trees
from .bagging import block_team, draw_bag
from .compiling import advance, atomic_add, cuda, device, kernel, pointer

TREES_AT_ONCE = 8  # a lane sums this many leaves before it touches a row's totals


@device
def add_oob_rows(codes: Codes, bagging: Bagging, unit_counts: Array, nodes: Array, table: Array, totals: Array) -> None:
    """A block adds to each OOB row's totals its leaf's row of `table`. `nodes` points to the root."""
    width = table.shape[1]
    for row in range(cuda.threadIdx.x, np.int32(codes.n_rows), cuda.blockDim.x):
        if is_out_of_bag(bagging, unit_counts, row):
            values = advance(pointer(table), find_leaf(nodes, 0, codes, row, NO_SWAP) * width)
            for j in range(width):
                if values[j]:
                    atomic_add(totals, row * width + j, values[j])


@kernel
def tally_oob(
    codes: Codes, bagging: Bagging, trees: Trees, first_tree: int, table: Array, totals: Array, unit_counts: Array
) -> None:
    """Sum the leaves' rows of `table` (leaves, width) into `totals` (rows, width), out of bag."""
    team, counts = block_team(), pointer(unit_counts[cuda.blockIdx.x])
    for tree in range(cuda.blockIdx.x, len(trees.roots), cuda.gridDim.x):
        draw_bag(team, bagging, derive(bagging.key, first_tree + tree), counts)
        add_oob_rows(codes, bagging, counts, advance(pointer(trees.nodes), trees.roots[tree]), table, pointer(totals))


@kernel
def tally(codes: Codes, first_row: int, n_rows: int, trees: Trees, table: Array, totals: Array) -> None:
    """Like `tally_oob`, over all trees for a run of rows. Neighbouring lanes walk the same trees."""
    width, n_trees, roots = table.shape[1], len(trees.roots), pointer(trees.roots)
    leaves = cuda.local.array(TREES_AT_ONCE, np.uint32)
    for pair in range(cuda.grid(1), n_rows * ((n_trees - 1) // TREES_AT_ONCE + 1), cuda.gridsize(1)):
        row, first = first_row + pair % n_rows, pair // n_rows * TREES_AT_ONCE
        size = min(TREES_AT_ONCE, n_trees - first)
        for tree in range(size):
            leaves[tree] = find_leaf(pointer(trees.nodes), roots[first + tree], codes, row, NO_SWAP)
        for j in range(width):
            total = 0
            for tree in range(size):
                total += pointer(table)[leaves[tree] * width + j]
            if total:
                atomic_add(pointer(totals), row * width + j, total)
