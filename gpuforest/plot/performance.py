"""How the predictions compare with the true classes, out of bag or on given rows."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from gpuforest.common.arrays import to_host
from gpuforest.inputs import listed
from gpuforest.inputs.labels import as_vector, place_in
from gpuforest.metrics import confusion_matrix
from gpuforest.model.summary import forest_of
from gpuforest.plot.canvas import BLUE, GREY, MARKERS, PALETTE, NotApplicableError, class_key, open_axes
from gpuforest.plot.text import name_ticks

_MOST_COUNTED = 12  # classes whose counts still fit into the cells
_N_BINS = 10
_FEWEST_IN_BIN = 15


def confusion(model: Any, X: Any = None, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """The confusion matrix on X and y, or out of bag. A cell's shade is its share of the true class."""
    forest = forest_of(model)
    if _is_out_of_bag(forest, X, y):
        table, rows = forest.oob_confusion_, "rows out of bag"
    else:
        table, rows = _confusion_on(forest, X, y), "rows given"
    counts = table.to_numpy()
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    ax = open_axes(ax, f"Confusion matrix, {counts.sum():,} {rows}")
    image = ax.imshow(shares, cmap="Blues", vmin=0, vmax=shares.max(), aspect="auto", interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, label="Share of the true class")
    if len(counts) <= _MOST_COUNTED:
        size = np.clip(300 / (len(counts) * len(str(counts.max()))), 5, 10)
        for (row, column), count in np.ndenumerate(counts):
            colour = "white" if shares[row, column] > 0.6 * shares.max() else "black"
            ax.text(column, row, str(count), ha="center", va="center", color=colour, fontsize=size)
    for axis in (ax.xaxis, ax.yaxis):
        name_ticks(axis, table.index, most=_MOST_COUNTED)
    ax.set(xlabel="Predicted class", ylabel="True class")
    return ax


def calibration(model: Any, X: Any = None, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """How often a class occurs against its predicted probability, on X and y, or out of bag.

    Each class has a curve. With two classes only the higher has one, and more than seven share one.
    """
    forest = forest_of(model)
    if _is_out_of_bag(forest, X, y):
        seen = ~np.isnan(forest.oob_proba_[:, 0])
        probabilities, true, rows = forest.oob_proba_[seen], forest.oob_classes_[seen], "out of bag"
    else:
        values = _read_truth(forest, y)[0]
        probabilities, true, rows = forest.predict_proba(to_host(X)), place_in(forest.classes_, values), "given"
        if len(true) != len(probabilities):
            raise ValueError(f"X has {len(probabilities):,} rows, but y has {len(true):,}. Pass one label per row.")
    classes = forest.predictor_.labels.observed
    columns = place_in(forest.classes_, classes)
    ax = open_axes(ax, f"Calibration, {len(true):,} rows {rows}")
    fewest = max(_FEWEST_IN_BIN, np.sqrt(2 * len(true)))  # more rows buy steadier points as well as more of them
    if len(classes) > len(PALETTE):
        curve = _reliability(probabilities.ravel(), (true[:, None] == np.arange(len(classes))).ravel(), fewest)
        ax.plot(*curve, color=BLUE, marker="o", label=f"All {len(classes)} classes together")
        ax.legend(loc="upper left", frameon=False)
    else:
        shown = range(len(classes) == 2, len(classes))  # of two, each curve mirrors the other
        for k in shown:
            curve = _reliability(probabilities[:, columns[k]], true == columns[k], fewest)
            ax.plot(*curve, color=PALETTE[k], marker=MARKERS[k], markersize=5)
        class_key(ax, ax.lines[-len(shown) :], classes[shown])
    top = min(1.0, 1.1 * max(ax.dataLim.max)) or 1.0
    ax.plot([0, top], [0, top], color=GREY, linestyle=":", zorder=1)
    limits = (-0.02 * top, 1.02 * top)
    ax.set(xlabel="Predicted probability", ylabel="Observed frequency", xlim=limits, ylim=limits)
    return ax


def _is_out_of_bag(forest: Any, X: Any, y: Any) -> bool:
    """Whether no rows were given. If so, the out-of-bag predictions must be fit to show."""
    if (X is None) != (y is None):
        raise ValueError("Pass both X and y, or neither to use the out-of-bag predictions.")
    if X is not None:
        return False
    if forest.oob_is_optimistic_:
        raise NotApplicableError(
            "The co-data weights saw every training row, so the guided forest's out-of-bag predictions look better "
            "than they are. Pass held-out X and y, or cross-validate with gpuforest.evaluate."
        )
    if np.isnan(forest.oob_proba_[:, 0]).all():
        raise NotApplicableError("No row was ever out of bag. Grow more trees, or pass held-out X and y.")
    return True


def _read_truth(forest: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
    """The labels, and an order that also holds those the training rows lacked."""
    values, order = as_vector(y)[0], forest.predictor_.labels.order
    unknown = pd.unique(values[place_in(order, values) < 0])
    if not len(unknown):
        return values, order
    is_number, is_sorted = order.dtype.kind in "iuf", (order[:-1] < order[1:]).all()
    if is_number == (values.dtype.kind in "iuf") and is_sorted and (is_number or not forest._is_ordinal):
        return values, np.union1d(order, unknown)
    raise ValueError(
        f"y holds {listed(unknown)}, but the model's classes are {listed(order)}. "
        "Use the same labels as in training, or list all of them in class_order and fit again."
    )


def _confusion_on(forest: Any, X: Any, y: Any) -> pd.DataFrame:
    values, order = _read_truth(forest, y)
    table = confusion_matrix(values, forest.predict(to_host(X)), class_order=order)
    used = (place_in(forest.classes_, order) >= 0) | table.to_numpy().any(axis=1)
    return table.iloc[used, used]


def _reliability(chances: np.ndarray, happened: np.ndarray, fewest: float) -> tuple[np.ndarray, np.ndarray]:
    """The mean chance and the frequency in even bins, of which thin ones join a neighbour."""
    bins = np.digitize(chances, np.linspace(0, chances.max(), _N_BINS + 1)[1:-1])
    sizes = np.bincount(bins)
    joined, number, filled, left = np.empty(len(sizes), np.intp), 0, 0, len(chances)
    for index, size in enumerate(sizes.tolist()):
        if min(filled, left) >= fewest:
            number, filled = number + 1, 0
        joined[index], filled, left = number, filled + size, left - size
    bins = joined[bins]
    sizes = np.bincount(bins)
    return np.bincount(bins, chances) / sizes, np.bincount(bins, happened) / sizes
