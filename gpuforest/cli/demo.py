"""The published and the default ordinal forest, on real data."""

import time
from argparse import Namespace
from typing import Any

import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import train_test_split

from gpuforest import metrics
from gpuforest.cli.options import RUN_OPTIONS, given
from gpuforest.cli.output import note
from gpuforest.common.errors import import_extra
from gpuforest.estimators.ordinal import OrdinalForestClassifier


def demo(args: Namespace) -> None:
    """Fit the published and the default forest on survey data, and print test-set results."""
    survey = import_extra("statsmodels.datasets.anes96", "demo").load_pandas().data
    # The vote would give the party away, and logpopul repeats popul.
    X, y = survey.drop(columns=["PID", "vote", "logpopul"]), survey["PID"].astype(int)
    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.3, stratify=y, random_state=0)
    running: dict[str, Any] = given(args, RUN_OPTIONS) | {"random_state": 0}
    models = {"published": OrdinalForestClassifier.published(**running), "default": OrdinalForestClassifier(**running)}
    results = {}
    for name, model in models.items():
        note(f"Fitting the {name} forest. The first run also compiles the kernels.", args.verbose)
        # A tiny fit first keeps the compiling out of the seconds shown.
        clone(model).set_params(n_sets=1, n_best_sets=1, n_estimators=20, verbose=False).fit(X_train, y_train)
        started = time.perf_counter()
        model.fit(X_train, y_train)
        seconds = time.perf_counter() - started
        results[name] = _test_metrics(model, X_test, y_test) | {"seconds to fit": f"{seconds:.1f}"}
    print(
        f"Party identification ({y.nunique()} ordered classes) in the 1996 American National Election Study.\n"
        f"{len(X_train)} training rows, {len(X_test)} test rows, {X.shape[1]} features; {model.backend_} back end.\n"
    )
    print(pd.DataFrame(results).to_string())


def _test_metrics(model: Any, X: pd.DataFrame, y: pd.Series) -> dict[str, str]:
    predicted = model.predict(X)
    found = {
        "linear kappa": metrics.linear_kappa(y, predicted),
        "quadratic kappa": metrics.quadratic_kappa(y, predicted),
        "Youden's J": metrics.youden(y, predicted),
        "accuracy": metrics.micro_sensitivity(y, predicted),
        "mean absolute error (lower is better)": metrics.mae(y, predicted),
        "ranked probability score (lower is better)": metrics.rps(y, model.predict_proba(X)),
    }
    return {name: f"{value:.3f}" for name, value in found.items()}
