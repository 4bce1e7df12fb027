"""The co-data guided forest."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.metaestimators import available_if

from gpuforest.codata import screening
from gpuforest.codata.model import fit_codata_model
from gpuforest.codata.sources import Source, read_sources
from gpuforest.common.arrays import to_host
from gpuforest.common.blas import one_blas_thread
from gpuforest.common.seeds import Seeds
from gpuforest.estimators.base import BaseForest, Fitting, Model
from gpuforest.estimators.parameters import FRACTION, NOT_NEGATIVE, RUN_RULES, Allowed, check_parameters, exactly, whole
from gpuforest.estimators.plain import ForestClassifier
from gpuforest.metrics import mean_auc, mean_brier
from gpuforest.model.objectives import is_named, mean_rps

GAMMA_GRID = (0.0, 1 / 3, 2 / 3, 0.9, 1.0, 1.1, 1.2, 1.3, 1.5, 1.7, 2.0)
_ROUNDING = 1e-9  # a flat co-data model equals 1/P only so nearly

_GAMMAS = Allowed(
    "a list of such numbers",
    lambda value: np.ndim(value) == 1 and len(value) > 0 and all(map(NOT_NEGATIVE.accepts, value)),
)
_FOREST = Allowed("a ForestClassifier or an OrdinalForestClassifier", lambda value: isinstance(value, BaseForest))
CODATA_RULES = RUN_RULES | {
    "forest": [_FOREST, *exactly(None)],
    "gamma": [NOT_NEGATIVE, _GAMMAS, *exactly("tune")],
    "tune_by": exactly("auto", "auc", "brier", "rps"),
    "n_keep": [whole(1), *exactly(None)],
    "usage": exactly("splits", "importance"),
    "screening": exactly("parametric", "permute_codata", "permute_outcome", None),
    "alpha": [FRACTION],
    "n_permutations": [whole(1)],
}


class UnguidedWarning(UserWarning):
    """The co-data had nothing to say, so the result is the base forest."""


class CoDataForestClassifier(Model):
    """A forest whose candidate features are drawn as co-data suggest (te Beest et al., 2017).

    It has no `oob_score_`: the weights have seen every row, so only cross-validation is honest.
    `gpuforest.evaluate` compares the base and the guided forest in that way.

    Parameters
    ----------
    codata : table
        A row for each feature of X, matched by name if both have names, and a column for each source.
    relations : {source: relation}, a relation for all, or None
        "linear", "categorical", "smooth", "increasing", "decreasing", "convex", "concave", or a pair
        such as "decreasing_convex". By default each source's type decides.
    forest : ForestClassifier, OrdinalForestClassifier or None
        None is the paper's: 2000 trees, ⌈√P⌉ candidates and small leaves.
    gamma : number, list of numbers or "tune"
        Features that are expected to be used less than `gamma` times the average are dropped.
    tune_by : "auto", "auc", "brier" or "rps"
        Chooses among several gammas, out of bag. "auto" is the RPS for an ordinal forest, else the AUC.
    n_keep : int or None
        Keep this many features, in place of `gamma`.
    usage : "splits" or "importance"
        What the co-data model explains: split counts, or permutation importances.
    screening : "parametric", "permute_codata", "permute_outcome" or None
        The test that each source must pass at level `alpha`, with `n_permutations` where it permutes.
        At least one must pass at `alpha` over the number of sources.
    backend, n_jobs, random_state, verbose
        If given, they replace those of `forest`.
    """

    gamma_: float | None

    def __init__(
        self,
        codata: Any,
        *,
        relations: dict | str | None = None,
        forest: BaseForest | None = None,
        gamma: Any = 1.0,
        tune_by: str = "auto",
        n_keep: int | None = None,
        usage: str = "splits",
        screening: str | None = "parametric",
        alpha: float = 0.05,
        n_permutations: int = 99,
        backend: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool | None = None,
    ) -> None:
        self.codata = codata
        self.relations = relations
        self.forest = forest
        self.gamma = gamma
        self.tune_by = tune_by
        self.n_keep = n_keep
        self.usage = usage
        self.screening = screening
        self.alpha = alpha
        self.n_permutations = n_permutations
        self.backend = backend
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Grow the base forest, model its use of the features by the co-data, and grow the guided forest."""
        check_parameters(self, CODATA_RULES)
        if self.screening in ("permute_codata", "permute_outcome") and self.alpha * (self.n_permutations + 1) < 1:
            raise ValueError(f"{self.n_permutations} permutations can never reach alpha={self.alpha}. Use more.")
        base = self._template()
        examples = base._read(X, y, sample_weight, groups)
        schema = examples.features.schema
        sources = read_sources(to_host(self.codata), self.relations, schema.names, schema.n_features)
        model = self._blank()
        with one_blas_thread():
            model._grow(base, base._prepare(examples), sources)
        return self._adopt(model)

    def predict(self, X: Any, **options: Any) -> Any:
        """The guided forest's classes. An ordinal forest also takes `objective=`."""
        return self._guided().predict(X, **options)

    def predict_proba(self, X: Any) -> Any:
        """The guided forest's probabilities, with columns in the order of `classes_`."""
        return self._guided().predict_proba(X)

    @available_if(lambda self: hasattr(self.forest, "predict_latent"))
    def predict_latent(self, X: Any) -> Any:
        """The guided ordinal forest's mean class score."""
        return self._guided().predict_latent(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The guided forest's score."""
        return self._guided().score(X, y, sample_weight)

    def _guided(self) -> Any:
        self._require_fit()
        return self.forest_

    def _template(self) -> BaseForest:
        """An unfitted forest with the parameters in force."""
        if self.forest is None:
            forest: BaseForest = ForestClassifier(
                n_estimators=2000, max_features="ceil_sqrt", min_node_size=2, importance=None
            )
        else:
            forest = self.forest._blank()
        given = {name: getattr(self, name) for name in RUN_RULES}
        forest.set_params(**{name: value for name, value in given.items() if value not in (None, "auto")})
        if self.usage == "importance" and forest.importance is None:
            forest.set_params(importance="rps" if forest._is_ordinal else "brier")
        return forest

    def _grow(self, base: BaseForest, fitting: Fitting, sources: list[Source]) -> None:
        base._grow(fitting)._measure_importance(fitting)
        self.screening_ = self._screen(base, fitting, sources)
        kept = [source for source, passed in zip(sources, self.screening_["kept"], strict=True) if passed]
        model = fit_codata_model(kept, self._usage_in(base), self._family)
        self.codata_probabilities_, self.codata_curves_ = model.probabilities, model.curves
        self.base_forest_ = self.forest_ = base
        self.gamma_, self.gamma_path_, self.feature_weights_ = None, None, fitting.recipes.feature_weights
        self.unguided_reason_ = self._guide(fitting) if kept else "no co-data source passed the screening"
        if self.unguided_reason_:
            message = f"The result is the base forest: {self.unguided_reason_}. See screening_."
            warnings.warn(message, UnguidedWarning, stacklevel=3)
        for name in _MIRRORED:
            if hasattr(self.forest_, name):
                setattr(self, name, getattr(self.forest_, name))

    @property
    def _family(self) -> Any:
        return "binomial" if self.usage == "splits" else "gaussian"

    def _usage_in(self, forest: BaseForest) -> np.ndarray:
        return forest.split_counts_ if self.usage == "splits" else forest.feature_importances_

    def _screen(self, base: BaseForest, fitting: Fitting, sources: list[Source]) -> pd.DataFrame:
        usage, rng = self._usage_in(base), fitting.recipes.seeds.rng("screening")
        table = screening.screen(sources, usage, self._family, self.alpha)
        if self.screening == "permute_codata":
            table["p_value"] = screening.codata_permutation_p_values(
                sources, usage, self._family, self.n_permutations, rng
            )
        elif self.screening == "permute_outcome":
            observed = screening.statistics(sources, usage, self._family)
            reached = sum(self._by_chance(base, fitting, sources, rng) >= observed for _ in range(self.n_permutations))
            table["p_value"] = (1 + reached) / (1 + self.n_permutations)
        # Among several useless sources one often passes by luck, and guiding by it would drop features at random.
        attainable = 0.0 if self.screening == "parametric" else 1 / (1 + self.n_permutations)
        any_is_real = table["p_value"].min() <= max(self.alpha / len(sources), attainable)
        table["kept"] = (table["p_value"] <= self.alpha) & any_is_real if self.screening else True
        return table

    def _by_chance(
        self, base: BaseForest, fitting: Fitting, sources: list[Source], rng: np.random.Generator
    ) -> np.ndarray:
        """The sources' evidence from a base forest on a shuffled outcome."""
        shuffled = fitting.on(replace(fitting.data, rows=fitting.data.rows.shuffled(rng)))
        shuffled = replace(shuffled, recipes=replace(shuffled.recipes, seeds=Seeds(rng)))
        forest = base._blank()._grow(shuffled, pilot=base)
        if self.usage == "importance":
            forest._measure_importance(shuffled)
        return screening.statistics(sources, self._usage_in(forest), self._family)

    def _guide(self, fitting: Fitting) -> str | None:
        """Grow the guided forest, or give the reason why there is none."""
        relative = self.codata_probabilities_ * len(self.codata_probabilities_)
        if np.ptp(relative) < _ROUNDING:
            return "the co-data do not tell the features apart"
        criterion = self.tune_by if self.tune_by != "auto" else "rps" if self.base_forest_._is_ordinal else "auc"
        path, best = [], -np.inf
        for gamma, weights in self._weightings(relative):
            weights = weights * fitting.recipes.feature_weights
            if not weights.any():
                continue
            forest = self.base_forest_._blank()._grow(fitting.weighted(weights), pilot=self.base_forest_)
            value = _oob_criterion(forest, fitting, criterion)
            path.append({"gamma": gamma, "n_features": np.count_nonzero(weights), f"optimistic_oob_{criterion}": value})
            merit = value if criterion == "auc" else -value
            if len(path) == 1 or merit > best:
                best, self.forest_, self.gamma_, self.feature_weights_ = (merit, forest, gamma, weights / weights.sum())
        if not path:
            return f"gamma={self.gamma!r} leaves no feature, as it would at {relative.max():.3g} or more"
        self.gamma_path_ = pd.DataFrame(path)
        self.forest_.oob_is_optimistic_ = True
        self.forest_._measure_importance(fitting)
        return None

    def _weightings(self, relative: np.ndarray) -> Iterator[tuple[float, np.ndarray]]:
        """Each gamma to try, and its feature weights. `relative` is the expected use over the average."""
        if self.n_keep is None:
            for gamma in GAMMA_GRID if is_named(self.gamma, "tune") else np.atleast_1d(self.gamma).tolist():
                yield float(gamma), np.where(relative > gamma + _ROUNDING, relative - gamma, 0.0)
            return
        # Among features that the co-data cannot tell apart, the base forest's use decides.
        kept = np.lexsort((-self._usage_in(self.base_forest_), -relative))[: self.n_keep]
        gamma = relative[relative < relative[kept[-1]] - _ROUNDING].max(initial=0.0)
        weights = np.zeros(len(relative))
        weights[kept] = relative[kept] - gamma
        yield float(gamma), weights


_MIRRORED = (
    "backend_",
    "class_order_",
    "classes_",
    "feature_importances_",
    "feature_importances_se_",
    "feature_names_in_",
    "n_features_in_",
    "split_counts_",
)


def _oob_criterion(forest: BaseForest, fitting: Fitting, criterion: str) -> float:
    data = fitting.data
    seen = np.flatnonzero(~np.isnan(forest.oob_proba_[:, 0]))
    rows = data.sources[seen]
    if len(rows) == 0:
        return np.nan
    probabilities = forest.oob_proba_[seen][:, np.argsort(data.labels.sorting)]
    true, weights = data.rows.classes[rows], data.rows.weights[rows] / np.bincount(rows)[rows]
    if criterion == "auc":
        return mean_auc(true, probabilities, weights, forest._is_ordinal)
    return mean_brier(true, probabilities, weights) if criterion == "brier" else mean_rps(probabilities, true, weights)
