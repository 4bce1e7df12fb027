import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpuforest.inputs.rows import Rows


def grouped(classes, units):
    return Rows(np.asarray(classes, np.uint8), np.ones(len(units)), np.asarray(units, np.int32))


@pytest.mark.parametrize("is_sorted", [False, True])
def test_a_shuffle_moves_the_labels_whatever_the_row_order(is_sorted):
    rng = np.random.default_rng(0)
    classes, units = np.tile([0, 0, 1, 1], 50), np.arange(200) // 4  # every patient has the same course
    order = np.argsort(classes, kind="stable") if is_sorted else np.arange(200)
    rows = grouped(classes[order], units[order])
    assert np.mean([rows.shuffled(rng).classes == rows.classes for _ in range(20)]) == pytest.approx(0.5, abs=0.03)


@given(st.integers(0, 1000))
def test_a_shuffle_and_folds_keep_units_whole(seed):
    rng = np.random.default_rng(seed)
    units = rng.permutation(np.repeat(np.arange(30), rng.integers(1, 6, 30)))
    rows = grouped(units % 3, units)
    for values in (rows.shuffled(rng).classes, rows.stratified_folds(5, rng), rows.folds(5, rng)):
        assert len(set(zip(units, values, strict=True))) == 30
    assert len(set(zip(rows.classes, rows.stratified_folds(5, rng), strict=True))) == 15
