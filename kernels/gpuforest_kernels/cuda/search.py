"""The best splits of one level of a tree. Each lane offers what it finds with an atomic maximum."""

import numpy as np

from ..nodes import code_at
from ..records import MISSING, N_CODES, Array, Codes, Growth
from ..splits import NO_CHOICE, candidate_row, count_of, make_choice, split_gain, sum_of
from .compiling import cuda, device
from .scratch import BEST, END, KEY, OPEN, START, TOTAL

GROUP = 2  # histograms in shared memory at once; few, so that many blocks fit on a multiprocessor
SEGMENT = 16  # bins that one lane scans
SEGMENTS = N_CODES // SEGMENT
# A spare cell after each segment holds its sum, and spreads the lanes over the memory banks.
HISTOGRAM_CELLS = GROUP * SEGMENTS * (SEGMENT + 1)


@device
def _rank(left: int, total: int, choice: int) -> int:
    """Orders splits by gain, then by smallest choice; 0 is no split. Positive floats order as their bits."""
    if not 0 < count_of(left) < count_of(total):
        return 0
    gain = split_gain(count_of(left), sum_of(left), count_of(total), sum_of(total))
    return (np.int64(np.float32(gain).view(np.int32)) << 32) | (NO_CHOICE - choice)


@device
def choice_of(rank: int) -> int:
    return NO_CHOICE - (rank & NO_CHOICE)


@device
def _best_rank(left: int, missing: int, total: int, slot: int, code: int) -> int:
    rank = _rank(left, total, make_choice(slot, 0, code))
    if missing:
        rank = max(rank, _rank(left + missing, total, make_choice(slot, 1, code)))
    return rank


@device
def search_from_row(
    codes: Codes, growth: Growth, rows: Array, totals: Array, place: int, state: Array, node: int
) -> None:
    """Try one row's code as the threshold of every candidate, so that a small node keeps its lanes busy."""
    start, end, total = state[node, START], state[node, END], state[node, TOTAL]
    features = candidate_row(growth, state[node, KEY])
    best = 0
    for slot in range(growth.candidates.shape[1]):
        feature = growth.candidates[np.uint64(features), np.uint64(slot)]
        threshold = code_at(codes, rows[place], feature)
        if threshold == MISSING:
            continue
        left, missing = 0, 0
        for other in range(start, end):
            code, row_total = code_at(codes, rows[np.uint64(other)], feature), totals[np.uint64(other)]
            left += row_total if code <= threshold else 0
            missing += row_total if code == MISSING else 0
        best = max(best, _best_rank(left, missing, total, slot, threshold))
    if best > state[node, BEST]:
        cuda.atomic.max(state, (node, BEST), best)


@device
def _cell(member: int, code: int) -> int:
    return np.uint32((member * N_CODES + code) + (member * N_CODES + code >> 4))


@device
def search_histograms(codes: Codes, growth: Growth, rows: Array, totals: Array, state: Array, node: int) -> None:
    """The whole block searches one large node."""
    if not state[node, OPEN]:
        return
    lane, lanes = cuda.threadIdx.x, cuda.blockDim.x
    histograms = cuda.shared.array(HISTOGRAM_CELLS, np.int64)
    start, end, total = state[node, START], state[node, END], state[node, TOTAL]
    features = candidate_row(growth, state[node, KEY])
    best = 0
    for first in range(0, growth.candidates.shape[1], GROUP):
        n_members = min(GROUP, growth.candidates.shape[1] - first)
        for cell in range(lane, HISTOGRAM_CELLS, lanes):
            histograms[cell] = 0
        cuda.syncthreads()
        for place in range(start + lane, end, lanes):
            for member in range(n_members):
                code = code_at(codes, rows[place], growth.candidates[features, first + member])
                cuda.atomic.add(histograms, _cell(member, code), totals[place])
        cuda.syncthreads()
        for segment in range(lane, n_members * SEGMENTS, lanes):
            cell, segment_total = segment * (SEGMENT + 1), 0
            for offset in range(SEGMENT):
                segment_total += histograms[cell + offset]
            histograms[cell + SEGMENT] = segment_total
        cuda.syncthreads()
        for segment in range(lane, n_members * SEGMENTS, lanes):
            member, first_code = segment // SEGMENTS, segment % SEGMENTS * SEGMENT
            left, missing = 0, histograms[_cell(member, MISSING)]
            for earlier in range(member * SEGMENTS, segment):
                left += histograms[earlier * (SEGMENT + 1) + SEGMENT]
            for code in range(first_code, min(first_code + SEGMENT, MISSING)):
                if histograms[_cell(member, code)]:
                    left += histograms[_cell(member, code)]
                    best = max(best, _best_rank(left, missing, total, first + member, code))
        cuda.syncthreads()
    if best:
        cuda.atomic.max(state, (node, BEST), best)
