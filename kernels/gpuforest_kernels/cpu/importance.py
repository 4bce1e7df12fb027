"""Permutation importance of stored trees."""

import numpy as np
from numba.extending import register_jitable

from ..draws import DONORS, derive
from ..nodes import link_of
from ..permutation import Shuffle, part_of_tree, row_factor, sample_spacing, step_and_detour
from ..records import Array, Bagging, Codes, Training, Trees
from .bagging import draw_bag
from .compiling import kernel
from .lowlevel import pointer
from .scratch import WALKERS, Scratch
from .walking import ACTIVE, EXTRA, PLACES, ROWS, SWAPS, descend


@register_jitable
def _loss(nodes: Array, node: int, training: Training, row: int, losses: Array) -> int:
    return np.int64(losses[np.uint64(-link_of(nodes, node)), training.classes[np.uint64(row)]])


@register_jitable
def _judge_rows(
    shuffle: Shuffle,
    first: int,
    codes: Codes,
    training: Training,
    weight: int,
    losses: Array,
    rises: Array,
    scratch: Scratch,
) -> None:
    """Add the rises in error of up to WALKERS of a tree's rows."""
    walk, detours, nodes = scratch.walk, scratch.detours, shuffle.nodes
    rows, places, active = pointer(walk[ROWS]), pointer(walk[PLACES]), pointer(walk[ACTIVE])
    seen, own_losses = pointer(walk[SWAPS]), pointer(walk[EXTRA])
    detour_rows, detour_places = pointer(detours[ROWS]), pointer(detours[PLACES])
    swaps, owners = pointer(detours[SWAPS]), pointer(detours[EXTRA])
    n_active = min(WALKERS, shuffle.n_oob - first)
    for walker in range(n_active):
        rows[walker], places[walker] = shuffle.oob_rows[first + walker], shuffle.root
    descend(nodes, codes, n_active, walk, False)
    for walker in range(n_active):
        row = rows[walker]
        own_losses[walker] = _loss(nodes, places[walker], training, row, losses)
        places[walker], active[walker], seen[walker] = shuffle.root, walker, 0
        rows[walker] = row_factor(training.weights[np.uint64(row)], weight)
    factors = rows
    while n_active:
        n_moving, n_detours = 0, 0
        for i in range(n_active):
            walker = active[i]
            child, other, swap, seen[walker] = step_and_detour(
                shuffle, codes, first + walker, places[walker], seen[walker]
            )
            detour_rows[n_detours], detour_places[n_detours] = shuffle.oob_rows[first + walker], other
            swaps[n_detours], owners[n_detours] = swap, walker
            n_detours += other != child
            places[walker], active[n_moving] = child, walker
            n_moving += link_of(nodes, child) > 0
        n_active = n_moving
        descend(nodes, codes, n_detours, detours, True)
        for i in range(n_detours):
            loss = _loss(nodes, detour_places[i], training, detour_rows[i], losses)
            rises[swaps[i] >> 8] += (loss - own_losses[owners[i]]) * factors[owners[i]]


@kernel
def add_importance(
    training: Training,
    bagging: Bagging,
    trees: Trees,
    first_tree: int,
    trees_per_part: int,
    losses: Array,
    rises: Array,
    scratch: Scratch,
) -> None:
    """Add each tree's rise in error to its part's row of `rises` (parts, features). `losses` is (leaves, class)."""
    codes, oob_rows = training.codes, pointer(scratch.oob_rows)
    for offset in range(len(trees.roots)):
        tree_key = derive(bagging.key, first_tree + offset)
        donor_key = derive(tree_key, DONORS)
        n_oob = draw_bag(bagging, tree_key, scratch)
        start, stride = sample_spacing(donor_key, n_oob)
        n_judged, weight = 0, 0
        for place in range(start, n_oob, stride):
            oob_rows[n_judged] = oob_rows[place]
            weight += training.weights[oob_rows[place]]
            n_judged += 1
        shuffle = Shuffle(trees.nodes, trees.roots[offset], oob_rows, n_judged, donor_key, rises.shape[1])
        own = pointer(rises[part_of_tree(first_tree, offset, trees_per_part)])
        for first in range(0, n_judged, WALKERS):
            _judge_rows(shuffle, first, codes, training, weight, losses, own, scratch)
