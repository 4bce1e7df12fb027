"""The memory in which a tree grows: one row of int64 for each tree, so that a later launch can carry on.

Each node is written as a leaf, whose number is its own, until it is split. A tree is thus whole at every stage.
"""

from typing import NamedTuple

import numpy as np

from ..nodes import LEAF_TEST, make_node
from ..records import Array
from ..splits import make_total
from .compiling import advance, cuda, device, halves, pointer

N_NODES, N_WAITING, STACK = range(3)  # the first words of a row
WAITING_WORDS = 4
MOST_WAITING = 26  # the smaller child is split first, so each entry stands for a halving of the rows
_LOW = 0xFFFFFFFF


class Arena(NamedTuple):
    """`words` is (trees, words for each). The rest says where each part of a row starts."""

    words: Array
    unit_counts: int
    entries: int
    half: int  # a node reads its entries from one half, and writes its children's to the other
    nodes: int
    totals: int  # of each node, or 0 if they are not kept


class Tree(NamedTuple):
    """Pointers into a block's row."""

    header: Array
    unit_counts: Array
    entries: Array
    half: int
    nodes: Array
    totals: Array
    has_totals: bool


class Waiting(NamedTuple):
    """A node that may yet be split."""

    number: int
    depth: int
    start: int
    n_rows: int
    total: int
    key: int


def lay_out(n_units: int, most_leaves: int, with_totals: bool) -> tuple[int, tuple[int, ...]]:
    """The words in a row, and the other fields of its `Arena`."""
    unit_counts = STACK + MOST_WAITING * WAITING_WORDS
    entries = unit_counts + (n_units + 1) // 2
    nodes = entries + 2 * most_leaves
    totals = nodes + 2 * most_leaves
    return totals + 2 * most_leaves * with_totals, (unit_counts, entries, most_leaves, nodes, totals * with_totals)


@device
def own_tree(arena: Arena) -> Tree:
    row = advance(pointer(arena.words), cuda.blockIdx.x * arena.words.shape[1])
    counts, entries = halves(advance(row, arena.unit_counts)), advance(row, arena.entries)
    nodes, totals = advance(row, arena.nodes), advance(row, arena.totals)
    return Tree(row, counts, entries, np.uint32(arena.half), nodes, totals, arena.totals > 0)


@device
def add_leaf(tree: Tree, index: int, total: int) -> None:
    tree.nodes[index] = make_node(LEAF_TEST, -np.int64(index))
    if tree.has_totals:
        tree.totals[index] = total


@device
def make_entry(row: int, count: int, true_class: int) -> int:
    """A row in the bag."""
    return (count << 8 | true_class) << 32 | row


@device
def row_of(entry: int) -> int:
    return np.uint32(entry)


@device
def total_of(entry: int, scores: Array) -> int:
    high = np.uint32(entry >> 32)
    return make_total(np.int64(high >> 8), scores[high & 255])


@device
def entries_at(tree: Tree, start: int, depth: int) -> Array:
    return advance(tree.entries, np.uint32(start + (tree.half if depth & 1 else 0)))


@device
def make_waiting(index: int, depth: int, start: int, n_rows: int, total: int, key: int) -> Waiting:
    narrow = np.uint32
    return Waiting(narrow(index), narrow(depth), narrow(start), narrow(n_rows), np.int64(total), np.int64(key))


@device
def put_waiting(stack: Array, place: int, node: Waiting) -> None:
    words = advance(stack, place * WAITING_WORDS)
    words[0], words[1] = np.int64(node.depth) << 32 | node.number, np.int64(node.n_rows) << 32 | node.start
    words[2], words[3] = node.total, node.key


@device
def get_waiting(stack: Array, place: int) -> Waiting:
    words = advance(stack, place * WAITING_WORDS)
    return make_waiting(words[0] & _LOW, words[0] >> 32, words[1] & _LOW, words[1] >> 32, words[2], words[3])
