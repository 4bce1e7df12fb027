"""The real cuML, cuDF and CuPy. Run with .ci/rapids; the tests marked gpu also need a GPU."""

import gc
import importlib
import inspect

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone

import cudf_stand_in
from gpu_checks import MODELS, CudfChecks, assert_predicts_without_a_gpu, numbers, on_cpu
from gpuforest import OrdinalForestClassifier
from gpuforest.backends import cuml, open_device
from gpuforest.backends.device import Recipe
from gpuforest.backends.engine import part_of
from gpuforest.common.arrays import library_of
from gpuforest.inputs.columns import is_numeric
from problems import Problem, assert_same_models


@pytest.fixture
def cupy():
    return importlib.import_module("cupy")


@pytest.fixture
def cudf():
    return importlib.import_module("cudf")


@pytest.mark.rapids
class TestInstall:
    @pytest.mark.parametrize("limits", [{}, {"max_depth": np.int64(3), "max_samples": np.int64(20)}])
    def test_cuml_takes_our_parameters(self, limits):
        from cuml.internals.validation import check_random_seed

        recipe = Problem(min_node_size=np.int64(5), n_trees=np.int64(7), **limits).load().recipe
        parameters = cuml.regressor_parameters(recipe, 40, 4) | {"random_state": cuml._seed(recipe, 0)}
        forest = cuml.new_regressor(**parameters)
        assert parameters.items() <= forest.get_params().items()
        assert check_random_seed(forest.random_state) == forest.random_state
        # cuML reads a NumPy integer as a fraction.
        assert not any(isinstance(value, np.generic) for value in parameters.values())
        assert (forest.n_estimators, forest.min_samples_split, forest.n_bins) == (7, 6, 40)
        assert (forest.max_depth, forest.max_samples) == ((3, 0.5) if limits else (None, 1.0))
        assert "sample_weight" in inspect.signature(forest.fit).parameters
        assert hasattr(type(forest), "oob_prediction_")

    def test_no_candidate_feature_is_lost_to_rounding(self):
        from cuml.ensemble.randomforest_common import compute_max_features

        def count(max_features, n_features):  # as its C++ does, in single precision
            return int(np.float32(compute_max_features(max_features, n_features)) * np.float32(n_features))

        bagging, growth = Problem().load().recipe
        cases = [(m, p) for p in (*range(1, 130), 20_011, 999_983) for m in {*range(1, min(p, 130)), p // 3 + 1, p}]
        assert any(count(m, p) != m for m, p in cases)
        for m, p in cases:
            recipe = Recipe(bagging, growth._replace(candidates=np.empty((0, m))))
            assert count(cuml.regressor_parameters(recipe, 40, p)["max_features"], p) == m

    def test_the_stand_ins_offer_nothing_that_the_libraries_lack(self, cupy, cudf):
        from warpsim import fake_cupy

        assert set(fake_cupy._FUNCTIONS.split()) <= set(dir(cupy))
        assert {name for name in vars(cudf_stand_in.cudf) if name[0] != "_"} <= set(dir(cudf))
        assert "na_value" in inspect.signature(cudf.DataFrame.to_cupy).parameters

    def test_types_are_recognised(self, cudf):
        assert library_of(cudf.CategoricalDtype()) == "cudf"
        assert not is_numeric(cudf.CategoricalDtype())


@pytest.mark.gpu
@pytest.mark.card
class TestCupy:
    def test_sparse_matrices(self, cupy):
        from cupyx.scipy.sparse import csr_matrix

        (X, y), model = numbers(), MODELS["plain"]
        X = sparse.csr_matrix(X[:, :2].clip(0))
        assert_same_models(clone(model).fit(csr_matrix(X), y), on_cpu(model).fit(X, y), X)


@pytest.mark.gpu
@pytest.mark.rapids
class TestCudf(CudfChecks):
    pass


@pytest.mark.gpu
@pytest.mark.rapids
class TestCuml:
    @pytest.mark.parametrize("weighted", [False, True])
    def test_sets_score_as_on_the_cpu(self, cupy, weighted, tmp_path):
        X, y = numbers()
        X, weights = X[:, [0, 1, 4, 5]], 1 + 4 * y if weighted else None
        model = OrdinalForestClassifier.published(n_sets=60, n_estimators=50, random_state=0, backend="cuml")
        expected = on_cpu(model).fit(X, y, weights).candidate_scores_
        model.fit(cupy.asarray(X), y, weights)
        assert model.backend_ == "cuml"
        assert np.corrcoef(model.candidate_scores_, expected)[0, 1] > 0.9
        assert abs(model.candidate_scores_.mean() - expected.mean()) < 0.02
        assert_predicts_without_a_gpu(model, X, tmp_path / "model.gpf")

    def test_weights_are_chances_of_being_drawn(self, cupy):
        X, weights = cupy.arange(100, dtype=np.float32)[:, None], cupy.ones(100)
        weights[0] = 1000
        forest = cuml.new_regressor(n_estimators=50, n_bins=100, oob_score=True, output_type="cupy")
        with pytest.warns(UserWarning, match="Some inputs do not have OOB scores"):
            predicted = forest.fit(X, X[:, 0] + 1, sample_weight=weights).oob_prediction_.get()
        assert predicted[0] == 0 and (predicted[1:] >= 1).all()

    def test_memory_stays_flat_over_1000_forests(self):
        import rmm.statistics

        cuml.new_regressor()  # from here on, CuPy allocates through RMM
        problem = Problem(n_rows=500, n_sets=1000, n_trees=5).load(open_device("cuml", None))
        engine, objective = cuml.CumlEngine(problem.engine.device, problem.data.training()), problem.objective("youden")

        def peak_bytes(n_sets):
            with rmm.statistics.statistics():
                engine.score_sets(problem.recipe, part_of(problem.sets, range(n_sets)), objective)
                return rmm.statistics.get_statistics().peak_bytes

        gc.disable()
        try:
            assert peak_bytes(1000) < 1.5 * peak_bytes(100)
        finally:
            gc.enable()
