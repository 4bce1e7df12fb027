"""Feature selection by a forest's ranking."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils.validation import check_is_fitted

from gpuforest.estimators.base import Model, Saving
from gpuforest.estimators.parameters import Allowed, check_parameters, exactly, whole
from gpuforest.inputs.features import select_columns

_RULES = {
    "estimator": [Allowed("one of gpuforest's classifiers", lambda value: isinstance(value, Model))],
    "k": [whole(1)],
    "by": exactly("splits", "importance"),
}


class TopFeatureSelector(Saving, TransformerMixin, BaseEstimator):
    """Keeps the `k` features that a forest, guided or not, splits on most often or finds most important.

    Put a forest after it in a pipeline to refit on those features.
    """

    def __init__(self, estimator: Model, *, k: int = 50, by: str = "splits") -> None:
        self.estimator = estimator
        self.k = k
        self.by = by

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        check_parameters(self, _RULES)
        estimator = clone(self.estimator)
        if self.by == "importance" and getattr(getattr(estimator, "forest", estimator), "importance", None) is None:
            raise ValueError("by='importance' needs a forest that measures it. Set the forest's importance parameter.")
        self.estimator_ = estimator.fit(X, y, sample_weight, groups)
        self.scores_ = estimator.split_counts_ if self.by == "splits" else estimator.feature_importances_
        self.n_features_in_ = len(self.scores_)
        self.__dict__.pop("feature_names_in_", None)
        if hasattr(estimator, "feature_names_in_"):
            self.feature_names_in_ = estimator.feature_names_in_
        return self

    def get_support(self, indices: bool = False) -> np.ndarray:
        """Which features are kept, as a mask or as column numbers."""
        check_is_fitted(self)
        kept = np.sort(np.argsort(-self.scores_, kind="stable")[: self.k])
        return kept if indices else np.isin(np.arange(self.n_features_in_), kept)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        kept = self.get_support(indices=True)
        names = getattr(self, "feature_names_in_", input_features)
        return np.array([f"x{j}" if names is None else names[j] for j in kept], dtype=object)

    def transform(self, X: Any) -> Any:
        """The kept columns. A table stays a table, with its column types."""
        kept = self.get_support(indices=True)
        schema = getattr(self.estimator_, "forest_", self.estimator_).predictor_.encoder.schema
        return select_columns(X, schema, kept, type(self).__name__)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.target_tags.required = True
        return tags
