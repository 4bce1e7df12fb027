"""One fit's data, loaded on its device. Several forests can be grown from it."""

from dataclasses import dataclass, replace

import numpy as np

from gpuforest.backends.device import Recipe
from gpuforest.backends.engine import Engine
from gpuforest.backends.forest import Forest
from gpuforest.fitting.checkpoint import Checkpoint
from gpuforest.fitting.plan import Setting, TreePlan
from gpuforest.inputs.examples import EncodedRows, Examples
from gpuforest.model.predictor import Predictor


@dataclass(frozen=True, eq=False)
class Workspace:
    examples: Examples
    data: EncodedRows
    engine: Engine
    plan: TreePlan
    backend: str  # as it was asked for, which a cluster's workers resolve for themselves
    checkpoint: Checkpoint | None

    def recipe(self, step: str, setting: Setting, trees_per_set: int) -> Recipe:
        return self.plan.recipe(step, self.data.rows, setting, trees_per_set)

    def predictor(self, forest: Forest, scale: tuple[np.ndarray, np.ndarray]) -> Predictor:
        return Predictor(self.data.encoder, self.data.labels, forest, self.data.rows.class_shares(), *scale)

    def on(self, data: EncodedRows) -> "Workspace":
        if data is self.data:
            return self
        return replace(
            self, data=data, engine=type(self.engine)(self.engine.device, data.training(), self.engine.progress)
        )

    def sample(self, size: int, step: str) -> tuple[np.ndarray, "Workspace"]:
        """The numbers of about `size` rows, and a workspace on them."""
        chosen, rows = self.data.rows.sample(size, self.plan.seeds.rng(step))
        return chosen, self.on(self.data.take(chosen, rows))

    def weighted(self, feature_weights: np.ndarray) -> "Workspace":
        return replace(self, plan=replace(self.plan, feature_weights=feature_weights))
