"""The ordinal forest."""

import os
from dataclasses import replace
from typing import Any, Self

import numpy as np

from gpuforest import metrics
from gpuforest.backends.cuml import check_cuml_can
from gpuforest.common.arrays import answer_like
from gpuforest.estimators.base import BaseForest, Fitting
from gpuforest.estimators.parameters import ORDINAL_RULES, check_parameters
from gpuforest.fitting import tuning
from gpuforest.fitting.calibration import fit_calibration
from gpuforest.fitting.linear import fit_linear_score
from gpuforest.fitting.plan import Setting
from gpuforest.fitting.search import Search, best_widths, run_search
from gpuforest.fitting.widths import draw_widths, fixed_point, latent_scale, naive_scale
from gpuforest.inputs.examples import Examples, read_examples
from gpuforest.model.decisions import best_of, decide, find_pull
from gpuforest.model.objectives import KAPPAS, is_named, make_objective, rps_by_class
from gpuforest.model.predictor import Evidence, Predictor
from gpuforest_kernels.records import KAPPA, MAX_TREES, SHARE_ONE, Objective

SHARED_FOREST_FACTOR = 3  # the shared search's one forest is this many prior forests large


class OrdinalForestClassifier(BaseForest):
    """A forest for classes that have an order (Hornung, 2020).

    The defaults aim at the best predictions. `published()` gives the paper's method.

    Parameters
    ----------
    objective : "linear_kappa", "quadratic_kappa", "kappa", "youden", "accuracy", "mae", "rps" or a matrix
        What the search and the decision aim for, and what `score` reports. A matrix holds the cost of
        each (true, predicted) pair, lowest class first.
    youden_weights : "equal", "proportional" or {label: weight}
    decision : "optimal", "vote" or "argmax"
        The class that serves the objective best, that most trees vote for, or that is likeliest.
    calibrate : bool
        Calibrate the probabilities out of bag, with a linear score's help.
    class_order : list or None
        The labels, lowest first. Not needed for numbers or an ordered categorical.
    search : "auto", "full", "shared" or "none"
        Score each class-width set by its own forest, or all by one; or use the scores 1, 2, ...
    n_sets, n_prior_estimators, n_best_sets, n_permutations, always_permute
        The paper's B_sets, B_ntreeprior, B_bestsets and N_perm, and whether to use N_perm for few classes too.
    n_estimators : "auto" or int
        Trees in the final forest. "auto" is 1000, and down to 300 on more than 200,000 rows.
    max_features : "auto", "sqrt", "ceil_sqrt", "log2", int, fraction or None
        Candidate features at each node. "auto" is tuned out of bag.
    min_node_size : "auto" or int
        A node with at most this many draws is a leaf. "auto" is tuned out of bag.
    max_depth : int or None
    replace : bool
        Draw rows with replacement.
    max_samples : "auto", int, fraction or None
        Draws for each tree. None is n with replacement and 0.632 n without. "auto" is the same, with n
        capped at 1,000,000.
    feature_weights : sequence, {column: weight} or None
        Relative chances of being a candidate.
    always_split : list of columns or None
        Candidates at every node.
    merge_copies : bool
        Count rows that are copies of each other as one heavier row.
    importance : "rps", "accuracy" or None
        The error behind the permutation importance.
    backend : "auto", "cpu", "cuda" or "cuml"
    n_jobs : int or None
        CPU threads; None is all cores.
    random_state : int, NumPy generator or None
    checkpoint : path or None
        A file in which the search keeps its progress, and from which it resumes.
    verbose : bool or None
        Show progress. None shows it on a terminal or in a notebook.
    """

    _is_ordinal = True
    class_widths_: np.ndarray | None
    candidate_widths_: np.ndarray
    candidate_scores_: np.ndarray

    def __init__(
        self,
        *,
        objective: Any = "linear_kappa",
        youden_weights: str | dict = "equal",
        decision: str = "optimal",
        calibrate: bool = True,
        class_order: Any = None,
        search: str = "auto",
        n_sets: int = 1000,
        n_prior_estimators: int = 100,
        n_best_sets: int = 10,
        n_permutations: int = 500,
        always_permute: bool = False,
        n_estimators: int | str = "auto",
        max_features: int | float | str | None = "auto",
        min_node_size: int | str = "auto",
        max_depth: int | None = None,
        replace: bool = True,
        max_samples: int | float | str | None = "auto",
        feature_weights: Any = None,
        always_split: Any = None,
        merge_copies: bool = True,
        importance: str | None = "rps",
        backend: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        checkpoint: str | os.PathLike | None = None,
        verbose: bool | None = None,
    ) -> None:
        self.objective = objective
        self.youden_weights = youden_weights
        self.decision = decision
        self.calibrate = calibrate
        self.class_order = class_order
        self.search = search
        self.n_sets = n_sets
        self.n_prior_estimators = n_prior_estimators
        self.n_best_sets = n_best_sets
        self.n_permutations = n_permutations
        self.always_permute = always_permute
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.min_node_size = min_node_size
        self.max_depth = max_depth
        self.replace = replace
        self.max_samples = max_samples
        self.feature_weights = feature_weights
        self.always_split = always_split
        self.merge_copies = merge_copies
        self.importance = importance
        self.backend = backend
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.checkpoint = checkpoint
        self.verbose = verbose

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

    def predict(self, X: Any, objective: Any = None) -> Any:
        """The class by the model's decision rule or, given an `objective`, the best class for that one."""
        evidence = self._evidence(X, with_votes=objective is None and self.decision == "vote")
        chosen = self._choose(evidence, self.predictor_.probabilities(evidence), objective)
        return answer_like(X, self.predictor_.labels.observed[chosen])

    def predict_latent(self, X: Any) -> Any:
        """The forest's mean class score: a number that rises with the class."""
        return answer_like(X, self._evidence(X).scores(self.predictor_.class_scores)[:, 0])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The objective on these rows. Higher is better, so errors and costs are negative."""
        predicted = self.predict_proba(X) if is_named(self.objective, "rps") else self.predict(X)
        return metrics.score_objective(self, self.objective, y, predicted, sample_weight, self.youden_weights)

    def _read(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Examples:
        check_parameters(self, ORDINAL_RULES)
        if self.n_best_sets > self.n_sets and self.search != "none":
            raise ValueError(
                f"n_best_sets={self.n_best_sets} is more than n_sets={self.n_sets}. Lower the one or raise the other."
            )
        options = {"class_order": self.class_order, "ordinal": True, "merge_copies": self.merge_copies}
        examples = read_examples(X, y, sample_weight, groups, **options)
        for objective in (self.objective, "youden"):
            make_objective(objective, self.youden_weights, examples.labels, examples.rows.class_shares())
        if self.backend == "cuml":
            check_cuml_can(self, examples, groups)
        return examples

    def _grow(self, fitting: Fitting, pilot: Self | None = None) -> Self:
        data = fitting.data
        sample = fitting.on(data.sample(tuning.SAMPLE_ROWS, fitting.recipes.seeds.rng("sample")))
        if pilot is None:
            self._search_widths(fitting, sample)
        else:
            self.candidate_widths_, self.candidate_scores_ = pilot.candidate_widths_, pilot.candidate_scores_
            self.class_widths_ = pilot.class_widths_
        n_trees = tuning.auto_trees(len(data.rows)) if is_named(self.n_estimators, "auto") else int(self.n_estimators)
        settings = self._tune(fitting, sample, n_trees, may_drop_widths=pilot is None)
        scale = naive_scale(data.n_classes) if self.class_widths_ is None else latent_scale(self.class_widths_)
        scores = fixed_point(*scale).scores
        if is_named(self.min_node_size, "auto"):
            settings = [
                tuning.small_enough(each, fitting.engine, fitting.recipes, data.rows, scores) for each in settings
            ]
        self.tree_settings_ = [setting._asdict() for setting in settings]
        forest = self._grow_forest(fitting, n_trees, settings, scores)
        predictor = Predictor(data.encoder, data.labels, forest, data.rows.class_shares(), *scale)
        seen, evidence = self._oob_evidence(fitting, predictor, with_votes=self.decision == "vote")
        if self.calibrate and len(seen):
            predictor, evidence = _calibrated(fitting, predictor, seen, evidence)
        probabilities = predictor.probabilities(evidence)
        self._keep(fitting, predictor, seen, probabilities)
        self._judge_out_of_bag(fitting, seen, evidence, probabilities)
        return self

    def _search_widths(self, fitting: Fitting, sample: Fitting) -> None:
        n_classes, recipes, shares = fitting.data.n_classes, fitting.recipes, fitting.data.rows.class_shares()
        self.class_widths_ = None
        self.candidate_widths_, self.candidate_scores_ = np.empty((0, n_classes)), np.empty(0)
        if self.search == "none":
            return
        is_shared = self.search == "shared" or (
            self.search == "auto" and self.decision == "optimal" and self.backend != "cuml"
        )
        rng = recipes.seeds.rng("widths")
        widths = draw_widths(rng, self.n_sets, n_classes, self.n_permutations, self.always_permute)
        setting = tuning.search_setting(recipes, self.max_features, self.min_node_size)
        engine, rows = (sample.engine, sample.data.rows) if is_shared else (fitting.engine, fitting.data.rows)
        n_trees = min(self.n_prior_estimators * (SHARED_FOREST_FACTOR if is_shared else 1), MAX_TREES)
        recipe = recipes.make("prior", rows, setting, n_trees)
        totals = engine.oob_shares(recipe, fixed_point(*latent_scale(shares)).scores[0]) if is_shared else None
        objective = make_objective(self.objective, self.youden_weights, fitting.data.labels, shares)
        search = Search(recipe, fixed_point(*latent_scale(widths)), objective, totals)
        self.candidate_widths_ = widths
        self.candidate_scores_ = run_search(search, engine, self.backend, fitting.checkpoint)
        sets_tie = is_shared and is_named(self.objective, "rps")  # leaf shares do not depend on the scores
        self.class_widths_ = shares if sets_tie else best_widths(widths, self.candidate_scores_, self.n_best_sets)

    def _tune(self, fitting: Fitting, sample: Fitting, n_trees: int, may_drop_widths: bool) -> list[Setting]:
        rows = sample.data.rows
        settings = tuning.grid(fitting.recipes, self.max_features, self.min_node_size, len(rows))
        self.tuning_ = None
        if len(settings) > 1:
            tuner = tuning.Tuner(sample.engine, sample.recipes, rows)
            self.tuning_ = tuner.rank(settings)
            best = self.tuning_.head(min(tuning.N_BLENDED, len(settings) // 2, n_trees))
            settings = [Setting(count, size) for count, size, _ in best.itertuples(index=False)]
            # The vote needs the searched borders, whatever the RPS says of them.
            searched = self.class_widths_ if may_drop_widths and self.decision != "vote" else None
            if searched is not None and tuner.error(settings[0], searched) >= best["oob_rps"].iloc[0]:
                self.class_widths_ = fitting.data.rows.class_shares()
        return settings

    def _objective(self, objective: Any) -> Objective:
        return make_objective(objective, self.youden_weights, self.predictor_.labels, self.predictor_.class_shares)

    def _choose(self, evidence: Evidence, probabilities: np.ndarray, objective: Any = None) -> np.ndarray:
        if objective is None and self.decision != "optimal":
            return best_of(evidence.votes if self.decision == "vote" else probabilities, probabilities)
        objective = self.objective if objective is None else objective
        aim = self._objective(objective)
        pull = self.kappa_pulls_[objective] if aim.kind == KAPPA else 0.0
        return decide(probabilities, aim, self.predictor_.class_shares, pull)

    def _judge_out_of_bag(
        self, fitting: Fitting, seen: np.ndarray, evidence: Evidence, probabilities: np.ndarray
    ) -> None:
        labels, shares = self.predictor_.labels, self.predictor_.class_shares
        true, weights = labels.positions[fitting.data.rows.classes[seen]], fitting.data.rows.weights[seen]
        self.class_order_ = labels.order
        self.kappa_pulls_ = {name: find_pull(probabilities, weights, self._objective(name), shares) for name in KAPPAS}
        chosen = self._choose(evidence, probabilities)
        self._count_oob_decisions(fitting, seen, chosen)
        predicted = labels.positions[chosen]
        if is_named(self.objective, "rps"):
            predicted = metrics.spread_over(probabilities, labels.positions, len(labels.order))
        self.oob_score_ = metrics.judge(self.objective, self.youden_weights, labels.order, true, predicted, weights)

    def _leaf_losses(self) -> np.ndarray:
        n_classes, votes = len(self.classes_), self.decision == "vote"
        table = self.predictor_.leaf_table(with_votes=votes and self.importance == "accuracy")
        if self.importance == "rps":
            return rps_by_class(table / SHARE_ONE)
        return table[:, -n_classes:].argmax(axis=1, keepdims=True) != np.arange(n_classes)


def _calibrated(
    fitting: Fitting, predictor: Predictor, seen: np.ndarray, evidence: Evidence
) -> tuple[Predictor, Evidence]:
    rows, recipes = fitting.data.rows, fitting.recipes
    targets = latent_scale(predictor.class_shares)[0][rows.classes]
    rng = recipes.seeds.rng("linear")
    if fitted := fit_linear_score(fitting.data, fitting.engine.device, targets, recipes.feature_weights, rng):
        predictor, evidence = replace(predictor, linear=fitted[0]), evidence._replace(linear=fitted[1][seen])
    inputs = evidence.scores(predictor.class_scores), evidence.leaf_shares
    calibration = fit_calibration(*inputs, rows.classes[seen], rows.weights[seen], predictor.class_shares)
    return replace(predictor, calibration=calibration), evidence
