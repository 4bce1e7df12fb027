"""All that it takes to score class-width sets, in one piece that a cluster's worker can be sent."""

from typing import NamedTuple

import numpy as np

from gpuforest.backends.device import Recipe
from gpuforest.backends.engine import Engine, part_of
from gpuforest_kernels.records import Objective, Sets


class SetScoring(NamedTuple):
    recipe: Recipe
    sets: Sets
    objective: Objective
    shares: np.ndarray | None  # one forest's OOB totals in a shared search

    @property
    def trees_per_set(self) -> int:
        return self.recipe.growth.trees_per_set if self.shares is None else 0

    def score(self, engine: Engine, run: range) -> np.ndarray:
        sets = part_of(self.sets, run)
        if self.shares is not None:
            return engine.score_shared(self.shares, sets, self.objective)
        return engine.score_sets(self.recipe, sets, self.objective, run.start)
