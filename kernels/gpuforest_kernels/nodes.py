"""The format of a tree, and the walk down it.

A node is an int64: link << 32 | test.

- At a split, test = feature << 9 | missing_left << 8 | threshold. The left child lies `link` > 0 nodes
  further on, and the right child follows it.
- At a leaf, link = -(the leaf's number), and the test sends nothing right. A step from a leaf thus
  stays there, and a walk needs no branch.
"""

import numpy as np
from numba.extending import register_jitable

from .draws import derive
from .records import MISSING, Array, Codes

FEATURE_SHIFT = 9
LEAF_TEST = MISSING
NO_SWAP = -1


@register_jitable
def make_test(feature: int, missing_left: int, threshold: int) -> int:
    # With missing values on the left, every code is raised by one, which wraps MISSING round to 0.
    return (feature << FEATURE_SHIFT) | (missing_left << 8) | (threshold + missing_left)


@register_jitable
def _as_compared(test: int, code: int) -> int:
    return (code + (test >> 8 & 1)) & 255


@register_jitable
def goes_right(test: int, code: int) -> bool:
    return (test & 255) < _as_compared(test, code)


@register_jitable
def overshoot(test: int, code: int) -> int:
    """How many codes lie between the threshold and a code that goes right. Negative for one that goes left."""
    return _as_compared(test, code) - (test & 255) - 1


@register_jitable
def code_at(codes: Codes, row: int, feature: int) -> int:
    cell = np.int64(row) * codes.row_stride + np.int64(feature) * codes.feature_stride
    return np.int64(codes.cells[np.uint64(cell)])


@register_jitable
def make_node(test: int, link: int) -> int:
    return (np.int64(link) << 32) | test


@register_jitable
def read_node(nodes: Array, node: int) -> tuple[int, int]:
    """A node's test and link."""
    bits = nodes[np.uint64(node)]
    return bits & 0xFFFFFFFF, bits >> 32


@register_jitable
def link_of(nodes: Array, node: int) -> int:
    return read_node(nodes, node)[1]


@register_jitable
def step(node: int, test: int, link: int, code: int) -> int:
    return node + max(link, 0) + np.int64(goes_right(test, code))


@register_jitable
def make_swap(feature: int, code: int) -> int:
    """An order to read `code` in place of a row's own code for one feature."""
    return (feature << 8) | code


@register_jitable
def swapped_code(codes: Codes, row: int, test: int, swap: int) -> int:
    own = code_at(codes, row, test >> FEATURE_SHIFT)
    return own + ((swap & 255) - own) * np.int64(test >> FEATURE_SHIFT == swap >> 8)


@register_jitable
def find_leaf(nodes: Array, node: int, codes: Codes, row: int, swap: int) -> int:
    """The number of the leaf that a row reaches from a node."""
    test, link = read_node(nodes, node)
    while link > 0:
        node = step(node, test, link, swapped_code(codes, row, test, swap))
        test, link = read_node(nodes, node)
    return -link


@register_jitable
def renumbered(nodes: Array, node: int, new_numbers: Array) -> int:
    """A node, with a new number if it is a leaf."""
    test, link = read_node(nodes, node)
    return make_node(test, max(link, 0) - new_numbers[np.uint64(max(-link, 0))] * (link <= 0))


@register_jitable
def leaf_hash(leaf_counts: Array, leaf: int) -> int:
    digest = 0
    for j in range(leaf_counts.shape[1]):
        digest = digest * 1_000_003 + leaf_counts[np.uint64(leaf), j]
    return derive(digest, 0)


@register_jitable
def leaves_differ(leaf_counts: Array, first: int, second: int) -> bool:
    differences = 0
    for j in range(leaf_counts.shape[1]):
        differences |= leaf_counts[np.uint64(first), j] ^ leaf_counts[np.uint64(second), j]
    return differences != 0
