"""The proportional-odds model that `compare` sets beside the others."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from gpuforest.analysis.design import Design
from gpuforest.fitting.calibration import fit_cumulative_logit
from gpuforest.inputs.examples import Reading, read_examples
from gpuforest.inputs.features import read_features
from gpuforest.model.calibration import cumulative_logit
from gpuforest.model.decisions import decide, find_pull
from gpuforest.model.objectives import make_objective

LATENT_VARIANCE = 8.0  # that the ridge penalty expects of all the standardised columns together


class ProportionalOdds(ClassifierMixin, BaseEstimator):
    """Cumulative logits with linear effects, and a ridge penalty that is slight unless the columns are many."""

    takes_ordered_classes = True

    def __init__(
        self, objective: Any = "accuracy", youden_weights: Any = "equal", group_column: int | None = None
    ) -> None:
        self.objective, self.youden_weights, self.group_column = objective, youden_weights, group_column

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        examples = read_examples(X, y, sample_weight, None, Reading(ordinal=True, group_column=self.group_column))
        rows, self.labels_, self.schema_ = examples.rows, examples.labels, examples.features.schema
        self.design_ = Design.learn(examples.features)
        self.shares_ = rows.class_shares()
        self.classes_ = examples.labels.sorted
        matrix = self.design_.apply(examples.features)[0]
        self.spread_ = matrix.std(axis=0) + 1e-300
        arguments = rows.classes.astype(np.int64), rows.weights / rows.weights.mean(), self.shares_
        slopes, self.thresholds_ = fit_cumulative_logit(
            matrix / self.spread_, *arguments, -np.inf, matrix.shape[1] / LATENT_VARIANCE
        )
        self.slopes_ = slopes / self.spread_
        self.aim_ = make_objective(self.objective, self.youden_weights, self.labels_, self.shares_)
        self.pull_ = find_pull(self._in_order(matrix), rows.weights, self.aim_, self.shares_)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._in_order(self._matrix(X))[:, self.labels_.sorting]

    def predict(self, X: Any) -> np.ndarray:
        return self.labels_.observed[decide(self._in_order(self._matrix(X)), self.aim_, self.shares_, self.pull_)]

    def _matrix(self, X: Any) -> np.ndarray:
        return self.design_.apply(read_features(X, self.schema_))[0]

    def _in_order(self, matrix: np.ndarray) -> np.ndarray:
        return cumulative_logit(matrix @ self.slopes_, self.thresholds_).T
