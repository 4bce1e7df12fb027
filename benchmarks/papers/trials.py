"""What the ordinal studies share: a simulated data set with test rows, the methods, and the kappas."""

from typing import NamedTuple

import numpy as np

from gpuforest import ForestClassifier, OrdinalForestClassifier, metrics
from gpuforest.datasets import OrdinalTruth, make_ordinal

from .sizes import DESIGNS, Size

KAPPAS = {"kappa": metrics.kappa, "linear kappa": metrics.linear_kappa, "quadratic kappa": metrics.quadratic_kappa}


class Trial(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray
    truth: OrdinalTruth

    def test(self, model) -> dict[str, float]:
        """Fit the model, and give its kappas on the test rows."""
        return kappas(self.y_test, model.fit(self.X, self.y).predict(self.X_test), len(self.truth.class_widths))


def draw_trial(size: Size, design: str, n_classes: int, widths, seed: int) -> Trial:
    """Draws again until the training rows hold every class, so that each class has a width and a sensitivity."""
    rng, n_rows = np.random.default_rng(seed), DESIGNS[design]["n_samples"]
    options = DESIGNS[design] | {"n_samples": n_rows + size.n_test_rows, "n_classes": n_classes, "widths": widths}
    while True:
        X, y, truth = make_ordinal(**options, random_state=rng, return_truth=True)
        if len(np.unique(y[:n_rows])) == n_classes:
            return Trial(X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:], truth)


def published(size: Size, seed: int, **overrides) -> OrdinalForestClassifier:
    return OrdinalForestClassifier.published(**{"importance": None, "random_state": seed} | size.published | overrides)


def make_methods(size: Size, seed: int, with_importance: bool = False) -> dict:
    ordinal = published(size, seed)
    methods = {
        "published": ordinal,
        "naive": published(size, seed, search="none"),
        "plain": ForestClassifier(n_estimators=ordinal.n_estimators, importance=None, random_state=seed),
        "default": OrdinalForestClassifier(importance=None, random_state=seed),
    }
    if with_importance:
        for name, model in methods.items():
            model.set_params(importance="accuracy" if name == "plain" else "rps")
    return methods


def kappas(y: np.ndarray, predicted: np.ndarray, n_classes: int) -> dict[str, float]:
    return {name: kappa(y, predicted, class_order=range(n_classes)) for name, kappa in KAPPAS.items()}
