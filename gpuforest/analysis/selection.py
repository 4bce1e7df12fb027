"""Feature selection by a forest's ranking: the leading features, or those that lead in most half-samples."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.feature_selection import SelectorMixin

from gpuforest.analysis.hunting import hunt
from gpuforest.analysis.study import for_refitting, in_parts, read_study
from gpuforest.common.errors import ParameterError, option
from gpuforest.common.rules import POSITIVE, Allowed, exactly, instance, whole
from gpuforest.common.seeds import Seeds
from gpuforest.estimators.base import Model
from gpuforest.estimators.parameters import check_parameters, parameter, with_parameters
from gpuforest.estimators.saving import Saveable
from gpuforest.fitting.plan import read_feature_weights
from gpuforest.inputs.features import Schema, fitted_columns
from gpuforest.inputs.tables import as_table, column_names, find_columns, take_columns


@with_parameters
class _Selector(SelectorMixin, Saveable):
    """Put a forest after it in a pipeline to refit on the features that it keeps.

    If the estimator has a `group_column`, `transform` passes that column on too, as the last.
    """

    estimator: Model = parameter(
        [instance("one of gpuforest's classifiers", Model)], "Ranks the features.", kw_only=False
    )

    def transform(self, X: Any) -> Any:
        """The kept columns. A table stays a table, with its column types."""
        kept, schema, table = self.get_support(indices=True), vars(self)["schema_"], as_table(X)
        if (place := schema.group_place) is not None and (names := column_names(table)) and schema.names:
            wanted = self.get_feature_names_out().tolist()
            return take_columns(table, find_columns(names, wanted, "which the selector was fitted on"))
        if place is not None and table.shape[1] == schema.n_features + 1:
            return take_columns(table, np.append(kept + (kept >= place), place))
        return fitted_columns(table, schema, kept, type(self).__name__)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        if vars(self).get("schema_") is None or self.schema_.group_place is None:
            return super().get_feature_names_out(input_features)
        return np.append(self.schema_.shown_names()[self.get_support()], vars(self)["group_name_"])

    def table(self) -> pd.DataFrame:
        """A row for each feature, best first: what it was ranked by, and whether it is `kept`."""
        is_kept, (name, scores) = self.get_support(), self._ranked_by()
        table = pd.DataFrame({name: scores, "kept": is_kept}, pd.Index(self.schema_.shown_names(), name="feature"))
        return table.sort_values(["kept", name], ascending=False, kind="stable")

    def _ranked_by(self) -> tuple[str, np.ndarray]:
        raise NotImplementedError

    def _show_selection(self, schema: Schema, group_name: str | None, attributes: dict[str, Any]) -> Self:
        names = {"feature_names_in_": schema.shown_names()} if schema.names else {}
        return self._show(
            {"schema_": schema, "group_name_": group_name, "n_features_in_": schema.n_features, **names, **attributes}
        )

    def _ranker(self, by: str) -> Model:
        check_parameters(self)
        return clone(self.estimator) if by == "splits" else clone(self.estimator).measuring_importance()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.target_tags.required = True
        return tags


def _scores(fitted: Model, by: str) -> np.ndarray:
    forest = fitted.records()[0]
    return forest.importance.values if by != "splits" and forest.importance else forest.split_counts


def _group_name(X: Any, schema: Schema) -> str | None:
    return (
        None
        if schema.group_place is None
        else (column_names(as_table(X)) or ["group"] * (schema.n_features + 1))[schema.group_place]
    )


@with_parameters
class TopFeatureSelector(_Selector):
    """Keeps the `k` features that a forest, guided or not, ranks highest."""

    kind = "top selector"

    k: int = parameter([whole(1)], "How many features to keep.", default=50)
    by: str = parameter(
        exactly("splits", "importance", "hunting"),
        "Rank by split count, by permutation importance, or by how often variable hunting chooses a feature.",
        default="splits",
    )
    n_rounds: int = parameter([whole(1)], "Rounds of variable hunting.", default=50)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        estimator = self._ranker(self.by).fit(X, y, sample_weight, groups)
        scores = _scores(estimator, self.by)
        if self.by == "hunting":
            study = read_study([estimator], X, y, sample_weight, groups)
            rng = Seeds(estimator.unguided().random_state).rng("hunting")
            with in_parts():
                scores = hunt(study, estimator.unguided(), scores, self.n_rounds, rng)
        return self._restore(
            {
                "estimator": estimator,
                "scores": scores,
                "group": _group_name(X, estimator.records()[0].predictor.encoder.schema),
            }
        )

    def _get_support_mask(self) -> np.ndarray:
        self.require_fit()
        ties = _scores(self.estimator_, self.by) if self.by == "hunting" else np.zeros(len(self.scores_))
        return np.isin(np.arange(len(ties)), np.lexsort((-ties, -self.scores_))[: self.k])

    def _ranked_by(self) -> tuple[str, np.ndarray]:
        return "frequency" if self.by == "hunting" else self.by, self.scores_

    def _state(self) -> dict[str, Any]:
        return {"estimator": self.estimator_.as_saved(), "scores": self.scores_, "group": self.group_name_}

    def _restore(self, state: dict[str, Any]) -> Self:
        estimator = state["estimator"] if isinstance(state["estimator"], Model) else self.from_saved(state["estimator"])
        schema = estimator.records()[0].predictor.encoder.schema
        return self._show_selection(schema, state["group"], {"estimator_": estimator, "scores_": state["scores"]})


@with_parameters
class StableFeatureSelector(_Selector):
    """Keeps the features that lead in most half-samples (stability selection).

    Each half-sample names as many features as keeps the expected number of false ones in the panel at or below
    `false_positives`. That bound takes useless features to rank alike and no higher than useful ones, and their
    frequencies to have one mode. With a co-data forest, each half-sample has its own guidance, under which a favoured
    feature is named from a lower rank.
    """

    kind = "stable selector"

    false_positives: float = parameter([POSITIVE], "The bound on the expected number of false features.", default=1)
    threshold: float = parameter(
        [Allowed("a fraction above 0.5 and at most 1", lambda value: POSITIVE.accepts(value) and 0.5 < value <= 1)],
        "The share of the half-samples that must name a feature.",
        default=0.6,
    )
    n_pairs: int = parameter([whole(1)], "How often the rows are split into two halves.", default=20)
    by: str = parameter(
        exactly("splits", "importance"), "Rank by split count or by permutation importance.", default="splits"
    )

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        ranker = for_refitting(self._ranker(self.by), **({"importance": None} if self.by == "splits" else {}))
        study = read_study([ranker], X, y, sample_weight, groups)
        rng, counts = Seeds(ranker.unguided().random_state).rng("stability"), 0.0
        halves = (split == half for split in (study.folds(2, rng) for _ in range(self.n_pairs)) for half in range(2))
        with in_parts():
            for half in halves:
                fitted = study.fit(ranker.set_params(random_state=int(rng.integers(1 << 31))), np.flatnonzero(half))
                schema = fitted.records()[0].predictor.encoder.schema
                n_rivals = _effective_count(read_feature_weights(fitted.unguided().feature_weights, schema))
                n_named = self._count_named(n_rivals)
                counts = counts + _named(fitted, self.by, n_named, rng)
        found = {"frequencies": counts / (2 * self.n_pairs), "named": n_named, "rivals": n_rivals}
        return self._restore({"columns": schema, "group": _group_name(X, schema), **found})

    def _count_named(self, n_rivals: float) -> int:
        counts = np.arange(1, int(n_rivals))
        if n_named := np.count_nonzero(self._bound(counts, n_rivals) <= self.false_positives + 1e-9):
            return int(n_named)
        raise ParameterError(
            f"Among {n_rivals:.0f} features, {option('false_positives', self.false_positives)} lets a half-sample "
            f"name none. Raise it or {option('threshold')}."
        )

    def _bound(self, n_named: Any, n_rivals: float) -> np.ndarray:
        """The expected number of false features is at most this (Shah and Samworth, 2013)."""
        share, step, cut = n_named / n_rivals, 1 / (2 * self.n_pairs), self.threshold
        if_unimodal = 4 * (1 - cut + step) / (1 + 2 * step) if cut > 0.75 else 0.5 / max(2 * cut - 1 - step, 1e-9)
        applies = (share <= 3**-0.5) & (cut > 0.5 + np.minimum(share**2, step + 0.75 * share**2))
        return n_named * share * np.minimum(1 / (2 * cut - 1), np.where(applies, if_unimodal, np.inf))

    def _get_support_mask(self) -> np.ndarray:
        self.require_fit()
        return self.frequencies_ >= self.threshold

    def _ranked_by(self) -> tuple[str, np.ndarray]:
        return "frequency", self.frequencies_

    def _state(self) -> dict[str, Any]:
        found = {"frequencies": self.frequencies_, "named": self.n_named_, "rivals": self._n_rivals}
        return {"columns": self.schema_, "group": self.group_name_, **found}

    def _restore(self, state: dict[str, Any]) -> Self:
        self._n_rivals = state["rivals"]
        bound = float(self._bound(state["named"], state["rivals"]))
        found = {"frequencies_": state["frequencies"], "n_named_": state["named"], "false_positive_bound_": bound}
        return self._show_selection(state["columns"], state["group"], found)


def _effective_count(weights: np.ndarray) -> float:
    return float(weights.sum() ** 2 / (weights @ weights))


def _named(fitted: Model, by: str, n_named: int, rng: np.random.Generator) -> np.ndarray:
    """The features that one half-sample names.

    The bound rests on the sum of the squared chances that useless features are named. A guided forest's own ranking
    would name the co-data's favourites every time. So the base forest ranks, and the guidance shares out half of that
    sum: a feature of more weight may rank lower.
    """
    guidance, stretch = fitted.records()[1], 1.0
    if guidance and guidance.gamma is not None:
        fitted, squares = vars(fitted)["base_forest_"], guidance.feature_weights**2
        stretch = np.sqrt((1 + squares / squares.mean()) / 2)
    scores = _scores(fitted, by)
    ranks = 1 + np.argsort(np.lexsort((rng.random(len(scores)), -scores)))
    return (ranks <= n_named * stretch) & (scores > 0)
