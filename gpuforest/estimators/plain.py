"""The plain classification forest."""

from typing import Any, Self

import numpy as np

from gpuforest.common.arrays import answer_like
from gpuforest.estimators.base import BaseForest, Fitting
from gpuforest.estimators.parameters import FOREST_RULES, check_parameters
from gpuforest.fitting.plan import Setting
from gpuforest.fitting.widths import naive_scale
from gpuforest.inputs.examples import Examples, read_examples
from gpuforest.metrics import micro_sensitivity
from gpuforest.model.objectives import brier_by_class
from gpuforest.model.predictor import Predictor
from gpuforest_kernels.records import MAX_SCORE, SHARE_ONE


class ForestClassifier(BaseForest):
    """A random forest for classes that have no order, on the ordinal forest's engine.

    With two classes its splits are Gini's. With more, each tree gives the classes random scores and splits
    on their variance, which is Gini's criterion on average.

    The parameters are those of `OrdinalForestClassifier`, except that none is tuned and `importance` is
    "brier", "accuracy" or None. `score` and `oob_score_` are accuracies.
    """

    _is_ordinal = False

    def __init__(
        self,
        *,
        n_estimators: int = 1000,
        max_features: int | float | str | None = "sqrt",
        min_node_size: int = 1,
        max_depth: int | None = None,
        replace: bool = True,
        max_samples: int | float | str | None = None,
        feature_weights: Any = None,
        always_split: Any = None,
        importance: str | None = "brier",
        backend: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.min_node_size = min_node_size
        self.max_depth = max_depth
        self.replace = replace
        self.max_samples = max_samples
        self.feature_weights = feature_weights
        self.always_split = always_split
        self.importance = importance
        self.backend = backend
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def predict(self, X: Any) -> Any:
        """The likeliest class."""
        likeliest = self._evidence(X).leaf_shares.argmax(axis=1)
        return answer_like(X, self.predictor_.labels.observed[likeliest])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy."""
        return micro_sensitivity(y, self.predict(X), sample_weight=sample_weight)

    def _read(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Examples:
        check_parameters(self, FOREST_RULES)
        if self.backend == "cuml":
            raise ValueError("backend='cuml' grows prior forests, and ForestClassifier has none. Use backend='cuda'.")
        return read_examples(X, y, sample_weight, groups, class_order=None, ordinal=False, merge_copies=False)

    def _grow(self, fitting: Fitting, pilot: Self | None = None) -> Self:
        data, rows = fitting.data, fitting.data.rows
        setting = Setting(fitting.recipes.n_candidates(self.max_features), self.min_node_size)
        forest = self._grow_forest(fitting, int(self.n_estimators), [setting], self._class_scores(fitting))
        predictor = Predictor(data.encoder, data.labels, forest, rows.class_shares(), *naive_scale(data.n_classes))
        seen, evidence = self._oob_evidence(fitting, predictor, with_votes=False)
        self._keep(fitting, predictor, seen, evidence.leaf_shares)
        chosen = evidence.leaf_shares.argmax(axis=1)
        self._count_oob_decisions(fitting, seen, chosen)
        is_right = chosen == rows.classes[seen]
        self.oob_score_ = float(np.average(is_right, weights=rows.weights[seen])) if len(seen) else np.nan
        return self

    def _class_scores(self, fitting: Fitting) -> np.ndarray:
        n_classes = fitting.data.n_classes
        if n_classes == 2:
            return np.array([[0, 1]], np.int64)
        # Evenly spaced, so that no tree confuses two classes.
        steps = np.linspace(-MAX_SCORE, MAX_SCORE, n_classes).astype(np.int64)
        return fitting.recipes.seeds.rng("class scores").permuted(np.tile(steps, (self.n_estimators, 1)), axis=1)

    def _leaf_losses(self) -> np.ndarray:
        shares = self.predictor_.forest.leaf_shares() / SHARE_ONE
        if self.importance == "accuracy":
            return shares.argmax(axis=1, keepdims=True) != np.arange(shares.shape[1])
        return brier_by_class(shares)
