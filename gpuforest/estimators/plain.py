"""The plain classification forest."""

from typing import Any

from gpuforest.estimators.forest import BaseForest, CrossFit
from gpuforest.estimators.parameters import with_parameters
from gpuforest.fitting.growing import check_forest_fits, grow_forest, unordered_scores
from gpuforest.fitting.judging import out_of_bag, summarise_fit
from gpuforest.fitting.plan import Setting
from gpuforest.fitting.workspace import Workspace
from gpuforest.inputs.examples import Reading
from gpuforest.metrics import micro_sensitivity
from gpuforest.model.predictor import Predictor
from gpuforest.model.records import FittedForest
from gpuforest.model.scale import naive_scale


@with_parameters
class ForestClassifier(BaseForest):
    """A random forest for classes that have no order, on the ordinal forest's engine.

    With two classes its splits are Gini's. With more, each tree gives the classes random scores and splits
    on their variance, which is Gini's criterion on average. `score` and `oob_score_` are accuracies.
    """

    kind = "plain forest"

    def reading(self) -> Reading:
        return Reading(class_weight=self.class_weight, group_column=self.group_column)

    def grow(
        self, workspace: Workspace, pilot: FittedForest | None = None, cross_fit: CrossFit | None = None
    ) -> FittedForest:
        check_forest_fits(workspace, self._setting(workspace), self.n_estimators)
        predictor = self._grow_trees(workspace, int(self.n_estimators))
        held_out = out_of_bag(workspace, predictor, linear=None, with_votes=False)
        return summarise_fit(workspace, predictor, held_out, self._decider())

    def grow_like(self, workspace: Workspace, like: Predictor, settings: list[list[int]], n_trees: int) -> Predictor:
        return self._grow_trees(workspace, n_trees)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy."""
        return micro_sensitivity(y, self.predict(X), sample_weight=sample_weight)

    def _setting(self, workspace: Workspace) -> Setting:
        return Setting(workspace.plan.n_candidates(self.max_features), self.min_node_size)

    def _grow_trees(self, workspace: Workspace, n_trees: int) -> Predictor:
        forest = grow_forest(workspace, {self._setting(workspace): n_trees}, unordered_scores(workspace, n_trees))
        return workspace.predictor(forest, naive_scale(workspace.data.n_classes))
