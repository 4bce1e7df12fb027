"""The ordinal forest against the naive and the plain forest and our default (supplement B, C and D)."""

import warnings
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from common import load_ordinal

from .sizes import Size
from .summaries import Report, add_legend, draw_estimates, gains, make_panels, side_by_side, summarise
from .trials import KAPPAS, draw_trial, kappas, make_methods


def run_real(size: Size, data: Path) -> Iterator[dict]:
    for name, repeat in product(size.real_sets, range(size.n_repeats)):
        X, y = load_ordinal(data, name)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The least populated class")
            folds = list(StratifiedKFold(size.n_folds, shuffle=True, random_state=repeat).split(X, y))
        for method, model in make_methods(size, repeat).items():
            found = kappas(y, cross_val_predict(model, X, y, cv=folds), y.max() + 1)
            yield {"data set": name, "repeat": repeat, "method": method} | found


def run_simulated(size: Size, data: Path) -> Iterator[dict]:
    cases = product(range(size.n_simulated), size.designs, size.class_counts, ("equal", "random"))
    for seed, (_, design, n_classes, widths) in enumerate(cases):
        trial = draw_trial(size, design, n_classes, widths, seed)
        case = {"design": design, "classes": n_classes, "widths": widths, "seed": seed}
        for method, model in make_methods(size, seed, with_importance=True).items():
            found = trial.test(model)
            found["importance AUC"] = roc_auc_score(trial.truth.influential, model.feature_importances_)
            yield case | {"method": method} | found


def report_real(raw: pd.DataFrame) -> Report:
    runs = {name: side_by_side(raw, ["data set", "repeat"], "method", name) for name in KAPPAS}
    # Repeats reuse the rows, so only the data sets are independent.
    means = {name: table.groupby("data set", sort=False).mean() for name, table in runs.items()}
    tables = {
        "linear kappa, means of the repeats": means["linear kappa"].map("{:.3f}".format),
        "means over the data sets": _overall(means),
    }
    return tables, _draw(runs, "data set")


def report_simulated(raw: pd.DataFrame) -> Report:
    keys = ["design", "classes", "widths", "seed"]
    runs = {name: side_by_side(raw, keys, "method", name) for name in (*KAPPAS, "importance AUC")}
    tables = {"means over the data sets": _overall(runs)}
    for name, by in [*product(["linear kappa"], keys[:3]), ("importance AUC", "design")]:
        tables[f"{name} by {by}"] = summarise(_contrasts(runs[name]), by)
    return tables, _draw(runs, "design")


def _contrasts(runs: pd.DataFrame) -> pd.DataFrame:
    pairs = ("published", "naive"), ("published", "plain"), ("default", "published")
    return pd.DataFrame({f"{first} − {second}": runs[first] - runs[second] for first, second in pairs})


def _overall(runs: dict[str, pd.DataFrame]) -> pd.DataFrame:
    stacked = pd.concat(runs, names=["measure"])
    means = stacked.groupby("measure", sort=False).mean().map("{:.3f}".format)
    return means.join(summarise(_contrasts(stacked), "measure"))


def _draw(runs: dict[str, pd.DataFrame], by: str):
    figure, axes = make_panels(list(runs), sharey=True)
    for ax, table in zip(axes, runs.values(), strict=True):
        draw_estimates(ax, gains(table, "naive"), by, "gain over the naive forest")
    add_legend(figure, axes[0])
    return figure
