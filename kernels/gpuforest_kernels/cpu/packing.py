"""Puts grown trees into their stored form, which does not depend on the order in which they grew."""

import numpy as np

from ..nodes import FEATURE_SHIFT, LEAF_TEST, leaf_hash, leaves_differ, make_node, read_node, renumbered
from ..records import Array
from .compiling import kernel
from .scratch import Grown


@kernel
def pack_trees(grown: Grown, nodes: Array, leaf_counts: Array) -> None:
    """Write the trees one after another, breadth first, and number all leaves in that order."""
    n_nodes, n_leaves = 0, 0
    for slot in range(len(grown.n_leaves)):
        source = grown.nodes[slot]
        # The output is also the queue: a waiting node is its place in the source.
        node = n_nodes
        nodes[node] = 0
        n_nodes += 1
        while node < n_nodes:
            place = nodes[node]
            test, link = read_node(source, place)
            if link > 0:
                nodes[node] = make_node(test, n_nodes - node)
                nodes[n_nodes], nodes[n_nodes + 1] = place + link, place + link + 1
                n_nodes += 2
            else:
                nodes[node] = make_node(test, -n_leaves)
                for j in range(leaf_counts.shape[1]):
                    leaf_counts[n_leaves, j] = grown.leaf_counts[slot, -link, j]
                n_leaves += 1
            node += 1


@kernel
def merge_equal_rows(rows: Array, table: Array, new_numbers: Array) -> int:
    """Move the first of each kind of row to the front, in order, and return their number.

    `table` is a hash table of zeros, a power of two in size and larger than `rows`.
    """
    n_kept, mask = 0, len(table) - 1
    for row in range(len(rows)):
        place = leaf_hash(rows, row) & mask
        while True:
            kept = table[place] - 1
            if kept < 0:
                kept, n_kept = n_kept, n_kept + 1
                table[place] = n_kept
                for j in range(rows.shape[1]):
                    rows[kept, j] = rows[row, j]
                break
            if not leaves_differ(rows, kept, row):
                break
            place = (place + 1) & mask
        new_numbers[row] = kept
    return n_kept


@kernel
def renumber_leaves(nodes: Array, new_numbers: Array) -> None:
    for node in range(len(nodes)):
        nodes[node] = renumbered(nodes, node, new_numbers)


@kernel
def count_splits(nodes: Array, counts: Array) -> None:
    for node in range(len(nodes)):
        test, link = read_node(nodes, node)
        counts[np.uint64(test >> FEATURE_SHIFT)] += link > 0


@kernel
def are_sound(nodes: Array, n_features: int, n_leaves: int) -> bool:
    """Whether every link leads forward to two nodes or names a leaf, and every test reads a feature."""
    sound = True
    for node in range(len(nodes)):
        test, link = read_node(nodes, node)
        is_split = (link > 0) & (node + link + 1 < len(nodes)) & (test >> FEATURE_SHIFT < n_features)
        sound &= is_split | ((link <= 0) & (-link < n_leaves) & (test == LEAF_TEST))
    return sound
