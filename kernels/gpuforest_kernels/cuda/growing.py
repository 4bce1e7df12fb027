"""Grows trees level by level, a block for each tree.

Rows and nodes get their places from atomic counters. Their order varies from run to run, but the tree
does not: its sums are integers, and its random numbers follow from each node's path.
"""

from typing import NamedTuple

import numpy as np

from ..draws import ROOT, derive, is_out_of_bag, row_count
from ..nodes import FEATURE_SHIFT, LEAF_TEST, NO_SWAP, code_at, find_leaf, link_of, make_node, overshoot
from ..records import KEEP, MEANS, MISSING, Array, Bagging, Batch, Codes, Grown, Growth, Training
from ..splits import (
    class_share,
    count_of,
    final_test,
    is_at_mean,
    leaf_vote,
    make_total,
    may_split,
    share_per_draw,
    trial_test,
)
from .bagging import draw_bag
from .compiling import cuda, device, kernel
from .scratch import (
    BEST,
    CURSORS,
    END,
    KEY,
    LEAST_OVERSHOOT,
    LEFT_TOTAL,
    OPEN,
    SAW_MISSING,
    START,
    TOTAL,
    TRIAL,
    GrowScratch,
)
from .search import choice_of, search_from_row, search_histograms

N_ROWS, N_NODES, N_LARGE, N_LEAVES = range(4)  # the block's counters
LOW_HALF = (1 << 32) - 1  # CURSORS counts the rows sent left here, and those sent right above


class Tree(NamedTuple):
    """One block's part of the scratch."""

    rows: Array
    totals: Array
    moved_rows: Array
    moved_totals: Array
    owners: Array
    state: Array
    large: Array
    nodes: Array
    counters: Array
    few_rows: int


@device
def _add_node(tree: Tree, node: int, start: int, end: int, total: int, key: int) -> None:
    state = tree.state
    state[node, START], state[node, END], state[node, TOTAL], state[node, KEY] = start, end, total, key
    state[node, OPEN] = state[node, BEST] = state[node, LEFT_TOTAL] = 0
    state[node, CURSORS] = state[node, SAW_MISSING] = 0
    state[node, LEAST_OVERSHOOT] = MISSING
    if end - start > tree.few_rows:
        tree.large[cuda.atomic.add(tree.counters, N_LARGE, 1)] = node


@device
def _settle(tree: Tree, growth: Growth, place: int, node: int, depth: int) -> None:
    """Move a row into a node, and open the node for splitting if this row shows that it is not pure."""
    tree.rows[place], tree.totals[place] = tree.moved_rows[place], tree.moved_totals[place]
    tree.owners[place] = node
    total = tree.state[node, TOTAL]
    if may_split(growth, total, depth) and not is_at_mean(tree.totals[place], total):
        tree.state[node, OPEN] = 1


@device
def _plant(tree: Tree, training: Training, bagging: Bagging, unit_counts: Array, tree_key: int, scores: Array) -> int:
    """Make the root, and return its number of rows."""
    lane, lanes = cuda.threadIdx.x, cuda.blockDim.x
    if lane == 0:
        tree.counters[N_ROWS] = tree.counters[N_LARGE] = tree.counters[N_LEAVES] = 0
        tree.counters[N_NODES] = 1
        tree.state[0, TOTAL] = 0
    cuda.syncthreads()
    total = 0
    for row in range(lane, len(training.classes), lanes):
        count = row_count(bagging, unit_counts, tree_key, row)
        if count:
            place = cuda.atomic.add(tree.counters, N_ROWS, 1)
            row_total = make_total(count, scores[training.classes[row]])
            tree.moved_rows[place], tree.moved_totals[place] = row, row_total
            total += row_total
    cuda.atomic.add(tree.state, (0, TOTAL), total)
    cuda.syncthreads()
    n_rows = np.int64(tree.counters[N_ROWS])
    if lane == 0:
        _add_node(tree, 0, 0, n_rows, tree.state[0, TOTAL], derive(tree_key, ROOT))
    cuda.syncthreads()
    return n_rows


@device
def _send_row(tree: Tree, codes: Codes, place: int, node: int) -> None:
    state = tree.state
    trial, row, row_total = state[node, TRIAL], tree.rows[place], tree.totals[place]
    code = code_at(codes, row, trial >> FEATURE_SHIFT)
    if code == MISSING:
        state[node, SAW_MISSING] = 1
    over = overshoot(trial, code)
    if over >= 0:
        target = state[node, END] - 1 - (cuda.atomic.add(state, (node, CURSORS), 1 << 32) >> 32)
        if over < state[node, LEAST_OVERSHOOT]:
            cuda.atomic.min(state, (node, LEAST_OVERSHOOT), over)
    else:
        target = state[node, START] + (cuda.atomic.add(state, (node, CURSORS), 1) & LOW_HALF)
        cuda.atomic.add(state, (node, LEFT_TOTAL), row_total)
    tree.moved_rows[target], tree.moved_totals[target] = row, row_total


@device
def _close_node(tree: Tree, node: int) -> None:
    """Write a node as a leaf, or as a split with two new children."""
    state, nodes = tree.state, tree.nodes
    if not state[node, BEST]:
        nodes[node] = make_node(LEAF_TEST, -cuda.atomic.add(tree.counters, N_LEAVES, 1))
        return
    key, total, left = state[node, KEY], state[node, TOTAL], state[node, LEFT_TOTAL]
    middle = state[node, START] + (state[node, CURSORS] & LOW_HALF)
    child = np.int64(cuda.atomic.add(tree.counters, N_NODES, 2))
    saw_missing = state[node, SAW_MISSING] != 0
    test = final_test(state[node, TRIAL], key, state[node, LEAST_OVERSHOOT], saw_missing, left, total)
    nodes[node] = make_node(test, child - node)
    _add_node(tree, child, state[node, START], middle, left, derive(key, 0))
    _add_node(tree, child + 1, middle, state[node, END], total - left, derive(key, 1))


