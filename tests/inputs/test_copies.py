import numpy as np
import pytest

from gpuforest.inputs.copies import find_copies
from gpuforest.inputs.features import read_features
from problems import messy

X, Y = messy(300)


def n_distinct(X, y):
    copies = find_copies(read_features(X), np.asarray(y, np.uint8))
    return len(y) if copies is None else len(set(copies.units))


def test_copies_are_told_from_the_repeats_of_a_discrete_table():
    rng = np.random.default_rng(0)
    discrete = rng.integers(4, size=(500, 4))
    exact, noisy = discrete.sum(axis=1) // 4, (discrete.sum(axis=1) + rng.integers(3, size=500)) // 4
    rated_often = np.repeat(rng.integers(10, size=(40, 4)), rng.integers(5, 20, size=40), axis=0)
    some = np.append(np.arange(300), np.arange(60))
    assert n_distinct(X[some], Y[some]) == 300
    assert n_distinct(discrete, exact) == n_distinct(discrete, noisy) == 500
    assert n_distinct(rated_often, rng.integers(3, size=len(rated_often))) == len(rated_often)
    assert n_distinct(Y[:, None], Y) == 300
    assert n_distinct(np.tile(X[:20], (30, 1)), np.tile(Y[:20], 30)) == 20
    assert n_distinct(np.tile(X, (3, 1)), rng.integers(3, size=900)) == 300
    category = rng.integers(50, size=300)
    assert n_distinct(category[:, None], category % 3) == n_distinct(np.eye(50)[category], category % 3) == 300


@pytest.mark.parametrize("filler", [np.nan, 0.0])
def test_blank_rows_and_floors_are_not_copies(filler):
    assert n_distinct(np.where(Y[:, None] == 0, filler, X), Y) == 300
    assert n_distinct(np.where(np.arange(300)[:, None] % 3, X, filler), Y) == 300


def test_an_upsampled_class_is_found_beside_a_floor():
    rows = np.append(np.arange(300), np.random.default_rng(0).choice(np.flatnonzero(Y == 3), 200))
    floored = np.where((Y == 0)[:, None] & (X[:, :1] < 0), 0, X)
    assert n_distinct(X[rows], Y[rows]) == n_distinct(floored[rows], Y[rows]) == 300
