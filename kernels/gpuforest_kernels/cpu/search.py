"""The best split of one node, a vector of thresholds at a time."""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from ..records import MISSING, N_CODES, Array, Codes, Training
from ..splits import NO_CHOICE, count_of, make_choice, split_gain, sum_of
from .lanes import (
    HAS_AVX512,
    WIDTH,
    as_float64,
    lane_numbers,
    largest,
    load,
    narrow,
    repeat,
    repeat_last,
    running_sum,
    smallest,
    store,
    where,
)
from .lowlevel import advance, keep_apart, keep_rolled, pointer
from .scratch import FEW_DRAWS, FEW_ROWS, GROUP, Scratch


class Node(NamedTuple):
    rows: Array  # pointer
    totals: Array  # pointer
    n_rows: int
    total: int
    features: Array  # pointer
    n_features: int


@register_jitable
def _better(best: Any, gains: Any, choices: Any) -> Any:
    """Keep each lane's best (gain, choice). A gain of NaN never wins."""
    best_gains, best_choices = best
    wins = (best_gains < gains) | ((best_gains == gains) & (choices < best_choices))
    return where(wins, gains, best_gains), where(wins, choices, best_choices)


@register_jitable
def _few_gains(left: Any, total: int) -> Any:
    return split_gain(left & FEW_DRAWS, left >> 8, count_of(total), sum_of(total))


@register_jitable
def _columns(codes: Codes, node: Node, first: int) -> Any:
    """Pointers to the codes of GROUP candidates. The last candidate fills any spare places."""
    cells, stride, features, last = pointer(codes.cells), codes.feature_stride, node.features, node.n_features - 1
    return (
        advance(cells, features[first] * stride),
        advance(cells, features[min(first + 1, last)] * stride),
        advance(cells, features[min(first + 2, last)] * stride),
        advance(cells, features[min(first + 3, last)] * stride),
    )


@register_jitable
def _thresholds(gathered: Array, member: int, chunk: int) -> Any:
    # Lanes past the last row hold old codes, which only repeat splits that other lanes try.
    codes = load(gathered, member * FEW_ROWS + chunk)
    return where(codes < MISSING, codes, MISSING - 1)


@register_jitable
def _add_if_left(left: Any, thresholds: Any, code: int, total: int) -> Any:
    return where(code <= thresholds, left + total, left)


@register_jitable
def _search_few_rows(codes: Codes, training: Training, node: Node, gathered: Array, best: Any) -> Any:
    """Compare each row with each row's code. That is quadratic, but needs no sorting and no branches."""
    has_missing, totals = pointer(training.has_missing), node.totals
    for first in range(0, node.n_features, GROUP):
        columns = _columns(codes, node, first)
        for i in range(node.n_rows):
            keep_rolled()
            cell = np.int64(node.rows[i]) * codes.row_stride
            for member in range(GROUP):
                gathered[member * FEW_ROWS + i] = columns[member][cell]
        for chunk in range(0, node.n_rows, WIDTH):
            thresholds = (
                _thresholds(gathered, 0, chunk),
                _thresholds(gathered, 1, chunk),
                _thresholds(gathered, 2, chunk),
                _thresholds(gathered, 3, chunk),
            )
            nothing = repeat(np.int32(0))
            lefts = nothing, nothing, nothing, nothing
            for i in range(node.n_rows):
                keep_rolled()
                lefts = (
                    _add_if_left(lefts[0], thresholds[0], gathered[i], totals[i]),
                    _add_if_left(lefts[1], thresholds[1], gathered[FEW_ROWS + i], totals[i]),
                    _add_if_left(lefts[2], thresholds[2], gathered[2 * FEW_ROWS + i], totals[i]),
                    _add_if_left(lefts[3], thresholds[3], gathered[3 * FEW_ROWS + i], totals[i]),
                )
            for member in range(GROUP):
                slot = first + member
                if slot < node.n_features:
                    left, choices = lefts[member], make_choice(slot, 0, thresholds[member])
                    best = _better(best, _few_gains(left, node.total), choices)
                    if has_missing[node.features[slot]]:
                        missing = 0
                        for i in range(node.n_rows):
                            keep_rolled()
                            missing += totals[i] * (gathered[member * FEW_ROWS + i] == MISSING)
                        choices = make_choice(slot, 1, thresholds[member])
                        best = _better(best, _few_gains(left + missing, node.total), choices)
    return best


