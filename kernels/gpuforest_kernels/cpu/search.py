"""The best split of one node, 16 thresholds at a time."""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from ..records import MISSING, N_CODES, Array, Codes, Training
from ..splits import NO_CHOICE, count_of, make_choice, split_gain, sum_of
from .lanes import (
    WIDTH,
    advance,
    lane_numbers,
    largest,
    load,
    pointer,
    repeat,
    repeat_last,
    running_sum,
    smallest,
    store,
    where,
)
from .scratch import FEW_ROWS, GROUP, Scratch

FEW_DRAWS = 255  # up to here, a count and a sum fit in one int32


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
def _search_few_rows(codes: Codes, training: Training, node: Node, scratch: Scratch, best: Any) -> Any:
    """Compare each row with each row's code. That is quadratic, but needs no sorting and no branches."""
    cells, has_missing = pointer(codes.cells), pointer(training.has_missing)
    totals, gathered = pointer(scratch.few_totals), pointer(scratch.few_codes)
    for i in range(node.n_rows):
        totals[i] = (sum_of(node.totals[i]) << 8) + count_of(node.totals[i])
    for first in range(0, node.n_features, GROUP):
        last = min(first + GROUP, node.n_features)
        for slot in range(first, last):
            column = advance(cells, node.features[slot] * codes.feature_stride)
            row_codes = advance(gathered, (slot - first) * FEW_ROWS)
            for i in range(node.n_rows):
                row_codes[i] = column[np.int64(node.rows[i]) * codes.row_stride]
        for slot in range(first, last):
            row_codes = advance(gathered, (slot - first) * FEW_ROWS)
            missing = 0
            if has_missing[node.features[slot]]:
                for i in range(node.n_rows):
                    missing += totals[i] * (row_codes[i] == MISSING)
            for chunk in range(0, node.n_rows, WIDTH):
                # Lanes past the last row hold old codes, which only repeat splits that other lanes try.
                thresholds = load(row_codes, chunk)
                thresholds = where(thresholds < MISSING, thresholds, MISSING - 1)
                left = repeat(np.int32(0))
                for i in range(node.n_rows):
                    left = where(row_codes[i] <= thresholds, left + totals[i], left)
                best = _better(best, _few_gains(left, node.total), make_choice(slot, 0, thresholds))
                if missing:
                    gains = _few_gains(left + missing, node.total)
                    best = _better(best, gains, make_choice(slot, 1, thresholds))
    return best


@register_jitable
def _many_gains(left: Any, total: int) -> Any:
    return split_gain(count_of(left), sum_of(left), count_of(total), sum_of(total))


@register_jitable
def _search_histograms(codes: Codes, training: Training, node: Node, scratch: Scratch, best: Any) -> Any:
    cells, n_bins, histograms = pointer(codes.cells), pointer(training.n_bins), pointer(scratch.histograms)
    for first in range(0, node.n_features, GROUP):
        last = min(first + GROUP, node.n_features)
        for slot in range(first, last):
            column = advance(cells, node.features[slot] * codes.feature_stride)
            histogram = advance(histograms, (slot - first) * N_CODES)
            for i in range(node.n_rows):
                histogram[np.int64(column[np.int64(node.rows[i]) * codes.row_stride])] += node.totals[i]
        for slot in range(first, last):
            histogram = advance(histograms, (slot - first) * N_CODES)
            missing = histogram[MISSING]
            histogram[MISSING] = 0
            before = repeat(np.int64(0))
            for chunk in range(0, np.int64(n_bins[node.features[slot]]), WIDTH):
                sums = running_sum(load(histogram, chunk))
                store(histogram, chunk, 0)
                left, before = before + sums, before + repeat_last(sums)
                thresholds = lane_numbers() + chunk
                best = _better(best, _many_gains(left, node.total), make_choice(slot, 0, thresholds))
                if missing:
                    gains = _many_gains(left + missing, node.total)
                    best = _better(best, gains, make_choice(slot, 1, thresholds))
    return best


@register_jitable
def best_choice(codes: Codes, training: Training, node: Node, few_rows: int, scratch: Scratch) -> int:
    best = repeat(np.float32(-1)), repeat(np.int32(NO_CHOICE))
    if node.n_rows <= few_rows and count_of(node.total) <= FEW_DRAWS:
        gains, choices = _search_few_rows(codes, training, node, scratch, best)
    else:
        gains, choices = _search_histograms(codes, training, node, scratch, best)
    return np.int64(smallest(where(gains == largest(gains), choices, NO_CHOICE)))
