"""Grows all that lies below a node of at most 32 rows, a lane for each row.

No row moves. A node is a mask of lanes, and all the nodes of a level are searched at once: each lane tries its own
code as the threshold. The rows to its left are a mask too, whose total comes from a table, four lanes at a time.
"""

import numpy as np

from ..draws import derive
from ..nodes import FEATURE_SHIFT, code_at, make_node, overshoot
from ..records import MISSING, Array
from ..splits import NO_CHOICE, final_test, is_at_mean, make_choice, may_split, trial_test
from .arena import Waiting, add_leaf, entries_at, row_of, total_of
from .compiling import advance, atomic_add, atomic_max, atomic_min, cuda, device, halves
from .search import Best, Grower, better, candidates_of, gain_rank, nothing_yet
from .teams import ALL, WARP, from_lane, lane_number, lanes_where

_TABLE_WORDS = 8 * 16
_USED_WORDS = _TABLE_WORDS + 2 * WARP


@device
def _tabulate(own: int, table: Array) -> None:
    """The total of each subset of each four lanes."""
    lane, totals = lane_number(), advance(table, _TABLE_WORDS)
    totals[lane] = own
    cuda.syncwarp(ALL)
    for turn in range(_TABLE_WORDS // WARP):
        cell, total = np.uint32(turn * WARP + lane), 0
        for bit in range(4):
            total += totals[np.uint32((cell >> 4 << 2) + bit)] if cell >> bit & 1 else 0
        table[cell] = total
    cuda.syncwarp(ALL)


@device
def _total_of_lanes(table: Array, lanes: int) -> int:
    total = 0
    for four in range(8):
        total += advance(table, 16 * four)[np.uint32(lanes) >> np.uint32(4 * four) & 15]
    return total


@device
def _lanes_up_to(code: int) -> int:
    """The lanes whose code is at most this one's, found bit by bit from the lowest."""
    lanes = np.uint32(ALL)
    for bit in range(8):
        is_set = np.uint32(code) & np.uint32(1 << bit) != 0
        clear = lanes_where(not is_set)
        lanes = np.uint32(lanes | clear if is_set else lanes & clear)
    return lanes


@device
def _search(grower: Grower, table: Array, row: int, peers: int, total: int, key: int) -> Best:
    features, best = candidates_of(grower.growth, key), nothing_yet()
    for slot in range(np.uint32(grower.growth.candidates.shape[1])):
        code = code_at(grower.training.codes, row, features[slot])
        # A missing cell's lane has every row to its left, and so offers nothing.
        left, missing = _lanes_up_to(code) & peers, lanes_where(code == MISSING) & peers
        best = better(best, _total_of_lanes(table, left), total, make_choice(np.int64(slot), 0, code))
        if missing:
            best = better(best, _total_of_lanes(table, left | missing), total, make_choice(np.int64(slot), 1, code))
    return best


@device
def grow_twig(grower: Grower, node: Waiting, shared: Array) -> None:
    """`shared` is the warp's histogram, which is left empty."""
    lane, tree, growth = lane_number(), grower.tree, grower.growth
    is_open = lane < node.n_rows
    entry = entries_at(tree, node.start, node.depth)[lane if is_open else np.uint32(0)]
    row, own = row_of(entry), total_of(entry, grower.scores)
    _tabulate(own, shared)
    # A node's lanes agree through the cells of the first of them.
    gains = halves(advance(shared, _TABLE_WORDS))
    choices, overshoots = advance(gains, WARP), advance(gains, 2 * WARP)
    peers, index, depth, total, key = lanes_where(is_open), node.number, node.depth, node.total, node.key
    while True:
        is_mixed = lanes_where(not is_at_mean(own, total)) & peers != 0
        is_open &= is_mixed & may_split(growth, total, depth)
        if not lanes_where(is_open):
            break
        first = np.uint32(cuda.ffs(np.uint32(peers)) - 1) if is_open else lane
        gains[lane], choices[lane], overshoots[lane] = 0, NO_CHOICE, MISSING
        cuda.syncwarp(ALL)
        best = _search(grower, shared, row, peers, total, key)
        if is_open:
            atomic_max(gains, first, gain_rank(best))
        cuda.syncwarp(ALL)
        if is_open and gains[first] == gain_rank(best):
            atomic_min(choices, first, best.choice)
        cuda.syncwarp(ALL)
        choice = np.int64(choices[first])
        is_open &= choice != NO_CHOICE
        trial = trial_test(growth, key, choice if is_open else 0)
        code = code_at(grower.training.codes, row, trial >> FEATURE_SHIFT)
        over = overshoot(trial, code)
        if is_open and over >= 0:
            atomic_min(overshoots, first, over)
        cuda.syncwarp(ALL)
        lefts, saw_missing = np.uint32(lanes_where(over < 0) & peers), lanes_where(code == MISSING) & peers != 0
        left, child = _total_of_lanes(shared, lefts), np.uint32(0)
        if is_open and lane == first:
            child = atomic_add(grower.n_nodes, 0, 2)
            test = final_test(trial, key, np.int64(overshoots[first]), saw_missing, left, total)
            tree.nodes[index] = make_node(test, np.int64(child) - index)
            add_leaf(tree, child, left)
            add_leaf(tree, child + 1, total - left)
        side = np.int64(over >= 0)
        index, depth, key = np.uint32(from_lane(child, first) + side), np.uint32(depth + 1), derive(key, side)
        peers, total = np.uint32(peers ^ lefts) if side else lefts, total - left if side else left
        cuda.syncwarp(ALL)
    for turn in range(_USED_WORDS // WARP):
        shared[turn * WARP + lane] = 0
    cuda.syncwarp(ALL)
