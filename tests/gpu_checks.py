"""What must hold for CuPy and cuDF input. Subclasses run it on the real cuDF and on its stand-in."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from gpuforest import (
    CoDataForestClassifier,
    ForestClassifier,
    OrdinalForestClassifier,
    TopFeatureSelector,
    evaluate,
    load,
)
from gpuforest.common.arrays import to_host
from gpuforest.fitting import tuning
from problems import assert_same_models

N_ROWS, N_FEATURES = 300, 8
LEVELS = ["low", "medium", "high"]
SMALL = {"n_estimators": 8, "random_state": 0, "backend": "cuda"}
SEARCH = {"n_sets": 6, "n_best_sets": 2, "n_prior_estimators": 5, "max_features": 2, **SMALL}
MODELS = {
    "default": OrdinalForestClassifier(**SEARCH),
    "published": OrdinalForestClassifier.published(**SEARCH),
    "plain": ForestClassifier(**SMALL),
    "co-data": CoDataForestClassifier(
        pd.DataFrame({"prior": -np.arange(N_FEATURES, dtype=float)}),
        forest=OrdinalForestClassifier(**SEARCH),
        screening=None,
        outcome_shuffles=2,
        backend="cuda",
    ),
}
every_model = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)


def numbers(n_rows=N_ROWS, n_features=N_FEATURES):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_features))
    y = np.digitize(X[:, 0] + X[:, 1] + rng.normal(scale=0.5, size=n_rows), [-0.7, 0.7])
    X[::7, 2], X[::11, 2] = np.nan, -np.nan  # a sort by bits would put the second kind first
    X[0, 3], X[1, 3] = np.inf, -np.inf
    return X, y


def table():
    X, y = numbers()
    frame = pd.DataFrame(
        {
            "size": pd.Categorical.from_codes(np.digitize(X[:, 0], [-0.5, 0.5]), ["S", "M", "L"], ordered=True),
            "town": np.array(list("dbeac"))[np.digitize(X[:, 1], [-1, -0.3, 0.3, 1])],
            "gaps": X[:, 2],
            "count": pd.array((X[:, 4] * 3).astype(int), "Int64"),
            "date": pd.Timestamp("2020-01-01") + pd.to_timedelta((X[:, 0] * 99).astype(int), "D"),
            "wait": pd.to_timedelta((X[:, 5] * 9).astype(int), "h"),
            "flag": X[:, 6] > 0,
            "ward": pd.Categorical.from_codes((X[:, 7] > 0).astype(int), [20, 10, 30]),
        }
    )
    for row, name in enumerate(["size", "town", "count", "date", "ward"]):
        frame.loc[row::17, name] = None
    frame.index = frame.index[::-1] * 2
    return frame, pd.Series(pd.Categorical.from_codes(y, LEVELS, ordered=True), frame.index)


def on_cpu(model):
    return clone(model).set_params(backend="cpu")


def assert_predicts_without_a_gpu(model, X, path):
    model.save(path)
    pickled = pickle.dumps(model)
    assert b"cupy" not in pickled and b"cudf" not in pickled
    for copy in (load(path), pickle.loads(pickled)):
        getattr(copy, "forest_", copy).set_params(backend="cpu")
        np.testing.assert_array_equal(copy.predict_proba(X), model.predict_proba(X))


class CupyChecks:
    @every_model
    def test_same_model_and_answers_as_from_the_host(self, cupy, model, tmp_path):
        X, y = numbers()
        on_gpu = cupy.asarray(X)
        expected, found = on_cpu(model).fit(X, y), clone(model).fit(on_gpu, cupy.asarray(y))
        assert found.backend_ == "cuda"
        assert_same_models(found, expected, X)
        for method in ("predict", "predict_proba", "predict_latent"):
            if hasattr(model, method):
                answer = getattr(found, method)(on_gpu)
                assert isinstance(answer, cupy.ndarray)
                np.testing.assert_array_equal(answer.get(), getattr(expected, method)(X))
        assert found.score(on_gpu, cupy.asarray(y)) == expected.score(X, y)
        assert_predicts_without_a_gpu(found, X, tmp_path / "model.gpf")

    @pytest.mark.parametrize("dtype", [np.float32, np.int16, np.uint8, bool])
    def test_other_types_by_column(self, cupy, dtype):
        X, y = numbers()
        X, model = np.asfortranarray((X[:, [0, 1, 4]] * 3).clip(0), dtype), MODELS["plain"]
        assert_same_models(clone(model).fit(cupy.asarray(X), y), on_cpu(model).fit(X, y), X)

    def test_weights_groups_copies_and_a_sampled_search(self, cupy, monkeypatch):
        monkeypatch.setattr(tuning, "SAMPLE_ROWS", 100)
        X, y = (np.concatenate([part, part[:100]]) for part in numbers())
        arguments = X, y, np.arange(len(y)) % 4, np.arange(len(y)) % 50
        lists = {"class_order": np.array([2, 1, 0]), "feature_weights": np.arange(1.0, N_FEATURES + 1)}
        expected = on_cpu(MODELS["default"]).set_params(**lists).fit(*arguments)
        found = clone(MODELS["default"]).set_params(**{name: cupy.asarray(value) for name, value in lists.items()})
        assert_same_models(found.fit(*map(cupy.asarray, arguments)), expected, X)

    def test_subnormal_single_precision_keeps_its_order(self, cupy):
        X, y = numbers()
        X, model = (X[:, :2] * 1e-41).astype(np.float32), MODELS["plain"]
        found = clone(model).fit(cupy.asarray(X), y)
        assert_same_models(found, on_cpu(model).fit(X, y), X)
        assert found.oob_score_ > 0.6

    def test_the_cpu_back_end_takes_device_arrays(self, cupy):
        X, y = numbers()
        found = on_cpu(MODELS["default"]).fit(cupy.asarray(X), y)
        np.testing.assert_array_equal(found.predict(cupy.asarray(X)).get(), clone(found).fit(X, y).predict(X))

    def test_text_labels_come_back_on_the_host(self, cupy):
        X, y = numbers()
        model = clone(MODELS["plain"]).fit(cupy.asarray(X), np.array(LEVELS)[y])
        assert model.predict(cupy.asarray(X)).tolist() == model.predict(X).tolist()

    def test_evaluation_and_selection(self, cupy):
        (X, y), model = numbers(), MODELS["plain"]
        found = evaluate(model, cupy.asarray(X), cupy.asarray(y), n_folds=2)
        pd.testing.assert_frame_equal(found, evaluate(on_cpu(model), X, y, n_folds=2))
        kept = TopFeatureSelector(model, k=2, by="importance").fit_transform(cupy.asarray(X), y)
        np.testing.assert_array_equal(kept.get(), X[:, :2])


class CudfChecks:
    @every_model
    def test_same_model_and_answers_as_from_pandas(self, cudf, model, tmp_path):
        X, y = table()
        expected, found = on_cpu(model).fit(X, y), clone(model).fit(cudf.from_pandas(X), cudf.from_pandas(y))
        assert_same_models(found, expected, X)
        assert found.feature_names_in_.tolist() == X.columns.tolist()
        assert list(getattr(found, "class_order_", LEVELS)) == LEVELS
        new = X.iloc[:40, ::-1].assign(town=["unseen", "a"] * 20)
        for method, kind in (("predict", cudf.Series), ("predict_proba", cudf.DataFrame)):
            answer = getattr(found, method)(cudf.from_pandas(new))
            assert isinstance(answer, kind)
            assert answer.to_pandas().index.tolist() == new.index.tolist()
            np.testing.assert_array_equal(answer.to_pandas(), getattr(expected, method)(new))
        assert answer.columns.tolist() == sorted(LEVELS)
        assert found.score(cudf.from_pandas(X), cudf.from_pandas(y)) == expected.score(X, y)
        assert_predicts_without_a_gpu(found, X, tmp_path / "model.gpf")

    @pytest.mark.parametrize("columns", [["gaps"], ["gaps", "count", "flag"], ["town"]])
    def test_frames_of_one_kind(self, cudf, columns):
        (X, y), model = table(), MODELS["plain"]
        X = X[columns]
        assert_same_models(clone(model).fit(cudf.from_pandas(X), y), on_cpu(model).fit(X, y), X)

    def test_evaluation_and_selection(self, cudf):
        (X, y), model = table(), MODELS["plain"]
        found = evaluate(model, cudf.from_pandas(X), cudf.from_pandas(y), n_folds=2)
        pd.testing.assert_frame_equal(found, evaluate(on_cpu(model), X, y, n_folds=2))
        kept = TopFeatureSelector(model, k=2).fit_transform(cudf.from_pandas(X), y)
        assert isinstance(kept, cudf.DataFrame)
        expected = TopFeatureSelector(on_cpu(model), k=2).fit_transform(X, y)
        pd.testing.assert_frame_equal(to_host(kept), expected, check_dtype=False, check_index_type=False)
