"""The three weightings of Youden's index (supplement G)."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from gpuforest import OrdinalForestClassifier, metrics
from gpuforest.model.scale import latent_scale

from .sizes import SMALL, Size
from .summaries import Report, add_legend, draw_estimates, gains, make_panels, side_by_side, summarise
from .trials import draw_trial, published

MEASURES = ("macro sensitivity", "micro sensitivity", "chosen class's sensitivity")


def run(size: Size, data: Path) -> Iterator[dict]:
    for seed, (number, n_classes) in enumerate(product(range(size.n_weighted), size.class_counts)):
        # Random widths, since on classes of one size the first two weightings are the same.
        trial, chosen = draw_trial(size, SMALL, n_classes, "random", seed), number % n_classes
        for name, weights in {"equal": "equal", "proportional": "proportional", "one class": {chosen: 1}}.items():
            model = published(size, seed, youden_weights=weights).fit(trial.X, trial.y)
            for rule, predicted in _predictions(model, trial.X_test).items():
                found = (
                    metrics.macro_sensitivity(trial.y_test, predicted),
                    metrics.micro_sensitivity(trial.y_test, predicted),
                    np.mean(predicted[trial.y_test == chosen] == chosen),
                )
                case = {"classes": n_classes, "seed": seed, "weights": name, "rule": rule}
                yield case | dict(zip(MEASURES, found, strict=True))


def _predictions(model: OrdinalForestClassifier, X: np.ndarray) -> dict[str, np.ndarray]:
    """The search classes the mean score but the forest votes. Having both shows which step loses an effect."""
    borders = latent_scale(model.class_widths_)[1]
    return {"vote": model.predict(X), "mean score": np.searchsorted(borders, model.predict_latent(X), side="right")}


def report(raw: pd.DataFrame) -> Report:
    runs = {name: side_by_side(raw, ["rule", "seed"], "weights", name) for name in MEASURES}
    stacked = pd.concat(runs, names=["measure"])
    table = stacked[["equal"]].join(gains(stacked, "equal").add_suffix(" − equal"))
    figure, axes = make_panels(list(MEASURES), height=2.4, sharey=True)
    for ax, measure in zip(axes, MEASURES, strict=True):
        draw_estimates(ax, gains(runs[measure], "equal"), "rule", "gain over equal weights")
    add_legend(figure, axes[0])
    return {"means over the data sets": summarise(table, ["measure", "rule"])}, figure
