"""Grows a tree in each block.

The whole block splits the largest nodes. It hands the smaller ones to its warps in rounds, and each warp grows its own
depth first, with no barrier. The order of rows and nodes varies from run to run, but the tree does not: its sums are
integers, and its random numbers follow from each node's path.
"""

import numpy as np

from ..draws import derive
from ..nodes import FEATURE_SHIFT, code_at, make_node, overshoot
from ..records import MISSING, Array, Batch, Growth, Training
from ..splits import NO_CHOICE, final_test, is_at_mean, may_split, trial_test
from .arena import (
    N_NODES,
    N_WAITING,
    STACK,
    WAITING_WORDS,
    Arena,
    Waiting,
    add_leaf,
    entries_at,
    get_waiting,
    make_waiting,
    own_tree,
    put_waiting,
    row_of,
    total_of,
)
from .bagging import block_team, set_of_block, take_places
from .compiling import advance, atomic_add, cuda, device, halves, kernel, pointer
from .search import HISTOGRAM_WORDS, Grower, best_choice
from .teams import WARP, Team, lane_number, lanes_where, own_warp, team_max, team_sum, wait_for, warp_number
from .twigs import grow_twig

MOST_WARP_ROWS = 4096
_WARP_WAITING = 10  # enough to halve MOST_WARP_ROWS down to a twig
_ROUND_NODES = 12  # for each warp
# Each warp's shared memory: a histogram; then a stack and two words of counters; then a share of the round's nodes.
_OWN_WORDS = _WARP_WAITING * WAITING_WORDS + 2
SHARED_BYTES_PER_WARP = 8 * (HISTOGRAM_WORDS + _OWN_WORDS + _ROUND_NODES * WAITING_WORDS)


@device
def _is_pure(grower: Grower, node: Waiting) -> bool:
    """Each warp finds this for itself, and nearly always in one step."""
    entries = entries_at(grower.tree, node.start, node.depth)
    for first in range(np.uint32(0), node.n_rows, np.uint32(WARP)):
        entry = entries[np.uint32(min(np.int64(first + lane_number()), node.n_rows - 1))]
        if lanes_where(not is_at_mean(total_of(entry, grower.scores), node.total)):
            return False
    return True


@device
def _partition(team: Team, grower: Grower, node: Waiting, trial: int, cursors: Array) -> tuple[int, int]:
    """Move the rows to the children, from both ends. Return the final test and the left child's total."""
    entries, moved = entries_at(grower.tree, node.start, node.depth), entries_at(grower.tree, node.start, ~node.depth)
    left, least, n_missing = 0, np.uint32(MISSING), np.uint32(0)
    for first in range(np.uint32(team.rank - lane_number()), node.n_rows, team.size):
        place = np.uint32(first + lane_number())
        is_row = place < node.n_rows
        entry = entries[place if is_row else first]
        code = code_at(grower.training.codes, row_of(entry), trial >> FEATURE_SHIFT)
        over = np.int32(overshoot(trial, code))
        to_left = take_places(cursors, lanes_where(is_row & (over < 0)))
        to_right = take_places(advance(cursors, 1), lanes_where(is_row & (over >= 0)))
        if is_row:
            moved[to_left if over < 0 else np.uint32(node.n_rows - 1 - np.int64(to_right))] = entry
            left += total_of(entry, grower.scores) if over < 0 else 0
            least, n_missing = min(least, np.uint32(over)), np.uint32(n_missing + (code == MISSING))
    left, nearest = team_sum(team, left), MISSING - team_max(team, MISSING - np.int64(least))
    saw_missing = pointer(grower.training.has_missing)[trial >> FEATURE_SHIFT] != 0 and team_sum(team, n_missing) > 0
    return final_test(trial, node.key, nearest, saw_missing, left, node.total), left


