"""The results of `compare`, `assess_features`, `effects` and the selectors."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from gpuforest.analysis.selection import StableFeatureSelector, TopFeatureSelector
from gpuforest.common.errors import InputError, listed
from gpuforest.common.rules import check_value, whole
from gpuforest.plot.canvas import BLUE, GREY, RED, SKY, class_key, draw_rows, name_rows, open_axes, ordered_colours


def comparison(table: pd.DataFrame, metric: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Each model's value of one metric, by default the first, with its 95% interval."""
    _require(table, "compare", "value", index="model")
    metrics = table.index.unique("metric")
    if (metric := metrics[0] if metric is None else metric) not in metrics:
        raise InputError(f"There is no metric {metric!r}. Choose from {listed(metrics)}.")
    rows, ax = table.xs(metric, level="metric"), open_axes(ax, "Cross-validated on the same folds")
    _draw_intervals(ax, np.arange(len(rows)), rows, "value", BLUE)
    name_rows(ax, rows.index.tolist())
    ax.set_xlabel(f"{metric.replace('_', ' ')}, with its 95% interval")
    return ax


def assessment(table: pd.DataFrame, *, top: int = 15, ax: Axes | None = None) -> Axes:
    """The leading features' importances with 95% intervals. Those with an adjusted p-value under 0.05 stand out."""
    _require(table, "assess_features", "adjusted_p_value")
    check_value("top", top, [whole(1)])
    rows = table.head(top)
    ax = open_axes(ax, "Held-out importance" + f", top {top:,} of {len(table):,}" * (len(table) > top))
    is_clear = (rows["adjusted_p_value"] < 0.05).to_numpy()
    for own, colour, name in ((is_clear, BLUE, "Adjusted p < 0.05"), (~is_clear, "#999999", "Others")):
        if own.any():
            _draw_intervals(ax, np.flatnonzero(own), rows[own], "importance", colour).set_label(name)
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.legend(frameon=False, loc="lower right")
    name_rows(ax, rows.index.tolist())
    ax.set_xlabel("Rise in error when shuffled, with its 95% interval")
    return ax


def effects(table: pd.DataFrame, *, top: int = 6, ax: Axes | None = None) -> Axes:
    """The clearest effects on each class's probability, with 95% intervals.

    A number's is for a change of one standard deviation, so that features in different units can share an axis.
    """
    _require(table, "effects", "effect")
    check_value("top", top, [whole(1)])
    clarity = (
        (table["effect"].abs() / (table["high"] - table["low"] + 1e-300))
        .groupby([table["feature"], table["change"]], sort=False)
        .max()
    )
    changes, classes = clarity.nlargest(top).index, table["class"].unique()
    scaled = table.assign(**{name: table[name] * table["scale"] for name in ("effect", "low", "high")})
    ax, colours, handles = open_axes(ax, "Average effects"), ordered_colours(len(classes)), []
    for k, label in enumerate(classes):
        rows = scaled[scaled["class"] == label].set_index(["feature", "change"]).reindex(changes)
        handles.append(
            _draw_intervals(
                ax, np.arange(len(rows)) + 0.7 * ((k + 0.5) / len(classes) - 0.5), rows, "effect", colours[k]
            )
        )
    ax.axvline(0, color=GREY, linewidth=0.8)
    names = [
        f"{name}: "
        + (f"+{scale:.3g}" + " days" * (change == "per day") if change in ("per unit", "per day") else change)
        for (name, change), scale in rows["scale"].items()
    ]
    name_rows(ax, names, width=30)
    class_key(ax, handles, classes, colours)
    ax.set_xlabel("Change in probability, with its 95% interval")
    return ax


def selection(selector: Any, *, top: int = 20, ax: Axes | None = None) -> Axes:
    """What the leading features were ranked by, with those that are kept marked."""
    if not isinstance(selector, StableFeatureSelector | TopFeatureSelector):
        raise InputError(f"Expected one of gpuforest's selectors, not a {type(selector).__name__}.")
    check_value("top", top, [whole(1)])
    table = selector.table()
    rows, ax = table.head(top), open_axes(ax, f"{table['kept'].sum():,} of {len(table):,} features kept")
    draw_rows(ax, rows.index, rows.iloc[:, 0], color=np.where(rows["kept"], BLUE, SKY))
    ax.set_xlabel(rows.columns[0].capitalize())
    if isinstance(selector, StableFeatureSelector):
        ax.axvline(selector.threshold, color=RED, linestyle="--")
        ax.set(xlabel="Share of the half-samples that name the feature", xlim=(0, 1))
    return ax


def _require(table: Any, source: str, column: str, index: str | None = None) -> None:
    if not (isinstance(table, pd.DataFrame) and column in table and index in (None, *table.index.names)):
        raise InputError(f"Expected the table that {source} returns.")


def _draw_intervals(ax: Axes, places: np.ndarray, rows: pd.DataFrame, column: str, colour: Any) -> Any:
    ax.hlines(places, rows["low"], rows["high"], color=colour, linewidth=1.5)
    return ax.plot(rows[column], places, "o", color=colour, markersize=4)[0]
