"""The three weightings of Youden's index (supplement G)."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from gpuforest import metrics

from .sizes import SMALL, Size
from .summaries import Report, add_legend, draw_estimates, gains, make_panels, side_by_side, summarise
from .trials import draw_trial, published

MEASURES = ("macro sensitivity", "micro sensitivity", "chosen class's sensitivity")


def run(size: Size, data: Path) -> Iterator[dict]:
    for seed, (number, n_classes) in enumerate(product(range(size.n_weighted), size.class_counts)):
        # Random widths, since on classes of one size the first two weightings are the same.
        trial, chosen = draw_trial(size, SMALL, n_classes, "random", seed), number % n_classes
        for name, weights in {"equal": "equal", "proportional": "proportional", "one class": {chosen: 1}}.items():
            predicted = published(size, seed, youden_weights=weights).fit(trial.X, trial.y).predict(trial.X_test)
            found = (
                metrics.macro_sensitivity(trial.y_test, predicted),
                metrics.micro_sensitivity(trial.y_test, predicted),
                np.mean(predicted[trial.y_test == chosen] == chosen),
            )
            yield {"classes": n_classes, "seed": seed, "weights": name} | dict(zip(MEASURES, found, strict=True))


def report(raw: pd.DataFrame) -> Report:
    runs = {name: side_by_side(raw, ["classes", "seed"], "weights", name) for name in MEASURES}
    stacked = pd.concat(runs, names=["measure"])
    table = stacked[["equal"]].join(gains(stacked, "equal").add_suffix(" − equal"))
    figure, axes = make_panels(list(MEASURES), height=2.8, sharey=True)
    for ax, measure in zip(axes, MEASURES, strict=True):
        draw_estimates(ax, gains(runs[measure], "equal"), "classes", "gain over equal weights")
    axes[0].set_ylabel("classes")
    add_legend(figure, axes[0])
    return {"means over the data sets": summarise(table, "measure")}, figure
