"""Cuts work on rows to be predicted into jobs for a device. Arguments are in its memory, and results on the host."""

import numpy as np

from gpuforest.backends.device import Device, runs
from gpuforest.backends.engine import STEP_NS
from gpuforest.common.arrays import to_host
from gpuforest_kernels.records import Array, Codes, Tables, Trees
from gpuforest_kernels.shapley import Game


def tally(device: Device, codes: Codes, trees: Trees, leaves: Array, tree_ns: float) -> np.ndarray:
    """For each row, the sum of `leaves` (kinds of leaf, width) over the trees."""
    totals = device.xp.zeros((codes.n_rows, leaves.shape[1]), np.int64)
    if len(trees.roots):
        jobs = _row_jobs(device, codes, len(trees.roots) * tree_ns)
        device.map(lambda rows: device.tally(codes, rows, trees, leaves, totals), jobs)
    return to_host(totals)


def sum_tables(device: Device, codes: Codes, tables: Tables) -> np.ndarray:
    sums, jobs = device.xp.zeros(codes.n_rows, np.int64), _row_jobs(device, codes, len(tables.features) * STEP_NS)
    device.map(lambda rows: device.add_tables(codes, rows, tables, sums), jobs)
    return to_host(sums)


def shapley_values(device: Device, codes: Codes, game: Game, roots: Array, n_features: int) -> np.ndarray:
    """The sum of the trees' values, (rows, features)."""
    values = device.xp.zeros((n_features, codes.n_rows))
    jobs = _row_jobs(device, codes, len(game.nodes) * len(game.points) * STEP_NS, fewest=32)
    device.map(lambda rows: device.explain(game, roots, codes, rows, values), jobs)
    return to_host(values).T


def _row_jobs(device: Device, codes: Codes, row_ns: float, fewest: int = 1) -> list[range]:
    size = device.job_size(codes.n_rows, row_ns, 0, coarse=True)  # each job reads the whole model
    return runs(range(codes.n_rows), max(size, fewest))
