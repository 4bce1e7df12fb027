"""Random problems for the engine, everything that a device computes for one, and a forest that is quick to fit."""

from dataclasses import dataclass

import numpy as np

from gpuforest import OrdinalForestClassifier
from gpuforest.backends.applying import tally
from gpuforest.backends.cpu import CpuDevice
from gpuforest.backends.device import as_matrix, map_arrays
from gpuforest.backends.engine import Engine
from gpuforest.common.arrays import to_host
from gpuforest.common.seeds import Seeds
from gpuforest.fitting.plan import Setting, TreePlan
from gpuforest.fitting.widths import draw_widths
from gpuforest.inputs.examples import Reading, encode, read_examples
from gpuforest.model.objectives import make_objective, rps_by_class
from gpuforest.model.scale import fixed_point, latent_scale
from gpuforest_kernels.records import SHARE_ONE

NODE_SIZES = np.array([60, 9, 4, 0])


@dataclass
class Problem:
    n_rows: int = 40
    n_features: int = 4
    n_classes: int = 3
    n_values: int = 1000
    missing: float = 0.0
    weighted: bool = False
    grouped: bool = False
    replace: bool = True
    max_samples: int | None = None
    max_depth: int | None = None
    max_features: int = 2
    min_node_size: int = 2
    n_trees: int = 3
    n_sets: int = 2
    seed: int = 0

    def load(self, device=None):
        device, rng = device or CpuDevice(1), np.random.default_rng(self.seed)
        X = rng.integers(self.n_values, size=(self.n_rows, self.n_features)).astype(float)
        latent = X[:, 0] / self.n_values + rng.normal(scale=0.3, size=self.n_rows)
        y = latent.argsort().argsort() * self.n_classes // self.n_rows
        X[rng.random(X.shape) < self.missing] = np.nan
        weights = rng.lognormal(size=self.n_rows) if self.weighted else None
        groups = np.arange(self.n_rows) % (self.n_rows // 3 + 2) if self.grouped else None
        self.examples = read_examples(X, y, weights, groups, Reading(ordinal=True))
        self.data = encode(self.examples, True, device, rng)
        self.codes = to_host(as_matrix(self.data.codes))
        plan = TreePlan(
            Seeds(self.seed), np.ones(self.n_features), np.empty(0, int), self.replace, self.max_samples, self.max_depth
        )
        self.recipe = plan.recipe("test", self.data.rows, Setting(self.max_features, self.min_node_size), self.n_trees)
        self.sets = fixed_point(*latent_scale(draw_widths(rng, self.n_sets, self.n_classes, 5, False)))
        self.engine = Engine(device, self.data.training())
        return self

    def objective(self, name):
        return make_objective(name, "proportional", self.data.labels, self.data.rows.class_shares())

    def forest(self):
        return self.engine.grow([(self.recipe, range(self.n_trees))], self.sets.scores)

    def results(self, device):
        self.load(device)
        engine, recipe, forest = self.engine, self.recipe, self.forest()
        shares, leaves = engine.oob_shares(recipe, self.sets.scores[0]), forest.leaf_shares()
        codes = self.data.encoder.encode(self.examples.features, {}, device)
        return {
            "codes": self.codes,
            "nodes": forest.nodes,
            "leaves": forest.leaf_counts,
            "youden": engine.score_sets(recipe, self.sets, self.objective("youden")),
            "rps": engine.score_sets(recipe, self.sets, self.objective("rps")),
            "shares": shares,
            "pruned": engine.oob_means(recipe, self.sets.scores, 0, NODE_SIZES),
            "shared kappa": engine.score_shared(shares, self.sets, self.objective("linear_kappa")),
            "shared mae": engine.score_shared(shares, self.sets, self.objective("mae")),
            "oob": engine.tally_oob(forest, recipe.bagging, leaves),
            "importance": engine.importance(forest, recipe.bagging, rps_by_class(leaves / SHARE_ONE)),
            "predictions": tally(device, codes, map_arrays(device.put, forest.trees), device.put(leaves), 10.0),
        }


def assert_same_results(problem, device):
    expected, found = problem.results(CpuDevice(1)), problem.results(device)
    for name in expected:
        np.testing.assert_array_equal(found[name], expected[name], err_msg=name)


def assert_same_models(first, second, X):
    np.testing.assert_array_equal(first.predict_proba(X), second.predict_proba(X))
    np.testing.assert_array_equal(first.predict(X), second.predict(X))
    for name in ("candidate_scores_", "split_counts_", "feature_importances_", "oob_proba_"):
        np.testing.assert_array_equal(getattr(first, name, 0), getattr(second, name, 0), err_msg=name)


def messy(n_rows, seed=0, n_noise=3):
    """Four classes of unequal size, from an interaction, a skewed feature and one with ties."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3 + n_noise))
    latent = 1.2 * X[:, 0] + X[:, 1] * (1 + (X[:, 2] > 0)) + rng.logistic(size=n_rows)
    X[:, 1], X[:, 2] = np.exp(X[:, 1]), X[:, 2].round()
    return X, np.digitize(latent, [-1.5, 0.8, 2.8])


def workspace_of(model, X, y, sample_weight=None, groups=None):
    """What a model's steps are given."""
    return model.work_on(model.read(X, y, sample_weight, groups), lambda workspace: workspace)


def quick(**overrides):
    settings = {"n_sets": 20, "n_estimators": 60, "max_features": 2, "min_node_size": 3, "random_state": 0}
    return OrdinalForestClassifier(**settings | overrides)
