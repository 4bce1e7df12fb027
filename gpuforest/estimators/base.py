"""What the ordinal and the plain forest share."""

import os
import warnings
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError

from gpuforest.backends import make_engine, open_device, why_unavailable
from gpuforest.backends.device import Recipe
from gpuforest.backends.engine import Engine
from gpuforest.backends.forest import Forest
from gpuforest.common.arrays import answer_like, is_on_gpu
from gpuforest.common.blas import one_blas_thread
from gpuforest.common.progress import Progress
from gpuforest.common.seeds import Seeds
from gpuforest.fitting.checkpoint import Checkpoint
from gpuforest.fitting.plan import Recipes, Setting, read_feature_weights, read_forced
from gpuforest.inputs.examples import Dataset, Examples, encode
from gpuforest.inputs.features import read_features
from gpuforest.metrics import count_pairs
from gpuforest.model.predictor import Evidence, Predictor

# Below this many walks of a row down a tree, a GPU's launches and transfers take longer than the CPU.
GPU_WORTHY_WALKS = 1_000_000


@dataclass(frozen=True, eq=False)
class Fitting:
    """One fit's data, loaded on its device. Several forests can be grown from it."""

    data: Dataset
    engine: Engine
    recipes: Recipes
    checkpoint: Checkpoint | None

    def on(self, data: Dataset) -> "Fitting":
        if data is self.data:
            return self
        engine = type(self.engine)(self.engine.device, data.table(), self.engine.progress)
        return replace(self, data=data, engine=engine)

    def weighted(self, feature_weights: np.ndarray) -> "Fitting":
        return replace(self, recipes=replace(self.recipes, feature_weights=feature_weights))


class Saving:
    def save(self, path: str | os.PathLike) -> None:
        """Write the fitted model to a file that `gpuforest.load` reads."""
        from gpuforest.estimators.saving import save

        self._require_fit()
        save(self, path)

    def _require_fit(self) -> None:
        if not hasattr(self, "n_features_in_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit(X, y) first.")


class Model(Saving, ClassifierMixin, BaseEstimator):
    """Any of gpuforest's classifiers."""

    def summary(self) -> str:
        """The fitted model, described in a few lines."""
        from gpuforest.model.summary import summarise

        self._require_fit()
        return summarise(self)

    def _adopt(self, fitted: "Model") -> Self:
        """Take over another's fitted attributes at once, so that a failed fit leaves the old ones whole."""
        for name in fitted_attributes(self):
            delattr(self, name)
        self.__dict__.update(fitted_attributes(fitted))
        return self

    def _blank(self) -> Self:
        """An unfitted twin. Unlike scikit-learn's clone, it shares a generator given as random_state."""
        return type(self)(**self.get_params(deep=False))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def fitted_attributes(model: BaseEstimator) -> dict[str, Any]:
    return {name: value for name, value in vars(model).items() if name.endswith("_") and name[0] != "_"}


