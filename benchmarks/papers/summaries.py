"""Means with standard errors, as tables and as figures. Each row that goes in is one independent data set or run."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gpuforest.plot.canvas import GREY, MARKERS, PALETTE, open_axes

Report = tuple[dict[str, pd.DataFrame], Figure]


def estimate(values: pd.Series) -> str:
    return f"{values.mean():.3f} ± {values.sem():.3f}"


def summarise(runs: pd.DataFrame, by: str | list[str]) -> pd.DataFrame:
    """Each column's mean ± standard error within the groups that the index levels `by` form."""
    return runs.groupby(by, sort=False).agg(estimate)


def side_by_side(raw: pd.DataFrame, keys: list[str], column: str, measure: str) -> pd.DataFrame:
    """A row for each data set and a column for each value of `column`, so that differences are paired."""
    return raw.pivot_table(measure, keys, column, sort=False)


def gains(runs: pd.DataFrame, baseline) -> pd.DataFrame:
    return runs.drop(columns=baseline).sub(runs[baseline], axis=0)


def make_panels(titles: list[str], n_rows: int = 1, height: float = 3.4, **options) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(10, height * n_rows), layout="constrained")
    axes = figure.subplots(n_rows, len(titles) // n_rows, squeeze=False, **options).flat
    return figure, [open_axes(ax, title) for ax, title in zip(axes, titles, strict=True)]


def draw_estimates(ax: Axes, runs: pd.DataFrame, by: str, label: str, zero: bool = True) -> None:
    """A row for each group and a marker for each column: its mean ± one standard error."""
    groups = runs.groupby(by, sort=False)
    means, errors = groups.mean(), groups.sem()
    for number, name in enumerate(runs):
        rows = np.arange(len(means)) + 0.16 * (number - (runs.shape[1] - 1) / 2)
        ax.errorbar(means[name], rows, xerr=errors[name], fmt=MARKERS[number], color=PALETTE[number], ms=4, label=name)
    if zero:
        ax.axvline(0, color=GREY, linewidth=0.8)
    ax.set_yticks(range(len(means)), means.index)
    ax.set(ylim=(len(means) - 0.5, -0.5), xlabel=label)


def draw_curve(ax: Axes, runs: pd.DataFrame, number: int, label: str) -> None:
    """The columns' means ± one standard error, against the columns' values."""
    runs = runs.sort_index(axis=1)
    ax.errorbar(runs.columns, runs.mean(), runs.sem(), marker=MARKERS[number], color=PALETTE[number], ms=4, label=label)


def add_legend(figure: Figure, ax: Axes) -> None:
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=6, frameon=False)