@device
def _grow(tree: Tree, codes: Codes, growth: Growth, n_rows: int) -> None:
    lane, lanes = cuda.threadIdx.x, cuda.blockDim.x
    state, owners = tree.state, tree.owners
    for place in range(lane, n_rows, lanes):
        _settle(tree, growth, place, 0, 0)
    cuda.syncthreads()
    level_start, level_end, depth = 0, 1, 0
    while level_start < level_end:
        for i in range(tree.counters[N_LARGE]):
            search_histograms(codes, growth, tree.rows, tree.totals, state, np.int64(tree.large[i]))
        for place in range(lane, n_rows, lanes):
            node = np.int64(owners[place])
            if node >= level_start and state[node, OPEN] and state[node, END] - state[node, START] <= tree.few_rows:
                search_from_row(codes, growth, tree.rows, tree.totals, place, state, node)
        cuda.syncthreads()
        for node in range(level_start + lane, level_end, lanes):
            if state[node, BEST]:
                state[node, TRIAL] = trial_test(growth, state[node, KEY], choice_of(state[node, BEST]))
        if lane == 0:
            tree.counters[N_LARGE] = 0
        cuda.syncthreads()
        for place in range(lane, n_rows, lanes):
            node = np.int64(owners[place])
            if node >= level_start and state[node, BEST]:
                _send_row(tree, codes, place, node)
        cuda.syncthreads()
        for node in range(level_start + lane, level_end, lanes):
            _close_node(tree, node)
        cuda.syncthreads()
        depth += 1
        for place in range(lane, n_rows, lanes):
            node = np.int64(owners[place])
            if node >= level_start and state[node, BEST]:
                child = node + link_of(tree.nodes, node)
                _settle(tree, growth, place, child + np.int64(place >= state[child, END]), depth)
        level_start, level_end = level_end, np.int64(tree.counters[N_NODES])
        cuda.syncthreads()


@device
def _count_classes(tree: Tree, training: Training, n_rows: int, leaf_counts: Array) -> None:
    lane, lanes = cuda.threadIdx.x, cuda.blockDim.x
    for leaf in range(lane, tree.counters[N_LEAVES], lanes):
        for j in range(leaf_counts.shape[1]):
            leaf_counts[leaf, j] = 0
    cuda.syncthreads()
    for place in range(lane, n_rows, lanes):
        leaf, true_class = -link_of(tree.nodes, tree.owners[place]), training.classes[tree.rows[place]]
        cuda.atomic.add(leaf_counts, (leaf, true_class), count_of(tree.totals[place]))


@device
def _add_oob_rows(
    tree: Tree, codes: Codes, bagging: Bagging, unit_counts: Array, mode: int, leaf_counts: Array, totals: Array
) -> None:
    lane, lanes = cuda.threadIdx.x, cuda.blockDim.x
    leaf_values = tree.moved_totals
    for node in range(lane, tree.counters[N_NODES], lanes):
        if link_of(tree.nodes, node) <= 0:
            total = tree.state[node, TOTAL]
            value = leaf_vote(total) if mode == MEANS else share_per_draw(count_of(total))
            leaf_values[-link_of(tree.nodes, node)] = value
    cuda.syncthreads()
    for row in range(lane, codes.n_rows, lanes):
        if is_out_of_bag(bagging, unit_counts, row):
            leaf = find_leaf(tree.nodes, 0, codes, row, NO_SWAP)
            if mode == MEANS:
                cuda.atomic.add(totals, (row, 0), leaf_values[leaf])
                continue
            for j in range(totals.shape[1]):
                if leaf_counts[leaf, j]:
                    cuda.atomic.add(totals, (row, j), class_share(leaf_counts[leaf, j], leaf_values[leaf]))


@kernel
def grow_trees(
    codes: Codes,
    training: Training,
    bagging: Bagging,
    growth: Growth,
    batch: Batch,
    grown: Grown,
    few_rows: int,
    unit_counts: Array,
    scratch: GrowScratch,
) -> None:
    """Grow a batch of trees. `grown` has a slot for each tree if they are kept, else for each block."""
    block = cuda.blockIdx.x
    counters = cuda.shared.array(4, np.int32)
    for offset in range(block, batch.n_trees, cuda.gridDim.x):
        which = (batch.first_tree + offset) // growth.trees_per_set - batch.first_set
        slot = offset if batch.mode == KEEP else block
        tree = Tree(
            scratch.rows[block, 0],
            scratch.totals[block, 0],
            scratch.rows[block, 1],
            scratch.totals[block, 1],
            scratch.owners[block],
            scratch.state[block],
            scratch.large[block],
            grown.nodes[slot],
            counters,
            few_rows,
        )
        tree_key = derive(bagging.key, batch.first_tree + offset)
        draw_bag(bagging, tree_key, unit_counts[block])
        n_rows = _plant(tree, training, bagging, unit_counts[block], tree_key, batch.scores[which])
        _grow(tree, codes, growth, n_rows)
        if batch.mode != MEANS:
            _count_classes(tree, training, n_rows, grown.leaf_counts[slot])
        if batch.mode != KEEP:
            leaf_counts, totals = grown.leaf_counts[slot], batch.totals[which]
            _add_oob_rows(tree, codes, bagging, unit_counts[block], batch.mode, leaf_counts, totals)
        elif cuda.threadIdx.x == 0:
            grown.n_leaves[slot] = counters[N_LEAVES]
