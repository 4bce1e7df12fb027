"""Permutation importance: how much a tree's error rises when one feature is shuffled among its OOB rows.

The shuffle rotates the OOB rows by a random amount for each tree and feature. Each row's donor is then
uniform, as under a full shuffle, and can be computed alone.
"""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from .draws import below
from .nodes import FEATURE_SHIFT, code_at, make_swap, read_node, step, swapped_code
from .records import Array, Codes

# A tree with more OOB rows than this is judged on an evenly spaced sample of them.
MAX_JUDGED_ROWS = 1 << 12
TREE_ONE = 1 << 28  # the weight of all the rows that one tree is judged on


@register_jitable
def sample_spacing(donor_key: int, n_oob: int) -> tuple[int, int]:
    """The first place and the stride of the sample of OOB rows."""
    stride = n_oob // MAX_JUDGED_ROWS + 1
    return below(donor_key, 1 << 32, stride), stride


@register_jitable
def row_factor(weight: int, total_weight: int) -> int:
    return weight * TREE_ONE // total_weight


@register_jitable
def part_of_tree(first_tree: int, offset: int, trees_per_part: int) -> int:
    """Which part of the forest a tree is in, counted from that of `first_tree`."""
    return (first_tree + offset) // trees_per_part - first_tree // trees_per_part


class Shuffle(NamedTuple):
    """One tree, and the rows that it is judged on."""

    nodes: Array
    root: int
    oob_rows: Array
    n_oob: int
    donor_key: int
    n_features: int


@register_jitable
def _still_reaches(shuffle: Shuffle, here: int, codes: Codes, row: int, swap: int) -> bool:
    node = shuffle.root
    test, link = read_node(shuffle.nodes, node)
    while node < here and link > 0:
        node = step(node, test, link, swapped_code(codes, row, test, swap))
        test, link = read_node(shuffle.nodes, node)
    return node == here


@register_jitable
def step_and_detour(shuffle: Shuffle, codes: Codes, place: int, node: int, seen: int) -> tuple[int, int, int, int]:
    """Take OOB row number `place` one step down, and see where its donor's value would send it.

    Returns the next node, the other child (or the same one, if the shuffle changes nothing that an
    earlier step has not found), the swap, and the new `seen`: a bit for each feature that led off the path.
    """
    test, link = read_node(shuffle.nodes, node)
    feature = test >> FEATURE_SHIFT
    row = np.int64(shuffle.oob_rows[np.uint64(place)])
    donor = place + below(shuffle.donor_key, feature, shuffle.n_oob)
    donor -= shuffle.n_oob * np.int64(donor >= shuffle.n_oob)
    donated = code_at(codes, shuffle.oob_rows[np.uint64(donor)], feature)
    swap = make_swap(feature, donated)
    child, other = step(node, test, link, code_at(codes, row, feature)), step(node, test, link, donated)
    leaves_path = np.int64(other != child)
    repeated = seen >> (feature & 63) & leaves_path
    if shuffle.n_features > 64 and repeated:  # the bit may be another feature's
        repeated = np.int64(not _still_reaches(shuffle, node, codes, row, swap))
    return child, other + (child - other) * repeated, swap, seen | leaves_path << (feature & 63)
