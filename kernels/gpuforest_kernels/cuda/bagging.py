"""One tree's rows, drawn by a block."""

import numpy as np

from ..draws import BAG, MAX_ROUNDS, ROOT, derive, draw_unit, row_count
from ..records import Array, Bagging, Batch, Growth, Training
from ..splits import make_total
from .arena import N_NODES, N_WAITING, STACK, Arena, add_leaf, make_entry, make_waiting, own_tree, put_waiting
from .compiling import MAX_LANES, advance, atomic_add, atomic_swap, cuda, device, kernel, pointer
from .teams import WARP, Team, count_earlier, count_lanes, from_lane, lane_number, lanes_where, team_sum, whole_block

MAX_WARPS = MAX_LANES // WARP


@device
def block_team() -> Team:
    return whole_block(pointer(cuda.shared.array(MAX_WARPS, np.int64)))


@device
def draw_bag(team: Team, bagging: Bagging, tree_key: int, unit_counts: Array) -> None:
    """Fill `unit_counts`, a pointer. It starts and ends with a barrier."""
    cuda.syncthreads()
    for unit in range(team.rank, np.uint32(bagging.n_units), team.size):
        unit_counts[unit] = 0
    cuda.syncthreads()
    key = derive(tree_key, BAG)
    if bagging.replace:
        for draw in range(team.rank, np.uint32(bagging.n_draws), team.size):
            atomic_add(unit_counts, draw_unit(bagging, key, np.int64(draw)), 1)
    else:
        first, shortfall, rounds = 0, bagging.n_draws, 0
        while shortfall and rounds < MAX_ROUNDS:
            n_new = 0
            for other in range(first + team.rank, first + shortfall, team.size):
                n_new += 1 - np.int64(atomic_swap(unit_counts, draw_unit(bagging, key, other), 1))
            first, shortfall, rounds = first + shortfall, shortfall - team_sum(team, n_new), rounds + 1
    cuda.syncthreads()


@device
def take_places(cursor: Array, lanes: int) -> int:
    """A place from a shared counter for each of some lanes, in their order."""
    first = atomic_add(cursor, 0, count_lanes(lanes)) if lane_number() == 0 else np.uint32(0)
    return np.uint32(from_lane(first, 0) + count_earlier(lanes))


@device
def set_of_block(growth: Growth, batch: Batch) -> int:
    return (batch.first_tree + cuda.blockIdx.x) // growth.trees_per_set - batch.first_set


@device
def key_of_block(bagging: Bagging, batch: Batch) -> int:
    return derive(bagging.key, batch.first_tree + cuda.blockIdx.x)


@kernel
def plant_trees(training: Training, bagging: Bagging, growth: Growth, batch: Batch, arena: Arena) -> None:
    """Draw each block's bag, and leave its root waiting."""
    team, tree, tree_key = block_team(), own_tree(arena), key_of_block(bagging, batch)
    cursor = pointer(cuda.shared.array(1, np.uint32))
    if team.rank == 0:
        cursor[0] = 0
    draw_bag(team, bagging, tree_key, tree.unit_counts)
    scores, n_rows, total = pointer(batch.scores[set_of_block(growth, batch)]), np.uint32(len(training.classes)), 0
    for first in range(np.uint32(team.rank - lane_number()), n_rows, team.size):
        row = np.int64(first + lane_number())
        count = row_count(bagging, tree.unit_counts, tree_key, row) if row < n_rows else 0
        place = take_places(cursor, lanes_where(count > 0))
        if count:
            true_class = np.int64(pointer(training.classes)[row])
            tree.entries[place] = make_entry(row, count, true_class)
            total += make_total(count, scores[true_class])
    total = team_sum(team, total)
    if team.rank == 0:
        add_leaf(tree, 0, total)
        tree.header[N_NODES] = tree.header[N_WAITING] = 1
        put_waiting(advance(tree.header, STACK), 0, make_waiting(0, 0, 0, cursor[0], total, derive(tree_key, ROOT)))
