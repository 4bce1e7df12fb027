"""Shapley values: of one row, and of many."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from gpuforest.common.errors import InputError, listed
from gpuforest.common.rules import check_value, whole
from gpuforest.inputs.labels import place_in
from gpuforest.model.explanation import Explanation
from gpuforest.plot.canvas import BLUE, GREY, RED, name_rows, open_axes
from gpuforest.plot.text import literal

_MOST_DOTS = 400


def waterfall(
    explanation: Explanation, row: int = 0, *, top: int = 10, label: Any = None, ax: Axes | None = None
) -> Axes:
    """How one row's features lead from the base value to its score. `label` picks one of unordered classes."""
    values, base, meaning = _of_one_score(explanation, label, top)
    check_value("row", row, [whole(0, len(values) - 1)])
    order = np.argsort(-np.abs(values[row]), kind="stable")
    leading, others = order[:top], order[top:]
    names = [f"{explanation.feature_names[j]} = {_written(explanation.data.iloc[row, j])}" for j in leading]
    names, steps = names + [f"{len(others):,} others"] * bool(len(others)), values[row, leading]
    steps = np.append(steps, values[row, others].sum())[: len(names)]
    ends = base + np.cumsum(steps[::-1])[::-1]
    ax = open_axes(ax, f"Row {row}: from {base:.3g} on average to {ends[0]:.3g}")
    bars = ax.barh(range(len(steps)), steps, left=ends - steps, color=np.where(steps > 0, RED, BLUE))
    ax.bar_label(bars, [f"{step:+.2g}" for step in steps], padding=2, fontsize="small")
    ax.axvline(base, color=GREY, linewidth=0.8, zorder=0)
    ax.use_sticky_edges = False
    ax.margins(x=0.2)
    name_rows(ax, names, width=30)
    ax.set_xlabel(meaning, **literal(meaning))
    return ax


def explanation_summary(explanation: Explanation, *, top: int = 12, label: Any = None, ax: Axes | None = None) -> Axes:
    """A dot for each row and leading feature, coloured by the rank of its value. Text and missing values are grey."""
    values, _, meaning = _of_one_score(explanation, label, top)
    leading, rng = np.argsort(-np.abs(values).mean(axis=0), kind="stable")[:top], np.random.default_rng(0)
    rows = rng.permutation(len(values))[:_MOST_DOTS]
    ax = open_axes(ax, f"Shapley values of {len(rows):,} rows")
    for place, j in enumerate(leading):
        column = explanation.data.iloc[rows, j]
        ranks = (
            (column.rank().to_numpy() - 0.5) / max(column.count(), 1)
            if column.dtype.kind in "fM"
            else np.full(len(rows), np.nan)
        )
        heights, is_grey = place + rng.uniform(-0.28, 0.28, len(rows)), np.isnan(ranks)
        ax.scatter(values[rows[is_grey], j], heights[is_grey], s=7, color="#999999", linewidths=0)
        dots = ax.scatter(
            values[rows[~is_grey], j],
            heights[~is_grey],
            s=7,
            c=ranks[~is_grey],
            cmap="plasma",
            vmin=0,
            vmax=1.1,
            linewidths=0,
        )
    bar = ax.figure.colorbar(dots, ax=ax, label="The feature's value", ticks=[0, 1], boundaries=np.linspace(0, 1, 50))
    bar.set_ticklabels(["low", "high"])
    ax.axvline(0, color=GREY, linewidth=0.8, zorder=0)
    name_rows(ax, explanation.feature_names[leading].tolist())
    ax.set_xlabel(f"Change in {meaning[0].lower()}{meaning[1:]}", **literal(meaning))
    return ax


def _of_one_score(explanation: Explanation, label: Any, top: int) -> tuple[np.ndarray, float, str]:
    if not isinstance(explanation, Explanation):
        raise InputError(f"Expected what model.explain(X) returns, not a {type(explanation).__name__}.")
    check_value("top", top, [whole(1)])
    if explanation.classes is None:
        return explanation.values, explanation.base_value, explanation.meaning.capitalize()
    (k,) = place_in(explanation.classes, explanation.classes[-1:] if label is None else np.array([label], object))
    if k < 0:
        raise InputError(f"There is no class {label!r}. Choose from {listed(explanation.classes)}.")
    return explanation.values[:, :, k], explanation.base_value[k], f"Probability of {explanation.classes[k]}"


def _written(value: Any) -> str:
    return (
        "missing"
        if pd.isna(value)
        else f"{value:.4g}"
        if isinstance(value, float)
        else str(value).removesuffix(" 00:00:00")
    )
