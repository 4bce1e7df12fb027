"""The co-data forest's screening, its gamma, and split counts against importance (supplement 1.1 to 1.3)."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import kstest, spearmanr
from sklearn.metrics import roc_auc_score

from codata_model import STUDIES
from common import load_codata
from gpuforest import CoDataForestClassifier, evaluate
from gpuforest.codata.screening import screen
from gpuforest.codata.sources import read_sources
from gpuforest.datasets import make_codata
from gpuforest.estimators.guided import GAMMA_GRID
from gpuforest.plot.canvas import GREY, PALETTE

from .sizes import Size
from .summaries import Report, add_legend, draw_curve, draw_estimates, make_panels, side_by_side, summarise

GAMMAS = (*GAMMA_GRID, 2.5, 3.0, 4.0, 6.0)  # beyond the default grid, to see the far side of the peak
N_SIMULATED_ROWS = 100


def published(codata: pd.DataFrame, **options) -> CoDataForestClassifier:
    """Without screening, every source guides."""
    return CoDataForestClassifier.published(codata, screening=None, outcome_shuffles=0, **options)


def real_studies(data: Path) -> Iterator[tuple]:
    """Each study's name, X, y and model."""
    for name, sources in STUDIES.items():
        X, y, codata = load_codata(data, name)
        relations = {source: relation for source, (relation, _) in sources.items()}
        codata = codata.loc[X.columns, list(relations)].reset_index(drop=True)
        yield name, X.to_numpy(), y, published(codata, relations=relations, random_state=0)


def run_screening(size: Size, data: Path) -> Iterator[dict]:
    rng = np.random.default_rng(0)
    for name, X, y, model in real_studies(data):
        counts = model.fit(X, y).base_forest_.split_counts_
        sources = read_sources(model.codata, model.relations, None, len(counts))
        for _ in range(size.n_shuffles):
            # Shuffling the counts over the features comes to the same as shuffling the co-data.
            for source, p_value in screen(sources, rng.permutation(counts), "binomial")["p_value"].items():
                yield {"study": name, "source": source, "p": p_value}


def report_screening(raw: pd.DataFrame) -> Report:
    keys = ["study", "source"]
    table = summarise(raw.set_index(keys).le(0.05).set_axis(["share with p ≤ 0.05"], axis=1), keys)
    table["Kolmogorov-Smirnov p"] = raw.groupby(keys)["p"].agg(lambda p: kstest(p, "uniform").pvalue)
    studies = raw.groupby("study", sort=False)
    figure, axes = make_panels([name for name, _ in studies], height=3.2, sharey=True)
    for ax, (_, study) in zip(axes, studies, strict=True):
        ax.plot([0, 1], [0, 1], color=GREY, linewidth=0.8)
        for colour, (source, p_values) in zip(PALETTE, study.groupby("source", sort=False)["p"], strict=False):
            ax.ecdf(p_values, color=colour, label=source)
        ax.set_xlabel("p-value")
        ax.legend(frameon=False)
    axes[0].set_ylabel("share of shuffles at or below")
    return {"shuffled co-data": table}, figure


def run_gamma(size: Size, data: Path) -> Iterator[dict]:
    for (name, X, y, model), seed in product(real_studies(data), range(size.n_codata_runs)):
        model.set_params(gamma=GAMMAS, random_state=seed).fit(X, y)
        yield from _gamma_records(
            name, model, y, evaluate(model, X, y, random_state=seed).loc["auc", ["base", "value"]]
        )
    for seed in range(size.n_codata_runs):
        X, y, codata = make_codata(N_SIMULATED_ROWS + size.n_test_rows, random_state=seed)
        (X, X_test), (y, y_test) = np.split(X, [N_SIMULATED_ROWS]), np.split(y, [N_SIMULATED_ROWS])
        model = published(codata[["pval", "in_list"]], gamma=GAMMAS, random_state=seed)
        model.fit(X, y)
        held_out = [roc_auc_score(y_test, forest.predict_proba(X_test)[:, 1]) for forest in (model.base_forest_, model)]
        yield from _gamma_records("simulated", model, y, held_out)


def _gamma_records(name: str, model: CoDataForestClassifier, y: np.ndarray, held_out) -> Iterator[dict]:
    base, tuned = held_out
    case = {"study": name, "seed": model.random_state, "base held out": base, "tuned held out": tuned}
    case["base OOB"] = roc_auc_score(y, model.base_forest_.oob_proba_[:, 1])
    for gamma, n_features, area in model.gamma_path_.itertuples(index=False):
        yield case | {"gamma": gamma, "features": n_features, "OOB": area}


def report_gamma(raw: pd.DataFrame) -> Report:
    best = raw.loc[raw.groupby(["study", "seed"], sort=False)["OOB"].idxmax()].set_index(["study", "seed"])
    best = best.rename(columns={"OOB": "tuned OOB"})
    for forest in ("base", "tuned"):
        best[f"{forest} OOB − held out"] = best[f"{forest} OOB"] - best[f"{forest} held out"]
    table = summarise(best[["tuned OOB", "tuned held out", "tuned OOB − held out", "base OOB − held out"]], "study")
    table.insert(0, "median best gamma", best.groupby("study")["gamma"].median())
    studies = raw.groupby("study", sort=False)
    figure, axes = make_panels([name for name, _ in studies], height=3.0)
    for ax, (name, study) in zip(axes, studies, strict=True):
        # A gamma that left no feature in some run would be a mean over other runs than the rest.
        draw_curve(ax, side_by_side(study, ["seed"], "gamma", "OOB").dropna(axis=1), 0, "guided OOB")
        for colour, line in zip(PALETTE[1:], ("base OOB", "tuned held out"), strict=False):
            ax.axhline(best.loc[name, line].mean(), color=colour, linestyle="--", label=line)
        ax.set_xlabel("γ")
    axes[0].set_ylabel("AUC")
    add_legend(figure, axes[0])
    return {"AUC": table}, figure


def run_usage(size: Size, data: Path) -> Iterator[dict]:
    for (name, X, y, model), seed in product(real_studies(data), range(size.n_codata_runs)):
        weights, areas = [], []
        for usage in ("splits", "importance"):
            weights.append(model.set_params(usage=usage, random_state=seed).fit(X, y).feature_weights_)
            areas.append(evaluate(model, X, y, random_state=seed).loc["auc", "value"])
        usages = model.base_forest_.split_counts_, model.base_forest_.feature_importances_
        yield {
            "study": name,
            "seed": seed,
            "usage, Pearson": np.corrcoef(*usages)[0, 1],
            "usage, Spearman": spearmanr(*usages).statistic,
            "weights, Pearson": np.corrcoef(*weights)[0, 1],
            "kept by both": np.all(weights, axis=0).sum() / np.any(weights, axis=0).sum(),
            "AUC, importance − splits": areas[1] - areas[0],
        }


def report_usage(raw: pd.DataFrame) -> Report:
    runs = raw.set_index(["study", "seed"])
    figure, axes = make_panels(["split counts against importance", "held-out AUC"], height=3.0, sharey=True)
    draw_estimates(axes[0], runs.iloc[:, :-1], "study", "correlation, or share of the features kept by either")
    draw_estimates(axes[1], runs.iloc[:, -1:], "study", "importance − splits")
    axes[1].locator_params(axis="x", nbins=5)
    add_legend(figure, axes[0])
    return {"means over the seeds": summarise(runs, "study")}, figure