@device
def _split(team: Team, grower: Grower, node: Waiting, histograms: Array, cursors: Array, stack: Array, top: int) -> int:
    """Split a node if it can be, put its children on a stack with the smaller on top, and return the new top."""
    if not may_split(grower.growth, node.total, node.depth) or _is_pure(grower, node):
        return top
    if team.rank == 0:
        cursors[0] = cursors[1] = 0
    choice = best_choice(team, grower, node, histograms)
    if choice == NO_CHOICE:
        return top
    test, left = _partition(team, grower, node, trial_test(grower.growth, node.key, choice), cursors)
    wait_for(team)
    if team.rank == 0:
        child, n_left, depth = np.int64(atomic_add(grower.n_nodes, 0, 2)), np.int64(cursors[0]), node.depth + 1
        n_right, right = node.n_rows - n_left, node.total - left
        grower.tree.nodes[node.number] = make_node(test, child - node.number)
        add_leaf(grower.tree, child, left)
        add_leaf(grower.tree, child + 1, right)
        first = make_waiting(child, depth, node.start, n_left, left, derive(node.key, 0))
        second = make_waiting(child + 1, depth, node.start + n_left, n_right, right, derive(node.key, 1))
        put_waiting(stack, top + (n_left < n_right), first)
        put_waiting(stack, top + (n_left >= n_right), second)
    wait_for(team)
    return top + 2


@device
def _grow_round(grower: Grower, nodes: Array, n_nodes: int, n_rows: int, histogram: Array, own: Array) -> None:
    """Each warp takes a run of the nodes that holds about its share of their `n_rows`."""
    team, stack, n_warps, before = own_warp(own), advance(own, 2), cuda.blockDim.x >> 5, 0
    for number in range(n_nodes):
        node = get_waiting(nodes, number)
        middle, before = (before + (node.n_rows >> 1)) * n_warps - warp_number() * n_rows, before + node.n_rows
        top = 0
        while 0 <= middle < n_rows:
            if node.n_rows > WARP:
                top = _split(team, grower, node, histogram, halves(own), stack, top)
            elif may_split(grower.growth, node.total, node.depth):
                grow_twig(grower, node, histogram)
            if top == 0:
                break
            top -= 1
            node = get_waiting(stack, top)


@kernel
def grow_trees(
    training: Training, growth: Growth, batch: Batch, arena: Arena, warp_rows: int, budget: int, unfinished: Array
) -> None:
    """Split waiting nodes until none is left or about `budget` rows have been moved, and then set `unfinished`.

    Warps take the nodes of up to `warp_rows` rows.
    """
    team, tree, n_warps = block_team(), own_tree(arena), cuda.blockDim.x >> 5
    histograms, n_nodes = pointer(cuda.shared.array(0, np.int64)), pointer(cuda.shared.array(1, np.uint32))
    owns = advance(histograms, n_warps * HISTOGRAM_WORDS)
    handed, stack, top = advance(owns, n_warps * _OWN_WORDS), advance(tree.header, STACK), tree.header[N_WAITING]
    for word in range(team.rank, np.uint32(n_warps * HISTOGRAM_WORDS), team.size):
        histograms[word] = 0
    if team.rank == 0:
        n_nodes[0] = tree.header[N_NODES]
    grower = Grower(training, growth, pointer(batch.scores[set_of_block(growth, batch)]), tree, n_nodes)
    cuda.syncthreads()
    while top and budget > 0:
        n_handed, n_rows = 0, 0
        while top and budget > 0 and n_handed < n_warps * _ROUND_NODES:
            top -= 1
            node = get_waiting(stack, top)
            if node.n_rows > warp_rows:
                budget -= node.n_rows
                top = _split(team, grower, node, histograms, halves(owns), stack, top)
            else:
                if team.rank == 0:
                    put_waiting(handed, n_handed, node)
                budget -= node.n_rows * (WARP - cuda.clz(node.n_rows))  # about its rows at every level
                n_handed, n_rows = n_handed + 1, n_rows + node.n_rows
        cuda.syncthreads()
        histogram, own = advance(histograms, warp_number() * HISTOGRAM_WORDS), advance(owns, warp_number() * _OWN_WORDS)
        _grow_round(grower, handed, n_handed, n_rows, histogram, own)
        cuda.syncthreads()
    if team.rank == 0:
        tree.header[N_NODES], tree.header[N_WAITING] = n_nodes[0], top
        if top:
            atomic_add(pointer(unfinished), 0, 1)
