"""Grows trees depth first."""

import numpy as np
from numba.extending import register_jitable

from ..draws import ROOT, derive, row_count
from ..nodes import FEATURE_SHIFT, LEAF_TEST, make_node, overshoot
from ..records import KEEP, MEANS, MISSING, Array, Bagging, Batch, Codes, Growth, Training
from ..splits import (
    NO_CHOICE,
    candidate_row,
    count_of,
    counts_to_shares,
    ends_pruned_tree,
    final_test,
    is_at_mean,
    leaf_vote,
    make_total,
    may_split,
    trial_test,
)
from .bagging import draw_bag
from .compiling import kernel
from .lowlevel import advance, keep_apart, keep_rolled, pointer
from .scratch import STACK_FIELDS, Grown, Scratch
from .search import Node, best_choice
from .walking import add_oob_rows


@register_jitable
def _list_bag(training: Training, bagging: Bagging, tree_key: int, scores: Array, scratch: Scratch) -> tuple[int, int]:
    """Write the root's rows, and return their number and total."""
    rows, totals, classes = pointer(scratch.rows), pointer(scratch.totals), pointer(training.classes)
    n_rows, total = 0, 0
    for row in range(len(training.classes)):
        count = row_count(bagging, pointer(scratch.unit_counts), tree_key, row)
        row_total = make_total(count, scores[np.int64(classes[row])])
        rows[n_rows], totals[n_rows] = row, row_total
        n_rows += count > 0
        total += row_total
    return n_rows, total


@register_jitable
def _is_pure(node: Node) -> bool:
    i = 0
    while i < node.n_rows and is_at_mean(node.totals[i], node.total):
        i += 1
    return i == node.n_rows


@register_jitable
def _move_rows(column: Array, row_stride: int, node: Node, trial: int, shift: int) -> tuple[int, int, int]:
    """Copy the rows `shift` places on, left child first.

    Returns that child's size and total, and the least `overshoot` in the other.
    """
    keep_apart()
    rows, totals = advance(node.rows, shift), advance(node.totals, shift)
    n_left, left, least, i = 0, 0, np.uint64(MISSING), node.n_rows
    while i:
        keep_rolled()
        i -= 1
        row, row_total = node.rows[i], node.totals[i]
        over = overshoot(trial, np.int64(column[np.int64(row) * row_stride]))
        is_left = over >> 63  # all ones or all zeros
        place = n_left + (i & ~is_left)
        rows[place], totals[place] = row, row_total
        n_left -= is_left
        left += row_total & is_left
        least = min(least, np.uint64(over))
    return n_left, left, np.int64(least)


@register_jitable
def _partition(codes: Codes, training: Training, node: Node, trial: int, key: int, shift: int) -> tuple[int, int, int]:
    """Move the rows to the children. Return the final test, and the left child's size and total."""
    feature = trial >> FEATURE_SHIFT
    column = advance(pointer(codes.cells), feature * codes.feature_stride)
    n_left, left, least = _move_rows(column, codes.row_stride, node, trial, shift)
    saw_missing = False
    if pointer(training.has_missing)[feature]:
        for i in range(node.n_rows):
            keep_rolled()
            saw_missing |= column[np.int64(node.rows[i]) * codes.row_stride] == MISSING
    return final_test(trial, key, least, saw_missing, left, node.total), n_left, left


@register_jitable
def _count_classes(training: Training, node: Node, counts: Array, n_classes: int) -> None:
    classes = pointer(training.classes)
    for j in range(n_classes):
        keep_rolled()
        counts[j] = 0
    for i in range(node.n_rows):
        keep_rolled()
        counts[np.int64(classes[np.int64(node.rows[i])])] += count_of(node.totals[i])


