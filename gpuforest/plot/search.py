"""What the ordinal forest's search for class widths found."""

import numpy as np
from matplotlib.axes import Axes

from gpuforest.estimators.base import Model
from gpuforest.model.records import WidthSearch
from gpuforest.model.summary import class_table
from gpuforest.plot.canvas import RED, SKY, NotApplicableError, fit_of, open_axes
from gpuforest.plot.text import name_ticks

_N_BINS = 40


def class_widths(model: Model, *, ax: Axes | None = None) -> Axes:
    """Each class's width on the latent scale, as a bar, against its share of the training rows."""
    _search_of(model)
    table = class_table(fit_of(model))
    tied = np.allclose(table["width"], table["share"])
    ax = open_axes(ax, "Class widths" + ("\nThe search did not beat the class shares" if tied else ""))
    places = np.arange(len(table))
    bars = ax.bar(places, table["width"], color=SKY, label="Width")
    marks = ax.hlines(table["share"], places - 0.4, places + 0.4, color="black", linewidth=2, label="Share of the rows")
    name_ticks(ax.xaxis, table.index, most=20)
    ax.set(xlabel="Class", ylabel="Fraction of the whole", ylim=(0, 1.2 * table.to_numpy().max()))
    ax.legend(handles=[bars, marks], loc="upper center", ncols=2, frameon=False)
    return ax


def candidate_scores(model: Model, *, ax: Axes | None = None) -> Axes:
    """A histogram of the candidate sets' scores, with a line where the best sets begin."""
    search = _search_of(model)
    scores = np.sort(search.scores[np.isfinite(search.scores)])
    if not len(scores):
        raise NotApplicableError("No candidate set has a score. Raise n_prior_estimators and fit again.")
    ax = open_axes(ax, f"Scores of {len(scores):,} candidate sets of widths")
    # Sets can tie, or differ by rounding alone, and bins need some room.
    room = 0.01 * (abs(scores[0]) or 1) if np.isclose(scores[0], scores[-1], rtol=1e-9, atol=1e-12) else 0
    ax.hist(scores, min(_N_BINS, len(scores)), range=(scores[0] - room, scores[-1] + room), color=SKY)
    best = scores[-search.n_best :]
    ax.axvline(best[0], color=RED, linestyle="--", ymax=0.88, label=f"The best {len(best):,} begin here")
    ax.set(xlabel=f"Search score ({fit_of(model).out_of_bag.objective}), not test performance", ylabel="Sets")
    ax.set_ylim(top=1.15 * ax.get_ylim()[1])
    ax.locator_params(axis="x", nbins=5)
    ax.locator_params(axis="y", integer=True)
    ax.ticklabel_format(axis="x", useOffset=False)
    ax.legend(loc="upper center", frameon=False)
    return ax


def _search_of(model: Model) -> WidthSearch:
    if (parts := fit_of(model).ordinal) is None:
        raise NotApplicableError(
            "A ForestClassifier has no class widths. If the classes have an order, fit an OrdinalForestClassifier."
        )
    if parts.class_widths is None:
        raise NotApplicableError("With search='none' no class widths were tried. Fit with search='auto'.")
    return parts.search