class BaseForest(Model):
    _is_ordinal: bool
    replace: bool
    max_samples: Any
    max_depth: int | None
    feature_weights: Any
    always_split: Any
    importance: str | None
    oob_is_optimistic_: bool
    backend: str
    n_jobs: int | None
    random_state: Any
    verbose: bool | None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the forest.

        X is an array, a sparse matrix, or a pandas, polars, Arrow or cuDF table. Trees draw rows in
        proportion to `sample_weight`, and draw rows that share a value of `groups` together.
        """
        model = self._blank()
        with one_blas_thread():
            fitting = model._prepare(model._read(X, y, sample_weight, groups))
            model._grow(fitting)._measure_importance(fitting)
        return self._adopt(model)

    def predict_proba(self, X: Any) -> Any:
        """Class probabilities, with columns in the order of `classes_`, which is sorted."""
        evidence = self._evidence(X)
        probabilities = self.predictor_.probabilities(evidence)[:, self.predictor_.labels.sorting]
        return answer_like(X, probabilities, self.classes_)

    def _read(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Examples:
        """Check the parameters and the data."""
        raise NotImplementedError

    def _grow(self, fitting: Fitting, pilot: Self | None = None) -> Self:
        """Set all fitted attributes but the importances. Class widths that `pilot` found are reused."""
        raise NotImplementedError

    def _leaf_losses(self) -> np.ndarray:
        """The error of each kind of leaf for each true class, as `importance` names it."""
        raise NotImplementedError

    def _prepare(self, examples: Examples) -> Fitting:
        device = open_device(self.backend, self.n_jobs)
        path = getattr(self, "checkpoint", None)
        checkpoint = None if path is None else Checkpoint(path)
        seeds = Seeds(checkpoint.seed if checkpoint and self.random_state is None else self.random_state)
        if checkpoint:
            checkpoint.seed = seeds.seed
        schema = examples.features.schema
        weights, forced = (read_feature_weights(self.feature_weights, schema), read_forced(self.always_split, schema))
        recipes = Recipes(seeds, weights, forced, bool(self.replace), self.max_samples, self.max_depth)
        recipes.bagging("final", examples.rows)  # refuses a sample that leaves nothing out of bag
        data = encode(examples, self._is_ordinal, device, seeds.rng("folds"))
        engine = make_engine(self.backend, device, data.table(), Progress(self.verbose))
        return Fitting(data, engine, recipes, checkpoint)

    def _grow_forest(self, fitting: Fitting, n_trees: int, settings: list[Setting], scores: np.ndarray) -> Forest:
        """The final forest, its trees shared among the settings. `scores` has one row, or one for each tree."""
        engine, recipes = fitting.engine, fitting.recipes
        bagging, parts = recipes.bagging("final", fitting.data.rows), []
        with engine.progress.stage("Final forest", n_trees):
            for number, setting in enumerate(settings):
                growth = recipes.growth("final", setting, n_trees // len(scores))
                trees = range(number * n_trees // len(settings), (number + 1) * n_trees // len(settings))
                parts += engine.grow(Recipe(bagging, growth), scores, trees)
        return Forest.join(parts)

    def _oob_evidence(self, fitting: Fitting, predictor: Predictor, with_votes: bool) -> tuple[np.ndarray, Evidence]:
        """The rows that were ever out of bag, and what those trees say of them."""
        bagging = fitting.recipes.bagging("final", fitting.data.rows)
        with fitting.engine.progress.stage("Out of bag", len(predictor.forest.roots)):
            totals = fitting.engine.tally_oob(predictor.forest, bagging, predictor.leaf_table(with_votes))
        seen = np.flatnonzero(totals.any(axis=1))
        if len(seen) == 0:
            warnings.warn(
                "No row was ever out of bag, so there is no OOB score, calibration or importance. "
                "Lower max_samples or grow more trees.",
                stacklevel=4,
            )
        return seen, Evidence.from_totals(totals[seen], fitting.data.n_classes, None)

    def _keep(self, fitting: Fitting, predictor: Predictor, seen: np.ndarray, oob_probabilities: np.ndarray) -> None:
        """Set the attributes that every forest has."""
        data, labels = fitting.data, predictor.labels
        self.backend_, self.oob_is_optimistic_ = fitting.engine.name, False
        self.classes_ = labels.observed[labels.sorting]
        self.n_features_in_ = data.n_features
        if data.encoder.schema.names:
            self.feature_names_in_ = np.array(data.encoder.schema.names, dtype=object)
        self.split_counts_ = predictor.forest.split_counts(data.n_features)
        used = self.split_counts_ > 0
        if predictor.linear:
            used[predictor.linear.features] = True
        self.predictor_ = replace(predictor, encoder=data.encoder.keeping(used))
        by_row = np.full((len(data.rows) + 1, data.n_classes), np.nan)  # the last serves rows of weight zero
        by_row[seen] = oob_probabilities[:, labels.sorting]
        self.oob_proba_ = by_row[data.sources]
        self.oob_classes_ = np.append(np.argsort(labels.sorting)[data.rows.classes], -1).astype(np.int16)[data.sources]

    def _count_oob_decisions(self, fitting: Fitting, seen: np.ndarray, chosen: np.ndarray) -> None:
        data = fitting.data
        copies = np.bincount(data.sources[data.sources >= 0])[seen]
        true = data.rows.classes[seen].astype(np.int64)
        self.oob_confusion_ = count_pairs(data.labels.observed, np.repeat(true, copies), np.repeat(chosen, copies))

    def _measure_importance(self, fitting: Fitting) -> None:
        if self.importance is None:
            return
        bagging, forest = fitting.recipes.bagging("final", fitting.data.rows), self.predictor_.forest
        with fitting.engine.progress.stage("Importance", len(forest.roots)):
            found = fitting.engine.importance(forest, bagging, self._leaf_losses())
        self.feature_importances_, self.feature_importances_se_ = found

    def _evidence(self, X: Any, with_votes: bool = False) -> Evidence:
        self._require_fit()
        predictor = self.predictor_
        features = read_features(X, predictor.encoder.schema, type(self).__name__)
        # Every device predicts the same bits, so this choice is one of speed alone.
        is_large = len(features) * len(predictor.forest.roots) >= GPU_WORTHY_WALKS
        on_gpu = self.backend != "cpu" and (is_large or is_on_gpu(X)) and not why_unavailable("cuda")
        return predictor.evidence(features, open_device("cuda" if on_gpu else "cpu", self.n_jobs), with_votes)