@register_jitable
def _many_gains(left: Any, total: int) -> Any:
    # Only AVX-512 multiplies and converts vectors of int64. While the sums fit int32, float64 is exact too.
    if not HAS_AVX512 and count_of(total) <= 1 << 16:
        left_count, left_sum = as_float64(narrow(count_of(left))), as_float64(narrow(sum_of(left)))
        return split_gain(left_count, left_sum, count_of(total), sum_of(total))
    return split_gain(count_of(left), sum_of(left), count_of(total), sum_of(total))


@register_jitable
def _fill_histograms(columns: Any, n_members: int, row_stride: int, node: Node, histograms: Array) -> None:
    keep_apart()
    for i in range(node.n_rows):
        keep_rolled()
        cell, total = np.int64(node.rows[i]) * row_stride, node.totals[i]
        for member in range(GROUP):
            if member < n_members:
                histograms[member * N_CODES + np.int64(columns[member][cell])] += total


@register_jitable
def _search_histograms(codes: Codes, training: Training, node: Node, histograms: Array, gains: Any, best: Any) -> Any:
    """`histograms` has the type of the node's totals, which `gains` knows how to read."""
    n_bins = pointer(training.n_bins)
    for first in range(0, node.n_features, GROUP):
        n_members = min(GROUP, node.n_features - first)
        _fill_histograms(_columns(codes, node, first), n_members, codes.row_stride, node, histograms)
        for slot in range(first, first + n_members):
            histogram = advance(histograms, (slot - first) * N_CODES)
            missing, end = histogram[MISSING], np.int64(n_bins[node.features[slot]])
            histogram[MISSING] = 0
            before = repeat(histogram[MISSING])  # zeros of the histogram's type
            for chunk in range(0, end, WIDTH):  # apart from the gains, so that more iterations overlap
                keep_rolled()
                sums = running_sum(load(histogram, chunk))
                store(histogram, chunk, before + sums)
                before = before + repeat_last(sums)
            for chunk in range(0, end, WIDTH):
                keep_rolled()
                left = load(histogram, chunk)
                store(histogram, chunk, 0)
                thresholds = lane_numbers() + chunk
                best = _better(best, gains(left, node.total), make_choice(slot, 0, thresholds))
                if missing:
                    best = _better(best, gains(left + missing, node.total), make_choice(slot, 1, thresholds))
    return best


@register_jitable
def _with_few_totals(node: Node, totals: Array) -> Node:
    """The node with its totals packed into int32, of which a vector holds twice as many."""
    for chunk in range(0, node.n_rows, WIDTH):
        keep_rolled()
        wide = load(node.totals, chunk)
        store(totals, chunk, narrow(sum_of(wide)) * (FEW_DRAWS + 1) + narrow(count_of(wide)))
    return Node(node.rows, totals, node.n_rows, node.total, node.features, node.n_features)


@register_jitable
def best_choice(codes: Codes, training: Training, node: Node, few_rows: int, scratch: Scratch) -> int:
    best = repeat(np.float32(-1)), repeat(np.int32(NO_CHOICE))
    if count_of(node.total) > FEW_DRAWS:
        gains, choices = _search_histograms(codes, training, node, pointer(scratch.histograms), _many_gains, best)
    else:
        few = _with_few_totals(node, pointer(scratch.few_totals))
        if node.n_rows > few_rows:
            gains, choices = _search_histograms(codes, training, few, pointer(scratch.few_histograms), _few_gains, best)
        else:
            gains, choices = _search_few_rows(codes, training, few, pointer(scratch.few_codes), best)
    return np.int64(smallest(where(gains == largest(gains), choices, NO_CHOICE)))
