"""Lanes that work together: one warp, or all the warps of a block."""

from typing import NamedTuple

import numpy as np

from ..records import Array
from .compiling import cuda, device

WARP = 32
ALL = 0xFFFFFFFF


class Team(NamedTuple):
    is_block: bool
    rank: int  # of this lane
    size: int
    slots: Array  # a shared int64 for each warp


@device
def lane_number() -> int:
    return np.uint32(cuda.threadIdx.x & (WARP - 1))


@device
def warp_number() -> int:
    return np.uint32(np.uint32(cuda.threadIdx.x) >> 5)


@device
def whole_block(slots: Array) -> Team:
    return Team(True, np.uint32(cuda.threadIdx.x), np.uint32(cuda.blockDim.x), slots)


@device
def own_warp(slots: Array) -> Team:
    return Team(False, lane_number(), np.uint32(WARP), slots)


@device
def wait_for(team: Team) -> None:
    if team.is_block:
        cuda.syncthreads()
    else:
        cuda.syncwarp(ALL)


@device
def lanes_where(condition: bool) -> int:
    return np.uint32(cuda.ballot_sync(ALL, condition))


@device
def count_lanes(lanes: int) -> int:
    return np.uint32(cuda.popc(np.uint32(lanes)))


@device
def count_earlier(lanes: int) -> int:
    """How many of some lanes come before this one."""
    return count_lanes(lanes & cuda.lanemask_lt())


@device
def from_lane(value: int, lane: int) -> int:
    """Another lane's 32-bit value."""
    return np.uint32(cuda.shfl_sync(ALL, np.int32(value), np.int32(lane)))


@device
def sum_of_earlier(value: int) -> int:
    """The sum over the warp's lanes before this one."""
    running = value
    for power in range(5):
        other = cuda.shfl_up_sync(ALL, running, np.int32(1 << power))
        running += other if lane_number() >= 1 << power else 0
    return running - value


@device
def _over_warp(value: int, adding: bool) -> int:
    for power in range(5):
        other = cuda.shfl_xor_sync(ALL, value, np.int32(1 << power))
        value = value + other if adding else max(value, other)
    return value


@device
def _over_team(team: Team, value: int, adding: bool) -> int:
    value = _over_warp(np.int64(value), adding)
    if team.is_block:
        if lane_number() == 0:
            team.slots[warp_number()] = value
        cuda.syncthreads()
        value = _over_warp(team.slots[lane_number()] if lane_number() < team.size >> 5 else 0, adding)
        cuda.syncthreads()
    return value


@device
def team_sum(team: Team, value: int) -> int:
    return _over_team(team, value, True)


@device
def team_max(team: Team, value: int) -> int:
    """The greatest of values that are not negative."""
    return _over_team(team, value, False)
