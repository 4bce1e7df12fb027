"""How the predictions compare with the true classes, out of bag or on given rows."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from gpuforest.analysis.estimates import wilson
from gpuforest.common.arrays import to_host
from gpuforest.common.errors import InputError, listed
from gpuforest.estimators.base import Model
from gpuforest.inputs.labels import as_vector, place_in
from gpuforest.inputs.rows import row_weights
from gpuforest.inputs.tables import as_table
from gpuforest.model.performance import POOLED, count_confusion, reliability_curves
from gpuforest.model.records import FittedForest
from gpuforest.plot.canvas import BLUE, GREY, MARKERS, NotApplicableError, class_colours, class_key, fit_of, open_axes
from gpuforest.plot.text import name_ticks

_MOST_COUNTED = 12  # classes whose counts still fit into the cells
_Z = 1.96


def confusion(model: Model, X: Any = None, y: Any = None, *, sample_weight: Any = None, ax: Axes | None = None) -> Axes:
    """The confusion matrix on X and y, or out of bag. A cell's shade is its share of the true class.

    Weights are scaled to sum to the number of rows.
    """
    fitted = fit_of(model)
    if _is_out_of_bag(fitted, X, y):
        figures, classes, rows = fitted.out_of_bag, fitted.predictor.labels.observed, "rows out of bag"
        counts, weighted = figures.confusion, figures.weighted_confusion
    else:
        (true, order, weights), rows = read_truth(fitted, X, y, sample_weight), "rows given"
        chosen = place_in(order, as_vector(model.predict(to_host(X)))[0])
        used = np.union1d(np.union1d(true, chosen), place_in(order, fitted.predictor.labels.observed))
        counts, weighted = (
            count_confusion(true, chosen, each, len(order))[np.ix_(used, used)] for each in (None, weights)
        )
        classes, weighted = order[used], None if sample_weight is None else weighted
    ax = open_axes(ax, f"Confusion matrix, {counts.sum():,} {rows}" + ", weighted" * (weighted is not None))
    cells = counts if weighted is None else weighted * (counts.sum() / weighted.sum())
    shares = cells / np.maximum(cells.sum(axis=1, keepdims=True), 1e-300)
    image = ax.imshow(shares, cmap="Blues", vmin=0, vmax=shares.max(), aspect="auto", interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, label="Share of the true class")
    if len(cells) <= _MOST_COUNTED:
        size = np.clip(300 / (len(cells) * len(f"{cells.max():.0f}")), 5, 10)
        for (row, column), count in np.ndenumerate(cells):
            colour = "white" if shares[row, column] > 0.6 * shares.max() else "black"
            ax.text(column, row, f"{count:.0f}", ha="center", va="center", color=colour, fontsize=size)
    for axis in (ax.xaxis, ax.yaxis):
        name_ticks(axis, classes, most=_MOST_COUNTED)
    ax.set(xlabel="Predicted class", ylabel="True class")
    return ax


def calibration(
    model: Model, X: Any = None, y: Any = None, *, sample_weight: Any = None, ax: Axes | None = None
) -> Axes:
    """How often a class occurs against its predicted probability, on X and y, or out of bag, with 95% bands.

    Each class has a curve. With two classes only the higher has one, and more than seven share one.
    """
    fitted = fit_of(model)
    labels, figures = fitted.predictor.labels, fitted.out_of_bag
    if _is_out_of_bag(fitted, X, y):
        points = figures.reliability
        rows = f"{figures.confusion.sum():,} rows out of bag"
        is_weighted = figures.weighted_confusion is not None
    else:
        true, order, weights = read_truth(fitted, X, y, sample_weight)
        chances, counted = model.predict_proba(to_host(X))[:, np.argsort(labels.sorting)], weights > 0
        points = reliability_curves(chances[counted], place_in(labels.observed, order)[true][counted], weights[counted])
        rows, is_weighted = f"{len(true):,} rows given", sample_weight is not None
    ax, colours = open_axes(ax, f"Calibration, {rows}" + ", weighted" * is_weighted), class_colours(fitted)
    for k, curve in points.groupby("class"):
        colour, marker = (BLUE, "o") if k == POOLED or len(colours) == 2 else (colours[k], MARKERS[k])
        ax.plot(curve["predicted"], curve["observed"], color=colour, marker=marker, markersize=5)
        band = wilson(curve["observed"], _Z**2 / curve["rows"])
        ax.fill_between(curve["predicted"], *band, color=colour, alpha=0.15, linewidth=0)
    if (shown := points["class"].unique())[0] == POOLED:
        ax.legend(ax.lines[-1:], [f"All {len(colours)} classes together"], loc="upper left", frameon=False)
    else:
        class_key(ax, ax.lines[-len(shown) :], labels.observed[shown], colours)
    top = min(1.0, 1.1 * points[["predicted", "observed"]].max(axis=None)) or 1.0
    ax.plot([0, top], [0, top], color=GREY, linestyle=":", zorder=1)
    limits = (-0.02 * top, 1.02 * top)
    ax.set(xlabel="Predicted probability", ylabel="Observed frequency", xlim=limits, ylim=limits)
    return ax


def _is_out_of_bag(fitted: FittedForest, X: Any, y: Any) -> bool:
    """Whether no rows were given. If so, the out-of-bag predictions must be fit to show."""
    if (X is None) != (y is None):
        raise InputError("Pass both X and y, or neither to use the out-of-bag predictions.")
    if X is not None:
        return False
    if fitted.is_optimistic:
        raise NotApplicableError(
            "The co-data weights saw every training row, so the guided forest's out-of-bag predictions look better "
            "than they are. Pass held-out X and y, or cross-validate with gpuforest.evaluate."
        )
    if not fitted.out_of_bag.confusion.any():
        raise NotApplicableError("No row was ever out of bag. Grow more trees, or pass held-out X and y.")
    return True


def read_truth(fitted: FittedForest, X: Any, y: Any, sample_weight: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each label's place in an order that also holds those the training rows lacked; that order; and the weights."""
    values, order = as_vector(y)[0], fitted.predictor.labels.order
    if (n_rows := as_table(X).shape[0]) != len(values):
        raise InputError(f"X has {n_rows:,} rows, but y has {len(values):,}. Pass one label per row.")
    if len(unknown := pd.unique(values[place_in(order, values) < 0])):
        is_number, is_sorted = order.dtype.kind in "iuf", (order[:-1] < order[1:]).all()
        if not (is_number == (values.dtype.kind in "iuf") and is_sorted and (is_number or not fitted.ordinal)):
            raise InputError(
                f"y holds {listed(unknown)}, but the model's classes are {listed(order)}. "
                "Use the same labels as in training, or list all of them in class_order and fit again."
            )
        order = np.union1d(order, unknown)
    return place_in(order, values), order, row_weights(sample_weight, len(values))
