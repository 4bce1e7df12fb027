"""Which features the whole model relies on, with intervals over the sample of rows, and p-values."""

from typing import Any

import numpy as np
import pandas as pd

from gpuforest.analysis.estimates import Sampling, mean_of
from gpuforest.analysis.study import for_refitting, in_parts, read_study
from gpuforest.analysis.varying import Columns, HeldOutRows
from gpuforest.common.rules import SEED, check_value, whole
from gpuforest.common.seeds import Seeds
from gpuforest.inputs.rows import train_and_test
from gpuforest.model.objectives import row_errors

MOST_SHUFFLES, SHUFFLED_ROWS = 8, 8000  # a small table is shuffled more often


def assess_features(
    model: Any,
    X: Any,
    y: Any,
    *,
    features: Any = None,
    n_folds: int = 5,
    class_order: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    random_state: Any = 0,
) -> pd.DataFrame:
    """A row for each feature, most important first.

    `importance` is the rise in the cross-validated RPS (the Brier score without an order) when the feature is shuffled
    among the held-out rows, and `low` to `high` its 95% interval. `p_value` tests that there is no rise, and
    `adjusted_p_value` allows for all the features by Holm's method.
    """
    check_value("n_folds", n_folds, [whole(2)])
    check_value("random_state", random_state, SEED)
    study, rng = read_study([model], X, y, sample_weight, groups, class_order), Seeds(random_state).rng("assessment")
    columns = Columns(study, model, features)
    folds = study.folds(n_folds, rng)
    model = for_refitting(model, importance=None)
    n_shuffles = int(np.clip(SHUFFLED_ROWS // len(study.rows), 1, MOST_SHUFFLES))
    rises = np.empty((len(columns.chosen), len(study.rows)), np.float32)
    with in_parts():
        for train, test in train_and_test(folds):
            held_out = HeldOutRows(study, columns, study.fit(model, train), test)
            before = row_errors(held_out.unchanged, study.true[test], study.is_ordinal)
            true = np.tile(study.true[test], n_shuffles)
            for number, feature in enumerate(columns.chosen):
                values = columns.values(feature, test)
                found = held_out.with_values(feature, [rng.permutation(values) for _ in range(n_shuffles)])
                after = row_errors(found.reshape(len(true), -1), true, study.is_ordinal)
                rises[number, test] = (after.reshape(n_shuffles, -1) - before).mean(axis=0)
    sampling = Sampling.of(study.rows.units, study.rows.weights)
    rows = [_judge(own, study.rows.weights, sampling) for own in rises]
    table = pd.DataFrame(
        rows, pd.Index(columns.names[columns.chosen], name="feature"), ["importance", "low", "high", "p_value"]
    )
    table["adjusted_p_value"] = holm(table["p_value"].to_numpy())
    return table.sort_values("importance", ascending=False, kind="stable")


def _judge(rises: np.ndarray, weights: np.ndarray, sampling: Sampling) -> tuple[float, float, float, float]:
    """An importance is a product of two estimates of one effect, from the training rows and from the held-out ones.

    Far from zero, other rows would change both alike, which doubles the error. So the interval is set on the scale of
    the root, where it leaves out zero just when the test does.
    """
    estimate = mean_of(rises.astype(np.float64), weights)
    value, error = estimate.value, sampling.error(estimate) + 1e-300
    reach = sampling.quantile * error
    nearness = reach / max(value, reach)
    return value, value - reach * (2 - nearness), value + reach * (2 + nearness), sampling.upper_tail(value / error)


def holm(p_values: np.ndarray) -> np.ndarray:
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)
