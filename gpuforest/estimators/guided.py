"""The co-data guided forest."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.utils.metaestimators import available_if

from gpuforest.codata import guidance
from gpuforest.codata.collection import CoData, read_codata
from gpuforest.codata.guidance import GAMMA_GRID, ROUNDING, Screen, Weigher
from gpuforest.codata.sources import RELATIONS
from gpuforest.common.errors import InputError, ParameterError, UnguidedWarning, option, warn
from gpuforest.common.rules import (
    FLAG,
    FRACTION,
    NONE,
    NOT_NEGATIVE,
    exactly,
    instance,
    is_named,
    list_of,
    mapping,
    whole,
)
from gpuforest.estimators.base import Model, shared_attributes
from gpuforest.estimators.forest import BaseForest, CrossFit
from gpuforest.estimators.parameters import check_parameters, parameter, parameters_of, with_parameters
from gpuforest.estimators.plain import ForestClassifier
from gpuforest.fitting.judging import measure_importance
from gpuforest.fitting.workspace import Workspace
from gpuforest.inputs.examples import Reading
from gpuforest.inputs.tables import is_annotated
from gpuforest.model.predictor import Predictor
from gpuforest.model.records import FittedForest, Guidance

PAPERS_FOREST: dict[str, Any] = {
    "n_estimators": 2000,
    "max_features": "ceil_sqrt",
    "min_node_size": 2,
    "importance": None,
}
SHUFFLED_SHARE = 1.25  # all the forests on shuffled outcomes have this many times the base forest's trees
FOLD_SHARE = 0.4  # and each forest of a cross-fit has this share of its original's


class _Base(NamedTuple):
    """The base forest, and all that it was grown from."""

    estimator: BaseForest
    workspace: Workspace
    fitted: FittedForest
    codata: CoData


def _guides_an_ordinal_forest(model: "CoDataForestClassifier") -> bool:
    return isinstance(model.forest, BaseForest) and model.forest.reading().ordinal


@with_parameters
class CoDataForestClassifier(Model):
    """A forest whose candidate features are drawn as co-data suggest (te Beest et al., 2017).

    It has no `oob_score_`: the weights have seen every row, so only cross-validation is honest.
    `gpuforest.evaluate` compares the base and the guided forest in that way. `group_column`, `backend`, `n_jobs`,
    `random_state` and `verbose`, if given, replace those of `forest`.
    """

    kind = "guided forest"

    codata: Any = parameter(
        [instance("a table, gene sets, a list of both, or None", object)],
        "A table has a row for each feature and a column for each source. Gene sets are a dict of lists of features, "
        "a long table or a GMT file. None takes the var of an AnnData.",
        default=None,
        kw_only=False,
    )
    relations: Any = parameter(
        [*exactly(*RELATIONS, None), mapping("{source: relation}", exactly(*RELATIONS))],
        "The shape of each source's effect, or of all. By default each source's type decides.",
        default=None,
        metavar="SOURCE=SHAPE",
    )
    forest: BaseForest | None = parameter(
        [instance("a ForestClassifier or an OrdinalForestClassifier", BaseForest), *NONE],
        "None is the paper's: 2000 trees, ⌈√P⌉ candidates and small leaves.",
        default=None,
    )
    gamma: Any = parameter(
        [NOT_NEGATIVE, list_of("a list of such numbers", NOT_NEGATIVE), *exactly("tune")],
        "Features that are expected to be used less than this times the average are dropped. Several are compared.",
        default=1.0,
    )
    tune_by: str = parameter(
        exactly("auto", "auc", "brier", "rps"),
        "Chooses among several gammas, out of bag; auto is the RPS for an ordinal forest, else the AUC.",
        default="auto",
    )
    n_keep: int | None = parameter([whole(1), *NONE], "Keep this many features, in place of a gamma.", default=None)
    usage: str = parameter(exactly("splits", "importance"), "What the co-data model explains.", default="splits")
    screening: str | None = parameter(
        exactly("parametric", "permute_codata", "permute_outcome", None),
        "The test that each source must pass to be used.",
        default="parametric",
    )
    alpha: float = parameter([FRACTION], "The level of that test.", default=0.05)
    n_permutations: int = parameter([whole(1)], "The permutations of that test, if it has any.", default=99)
    outcome_shuffles: int = parameter(
        [whole(0)], "Small forests on shuffled outcomes, which give each source's p-value; 0 skips them.", default=39
    )
    guarded: bool = parameter(
        [FLAG],
        "Keep the features that the data themselves vouch for, and guide only if one source passes a corrected level.",
        default=True,
    )

    @classmethod
    def published(cls, codata: Any = None, **overrides: Any) -> Self:
        """The paper's rule exactly. Any parameter can be overridden."""
        defaults: dict[str, Any] = {"guarded": False}
        return cls(codata, **defaults | overrides)

    def reading(self) -> Reading:
        self._check()
        return self.unguided().reading()

    def unguided(self) -> BaseForest:
        forest = ForestClassifier(**PAPERS_FOREST) if self.forest is None else self.forest
        given = {
            name: getattr(self, name)
            for name, own in parameters_of(Model).items()
            if getattr(self, name) != own.default
        }
        forest = forest.with_changes(**given)
        return forest.measuring_importance() if self.usage == "importance" else forest

    def measuring_importance(self) -> Self:
        return self._twin(forest=self.unguided().measuring_importance())

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Grow the base forest, model its use of the features by the co-data, and grow the guided forest."""
        self._check()
        forest = self.unguided()
        examples = forest.read(X, y, sample_weight, groups)
        schema = examples.features.schema
        codata = read_codata(self._own_codata(X), self.relations, schema.names, schema.n_features)

        def grow_both(workspace: Workspace) -> dict[str, Any]:
            base = _Base(forest, workspace, forest.add_importance(workspace, forest.grow(workspace)), codata)
            found, guided = self._guide(base, self._screen(base))
            return {"base": base.fitted, "guided": guided, "guidance": found}

        state = forest.work_on(examples, grow_both, n_forests=2 + len(self._gammas()))
        forest.doubt(examples, state["base"])
        if reason := state["guidance"].unguided_reason:
            warn(UnguidedWarning(f"The result is the base forest: {reason}. See {option('screening_')}."))
        return self._restore(state)

    def predict(self, X: Any, **options: Any) -> Any:
        """The guided forest's classes. An ordinal forest also takes `objective=`."""
        return self._guided().predict(X, **options)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The guided forest's score."""
        return self._guided().score(X, y, sample_weight)

    @available_if(_guides_an_ordinal_forest)
    def predict_latent(self, X: Any) -> Any:
        """The guided ordinal forest's mean class score."""
        return self._guided().predict_latent(X)

    @available_if(_guides_an_ordinal_forest)
    def predict_cumulative(self, X: Any) -> Any:
        """The guided ordinal forest's chances of each class or a higher one."""
        return self._guided().predict_cumulative(X)

    @available_if(_guides_an_ordinal_forest)
    def predict_interval(self, X: Any, level: float = 0.9, by_class: bool = False) -> tuple[Any, Any]:
        """The guided ordinal forest's runs of classes. Their cut-offs are cross-fitted around the guidance."""
        return self._guided().predict_interval(X, level, by_class)

    def predict_proba(self, X: Any) -> Any:
        """The guided forest's probabilities, with columns in the order of `classes_`."""
        return self._guided().predict_proba(X)

    def _guided(self) -> Any:
        self.require_fit()
        return vars(self)["forest_"]

    def _check(self) -> None:
        check_parameters(self)
        if self.screening in ("permute_codata", "permute_outcome") and self.alpha * (self.n_permutations + 1) < 1:
            raise ParameterError(
                f"{self.n_permutations} permutations can never reach {option('alpha', self.alpha)}. Use more."
            )

    def _own_codata(self, X: Any) -> Any:
        if self.codata is None and not is_annotated(X):
            raise InputError("There is no co-data. Pass a table or gene sets, or an AnnData whose var holds them.")
        return X.var if self.codata is None else self.codata

    def _gammas(self) -> list[float]:
        return list(map(float, GAMMA_GRID if is_named(self.gamma, "tune") else np.atleast_1d(self.gamma)))

    def _usage(self, fitted: FittedForest) -> np.ndarray:
        return fitted.importance.values if self.usage == "importance" and fitted.importance else fitted.split_counts

    def _usage_anew(self, base: _Base, workspace: Workspace, share: float) -> np.ndarray:
        """The usage of a forest like the base forest, with a share of its trees, on other rows or classes."""
        like, parts = base.fitted.predictor, base.fitted.ordinal
        grown = base.estimator.grow_like(workspace, like, parts.settings if parts else [], _share_of_trees(like, share))
        if self.usage == "splits":
            return grown.forest.split_counts(workspace.data.n_features)
        return measure_importance(workspace, grown, str(base.estimator.importance), by_vote=False).values

    def _screen(self, base: _Base) -> pd.DataFrame:
        is_full = self.screening == "permute_outcome"
        n_shuffles = self.n_permutations if is_full else self.outcome_shuffles
        shuffled = guidance.shuffled_workspaces(base.workspace, n_shuffles)
        usages = (self._usage_anew(base, each, 1 if is_full else SHUFFLED_SHARE / n_shuffles) for each in shuffled)
        how = Screen(self.screening, self.alpha, self.n_permutations, self.guarded)
        seeds = base.workspace.plan.seeds
        return guidance.screen_sources(
            base.codata, self._usage(base.fitted), self.usage, usages if n_shuffles else None, how, seeds
        )

    def _guide(self, base: _Base, screening: pd.DataFrame) -> tuple[Guidance, FittedForest | None]:
        """What the co-data say, and the guided forest unless they say nothing."""
        usage, workspace, sets = self._usage(base.fitted), base.workspace, base.codata.gene_sets
        kept, undescribed = base.codata.keeping(screening["kept"].tolist()), base.codata.undescribed(len(usage))
        weigher = guidance.fit_weigher(kept, workspace.data, undescribed, usage, self.usage, self.guarded)
        found = Guidance(
            self.usage, screening, weigher.model.probabilities, weigher.model.curves, workspace.plan.feature_weights
        )
        if sets:
            found = replace(found, gene_sets=sets.table(usage).sort_values("z", ascending=False, kind="stable"))
        weightings = list(self._weightings(weigher, self._gammas(), workspace))
        if reason := self._why_unguided(kept, weigher, bool(weightings)):
            return replace(found, unguided_reason=reason), None

        def grow(gamma: float, weights: np.ndarray, is_final: bool) -> FittedForest:
            def reweigh(fold: Workspace) -> Workspace:
                own = guidance.fit_weigher(
                    kept, fold.data, undescribed, self._usage_anew(base, fold, FOLD_SHARE), self.usage, self.guarded
                )
                return fold.weighted(next(self._weightings(own, [gamma], fold), (gamma, fold.plan.feature_weights))[1])

            return base.estimator.grow(
                workspace.weighted(weights), base.fitted, _cross_fit(base, reweigh) if is_final else None
            )

        criterion = self.tune_by if self.tune_by != "auto" else "rps" if base.fitted.ordinal else "auc"
        values = []
        for gamma, weights in weightings:
            guided = grow(gamma, weights, is_final=len(weightings) == 1)
            values.append(guidance.oob_criterion(workspace, guided, criterion))
        gamma, weights = weightings[int(np.argmax(values) if criterion == "auc" else np.argmin(values))]
        guided = guided if len(weightings) == 1 else grow(gamma, weights, is_final=True)
        path = pd.DataFrame(
            [(each, np.count_nonzero(own)) for each, own in weightings], columns=["gamma", "n_features"]
        )
        path[f"optimistic_oob_{criterion}"] = values
        guided = replace(base.estimator.add_importance(workspace, guided), is_optimistic=True)
        return replace(found, feature_weights=weights / weights.sum(), gamma=gamma, gamma_path=path), guided

    def _weightings(
        self, weigher: Weigher, gammas: list[float], workspace: Workspace
    ) -> Iterator[tuple[float, np.ndarray]]:
        """Each gamma that leaves any feature, and its weights."""
        found = (
            [weigher.by_count(self.n_keep)] if self.n_keep else ((gamma, weigher.by_gamma(gamma)) for gamma in gammas)
        )
        return ((gamma, own) for gamma, weights in found if (own := weights * workspace.plan.feature_weights).any())

    def _why_unguided(self, kept: CoData, weigher: Weigher, leaves_features: bool) -> str | None:
        if not kept.names:
            return "no co-data source passed the screening"
        if np.ptp(weigher.expected) < ROUNDING:
            return "the co-data do not tell the features apart"
        if not leaves_features:
            return (
                f"{option('gamma', self.gamma)} leaves no feature, as it would at {weigher.expected.max():.3g} or more"
            )
        return None

    def _state(self) -> dict[str, Any]:
        (fitted, found), base = self.records(), vars(self)["base_forest_"].records()[0]
        return {"base": base, "guided": None if fitted is base else fitted, "guidance": found}

    def _restore(self, state: dict[str, Any]) -> Self:
        found, base = state["guidance"], self.unguided().holding(state["base"])
        return self._show(
            shared_attributes(state["guided"] or state["base"])
            | {
                "guidance_": found,
                "base_forest_": base,
                "forest_": base.holding(state["guided"]) if state["guided"] else base,
                "screening_": found.screening,
                "codata_probabilities_": found.probabilities,
                "codata_curves_": found.curves,
                "gene_sets_": found.gene_sets,
                "feature_weights_": found.feature_weights,
                "gamma_": found.gamma,
                "gamma_path_": found.gamma_path,
                "unguided_reason_": found.unguided_reason,
            }
        )


def _share_of_trees(like: Predictor, share: float) -> int:
    return int(np.ceil(share * len(like.forest.roots)))


def _cross_fit(base: _Base, reweigh: Any) -> CrossFit:
    def held_out(like: Predictor, settings: list[list[int]]) -> Any:
        def guide(fold: Workspace) -> tuple[Workspace, Predictor]:
            guided = reweigh(fold)
            return guided, base.estimator.grow_like(guided, like, settings, _share_of_trees(like, FOLD_SHARE))

        return guidance.cross_fit_guidance(base.workspace, guide, with_linear=like.linear is not None)

    return held_out
