"""What the ordinal and the plain forest share."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np

from gpuforest.backends import engine_of, run_on
from gpuforest.backends.device import Device, Result
from gpuforest.backends.engine import Needs, growing_ns
from gpuforest.common.arrays import answer_like, is_on_gpu
from gpuforest.common.blas import one_blas_thread
from gpuforest.common.errors import InputError
from gpuforest.common.progress import Progress
from gpuforest.common.rules import (
    FLAG,
    FRACTION,
    NONE,
    NOT_NEGATIVE,
    POSITIVE,
    Allowed,
    collection,
    exactly,
    mapping,
    whole,
)
from gpuforest.common.seeds import Seeds
from gpuforest.estimators.base import Model, forest_attributes
from gpuforest.estimators.parameters import check_parameters, parameter, parameters_of, with_parameters
from gpuforest.fitting.checkpoint import Checkpoint
from gpuforest.fitting.doubts import doubt_examples, doubt_order
from gpuforest.fitting.judging import HeldOut, measure_importance
from gpuforest.fitting.plan import TreePlan, read_feature_weights, read_forced
from gpuforest.fitting.workspace import Workspace
from gpuforest.inputs.examples import Examples, encode, read_examples
from gpuforest.model.answers import Answers, as_columns
from gpuforest.model.decisions import Decider
from gpuforest.model.predictor import Evidence, Predictor
from gpuforest.model.records import FittedForest
from gpuforest_kernels.records import COUNT_MASK, MAX_TREES

TREES = [whole(1, MAX_TREES)]
CANDIDATES = [whole(1), FRACTION, *exactly("sqrt", "ceil_sqrt", "log2", None)]
DRAWS = [whole(1, COUNT_MASK), FRACTION, *exactly("auto", None)]
DRAWS_HELP = "Draws for each tree. None is n with replacement and 0.632 n without; auto caps that n at 1,000,000."
IMPORTANCE_HELP = "The error behind the permutation importance, or None to skip it."
_ENCODING_NS = 30  # for a cell

# Given the forest that was grown and whether it has a linear score, evidence that no weight or tree has seen.
CrossFit = Callable[[Predictor, list[list[int]]], HeldOut]


@with_parameters
class BaseForest(Model):
    """A forest. Its steps are public so that a co-data forest can take them in its own order."""

    n_estimators: Any = parameter(TREES, "Trees in the forest.", default=1000)
    max_features: Any = parameter(CANDIDATES, "Candidate features at each node; None is all.", default="sqrt")
    min_node_size: Any = parameter([whole(1)], "A node with at most this many draws is a leaf.", default=1)
    max_depth: int | None = parameter([whole(1), *NONE], "The most splits on a path.", default=None)
    replace: bool = parameter([FLAG], "Draw rows with replacement.", default=True)
    max_samples: Any = parameter(DRAWS, DRAWS_HELP, default=None)
    class_weight: Any = parameter(
        [*exactly("balanced", None), mapping("{label: weight}", [POSITIVE])],
        "Multiplies the weights of each class's rows; balanced makes the classes weigh the same.",
        default=None,
        metavar="LABEL=WEIGHT",
    )
    feature_weights: Any = parameter(
        [mapping("{column: weight}", [NOT_NEGATIVE]), collection("a weight for each feature"), *NONE],
        "Relative chances of being a candidate. Columns that are not named have 1.",
        default=None,
        metavar="COLUMN=WEIGHT",
    )
    always_split: Any = parameter(
        [collection("a list of columns", "list"), Allowed("one column", np.isscalar, None), *NONE],
        "Candidates at every node.",
        default=None,
        metavar="COLUMN",
    )
    importance: str | None = parameter(exactly("brier", "accuracy", None), IMPORTANCE_HELP, default="brier")

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the forest.

        X is an array, a sparse matrix, an AnnData, or a pandas, polars, Arrow or cuDF table. Trees draw rows in
        proportion to `sample_weight`, and draw rows that share a value of `groups` together.
        """
        examples = self.read(X, y, sample_weight, groups)
        fitted = self.work_on(examples, lambda workspace: self.add_importance(workspace, self.grow(workspace)))
        self.doubt(examples, fitted)
        return self._show(forest_attributes(fitted))

    def read(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Examples:
        """Check the parameters and the data."""
        check_parameters(self)
        examples = read_examples(X, y, sample_weight, groups, self.reading())
        features, (search, by_rps) = examples.features, self._prior_forests(examples)
        needs = Needs(
            search,
            by_rps,
            feature_weights=self.feature_weights is not None,
            always_split=self.always_split is not None,
            replace=bool(self.replace),
            more_draws_than_rows=isinstance(self.max_samples, Integral) and int(self.max_samples) > len(features),
            groups=examples.has_groups,
            missing_values=lambda: any(bool(np.isnan(features.block(span)).any()) for span in features.spans()),
        )
        engine_of(self.backend).refuse(needs)
        return examples

    def work_on(self, examples: Examples, work: Callable[[Workspace], Result], n_forests: int = 1) -> Result:
        """Load the examples on a device, and do some work there that grows about so many forests."""
        checkpoint, schema, n_rows = self._checkpoint(), examples.features.schema, len(examples.rows)
        seeds = Seeds(checkpoint.seed if checkpoint and self.random_state is None else self.random_state)
        if checkpoint:
            checkpoint.seed = seeds.seed
        weights, forced = read_feature_weights(self.feature_weights, schema), read_forced(self.always_split, schema)
        plan = TreePlan(seeds, weights, forced, bool(self.replace), self.max_samples, self.max_depth)
        in_bag = min(n_rows, plan.n_draws(examples.rows.n_units) * n_rows // examples.rows.n_units)
        nanoseconds = (
            n_forests * self._count_trees(n_rows) * growing_ns(n_rows, in_bag, plan.n_candidates(self.max_features))
        )
        nanoseconds += n_rows * schema.n_features * _ENCODING_NS

        def load_and_work(device: Device) -> Result:
            data = encode(examples, self.reading().ordinal, device, seeds.rng("folds"))
            engine = engine_of(self.backend)(device, data.training(), Progress(self.verbose))
            return work(Workspace(examples, data, engine, plan, self.backend, checkpoint))

        with one_blas_thread():
            return run_on(
                self.backend, self.n_jobs, np.inf if is_on_gpu(examples.features.matrix) else nanoseconds, load_and_work
            )

    def grow(
        self, workspace: Workspace, pilot: FittedForest | None = None, cross_fit: CrossFit | None = None
    ) -> FittedForest:
        """All but the importances. Class widths that `pilot` found are reused."""
        raise NotImplementedError

    def grow_like(self, workspace: Workspace, like: Predictor, settings: list[list[int]], n_trees: int) -> Predictor:
        """Just the trees, with the scores of another forest and any settings that it was tuned to."""
        raise NotImplementedError

    def add_importance(self, workspace: Workspace, fitted: FittedForest) -> FittedForest:
        if self.importance is None:
            return fitted
        by_vote = fitted.ordinal is not None and fitted.ordinal.decision == "vote"
        return replace(fitted, importance=measure_importance(workspace, fitted.predictor, self.importance, by_vote))

    def doubt(self, examples: Examples, fitted: FittedForest) -> None:
        doubt_examples(examples)
        if fitted.ordinal:
            doubt_order(fitted)

    def predict_together(
        self, X: Any, objective: Any = None, level: float | None = None, by_class: bool = False
    ) -> Answers:
        """The results of all the predicting methods, from one pass. `level` asks for intervals."""
        predictor, decider = self.records()[0].predictor, self._decider(objective)
        question = partial(as_columns, predictor, decider, None if level is None else self._cut_offs(level, by_class))
        return Answers.from_columns(self._answer(X, question, decider.rule == "vote"), predictor.labels.observed)

    def predict(self, X: Any) -> Any:
        """The likeliest class."""
        return self._predict(X, self._decider())

    def _predict(self, X: Any, decider: Decider) -> Any:
        predictor = self.records()[0].predictor

        def choose(evidence: Evidence) -> np.ndarray:
            return decider.choose(predictor, evidence, predictor.probabilities(evidence)).astype(np.uint8)

        return answer_like(X, predictor.labels.observed[self._answer(X, choose, with_votes=decider.rule == "vote")])

    def _decider(self, objective: Any = None) -> Decider:
        return Decider("argmax", "accuracy")

    def _cut_offs(self, level: float, by_class: bool) -> np.ndarray:
        raise InputError("Intervals need classes that have an order. Fit an OrdinalForestClassifier.")

    def with_changes(self, **changes: Any) -> Self:
        return self._twin(**changes)

    def unguided(self) -> Self:
        return self._twin()

    def measuring_importance(self) -> Self:
        return self._twin(importance=self.importance or parameters_of(self)["importance"].default)

    def holding(self, fitted: FittedForest) -> Self:
        """A copy that has this fit."""
        return self._twin()._restore({"forest": fitted})

    def _state(self) -> dict[str, Any]:
        return {"forest": self.records()[0]}

    def _restore(self, state: dict[str, Any]) -> Self:
        return self._show(forest_attributes(state["forest"]))

    def _checkpoint(self) -> Checkpoint | None:
        return None

    def _prior_forests(self, examples: Examples) -> tuple[str, bool]:
        """The kind of search, and whether it is by the RPS."""
        return "none", False

    def _count_trees(self, n_rows: int) -> float:
        """Roughly the trees that a fit grows, or does as much work as."""
        return self.n_estimators * (1 if self.importance is None else 2)
