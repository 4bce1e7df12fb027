"""Shapley values, for a run of rows at a time."""

import numpy as np

from ..nodes import FEATURE_SHIFT, link_of, read_node
from ..records import Array, Codes
from ..shapley import Game, Walk, explain_tree
from .compiling import kernel
from .lowlevel import pointer

ROWS_AT_ONCE = 128


@kernel
def measure_nodes(nodes: Array, leaf_draws: Array, draws: Array, heights: Array) -> None:
    """Fill in each node's draws, and its distance to its deepest leaf."""
    for node in range(len(nodes) - 1, -1, -1):
        link = link_of(nodes, node)
        if link > 0:
            draws[node] = draws[node + link] + draws[node + link + 1]
            heights[node] = 1 + max(heights[node + link], heights[node + link + 1])
        else:
            draws[node], heights[node] = leaf_draws[np.uint64(-link)], 0


@kernel
def most_path_features(nodes: Array, roots: Array, uses: Array, stack: Array) -> int:
    """`uses` (features,) starts as zeros. On the stack, the complement of a node stands for leaving it."""
    most, n_used = 0, 0
    for root in roots:
        stack[0], top = 0, 1
        while top:
            top -= 1
            own = np.int64(stack[top])
            test, link = read_node(nodes, root + max(own, ~own))
            if own < 0:
                uses[test >> FEATURE_SHIFT] -= 1
                n_used -= uses[test >> FEATURE_SHIFT] == 0
            elif link > 0:
                n_used += uses[test >> FEATURE_SHIFT] == 0
                uses[test >> FEATURE_SHIFT] += 1
                stack[top], stack[top + 1], stack[top + 2] = ~own, own + link, own + link + 1
                most, top = max(most, n_used), top + 3
    return most


@kernel
def explain(
    game: Game, roots: Array, codes: Codes, first_row: int, n_rows: int, values: Array, path: Array, numbers: Array
) -> None:
    """Add the trees' values for a run of rows to `values` (features, rows)."""
    for first in range(first_row, first_row + n_rows, ROWS_AT_ONCE):
        walk = Walk(pointer(path), pointer(numbers), ROWS_AT_ONCE, first, min(ROWS_AT_ONCE, first_row + n_rows - first))
        for root in roots:
            explain_tree(game, root, codes, walk, pointer(values))
