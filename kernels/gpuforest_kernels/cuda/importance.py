"""Permutation importance of stored trees: a block for each tree, a lane for each row."""

import numpy as np

from ..draws import DONORS, derive, is_out_of_bag
from ..nodes import NO_SWAP, find_leaf, link_of
from ..permutation import Shuffle, row_factor, sample_spacing, step_and_detour
from ..records import Array, Bagging, Codes, Training, Trees
from .bagging import draw_bag
from .compiling import cuda, device, kernel
from .scratch import MAX_LANES, BagScratch


@device
def _list_judged_rows(
    training: Training, bagging: Bagging, unit_counts: Array, donor_key: int, oob_rows: Array
) -> tuple[int, int]:
    """List the sample of OOB rows in row order, which the donors depend on. Return its size and weight."""
    lane, lanes, n_rows = cuda.threadIdx.x, cuda.blockDim.x, len(training.classes)
    lane_counts = cuda.shared.array(MAX_LANES, np.int32)
    weight = cuda.shared.array(1, np.int64)
    first, end = n_rows * lane // lanes, n_rows * (lane + 1) // lanes
    count = 0
    for row in range(first, end):
        count += np.int64(is_out_of_bag(bagging, unit_counts, row))
    lane_counts[lane] = count
    if lane == 0:
        weight[0] = 0
    cuda.syncthreads()
    place, n_oob = 0, 0
    for other in range(lanes):
        if other == lane:
            place = n_oob
        n_oob += np.int64(lane_counts[other])
    start, stride = sample_spacing(donor_key, n_oob)
    lane_weight = 0
    for row in range(first, end):
        if is_out_of_bag(bagging, unit_counts, row):
            if place % stride == start:
                oob_rows[place // stride] = row
                lane_weight += training.weights[row]
            place += 1
    cuda.atomic.add(weight, 0, lane_weight)
    cuda.syncthreads()
    return (n_oob - start + stride - 1) // stride, weight[0]


@kernel
def add_importance(
    codes: Codes,
    training: Training,
    bagging: Bagging,
    trees: Trees,
    first_tree: int,
    losses: Array,
    rises: Array,
    scratch: BagScratch,
) -> None:
    """Add each tree's rise in error to `rises` (features,). `losses` is (leaves, true class)."""
    unit_counts, oob_rows = scratch.unit_counts[cuda.blockIdx.x], scratch.oob_rows[cuda.blockIdx.x]
    nodes = trees.nodes
    for tree in range(cuda.blockIdx.x, len(trees.roots), cuda.gridDim.x):
        tree_key = derive(bagging.key, first_tree + tree)
        donor_key, root = derive(tree_key, DONORS), trees.roots[tree]
        draw_bag(bagging, tree_key, unit_counts)
        n_judged, weight = _list_judged_rows(training, bagging, unit_counts, donor_key, oob_rows)
        shuffle = Shuffle(nodes, root, oob_rows, n_judged, donor_key, len(rises))
        for place in range(cuda.threadIdx.x, n_judged, cuda.blockDim.x):
            row = np.int64(oob_rows[place])
            true_class, factor = training.classes[row], row_factor(training.weights[row], weight)
            own_loss = np.int64(losses[find_leaf(nodes, root, codes, row, NO_SWAP), true_class])
            node, seen = root, 0
            while link_of(nodes, node) > 0:
                node, other, swap, seen = step_and_detour(shuffle, codes, place, node, seen)
                if other != node:
                    loss = np.int64(losses[find_leaf(nodes, other, codes, row, swap), true_class])
                    cuda.atomic.add(rises, swap >> 8, (loss - own_loss) * factor)
