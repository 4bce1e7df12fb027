"""What all the classifiers share."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin

from gpuforest.backends import BACKENDS, run_on
from gpuforest.backends.device import Device, Result
from gpuforest.common.arrays import answer_like, is_on_gpu
from gpuforest.common.rules import COLUMN, CORES, FLAG, NONE, SEED, exactly, whole
from gpuforest.estimators.parameters import parameter, with_parameters
from gpuforest.estimators.saving import Saveable
from gpuforest.inputs.examples import Reading
from gpuforest.inputs.features import Features, read_features
from gpuforest.model.explanation import Explanation, explain
from gpuforest.model.predictor import Evidence
from gpuforest.model.records import FittedForest, Guidance
from gpuforest.model.summary import summarise
from gpuforest.model.variations import Variations

_ENCODING_NS = 8  # for a cell
_STEPS_TO_EXPLAIN = 20  # for a node


@with_parameters
class Model(ClassifierMixin, Saveable):
    """Any of gpuforest's classifiers. Once it is fitted, `fitted_` is the forest that predicts."""

    takes_ordered_classes = True

    group_column: Any = parameter(
        [COLUMN, *NONE],
        "The column of X whose rows are drawn together, such as a patient's. It is not a feature. Unlike the groups "
        "of fit, it reaches the model inside any pipeline or search.",
        default=None,
    )
    backend: str = parameter(exactly("auto", *BACKENDS), "Where the trees grow; auto takes the faster.", default="auto")
    n_jobs: int | None = parameter([CORES, *NONE], "CPU threads; None is all cores.", default=None)
    random_state: Any = parameter(SEED, "One seed gives one model, on every device.", default=None)
    verbose: bool | None = parameter(
        [FLAG, whole(0), *NONE], "Show progress. None shows it on a terminal or in a notebook.", default=None
    )

    def reading(self) -> Reading:
        """How `fit` reads its arguments."""
        raise NotImplementedError

    def unguided(self) -> Any:
        """An unfitted forest with this model's parameters, and no co-data."""
        raise NotImplementedError

    def measuring_importance(self) -> Self:
        """An unfitted copy that measures importance, by its default error if this one does not."""
        raise NotImplementedError

    def records(self) -> tuple[FittedForest, Guidance | None]:
        """The forest that predicts, and the guidance that it had."""
        self.require_fit()
        return vars(self)["fitted_"], vars(self)["guidance_"]

    def summary(self) -> str:
        """The fitted model, described in a few lines."""
        return summarise(type(self).__name__, *self.records())

    def predict(self, X: Any) -> Any:
        raise NotImplementedError

    def predict_proba(self, X: Any) -> Any:
        """Class probabilities, with columns in the order of `classes_`, which is sorted."""
        predictor = self.records()[0].predictor
        found = self._answer(X, lambda evidence: predictor.probabilities(evidence)[:, predictor.labels.sorting])
        return answer_like(X, found, predictor.labels.sorted)

    def explain(self, X: Any) -> Explanation:
        """Each feature's exact Shapley value for each row."""
        fitted, features = self.records()[0], self._read(X)
        row_ns = len(fitted.predictor.forest.nodes) * _STEPS_TO_EXPLAIN
        is_ordinal = fitted.ordinal is not None
        return self._on_a_device(
            X, len(features) * row_ns, lambda on: explain(fitted.predictor, features, on, is_ordinal)
        )

    def vary(self, X: Any) -> Variations:
        """Prepare to predict these rows many times, each with one feature changed."""
        predictor, features = self.records()[0].predictor, self._read(X)
        return self._on_a_device(X, self._predicting_ns(features), lambda on: Variations(predictor, features, on))

    def _read(self, X: Any) -> Features:
        return read_features(X, self.records()[0].predictor.encoder.schema, type(self).__name__)

    def _answer(self, X: Any, question: Callable[[Evidence], np.ndarray], with_votes: bool = False) -> np.ndarray:
        predictor, features = self.records()[0].predictor, self._read(X)
        nanoseconds = self._predicting_ns(features)
        return self._on_a_device(X, nanoseconds, lambda on: predictor.answer(features, on, question, with_votes))

    def _predicting_ns(self, features: Features) -> float:
        predictor = self.records()[0].predictor
        return len(features) * (
            len(predictor.forest.roots) * predictor.tree_ns + features.schema.n_features * _ENCODING_NS
        )

    def _on_a_device(self, X: Any, nanoseconds: float, work: Callable[[Device], Result]) -> Result:
        # A model predicts on any machine, so only "cpu" binds it.
        backend = "cpu" if self.backend == "cpu" else "auto"
        return run_on(backend, self.n_jobs, np.inf if is_on_gpu(X) else nanoseconds, work)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def shared_attributes(fitted: FittedForest) -> dict[str, Any]:
    """Those that are as true of a guided forest as of any."""
    predictor, schema = fitted.predictor, fitted.predictor.encoder.schema
    found = {
        "fitted_": fitted,
        "guidance_": None,
        "backend_": fitted.backend,
        "classes_": predictor.labels.sorted,
        "n_features_in_": schema.n_features,
        "split_counts_": fitted.split_counts,
    }
    if schema.names:
        found["feature_names_in_"] = schema.shown_names()
    if fitted.importance:
        found |= {
            "feature_importances_": fitted.importance.values,
            "feature_importances_se_": fitted.importance.tree_noise,
        }
    return found | ({"class_order_": predictor.labels.order} if fitted.ordinal else {})


def forest_attributes(fitted: FittedForest) -> dict[str, Any]:
    observed = fitted.predictor.labels.observed
    axes = pd.Index(observed, name="true"), pd.Index(observed, name="predicted")
    found = shared_attributes(fitted) | {
        "predictor_": fitted.predictor,
        "oob_score_": fitted.out_of_bag.score,
        "oob_confusion_": pd.DataFrame(fitted.out_of_bag.confusion, *axes),
        "oob_is_optimistic_": fitted.is_optimistic,
    }
    if fitted.rows:
        found |= {"oob_proba_": fitted.rows.probabilities, "oob_classes_": fitted.rows.classes}
    if parts := fitted.ordinal:
        found |= {
            "class_widths_": parts.class_widths,
            "candidate_widths_": parts.search.candidates,
            "candidate_scores_": parts.search.scores,
            "tuning_": parts.tuning,
            "tree_settings_": [{"max_features": count, "min_node_size": size} for count, size in parts.settings],
            "kappa_pulls_": parts.kappa_pulls,
        }
    return found
