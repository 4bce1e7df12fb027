"""One tree's rows, drawn by a block."""

import numpy as np

from ..draws import BAG, MAX_ROUNDS, derive, draw_unit
from ..records import Array, Bagging
from .compiling import cuda, device


@device
def draw_bag(bagging: Bagging, tree_key: int, unit_counts: Array) -> None:
    """Fill `unit_counts`. It starts and ends with a barrier."""
    lane, lanes = cuda.threadIdx.x, cuda.blockDim.x
    n_drawn = cuda.shared.array(1, np.int32)
    cuda.syncthreads()
    for unit in range(lane, bagging.n_units, lanes):
        unit_counts[unit] = 0
    if lane == 0:
        n_drawn[0] = 0
    cuda.syncthreads()
    key = derive(tree_key, BAG)
    if bagging.replace:
        for draw in range(lane, bagging.n_draws, lanes):
            cuda.atomic.add(unit_counts, draw_unit(bagging, key, draw), 1)
    else:
        first, shortfall, rounds = 0, bagging.n_draws, 0
        while shortfall and rounds < MAX_ROUNDS:
            n_new = 0
            for draw in range(first + lane, first + shortfall, lanes):
                n_new += 1 - np.int64(cuda.atomic.exch(unit_counts, draw_unit(bagging, key, draw), 1))
            cuda.atomic.add(n_drawn, 0, n_new)
            cuda.syncthreads()
            first, shortfall, rounds = first + shortfall, bagging.n_draws - np.int64(n_drawn[0]), rounds + 1
            cuda.syncthreads()
    cuda.syncthreads()
