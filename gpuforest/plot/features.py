"""Which features matter, and how."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from scipy import sparse

from gpuforest.backends import open_device
from gpuforest.common.arrays import to_host
from gpuforest.estimators.parameters import whole
from gpuforest.inputs import listed
from gpuforest.inputs.columns import DATE, TEXT
from gpuforest.inputs.features import Features, read_features
from gpuforest.model.summary import feature_names, feature_table, forest_of
from gpuforest.plot.canvas import (
    GREY,
    MARKERS,
    PALETTE,
    NotApplicableError,
    class_colours,
    class_key,
    draw_rows,
    name_rows,
    open_axes,
)
from gpuforest.plot.text import MOST_TICKS, name_axis

_N_POINTS = 30
_MOST_LEVELS = 20
_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 300, 10, 1 << 22
_ERRORS = {"rps": "RPS", "brier": "Brier score", "accuracy": "error rate"}


def importances(model: Any, *, top: int = 15, ax: Axes | None = None) -> Axes:
    """The `top` features' permutation importances, with one standard error to either side.

    A forest that was fitted with `importance=None` shows its split counts instead.
    """
    if not whole(1).accepts(top):
        raise ValueError(f"top must be a whole number of at least 1, not {top!r}.")
    forest, is_own_figure = forest_of(model), ax is None
    table = feature_table(forest).head(top)
    extent = f", top {len(table):,} of {forest.n_features_in_:,}" if len(table) < forest.n_features_in_ else ""
    if "importance" in table:
        warning = "\nOptimistic: the co-data weights saw every row" if forest.oob_is_optimistic_ else ""
        ax = open_axes(ax, f"Importance{extent}{warning}")
        draw_rows(ax, table.index, table["importance"], xerr=table["std_error"], ecolor=GREY)
        ax.set_xlabel(f"Rise in {_ERRORS[forest.importance]} when shuffled\n± 1 standard error")
    else:
        ax = open_axes(ax, f"Splits{extent}")
        draw_rows(ax, table.index, table["splits"])
        ax.set_xlabel("Splits on the feature\n(importance was not measured)")
    if is_own_figure and len(table) > MOST_TICKS:
        figure: Any = ax.figure
        figure.set_figheight(figure.get_figheight() * len(table) / MOST_TICKS)
    return ax


def probabilities_along(model: Any, X: Any, feature: str | int, *, ax: Axes | None = None) -> Axes:
    """The mean class probabilities of X's rows as one feature is set to each of its values: partial dependence.

    `feature` is a column's name or position. It may hold numbers, dates or text.
    """
    forest = forest_of(model)
    schema, classes = forest.predictor_.encoder.schema, forest.predictor_.labels.observed
    column, name = _find(forest, feature)
    features = read_features(to_host(X), schema, type(model).__name__)
    values, kind = features.block(range(column, column + 1))[0], schema.kinds.get(column)
    values = values[np.isfinite(values)]
    if kind == TEXT:
        levels = np.array(features.levels[column].names, dtype=object)
        is_known = ~np.isnan(forest.predictor_.encoder.rankings[column].ranks_of(levels))
        values = values[is_known[values.astype(np.intp)]]
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) < 2:
        raise NotApplicableError(
            f"In these rows {name!r} has fewer than two values that the model can use. Pass rows in which it varies."
        )
    title = "Mean class probabilities"
    if kind == TEXT:
        grid = np.sort(distinct[np.argsort(-counts, kind="stable")[:_MOST_LEVELS]])
        if len(grid) < len(distinct):
            title += f"\nThe {len(grid)} commonest of {len(distinct):,} levels"
    else:
        grid = distinct if len(distinct) <= _N_POINTS else _span(values)
    means = _mean_probabilities(forest, features, column, grid)
    ax = open_axes(ax, title)
    if kind == TEXT:
        handles = _draw_levels(ax, levels[grid.astype(np.intp)], means)
    else:
        handles = _draw_curves(ax, (grid * 1e6).astype("datetime64[us]") if kind == DATE else grid, means)
    name_axis(ax.yaxis if kind == TEXT else ax.xaxis, name)
    class_key(ax, handles, classes)
    return ax


def _find(forest: Any, feature: Any) -> tuple[int, str]:
    """The feature's position and name. A name wins, as columns can be named by numbers."""
    names = feature_names(forest)
    if len(named := np.flatnonzero(names == str(feature))):
        return int(named[0]), str(feature)
    if whole(0).accepts(feature) and feature < len(names):
        return int(feature), names[feature]
    raise ValueError(
        f"The model has no feature {feature!r}. Give a position below {len(names):,}, or one of {listed(names)}."
    )


def _span(values: np.ndarray) -> np.ndarray:
    """Even steps over the values, less the outliers that would squeeze the rest into a corner."""
    low, high = np.quantile(values, [0.01, 0.99])
    return np.linspace(*((low, high) if low < high else (values.min(), values.max())), _N_POINTS)


def _mean_probabilities(forest: Any, features: Features, column: int, grid: np.ndarray) -> np.ndarray:
    """(grid, classes), over a fixed sample of the rows."""
    n_rows = min(len(features), int(np.clip(_MOST_CELLS // forest.n_features_in_, _FEWEST_ROWS, _MOST_ROWS)))
    matrix = features.take(np.sort(np.random.default_rng(0).choice(len(features), n_rows, replace=False))).matrix
    sample = replace(features, matrix=np.array(matrix.toarray() if sparse.issparse(matrix) else matrix, np.float64))
    predictor, device, means = forest.predictor_, open_device("cpu", forest.n_jobs), []
    for value in grid:
        sample.matrix[:, column] = value
        means.append(predictor.probabilities(predictor.evidence(sample, device)).mean(axis=0))
    return np.array(means)


def _draw_levels(ax: Axes, levels: Any, means: np.ndarray) -> list[Any]:
    starts, colours = np.cumsum(means, axis=1) - means, class_colours(means.shape[1])
    bars = [ax.barh(range(len(levels)), means[:, k], left=starts[:, k], color=c) for k, c in enumerate(colours)]
    name_rows(ax, levels)
    ax.set(xlabel="Probability, stacked", xlim=(0, 1))
    return bars


def _draw_curves(ax: Axes, grid: np.ndarray, means: np.ndarray) -> list[Any]:
    handles: list[Any]
    if means.shape[1] > len(PALETTE):
        handles = ax.stackplot(grid, means.T, colors=class_colours(means.shape[1]))
        for band in handles:
            band.set(edgecolor="face", linewidth=0.4)  # closes the pale seams between bands
        ax.set(ylabel="Probability, stacked", xlim=(grid[0], grid[-1]), ylim=(0, 1))
    else:
        every = -(-len(grid) // 10)
        handles = [
            ax.plot(grid, curve, color=PALETTE[k], marker=MARKERS[k], markersize=5, markevery=every)[0]
            for k, curve in enumerate(means.T)
        ]
        ax.set(ylabel="Probability", ylim=(0, 1.08 * means.max()))
    if grid.dtype.kind == "M":
        locator = dates.AutoDateLocator(minticks=3, maxticks=7)
        ax.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator))
    else:
        ax.locator_params(axis="x", nbins=6)
    return handles
