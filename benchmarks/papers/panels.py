"""Held-out AUC against the size of a panel of features (the co-data supplement's figure S2)."""

import warnings
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import pandas as pd
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold

from gpuforest import TopFeatureSelector, UnguidedWarning
from gpuforest.datasets import make_codata

from . import corf
from .sizes import Size
from .summaries import Report, add_legend, draw_curve, make_panels, side_by_side

SIZES = (2, 5, 10, 20, 50, 100)
GAMMAS = (0.0, 1.0, 1.25, 2.0, 3.0)
RANKINGS = ("splits", "hunting")


def splits_of(size: Size, data: Path, seed: int) -> Iterator[tuple]:
    """Each study's name, X, y and model, with its training and test rows."""
    for name, X, y, model in corf.real_studies(data):
        for rows in StratifiedKFold(5, shuffle=True, random_state=seed).split(X, y):
            yield name, X, y, model, *rows
    for part in range(5):
        X, y, codata = make_codata(corf.N_SIMULATED_ROWS + size.n_test_rows, random_state=5 * seed + part)
        rows = slice(corf.N_SIMULATED_ROWS), slice(corf.N_SIMULATED_ROWS, None)
        yield "simulated", X, y, corf.published(codata[["pval", "in_list"]]), *rows


def run(size: Size, data: Path) -> Iterator[dict]:
    for seed in range(size.n_panel_runs):
        for number, (name, X, y, guided, train, test) in enumerate(splits_of(size, data, seed)):
            base = guided.set_params(random_state=seed).unguided()
            forests = {"base": base} | {f"γ = {gamma:g}": clone(guided).set_params(gamma=gamma) for gamma in GAMMAS}
            for (title, forest), ranking in product(forests.items(), RANKINGS):
                selector = TopFeatureSelector(forest, by=ranking, n_rounds=size.n_rounds)
                try:
                    with warnings.catch_warnings(action="error", category=UnguidedWarning):
                        selector.fit(X[train], y[train])
                except UnguidedWarning:
                    continue  # this gamma leaves no feature
                for k in SIZES:
                    panel = selector.set_params(k=k).transform(X)
                    chances = base.fit(panel[train], y[train]).predict_proba(panel[test])[:, 1]
                    case = {"study": name, "run": f"{seed}.{number}.", "ranking": ranking, "forest": title, "size": k}
                    yield case | {"AUC": roc_auc_score(y[test], chances)}


def report(raw: pd.DataFrame) -> Report:
    # A gamma that left no feature in some run would be a mean over other runs than the rest.
    n_runs = raw.groupby(["study", "forest"])["run"].transform("nunique")
    raw = raw[n_runs == raw.groupby("study")["run"].transform("nunique")]
    cases = raw.groupby(["ranking", "study"], sort=False)
    studies = list(raw["study"].unique())
    figure, axes = make_panels(studies * len(RANKINGS), n_rows=len(RANKINGS), height=2.7, sharex=True)
    for ax, (ranking, study) in zip(axes, product(RANKINGS, studies), strict=True):
        for number, (forest, own) in enumerate(cases.get_group((ranking, study)).groupby("forest", sort=False)):
            draw_curve(ax, side_by_side(own, ["run"], "size", "AUC"), number, forest)
        ax.set(title=f"{study}, {ranking}", xscale="log", xlabel="features" * (ranking == RANKINGS[-1]))
    axes[0].set_ylabel("held-out AUC")
    add_legend(figure, axes[0])
    table = raw[raw["size"] == 10].pivot_table("AUC", ["study", "ranking"], "forest", sort=False)
    return {"held-out AUC of ten features": table}, figure
