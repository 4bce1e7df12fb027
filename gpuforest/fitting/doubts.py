"""Warns of data that fit without an error, but are unlikely to be what was meant."""

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import fdtrc

from gpuforest.common.arrays import dense, to_host
from gpuforest.common.errors import DataWarning, advice, listed, option, warn
from gpuforest.inputs.examples import Examples
from gpuforest.model.records import FittedForest

BEYOND_DOUBT = 1e-6  # a p-value
SPARSEST_COUNTER = 10  # a sample of a file's rows has gaps in its counter
# An order is contradicted if it leaves this share of the classes' spread unexplained, two classes are this many
# standard errors the wrong way round, and the line on which they lie leads the next by this much.
LEAST_MISFIT, LEAST_INVERSION, LEAST_LEAD = 0.03, 5.0, 1.3
_FIRST_ROWS, _MOST_ROWS = 64, 20_000


def doubt_examples(examples: Examples) -> None:
    n_classes, n_rows = len(examples.labels.positions), int(np.count_nonzero(examples.sources >= 0))
    if n_rows > 10 and 2 * n_classes > n_rows:
        warn(
            DataWarning(
                f"{option('y')} has {n_classes} classes in only {n_rows} rows. Is it a measurement or an identifier? "
                "Merge neighbouring classes, or check that it is the right column."
            )
        )
    if counters := [j for j in _could_be_counters(examples) if _counts_rows_by_class(examples, j)]:
        warn(
            DataWarning(
                f"{listed(examples.features.schema.shown_names()[counters])} looks like a row number, and predicts the "
                "class, as happens when a file is sorted by class. That will not hold for new rows. "
                f"{advice('Drop it from X', 'Leave it out with --drop')} unless it is a real feature."
            )
        )


def _could_be_counters(examples: Examples) -> list[int]:
    """The columns whose first rows hold distinct whole numbers that lie close enough together."""
    features = examples.features
    head = to_host(features.matrix[: min(_FIRST_ROWS, max(8, (1 << 16) // features.schema.n_features))])
    head = np.sort(np.asarray(dense(head), np.float64), axis=0)
    with np.errstate(invalid="ignore", over="ignore"):
        steps = np.diff(head, axis=0)
        fits = ((steps >= 1) & (steps % 1 == 0)).all(axis=0) & (head[-1] - head[0] < SPARSEST_COUNTER * len(features))
    return [j for j in np.flatnonzero(fits).tolist() if j not in features.schema.kinds]


def _counts_rows_by_class(examples: Examples, feature: int) -> bool:
    column, classes = examples.features.column(feature), examples.rows.classes
    steps, sizes = np.diff(np.sort(column)), np.bincount(classes)
    if len(column) <= len(sizes) or not ((steps >= 1).all() and np.median(steps) <= SPARSEST_COUNTER / 2):
        return False
    column = column - column.mean()
    between = (np.bincount(classes, column) ** 2 / sizes).sum()
    ratio = between / (len(sizes) - 1) / max(column @ column - between, 1e-9) * (len(column) - len(sizes))
    return bool(fdtrc(len(sizes) - 1, len(column) - len(sizes), ratio) < BEYOND_DOUBT)


def doubt_order(fitted: FittedForest) -> None:
    """Warn if the classes that the forest confuses lie clearly on one line, but in another order than was given."""
    labels = fitted.predictor.labels
    if len(labels.positions) > 2 and (order := order_in_predictions(fitted)) is not None:
        warn(
            DataWarning(
                f"The out-of-bag predictions contradict the class order {listed(labels.observed, 20)}. The order "
                f"{listed(labels.observed[order], 20)} fits the data, or its reverse. Check {option('class_order')}. "
                + advice(
                    "scikit-learn's voting, stacking and bagging recode labels alphabetically: with those, use "
                    "integer labels that rise with the class."
                )
            )
        )


def order_in_predictions(fitted: FittedForest) -> np.ndarray | None:
    """The first axis of a correspondence analysis of classes and probabilities, if it is clear and not the given."""
    assert fitted.rows is not None
    every, sorting = 1 + fitted.n_rows // _MOST_ROWS, fitted.predictor.labels.sorting
    probabilities, true = fitted.rows.probabilities[::every], fitted.rows.classes[::every]
    seen, n_classes = ~np.isnan(probabilities[:, 0]), len(sorting)
    probabilities, true = probabilities[seen][:, np.argsort(sorting)], sorting[true[seen]]
    sizes = np.bincount(true, minlength=n_classes)
    if np.count_nonzero(sizes) < 3:
        return None
    joint = np.column_stack([np.bincount(true, column, n_classes) for column in probabilities.T])
    shares = sizes / len(true)
    expected = np.outer(shares, probabilities.mean(axis=0))
    _, strengths, right = np.linalg.svd((joint / len(true) - expected) / np.sqrt(expected + 1e-12))
    along = probabilities @ (right[0] / np.sqrt(probabilities.mean(axis=0) + 1e-12))
    places = np.bincount(true, along, n_classes) / np.maximum(sizes, 1)
    # Out of bag, a row's own class lacks it, which tells on a class of few rows.
    errors = np.sqrt(((along - places[true]) ** 2).mean() / np.maximum(sizes - 2, 1e-9))
    places = places - shares @ places
    places = places * np.sign(shares @ (places * np.arange(n_classes)) or 1)
    misfit = (
        shares @ (places - isotonic_regression(places, weights=shares + 1e-12).x) ** 2 / (shares @ places**2 + 1e-300)
    )
    inversion = np.triu((places[:, None] - places) / np.hypot(errors[:, None], errors + 1e-12)).max()
    first, second = strengths[:2] / (1 - strengths[:2] + 0.01)
    return (
        np.argsort(places)
        if misfit > LEAST_MISFIT and inversion > LEAST_INVERSION and first > LEAST_LEAD * second
        else None
    )
