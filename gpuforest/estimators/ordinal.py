"""The ordinal forest."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from gpuforest import metrics
from gpuforest.backends import engine_of
from gpuforest.common.arrays import answer_like, answer_table_like
from gpuforest.common.errors import InputError, ParameterError, option
from gpuforest.common.limits import MAX_SETS
from gpuforest.common.rules import (
    FLAG,
    LEVEL,
    NONE,
    NOT_NEGATIVE,
    PATH,
    check_value,
    collection,
    exactly,
    is_named,
    mapping,
    whole,
)
from gpuforest.estimators.forest import CANDIDATES, DRAWS, DRAWS_HELP, IMPORTANCE_HELP, TREES, BaseForest, CrossFit
from gpuforest.estimators.parameters import parameter, with_parameters
from gpuforest.fitting import tuning
from gpuforest.fitting.checkpoint import Checkpoint
from gpuforest.fitting.growing import check_forest_fits, grow_forest, share_out
from gpuforest.fitting.judging import calibrate, fit_decisions, out_of_bag, summarise_fit
from gpuforest.fitting.linear import FittedScore, fit_linear_score
from gpuforest.fitting.plan import Setting
from gpuforest.fitting.search import Searched, SearchOptions, search_widths
from gpuforest.fitting.workspace import Workspace
from gpuforest.inputs.examples import Examples, Reading
from gpuforest.model.answers import at_least
from gpuforest.model.decisions import Decider
from gpuforest.model.intervals import cut_offs, runs_within
from gpuforest.model.objectives import OBJECTIVES, make_objective
from gpuforest.model.predictor import Predictor
from gpuforest.model.records import FittedForest, OrdinalParts
from gpuforest.model.scale import fixed_point, latent_scale, naive_scale


@with_parameters
class OrdinalForestClassifier(BaseForest):
    """A forest for classes that have an order (Hornung, 2020).

    The defaults aim at the best predictions. `published()` gives the paper's method.
    """

    kind = "ordinal forest"

    n_estimators: Any = parameter(
        [*TREES, *exactly("auto")],
        "Trees in the final forest; auto is as many as pay, from 100 to 1000.",
        default="auto",
    )
    max_features: Any = parameter(
        [*CANDIDATES, *exactly("auto")],
        "Candidate features at each node; auto is tuned, and None is all.",
        default="auto",
    )
    min_node_size: Any = parameter(
        [whole(1), *exactly("auto")], "A node with at most this many draws is a leaf; auto is tuned.", default="auto"
    )
    max_samples: Any = parameter(DRAWS, DRAWS_HELP, default="auto")
    importance: str | None = parameter(exactly("rps", "accuracy", None), IMPORTANCE_HELP, default="rps")
    objective: Any = parameter(
        [*exactly(*OBJECTIVES), collection("a matrix of costs, true by predicted class")],
        "What the search and the decision aim for, and what the score reports.",
        default="linear_kappa",
    )
    youden_weights: Any = parameter(
        [*exactly("equal", "proportional"), mapping("{label: weight}", [NOT_NEGATIVE])],
        "How Youden's index averages the classes.",
        default="equal",
        metavar="LABEL=WEIGHT",
    )
    decision: str = parameter(
        exactly("optimal", "vote", "argmax"),
        "The class that serves the objective best, that most trees vote for, or that is likeliest.",
        default="optimal",
    )
    calibrate: bool = parameter(
        [FLAG], "Calibrate the probabilities out of bag, with a linear score's help.", default=True
    )
    class_order: Any = parameter(
        [collection("a list of labels", "list"), *NONE],
        "The labels, lowest first. Not needed for numbers or an ordered categorical.",
        default=None,
        metavar="LABEL",
    )
    search: str = parameter(
        exactly("auto", "full", "shared", "none"),
        "Score each class-width set by its own forest, or all by one; or use the scores 1, 2, ...",
        default="auto",
    )
    n_sets: int = parameter([whole(1, MAX_SETS)], "Class-width sets to try: the paper's B_sets.", default=1000)
    n_prior_estimators: int = parameter(TREES, "Trees that score each set: B_ntreeprior.", default=100)
    n_best_sets: int = parameter([whole(1)], "Best sets to average: B_bestsets.", default=10)
    n_permutations: int = parameter([whole(1, 10**6)], "Rankings to choose each set's from: N_perm.", default=500)
    always_permute: bool = parameter([FLAG], "Choose rankings in that way for few classes too.", default=False)
    merge_copies: bool = parameter([FLAG], "Count rows that are copies of each other as one heavier row.", default=True)
    checkpoint: Any = parameter(
        [PATH, *NONE], "Where the search keeps its progress, and from which it resumes.", default=None, metavar="FILE"
    )

    @classmethod
    def published(cls, **overrides: Any) -> Self:
        """The method and the defaults of the paper. Any parameter can be overridden."""
        by_rps = is_named(overrides.get("objective"), "rps")
        defaults: dict[str, Any] = {
            "objective": "youden",
            "decision": "argmax" if by_rps else "vote",
            "calibrate": False,
            "search": "full",
            "n_estimators": 5000,
            "max_features": "sqrt",
            "min_node_size": 10 if by_rps else 5,
            "max_samples": None,
            "merge_copies": False,
        }
        return cls(**(defaults | overrides))

    def reading(self) -> Reading:
        return Reading(True, self.class_order, self.class_weight, self.group_column, self.merge_copies)

    def grow(
        self, workspace: Workspace, pilot: FittedForest | None = None, cross_fit: CrossFit | None = None
    ) -> FittedForest:
        search, widths = self._search(workspace, pilot)
        scale = naive_scale(workspace.data.n_classes) if widths is None else latent_scale(widths)
        scores = fixed_point(*scale).scores
        linear = fit_linear_score(workspace) if self.calibrate else None
        tuned, trees = self._tune(workspace, scores, linear)
        predictor = workspace.predictor(grow_forest(workspace, trees, scores), scale)
        oob = out_of_bag(workspace, predictor, linear, with_votes=self.decision == "vote")
        predictor = replace(predictor, linear=linear.score if linear and len(oob.seen) else None)
        settings = [*map(list, trees)]
        honest = cross_fit(predictor, settings) if cross_fit else oob
        predictor = calibrate(workspace, predictor, honest) if self.calibrate else predictor
        pulls, coverage = fit_decisions(workspace, predictor, honest)
        fitted = summarise_fit(
            workspace, predictor, oob, Decider(self.decision, self.objective, self.youden_weights, pulls)
        )
        return replace(
            fitted, ordinal=OrdinalParts(search, widths, tuned.table, settings, self.decision, pulls, coverage)
        )

    def grow_like(self, workspace: Workspace, like: Predictor, settings: list[list[int]], n_trees: int) -> Predictor:
        trees = share_out([Setting(*each) for each in settings], np.full(len(settings), 1 / len(settings)), n_trees)
        scale = like.class_scores, like.borders
        return workspace.predictor(grow_forest(workspace, trees, fixed_point(*scale).scores), scale)

    def predict(self, X: Any, objective: Any = None) -> Any:
        """The class by the model's decision rule or, given an `objective`, the best class for that one."""
        return self._predict(X, self._decider(objective))

    def predict_latent(self, X: Any) -> Any:
        """The forest's mean class score: a number that rises with the class."""
        class_scores = self.records()[0].predictor.class_scores
        return answer_like(X, self._answer(X, lambda evidence: evidence.scores(class_scores)[:, 0]))

    def predict_cumulative(self, X: Any) -> Any:
        """A table of the chances of each class or a higher one, for all classes but the lowest, in their order."""
        predictor = self.records()[0].predictor
        found = self._answer(X, lambda evidence: at_least(predictor.probabilities(evidence)))
        return answer_table_like(X, found, predictor.labels.observed[1:])

    def predict_interval(self, X: Any, level: float = 0.9, by_class: bool = False) -> tuple[Any, Any]:
        """The lowest and the highest of a run of classes that covers the true one in a share `level` of new rows.

        With `by_class`, that holds among the rows of each class.
        """
        predictor, cuts = self.records()[0].predictor, self._cut_offs(level, by_class)
        ends = self._answer(X, lambda evidence: runs_within(predictor.probabilities(evidence), cuts).astype(np.uint8))
        return answer_like(X, predictor.labels.observed[ends[:, 0]]), answer_like(
            X, predictor.labels.observed[ends[:, 1]]
        )

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The objective on these rows. Higher is better, so errors and costs are negative."""
        predicted = self.predict_proba(X) if is_named(self.objective, "rps") else self.predict(X)
        return metrics.score_objective(self, self.objective, y, predicted, sample_weight, self.youden_weights)

    def _cut_offs(self, level: float, by_class: bool) -> np.ndarray:
        check_value("level", level, [LEVEL])
        if (coverage := self._parts().coverage) is None:
            raise InputError(
                "This guided model's file holds no cross-fitted figures, which intervals need. Fit it again."
            )
        return cut_offs(coverage, level, by_class)

    def _decider(self, objective: Any = None) -> Decider:
        rule, aim = (self.decision, self.objective) if objective is None else ("optimal", objective)
        return Decider(rule, aim, self.youden_weights, self._parts().kappa_pulls)

    def _parts(self) -> OrdinalParts:
        parts = self.records()[0].ordinal
        assert parts is not None
        return parts

    def _search(self, workspace: Workspace, pilot: FittedForest | None) -> Searched:
        if pilot and pilot.ordinal:
            return Searched(pilot.ordinal.search, pilot.ordinal.class_widths)
        counts, sizes = tuning.grid(workspace, self.max_features, self.min_node_size)
        if len(sizes) == 1:  # the user's, which no budget bounds. Better to refuse it before a long search
            check_forest_fits(workspace, Setting(counts[0], sizes[0]), self._fixed_trees() or tuning.FEWEST_TREES)
        options = SearchOptions(
            self._search_kind(),
            self.n_sets,
            self.n_prior_estimators,
            self.n_best_sets,
            self.n_permutations,
            self.always_permute,
            tuning.search_setting(workspace.plan, self.max_features, self.min_node_size),
            # The vote needs the searched borders, whatever the RPS says of them.
            may_fall_back=len(counts) * len(sizes) > 1 and self.decision != "vote",
        )
        data = workspace.data
        return search_widths(
            workspace,
            options,
            make_objective(self.objective, self.youden_weights, data.labels, data.rows.class_shares()),
        )

    def _tune(
        self, workspace: Workspace, scores: np.ndarray, linear: FittedScore | None
    ) -> tuple[tuning.Tuning, dict[Setting, int]]:
        data, (counts, sizes) = workspace.data, tuning.grid(workspace, self.max_features, self.min_node_size)
        tuned = tuning.tune(workspace, counts, sizes, scores, linear.held_out if linear else None)
        n_trees = self._fixed_trees() or tuning.enough_trees(tuned, len(data.rows), workspace.plan.n_usable)
        if len(sizes) > 1:
            tuned = tuning.small_enough(
                tuned,
                min(n_trees, tuning.MOST_TREES),
                workspace.plan.bagging("final", data.rows).n_draws,
                data.n_classes,
            )
        check_forest_fits(workspace, tuned.settings[0], n_trees)
        return tuned, share_out(tuned.settings, tuned.shares, n_trees)

    def _fixed_trees(self) -> int | None:
        return None if is_named(self.n_estimators, "auto") else int(self.n_estimators)

    def _search_kind(self) -> str:
        if self.search != "auto":
            return self.search
        return "shared" if self.decision == "optimal" and engine_of(self.backend).shares_forests else "full"

    def _checkpoint(self) -> Checkpoint | None:
        return None if self.checkpoint is None else Checkpoint(self.checkpoint)

    def _prior_forests(self, examples: Examples) -> tuple[str, bool]:
        if self.n_best_sets > self.n_sets and self.search != "none":
            raise ParameterError(
                f"{option('n_best_sets', self.n_best_sets)} is more than {option('n_sets', self.n_sets)}. "
                "Lower the one or raise the other."
            )
        for objective in (self.objective, "youden"):
            make_objective(objective, self.youden_weights, examples.labels, examples.rows.class_shares())
        return self._search_kind(), is_named(self.objective, "rps")

    def _count_trees(self, n_rows: int) -> float:
        searched = self.n_sets * self.n_prior_estimators if self._search_kind() == "full" else 0
        return searched + (self._fixed_trees() or 2 * tuning.FEWEST_TREES) * (1 if self.importance is None else 2)
