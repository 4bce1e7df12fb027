"""Permutation importance of stored trees: a block for each tree, a lane for each row."""

import numpy as np

from ..draws import DONORS, derive, is_out_of_bag
from ..nodes import NO_SWAP, find_leaf, link_of
from ..permutation import Shuffle, part_of_tree, row_factor, sample_spacing, step_and_detour
from ..records import Array, Bagging, Training, Trees
from .bagging import block_team, draw_bag
from .compiling import advance, atomic_add, cuda, device, kernel, pointer
from .teams import WARP, Team, count_earlier, count_lanes, lane_number, lanes_where, team_sum, warp_number


@device
def _list_judged_rows(
    team: Team, training: Training, bagging: Bagging, unit_counts: Array, donor_key: int, oob_rows: Array
) -> tuple[int, int]:
    """List the sample of OOB rows in row order, which the donors depend on. Return its size and weight."""
    n_rows, n_warps, warp = len(training.classes), np.int64(team.size >> 5), np.int64(warp_number())
    start, end, count = n_rows * warp // n_warps, n_rows * (warp + 1) // n_warps, 0
    for row in range(start + lane_number(), end, WARP):
        count += np.int64(is_out_of_bag(bagging, unit_counts, row))
    before, n_oob = 0, 0
    for other in range(n_warps):
        before = n_oob if other == warp else before
        n_oob += team_sum(team, count if other == warp else 0)
    first_place, stride = sample_spacing(donor_key, n_oob)
    weight = 0
    for first in range(start, end, WARP):
        row = first + lane_number()
        is_out = row < end and is_out_of_bag(bagging, unit_counts, row)
        lanes = lanes_where(is_out)
        place = np.uint32(before + count_earlier(lanes))
        if is_out and np.uint32(place % np.uint32(stride)) == first_place:
            oob_rows[place // np.uint32(stride)] = row
            weight += training.weights[row]
        before += count_lanes(lanes)
    return (n_oob - first_place + stride - 1) // stride, team_sum(team, weight)


@kernel
def add_importance(
    training: Training,
    bagging: Bagging,
    trees: Trees,
    first_tree: int,
    trees_per_part: int,
    losses: Array,
    rises: Array,
    scratch: Array,
) -> None:
    """Add each tree's rise in error to its part's row of `rises` (parts, features). `losses` is (leaves, class).

    `scratch` has a row for each block, with room for the units' counts and the rows that are judged.
    """
    team, codes, nodes = block_team(), training.codes, pointer(trees.nodes)
    unit_counts = pointer(scratch[cuda.blockIdx.x])
    oob_rows, n_classes = advance(unit_counts, bagging.n_units), losses.shape[1]
    for tree in range(cuda.blockIdx.x, len(trees.roots), cuda.gridDim.x):
        tree_key = derive(bagging.key, first_tree + tree)
        donor_key, root = derive(tree_key, DONORS), trees.roots[tree]
        draw_bag(team, bagging, tree_key, unit_counts)
        n_judged, weight = _list_judged_rows(team, training, bagging, unit_counts, donor_key, oob_rows)
        shuffle = Shuffle(nodes, root, oob_rows, n_judged, donor_key, rises.shape[1])
        own = pointer(rises[part_of_tree(first_tree, tree, trees_per_part)])
        for place in range(cuda.threadIdx.x, n_judged, cuda.blockDim.x):
            row = np.int64(oob_rows[place])
            by_leaf, factor = advance(pointer(losses), training.classes[row]), row_factor(training.weights[row], weight)
            own_loss = np.int64(by_leaf[find_leaf(nodes, root, codes, row, NO_SWAP) * n_classes])
            node, seen = root, 0
            while link_of(nodes, node) > 0:
                node, other, swap, seen = step_and_detour(shuffle, codes, place, node, seen)
                if other != node:
                    loss = np.int64(by_leaf[find_leaf(nodes, other, codes, row, swap) * n_classes])
                    atomic_add(own, swap >> 8, (loss - own_loss) * factor)
