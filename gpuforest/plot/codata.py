"""What the co-data said, and how strongly it was followed."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from gpuforest.common.errors import listed
from gpuforest.estimators.base import Model
from gpuforest.model.records import Guidance
from gpuforest.plot.canvas import BLUE, GREY, RED, NotApplicableError, draw_rows, fit_of, open_axes
from gpuforest.plot.text import MOST_TICKS, name_axis

_CRITERIA = {"auc": "AUC (higher is better)", "brier": "Brier score (lower is better)", "rps": "RPS (lower is better)"}
_LOG_SPREAD = 1000  # values whose largest is this many times their smallest, such as p-values, get a log axis


def codata_curves(model: Model, source: Any = None, *, ax: Axes | None = None) -> Axes:
    """How the base forest's use of a feature depends on one co-data source: by default, the most influential."""
    guidance, ranked = _guidance_of(model), ranked_sources(model)
    source = ranked[0] if source is None else source
    if source not in ranked:
        why = "did not pass the screening" if source in guidance.screening.index else "is not a co-data source"
        raise NotApplicableError(f"{source!r} {why}, so it has no curve. Choose from {listed(ranked)}.")
    curve, relation = guidance.curves[source], guidance.screening.loc[source, "relation"]
    title = f"Co-data effect ({relation.replace('_', ', ')})"
    effect = "Effect on the log-odds of a split" if guidance.usage == "splits" else "Effect on the relative importance"
    if relation == "categorical":
        shown = curve.loc[curve["effect"].abs().nlargest(MOST_TICKS).index].sort_index()
        extent = f"\nThe {len(shown)} strongest of {len(curve):,} levels" if len(shown) < len(curve) else ""
        ax = open_axes(ax, title + extent)
        draw_rows(ax, map(_level_name, shown["value"]), shown["effect"])
        ax.set_xlabel(effect)
        name_axis(ax.yaxis, source)
        return ax
    ax = open_axes(ax, title)
    known, missing = curve.dropna(), curve["effect"][curve["value"].isna()]
    ax.plot(known["value"], known["effect"], color=BLUE, marker="o" if len(known) <= MOST_TICKS else None)
    ax.axhline(0, color=GREY, linewidth=0.8)
    if len(missing):
        ax.axhline(missing.iloc[0], color=RED, linestyle="--", label="Where it is missing")
        ax.legend(frameon=False)
    if relation != "linear" and 0 < _LOG_SPREAD * known["value"].min() < known["value"].max():
        ax.set_xscale("log")
    ax.set_ylabel(effect)
    name_axis(ax.xaxis, source)
    return ax


def gamma_path(model: Model, *, ax: Axes | None = None) -> Axes:
    """The out-of-bag criterion, which is optimistic, and the number of features kept, for each gamma tried."""
    guidance = _guidance_of(model)
    if guidance.gamma_path is None or guidance.gamma is None:
        raise NotApplicableError(f"No gamma was used: {guidance.unguided_reason}. See screening_.")
    if len(guidance.gamma_path) == 1:
        raise NotApplicableError("Only one gamma was tried, so there is no path. Fit with gamma='tune' or a list.")
    path = guidance.gamma_path.sort_values("gamma")
    (column,) = path.columns.difference(["gamma", "n_features"])
    ax = open_axes(ax, "The γ path\nOptimistic: for choosing γ, not test performance")
    handles = ax.plot(path["gamma"], path[column], color=BLUE, marker="o", label="Criterion")
    counts = ax.twinx()
    handles += counts.plot(path["gamma"], path["n_features"], color=GREY, linestyle=":", label="Features kept")
    handles.append(
        ax.axvline(guidance.gamma, color=RED, linestyle="--", ymax=0.88, label=f"Chosen: {guidance.gamma:.3g}")
    )
    counts.set(ylabel="Features kept", ylim=(0, 1.2 * path["n_features"].max()))
    counts.spines["top"].set_visible(False)
    low, high = ax.get_ylim()
    ax.set(xlabel="γ", ylabel=f"Optimistic out-of-bag\n{_CRITERIA[column.rpartition('_')[2]]}")
    ax.set_ylim(low, high + 0.15 * (high - low))
    ax.legend(handles=handles, loc="upper center", ncols=3, frameon=False, fontsize="small", columnspacing=1)
    return ax


def ranked_sources(model: Model) -> list[Any]:
    """The sources that have a curve, the one with the widest range of effects first."""
    guidance = _guidance_of(model)
    curves = guidance.curves
    if not curves:
        raise NotApplicableError(
            "No co-data source passed the screening, so none has a curve. See screening_, or fit with screening=None."
        )
    return sorted(curves, key=lambda name: -np.ptp(curves[name]["effect"].to_numpy()) if len(curves[name]) else 0)


def _level_name(value: Any) -> str:
    return "(missing)" if pd.isna(value) else f"{value:.10g}" if isinstance(value, float) else str(value)


def _guidance_of(model: Model) -> Guidance:
    fit_of(model)
    if (guidance := model.records()[1]) is None:
        raise NotApplicableError(f"This {type(model).__name__} has no co-data. Pass a fitted CoDataForestClassifier.")
    return guidance
