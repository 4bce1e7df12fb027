"""Lets leaves with equal class counts share one row, numbered as on the CPU."""

import numpy as np

from ..nodes import leaf_hash, leaves_differ, renumbered
from ..records import Array
from .compiling import atomic_min, cuda, kernel, pointer

EMPTY = np.iinfo(np.int32).max


@kernel
def find_equal_rows(rows: Array, table: Array, places: Array) -> None:
    """Give each row a place in a hash table, which ends up holding the first row that equals it.

    `table` starts EMPTY, and is a power of two in size and larger than `rows`.
    """
    for row in range(cuda.grid(1), len(rows), cuda.gridsize(1)):
        place = leaf_hash(rows, row) & (len(table) - 1)
        while True:
            other = cuda.atomic.cas(table, place, EMPTY, row)
            if other == EMPTY or not leaves_differ(rows, other, row):
                break
            place = (place + 1) & (len(table) - 1)
        if row < other < EMPTY:
            atomic_min(pointer(table), place, row)
        places[row] = place


@kernel
def renumber_leaves(nodes: Array, new_numbers: Array) -> None:
    for node in range(cuda.grid(1), len(nodes), cuda.gridsize(1)):
        nodes[node] = renumbered(nodes, node, new_numbers)
