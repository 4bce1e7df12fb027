"""The best split of a node that has more rows than a warp has lanes, from histograms in shared memory."""

from typing import NamedTuple

import numpy as np

from ..nodes import code_at
from ..records import MISSING, N_CODES, Array, Growth, Training
from ..splits import NO_CHOICE, candidate_row, count_of, make_choice, split_gain, sum_of
from .arena import Tree, Waiting, entries_at, row_of, total_of
from .compiling import advance, atomic_add, cuda, device, halves, pointer
from .teams import ALL, WARP, Team, lane_number, sum_of_earlier, team_max, wait_for, warp_number

HISTOGRAM_WORDS = N_CODES + N_CODES // 8  # a spare after every eight spreads the scanning lanes over the banks


class Grower(NamedTuple):
    """What splitting any node of one tree needs."""

    training: Training
    growth: Growth
    scores: Array  # pointer
    tree: Tree
    n_nodes: Array  # a shared counter


class Best(NamedTuple):
    """The best split that a lane has seen."""

    gain: float
    choice: int


@device
def nothing_yet() -> Best:
    return Best(np.float32(-1), np.uint32(NO_CHOICE))


@device
def better(best: Best, left: int, total: int, choice: int) -> Best:
    """A split with an empty side has a gain of NaN, which never wins."""
    gain = split_gain(count_of(left), sum_of(left), count_of(total), sum_of(total))
    wins = (gain > best.gain) | ((gain == best.gain) & (np.uint32(choice) < best.choice))
    return Best(gain if wins else best.gain, np.uint32(choice) if wins else best.choice)


@device
def gain_rank(best: Best) -> int:
    """Rises with the gain, and is 0 for no split. Floats that are not negative order as their bits."""
    return np.uint32(np.float32(best.gain).view(np.int32) + 1 if best.gain >= 0 else 0)


@device
def candidates_of(growth: Growth, node_key: int) -> Array:
    return advance(pointer(growth.candidates), candidate_row(growth, node_key) * growth.candidates.shape[1])


@device
def _cell(code: int) -> int:
    return np.uint32(code + (code >> 3))


@device
def _add_total(histogram: Array, code: int, total: int) -> None:
    """Two 32-bit atomics and a carry. One of 64 bits would be a loop in shared memory."""
    cell, low = halves(advance(histogram, _cell(code))), np.uint32(total)
    carry = np.uint32(atomic_add(cell, 0, low) + low) < low
    atomic_add(cell, 1, np.uint32((total >> 32) + carry))


@device
def _scan(histogram: Array, n_bins: int, total: int, slot: int, best: Best) -> Best:
    """A warp tries every threshold, each lane a run of them, and leaves the histogram empty."""
    missing = histogram[_cell(MISSING)]
    per_lane = np.uint32((n_bins + WARP - 1) >> 5)
    first = np.uint32(lane_number() * per_lane)
    end, own = np.uint32(min(first + per_lane, n_bins)), 0
    for code in range(first, end):
        own += histogram[_cell(code)]
    left = sum_of_earlier(own)
    for code in range(first, end):
        found = histogram[_cell(code)]
        if found:
            histogram[_cell(code)] = 0
            left += found
            best = better(best, left, total, make_choice(slot, 0, code))
            if missing:
                best = better(best, left + missing, total, make_choice(slot, 1, code))
    cuda.syncwarp(ALL)
    if lane_number() == 0:
        histogram[_cell(MISSING)] = 0
    return best


@device
def best_choice(team: Team, grower: Grower, node: Waiting, histograms: Array) -> int:
    """`histograms` points to an empty one for each of the team's warps, so a pass serves that many candidates."""
    codes, features = grower.training.codes, candidates_of(grower.growth, node.key)
    entries, n_features = entries_at(grower.tree, node.start, node.depth), np.uint32(grower.growth.candidates.shape[1])
    n_warps, own, best = np.uint32(team.size >> 5), warp_number() if team.is_block else np.uint32(0), nothing_yet()
    for first in range(np.uint32(0), n_features, n_warps):
        n_members = np.uint32(min(n_warps, np.int64(n_features) - first)) if team.is_block else np.uint32(1)
        feature = features[first]
        for place in range(team.rank, node.n_rows, team.size):
            entry = entries[place]
            total = total_of(entry, grower.scores)
            _add_total(histograms, code_at(codes, row_of(entry), feature), total)
            for member in range(np.uint32(1), n_members):
                code = code_at(codes, row_of(entry), features[np.uint32(first + member)])
                _add_total(advance(histograms, np.uint32(member * HISTOGRAM_WORDS)), code, total)
        wait_for(team)
        if own < n_members:
            slot = np.int64(first + own)
            n_bins = np.uint32(pointer(grower.training.n_bins)[features[slot]])
            best = _scan(advance(histograms, own * HISTOGRAM_WORDS), n_bins, node.total, slot, best)
        wait_for(team)
    return NO_CHOICE - (team_max(team, np.int64(gain_rank(best)) << 32 | NO_CHOICE - best.choice) & NO_CHOICE)
