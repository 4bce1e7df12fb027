import numpy as np
import pandas as pd
import pytest

from gpuforest import DataWarning, OrdinalForestClassifier
from problems import messy

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
X, Y = messy(600)


def fit(X, y):
    return OrdinalForestClassifier(n_sets=20, n_estimators=100, importance=None, random_state=0).fit(X, y)


def test_a_recoded_order_is_named():
    with pytest.warns(DataWarning, match="The order (1, 2, 0, 3|3, 0, 2, 1) fits"):
        fit(X, np.array([1, 2, 0, 3])[Y])


@pytest.mark.parametrize("seed", range(4))
def test_a_right_reversed_or_unknowable_order_is_quiet(seed):
    X, y = messy(100 * 3**seed, seed)
    for labels in (y, 3 - y, np.random.default_rng(seed).permutation(y)):
        assert len(fit(X, labels).classes_) == 4


def test_nearly_as_many_classes_as_rows():
    with pytest.warns(DataWarning, match="40 classes in only 60 rows"):
        fit(X[:60], np.arange(60) % 40)


@pytest.mark.parametrize("rows", [slice(None), np.random.default_rng(0).permutation(600)[:300]], ids=["all", "sample"])
def test_a_row_counter_is_doubted_only_if_it_predicts(rows):
    counted, order = pd.DataFrame(X).assign(number=np.arange(1001, 1601)), np.argsort(Y, kind="stable")
    fit(counted.iloc[rows], Y[rows])
    with pytest.warns(DataWarning, match="'number' looks like a row number"):
        fit(pd.DataFrame(X[order]).assign(number=np.arange(1001, 1601)).iloc[rows], Y[order][rows])
