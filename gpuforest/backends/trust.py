"""The test that a card must pass before it is used: a small forest, grown and applied as on the CPU."""

import numpy as np

from gpuforest.backends.applying import tally
from gpuforest.backends.cpu import CpuDevice
from gpuforest.backends.device import Device, Recipe, map_arrays
from gpuforest.backends.engine import Engine
from gpuforest_kernels.records import FACTOR_ONE, MISSING, Bagging, Codes, Growth, Training

N_ROWS, N_FEATURES, N_TREES = 800, 4, 2  # enough rows for a block, a warp and a lane each to split nodes


def equals_the_cpu(device: Device) -> bool:
    return all(map(np.array_equal, _results(device), _results(CpuDevice(1))))


def _results(device: Device) -> tuple[np.ndarray, ...]:
    rng = np.random.default_rng(0)
    cells = rng.integers(MISSING + 1, size=(N_FEATURES, N_ROWS), dtype=np.uint8)
    classes = (cells[0] // 128 + rng.integers(2, size=N_ROWS)).astype(np.uint8)
    n_bins, has_missing = np.full(N_FEATURES, MISSING, np.uint8), np.ones(N_FEATURES, np.uint8)
    codes = Codes(cells.ravel(), 1, N_ROWS, N_ROWS)
    engine = Engine(device, Training(codes, 3, n_bins, has_missing, classes, np.ones(N_ROWS, np.int64)))
    units, chances = np.arange(N_ROWS, dtype=np.int32), np.ones(1, np.int64)
    bagging = Bagging(1, N_ROWS, N_ROWS, True, N_ROWS, units, chances, chances * FACTOR_ONE)
    growth = Growth(np.array([[0, 1], [2, 0], [3, 1]], np.int32), 3, N_ROWS, N_TREES)
    forest = engine.grow([(Recipe(bagging, growth), range(N_TREES))], np.array([[-9000, 100, 20_000]], np.int64))
    trees, leaves = map_arrays(device.put, forest.trees), device.put(forest.leaf_shares())
    return *forest, tally(device, engine.training.codes, trees, leaves, 1.0)
