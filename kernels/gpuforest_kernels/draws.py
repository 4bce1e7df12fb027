"""Random numbers as hashes of (key, draw), so that no state passes between nodes, trees or threads."""

import numpy as np
from numba.extending import register_jitable

from .records import FACTOR_ONE, Array, Bagging

# The draws of a tree's key.
BAG, ROOT, ROUNDING, DONORS = 0, 1, 2, 3
# The draws of a node's key. Those of its children are 0 (left) and 1 (right).
CANDIDATES, MIDPOINT = 2, 3

# Sampling without replacement redraws its shortfall this often, which ends it even if a few units
# hold almost all of the weight.
MAX_ROUNDS = 200

_STEP = np.uint64(0x9E3779B97F4A7C15)
_FIRST = np.uint64(0xBF58476D1CE4E5B9)
_SECOND = np.uint64(0x94D049BB133111EB)


@register_jitable
def derive(key: int, draw: int) -> int:
    """63 random bits: output number `draw` of the SplitMix64 generator seeded with `key`."""
    bits = np.uint64(key) + np.uint64(draw + 1) * _STEP
    bits = (bits ^ (bits >> np.uint64(30))) * _FIRST
    bits = (bits ^ (bits >> np.uint64(27))) * _SECOND
    return np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(1))


@register_jitable
def below(key: int, draw: int, limit: int) -> int:
    """A random integer in [0, limit), for a limit under 2**24."""
    return ((derive(key, draw) >> 24) * np.int64(limit)) >> 39


@register_jitable
def draw_unit(bagging: Bagging, bag_key: int, draw: int) -> int:
    if len(bagging.cumulative) == 1:
        return below(bag_key, draw, bagging.n_units)
    point = derive(bag_key, draw) % bagging.cumulative[bagging.n_units - 1]
    unit, span = 0, bagging.n_units
    while span > 1:
        half = span >> 1
        unit += half & (bagging.cumulative[np.uint64(unit + half - 1)] - point - 1 >> 63)  # no branch
        span -= half
    return unit


@register_jitable
def is_out_of_bag(bagging: Bagging, unit_counts: Array, row: int) -> bool:
    return unit_counts[np.uint32(bagging.units[np.uint64(row)])] == 0


@register_jitable
def row_count(bagging: Bagging, unit_counts: Array, tree_key: int, row: int) -> int:
    """How often a row is in the bag. A fraction is rounded at random."""
    count = min(np.int64(unit_counts[np.uint32(bagging.units[np.uint64(row)])]), bagging.max_count)
    if len(bagging.factors) == 1:
        return count
    return (count * bagging.factors[row] + below(derive(tree_key, ROUNDING), row, FACTOR_ONE)) // FACTOR_ONE
