"""The axes, colours and legends that the plots share."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize

from gpuforest.common.errors import InputError, InputTypeError
from gpuforest.estimators.base import Model
from gpuforest.model.records import FittedForest
from gpuforest.plot.text import literal, name_ticks, shortened

FIGURE: dict[str, Any] = {"figsize": (5.6, 4.2), "layout": "constrained"}
# Okabe and Ito's colours, which stay apart under colour blindness. Their yellow is too pale for a line.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#56B4E9", "#CC79A7", "#000000")
MARKERS = "os^Dv<>"
BLUE, RED, SKY, GREY = PALETTE[0], PALETTE[3], PALETTE[4], "#555555"


class NotApplicableError(InputError):
    """The model holds nothing for this plot to show."""


def fit_of(model: Model) -> FittedForest:
    """The forest that makes a fitted model's predictions."""
    if not isinstance(model, Model):
        raise InputTypeError(
            f"Expected one of gpuforest's classifiers, not a {type(model).__name__}. "
            "Of a pipeline pass pipeline[-1], and of a search best_estimator_."
        )
    return model.records()[0]


def open_axes(ax: Axes | None, title: str) -> Axes:
    if ax is None:
        from matplotlib import pyplot  # only here, as it chooses a backend

        ax = pyplot.figure(**FIGURE).add_subplot()
    ax.set_title(title, fontsize="medium")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def draw_rows(ax: Axes, names: Iterable[Any], lengths: Any, color: Any = SKY) -> None:
    """Named horizontal bars, the first on top."""
    ax.barh(np.arange(len(lengths)), lengths, color=color)
    ax.axvline(0, color=GREY, linewidth=0.8)
    name_rows(ax, list(names))


def name_rows(ax: Axes, names: Sequence[Any], width: int = 24) -> None:
    name_ticks(ax.yaxis, names, width=width, most=len(names))
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.locator_params(axis="x", nbins=5)


def class_colours(fitted: FittedForest) -> list[Any]:
    """A ramp for classes that have an order or are many, and else distinct colours."""
    n_classes = len(fitted.predictor.class_shares)
    return ordered_colours(n_classes) if fitted.ordinal or n_classes > len(PALETTE) else list(PALETTE[:n_classes])


def ordered_colours(n_classes: int) -> list[Any]:
    return list(colormaps["viridis"](np.linspace(0, 0.9, n_classes)))  # its end is too pale for a line


def class_key(ax: Axes, handles: Sequence[Any], classes: Any, colours: list[Any]) -> None:
    """A legend beside the plot or, for many classes, a colour bar."""
    if len(classes) > len(PALETTE):
        ramp = ScalarMappable(Normalize(-0.5, len(classes) - 0.5), ListedColormap(colours))
        bar = ax.figure.colorbar(ramp, ax=ax, label="Class")
        name_ticks(bar.ax.yaxis, classes, most=12)
        return
    # A legend drops labels that begin with an underscore, so the names go in afterwards.
    legend = ax.legend(
        handles, ["-"] * len(handles), title="Class", loc="upper left", bbox_to_anchor=(1, 1), frameon=False
    )
    for text, name in zip(legend.get_texts(), shortened(classes, 16), strict=True):
        text.set(text=name, **literal(name))