@register_jitable
def _grow(
    codes: Codes,
    training: Training,
    growth: Growth,
    root: tuple[int, int, int],
    few_rows: int,
    node_sizes: Array,
    nodes: Array,
    leaf_counts: Array,
    scratch: Scratch,
) -> int:
    """Grow a tree from a root's (rows, total, key), and return the number of leaves.

    Classes are counted only if `leaf_counts` has rows. Each leaf gets a vote for each of `node_sizes`.
    """
    stack, half = pointer(scratch.stack), scratch.rows.shape[1]
    n_classes, n_features = leaf_counts.shape[1], growth.candidates.shape[1]
    n_rows, total, key = root
    index, start, depth, n_leaves, n_nodes, top = 0, 0, 0, 0, 1, 0
    votes, sizes, n_sizes = pointer(scratch.leaf_values), pointer(node_sizes), len(node_sizes)
    n_ended = 0  # the pruned trees that end above this node, and so have their votes
    while True:
        first = start + (depth & 1) * half
        rows, totals = advance(pointer(scratch.rows), first), advance(pointer(scratch.totals), first)
        features = advance(pointer(growth.candidates), candidate_row(growth, key) * n_features)
        node = Node(rows, totals, n_rows, total, features, n_features)
        choice = NO_CHOICE
        if may_split(growth, total, depth) and not _is_pure(node):
            choice = best_choice(codes, training, node, few_rows, scratch)
        while n_ended < n_sizes and (choice == NO_CHOICE or ends_pruned_tree(total, sizes[n_ended])):
            votes[n_ended] = leaf_vote(total)
            n_ended += 1
        if choice != NO_CHOICE:
            trial = trial_test(growth, key, choice)
            test, n_left, left = _partition(codes, training, node, trial, key, -half if depth & 1 else half)
            nodes[index] = make_node(test, n_nodes - index)
            stack[top], stack[top + 1], stack[top + 2] = n_nodes + 1, start + n_left, n_rows - n_left
            stack[top + 3], stack[top + 4], stack[top + 5] = total - left, derive(key, 1), depth + 1
            stack[top + 6] = n_ended
            index, n_rows, total, key, depth = n_nodes, n_left, left, derive(key, 0), depth + 1
            n_nodes += 2
            top += STACK_FIELDS
            continue
        nodes[index] = make_node(LEAF_TEST, -n_leaves)
        if len(leaf_counts):
            _count_classes(training, node, advance(pointer(leaf_counts), n_leaves * n_classes), n_classes)
        n_leaves += 1
        if top == 0:
            return n_leaves
        top -= STACK_FIELDS
        index, start, n_rows = stack[top], stack[top + 1], stack[top + 2]
        total, key, depth, n_ended = stack[top + 3], stack[top + 4], stack[top + 5], stack[top + 6]
        for size in range(n_ended):
            keep_rolled()
            votes[n_sizes + size] = votes[size]
        votes = advance(votes, n_sizes)


@kernel
def grow_trees(
    training: Training,
    bagging: Bagging,
    growth: Growth,
    batch: Batch,
    grown: Grown,
    few_rows: int,
    scratch: Scratch,
) -> None:
    """Grow a batch of trees. Nodes of up to `few_rows` rows are searched without histograms."""
    codes = training.codes
    for offset in range(batch.n_trees):
        tree = batch.first_tree + offset
        which = tree // growth.trees_per_set - batch.first_set
        slot = offset if batch.mode == KEEP else 0
        nodes, leaf_counts = grown.nodes[slot], grown.leaf_counts[slot]
        tree_key = derive(bagging.key, tree)
        n_oob = draw_bag(bagging, tree_key, scratch)
        n_rows, total = _list_bag(training, bagging, tree_key, pointer(batch.scores[which]), scratch)
        root = n_rows, total, derive(tree_key, ROOT)
        counted = leaf_counts[: 0 if batch.mode == MEANS else len(leaf_counts)]
        sizes = batch.node_sizes[: len(batch.node_sizes) if batch.mode == MEANS else 0]
        n_leaves = _grow(codes, training, growth, root, few_rows, sizes, pointer(nodes), counted, scratch)
        grown.n_leaves[slot] = n_leaves
        totals, width = pointer(batch.totals[which]), batch.totals.shape[2]
        if batch.mode == MEANS:
            add_oob_rows(nodes, 0, codes, n_oob, pointer(scratch.leaf_values), totals, width, scratch)
        elif batch.mode != KEEP:
            for leaf in range(n_leaves):
                counts_to_shares(advance(pointer(leaf_counts), leaf * width), width)
            add_oob_rows(nodes, 0, codes, n_oob, pointer(leaf_counts), totals, width, scratch)
