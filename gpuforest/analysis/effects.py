"""In which direction each feature moves each class's probability.

A forest's own slopes are too flat, as it smooths. What it misses is still in its held-out residuals. Those are
regressed on a broken line in the feature, beside the other features, and that line's mean slope is added. This is
debiased machine learning.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpuforest.analysis.design import Design
from gpuforest.analysis.estimates import Estimate, Sampling, mean_of
from gpuforest.analysis.study import Study, for_refitting, in_parts, read_study
from gpuforest.analysis.varying import Columns, HeldOutRows
from gpuforest.common.arrays import to_host
from gpuforest.common.blas import one_blas_thread
from gpuforest.common.errors import InputError
from gpuforest.common.limits import check_memory
from gpuforest.common.rules import SEED, check_value, whole
from gpuforest.common.seeds import Seeds
from gpuforest.inputs.features import Features, read_features
from gpuforest.inputs.kinds import DATE
from gpuforest.inputs.rows import train_and_test
from gpuforest.inputs.tables import without_column

WINDOW = 0.2  # to either side, in standard deviations, or else the usual step between values
MOST_CONTRASTS = 7  # of a text column's levels with its commonest
ALLOWANCE = 1.1  # for the noise of the fits themselves
ROWS_TO_A_POWER = 0.25  # gives the pieces of the broken line
_DAY = 86_400


class _Change(NamedTuple):
    feature: int
    name: str
    column: int  # of the design
    unit: float  # of that column
    scale: float  # a typical change, in units
    lower: np.ndarray  # the values to set, for each row
    upper: np.ndarray
    span: np.ndarray  # between them, in units; NaN where the row has no value
    window: np.ndarray | None = None  # (2, rows): a number's lower and upper values, as the design has them


def effects(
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
    """Average marginal effects: a row for each `feature`, `change` and `class`, with `effect`, `low` and `high`.

    The change is one unit of a number, a day of a date, or a level in place of the commonest. `low` to `high` is a 95%
    interval, and `scale` a typical number of units: the standard deviation, or the gap between two values.
    These are associations with the other features held fixed, and not causes.
    """
    check_value("n_folds", n_folds, [whole(2)])
    check_value("random_state", random_state, SEED)
    study = read_study([model], X, y, sample_weight, groups, class_order)
    columns, folds = Columns(study, model, features), study.folds(n_folds, Seeds(random_state).rng("effects"))
    table = to_host(study.take(np.arange(len(study.rows))))
    numbers = read_features(table if study.group_place is None else without_column(table, study.group_place))
    design = Design.learn(numbers)
    matrix, starts = design.apply(numbers)
    changes = [change for j in columns.chosen for change in _changes(j, columns, numbers, design, starts)]
    if not changes:
        raise InputError("None of these features varies, so none has an effect. Name others.")
    slopes, residuals = _cross_fit(study, columns, for_refitting(model, importance=None), folds, changes)
    weights, sampling, rows = study.rows.weights, Sampling.of(study.rows.units, study.rows.weights), []
    for change, own, leverage in zip(changes, slopes, _leverages(matrix, weights, changes), strict=True):
        has_value, name = ~np.isnan(change.span), columns.names[change.feature]
        for k in study.labels.positions:
            direct, missed = mean_of(np.where(has_value, own[:, k], 0), weights * has_value), leverage * residuals[:, k]
            estimate = Estimate(direct.value + missed.sum(), direct.influence + missed)
            interval = sampling.interval(estimate, ALLOWANCE * sampling.error(estimate))
            rows.append((name, change.name, study.labels.order[k], estimate.value, *interval, change.scale))
    return pd.DataFrame(rows, columns=["feature", "change", "class", "effect", "low", "high", "scale"])


def _changes(j: int, columns: Columns, numbers: Features, design: Design, starts: dict[int, int]) -> Iterator[_Change]:
    column, n_rows = numbers.column(j), len(numbers)
    if j in design.levels:
        names = design.levels[j][: MOST_CONTRASTS + 1]
        examples = [
            columns.values(j, np.full(n_rows, np.argmax(column == numbers.levels[j].names.index(name))))
            for name in names
        ]
        for number, (name, values) in enumerate(zip(names[1:], examples[1:], strict=True)):
            yield _Change(
                j, f"{name} vs {names[0]}", starts[j] + number, 1.0, 1.0, examples[0], values, np.ones(n_rows)
            )
        return
    known = column[np.isfinite(column)]
    if len(distinct := np.unique(known)) < 2:
        return
    spread = min(known.std(), np.diff(np.quantile(known, [0.25, 0.75]))[0] / 1.35 or np.inf)
    step, is_date = max(WINDOW * spread, np.median(np.diff(distinct))), numbers.schema.kinds.get(j) == DATE
    lower, upper = (
        np.clip(np.clip(column, *design.bounds[:, j]) + shift, *design.bounds[:, j]) for shift in (-step, step)
    )
    scale = known.std() if len(distinct) > 2 else step
    unit, span = _DAY if is_date else 1.0, upper - lower
    ends = (pd.to_datetime(end, unit="s").to_numpy() if is_date else end for end in (lower, upper))
    name = "per day" if is_date else "per unit"
    yield _Change(j, name, j, unit, scale / unit, next(ends), next(ends), span / unit, np.array([lower, upper]))


def _cross_fit(
    study: Study, columns: Columns, model: Any, folds: np.ndarray, changes: list[_Change]
) -> tuple[np.ndarray, np.ndarray]:
    """The held-out slopes (changes, rows, levels) and residuals (rows, levels)."""
    shape = len(changes), len(study.rows), len(study.labels.order)
    check_memory("These effects", 4 * np.prod(shape, dtype=float), "Name the features of interest.")
    slopes, residuals = np.empty(shape, np.float32), np.eye(shape[2])[study.true]
    with in_parts():
        for train, test in train_and_test(folds):
            held_out = HeldOutRows(study, columns, study.fit(model, train), test)
            residuals[test] -= held_out.unchanged
            for change, own in zip(changes, slopes, strict=True):
                lower, upper = held_out.with_values(change.feature, [change.lower[test], change.upper[test]])
                own[test] = (upper - lower) / change.span[test, None]
    return slopes, residuals


def _leverages(matrix: np.ndarray, weights: np.ndarray, changes: list[_Change]) -> Iterator[np.ndarray]:
    """For each change, what each row's residual adds to the mean slope of their regression."""
    roots = np.sqrt(weights / weights.mean())[:, None]

    def centred(columns: np.ndarray) -> np.ndarray:
        return (columns - weights @ columns / weights.sum()) * roots

    standard = centred(matrix)
    with one_blas_thread():
        left, sizes, right = np.linalg.svd(standard / (standard.std(axis=0) + 1e-300), full_matrices=False)
    damping = sizes / (sizes**2 + matrix.shape[1] / 20)  # of a ridge regression
    for change in changes:
        column = matrix[:, [change.column]]
        bends, bend_slopes = _bends(column, change, weights)
        bends = centred(bends)
        # What the other columns leave unexplained of the feature, up to a factor, and of its bends.
        own = left @ (damping * right[:, change.column])
        unexplained = np.column_stack([own, bends - left @ ((damping * sizes)[:, None] * (left.T @ bends))])
        terms, slopes = np.hstack([centred(column) / change.unit, bends]), np.append(1, bend_slopes)
        unexplained /= np.linalg.norm(unexplained, axis=0) + 1e-300
        yield (unexplained * roots) @ np.linalg.lstsq(terms.T @ unexplained, slopes, rcond=1e-10)[0]


def _bends(column: np.ndarray, change: _Change, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Hinges (rows, knots) at a number's quantiles, and the mean slope of each over the rows' windows."""
    if change.window is None:
        return column[:, :0], np.empty(0)
    has_value = ~np.isnan(change.span)
    values, n_pieces = column[has_value, 0], round(np.count_nonzero(has_value) ** ROWS_TO_A_POWER)
    knots = np.unique(np.quantile(values, np.arange(1, n_pieces) / n_pieces, method="lower"))
    knots = knots[(values.min() < knots) & (knots < values.max())]
    lower, upper = np.maximum(change.window[:, has_value, None] - knots, 0) / change.unit
    slopes = np.average((upper - lower) / change.span[has_value, None], axis=0, weights=weights[has_value])
    return np.maximum(column - knots, 0) / change.unit, slopes
