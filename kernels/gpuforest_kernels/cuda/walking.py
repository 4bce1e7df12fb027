"""Sends rows down stored trees."""

from ..draws import derive, is_out_of_bag
from ..nodes import NO_SWAP, find_leaf
from ..records import Array, Bagging, Codes, Trees
from .bagging import draw_bag
from .compiling import cuda, device, kernel


@device
def _add_leaf_row(codes: Codes, row: int, trees: Trees, tree: int, table: Array, totals: Array) -> None:
    leaf = find_leaf(trees.nodes, trees.roots[tree], codes, row, NO_SWAP)
    for j in range(table.shape[1]):
        if table[leaf, j]:
            cuda.atomic.add(totals, (row, j), table[leaf, j])


@kernel
def tally_oob(
    codes: Codes, bagging: Bagging, trees: Trees, first_tree: int, table: Array, totals: Array, unit_counts: Array
) -> None:
    """Sum the leaves' rows of `table` (leaves, width) into `totals` (rows, width), out of bag."""
    counts = unit_counts[cuda.blockIdx.x]
    for tree in range(cuda.blockIdx.x, len(trees.roots), cuda.gridDim.x):
        draw_bag(bagging, derive(bagging.key, first_tree + tree), counts)
        for row in range(cuda.threadIdx.x, codes.n_rows, cuda.blockDim.x):
            if is_out_of_bag(bagging, counts, row):
                _add_leaf_row(codes, row, trees, tree, table, totals)


@kernel
def tally(codes: Codes, first_row: int, n_rows: int, trees: Trees, table: Array, totals: Array) -> None:
    """Like `tally_oob`, over all trees for a run of rows. Neighbouring lanes walk the same tree."""
    for pair in range(cuda.grid(1), n_rows * len(trees.roots), cuda.gridsize(1)):
        _add_leaf_row(codes, first_row + pair % n_rows, trees, pair // n_rows, table, totals)
