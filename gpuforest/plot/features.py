"""Which features matter, and how."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.axes import Axes

from gpuforest.common.arrays import to_host
from gpuforest.common.rules import check_value, whole
from gpuforest.estimators.base import Model
from gpuforest.inputs.features import read_features
from gpuforest.inputs.kinds import DATE, TEXT
from gpuforest.inputs.rows import row_weights
from gpuforest.inputs.tables import as_table, take_rows
from gpuforest.model.summary import feature_table
from gpuforest.plot.canvas import (
    MARKERS,
    PALETTE,
    NotApplicableError,
    class_colours,
    class_key,
    draw_rows,
    fit_of,
    name_rows,
    open_axes,
)
from gpuforest.plot.text import MOST_TICKS, name_axis

_N_POINTS = 30
_MOST_LEVELS = 20
_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 300, 10, 1 << 22
_ERRORS = {"rps": "RPS", "brier": "Brier score", "accuracy": "error rate"}


def importances(model: Model, *, top: int = 15, ax: Axes | None = None) -> Axes:
    """The `top` features' permutation importances. For intervals, see `assessment`.

    A forest that was fitted with `importance=None` shows its split counts instead.
    """
    check_value("top", top, [whole(1)])
    fitted, is_own_figure = fit_of(model), ax is None
    table, n_features = feature_table(fitted).head(top), len(fitted.split_counts)
    extent = f", top {len(table):,} of {n_features:,}" if len(table) < n_features else ""
    if fitted.importance:
        warning = "\nOptimistic: the co-data weights saw every row" if fitted.is_optimistic else ""
        ax = open_axes(ax, f"Importance{extent}{warning}")
        ax.set_xlabel(f"Rise in a tree's {_ERRORS[fitted.importance.error]} when shuffled")
    else:
        ax = open_axes(ax, f"Splits{extent}")
        ax.set_xlabel("Splits on the feature\n(importance was not measured)")
    draw_rows(ax, table.index, table.iloc[:, 0])
    if is_own_figure and len(table) > MOST_TICKS:
        figure: Any = ax.figure
        figure.set_figheight(figure.get_figheight() * len(table) / MOST_TICKS)
    return ax


def probabilities_along(
    model: Model, X: Any, feature: str | int, *, sample_weight: Any = None, ax: Axes | None = None
) -> Axes:
    """The mean class probabilities of X's rows as one feature is set to each of its values: partial dependence.

    `feature` is a column's name or position. It may hold numbers, dates or text.
    """
    fitted, table = fit_of(model), as_table(to_host(X))
    encoder, colours = fitted.predictor.encoder, class_colours(fitted)
    (column,) = encoder.schema.as_shown().places_of([feature], "feature").tolist()
    features, name = read_features(table, encoder.schema, type(model).__name__), encoder.schema.shown_names()[column]
    values, kind = features.column(column), encoder.schema.kinds.get(column)
    values = values[np.isfinite(values)]
    if kind == TEXT:
        levels = np.array(features.levels[column].names, dtype=object)
        is_known = ~np.isnan(encoder.rankings[column].ranks_of(levels.tolist()))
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
    grid = (
        levels[grid.astype(np.intp)]
        if kind == TEXT
        else pd.to_datetime(grid, unit="s").to_numpy()
        if kind == DATE
        else grid
    )
    means = _mean_probabilities(model, table, row_weights(sample_weight, len(features)), column, grid)
    ax = open_axes(ax, title)
    handles = (_draw_levels if kind == TEXT else _draw_curves)(ax, grid, means, colours)
    name_axis(ax.yaxis if kind == TEXT else ax.xaxis, name)
    class_key(ax, handles, fitted.predictor.labels.observed, colours)
    return ax


def _span(values: np.ndarray) -> np.ndarray:
    """Even steps over the values, less the outliers that would squeeze the rest into a corner."""
    low, high = np.quantile(values, [0.01, 0.99])
    return np.linspace(*((low, high) if low < high else (values.min(), values.max())), _N_POINTS)


def _mean_probabilities(model: Model, table: Any, weights: np.ndarray, column: int, grid: np.ndarray) -> np.ndarray:
    """(grid, classes), over a fixed sample of the rows."""
    fitted, counted = fit_of(model), np.flatnonzero(weights)
    n_rows = min(len(counted), int(np.clip(_MOST_CELLS // len(fitted.split_counts), _FEWEST_ROWS, _MOST_ROWS)))
    rows = np.sort(np.random.default_rng(0).choice(counted, n_rows, replace=False))
    found = model.vary(take_rows(table, rows)).with_values(column, list(grid[:, None].repeat(n_rows, axis=1)))
    return np.average(found, axis=1, weights=weights[rows])[:, np.argsort(fitted.predictor.labels.sorting)]


def _draw_levels(ax: Axes, levels: np.ndarray, means: np.ndarray, colours: list[Any]) -> list[Any]:
    starts = np.cumsum(means, axis=1) - means
    bars = [ax.barh(range(len(levels)), means[:, k], left=starts[:, k], color=c) for k, c in enumerate(colours)]
    name_rows(ax, levels.tolist())
    ax.set(xlabel="Probability, stacked", xlim=(0, 1))
    return bars


def _draw_curves(ax: Axes, grid: np.ndarray, means: np.ndarray, colours: list[Any]) -> list[Any]:
    handles: list[Any]
    if means.shape[1] > len(PALETTE):
        handles = ax.stackplot(grid, means.T, colors=colours)
        for band in handles:
            band.set(edgecolor="face", linewidth=0.4)  # closes the pale seams between bands
        ax.set(ylabel="Probability, stacked", xlim=(grid[0], grid[-1]), ylim=(0, 1))
    else:
        every = -(-len(grid) // 10)
        handles = [
            ax.plot(grid, curve, color=colours[k], marker=MARKERS[k], markersize=5, markevery=every)[0]
            for k, curve in enumerate(means.T)
        ]
        ax.set(ylabel="Probability", ylim=(0, 1.08 * means.max()))
    if grid.dtype.kind == "M":
        locator = dates.AutoDateLocator(minticks=3, maxticks=7)
        ax.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator))
    else:
        ax.locator_params(axis="x", nbins=6)
    return handles
