"""Tables and labels as people have them."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.model_selection import cross_val_predict

from gpuforest import ForestClassifier, UnseenLevelWarning, metrics
from gpuforest.datasets import make_ordinal
from problems import quick

X, Y = make_ordinal(150, n_features=4, n_classes=3, random_state=0)
GRADES = np.array(["low", "medium", "high"])


def mixed_frame():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "number": np.where(rng.random(150) < 0.1, np.nan, X[:, 0]),
            "count": (X[:, 1] * 3).astype(int),
            "flag": X[:, 2] > 0,
            "text": np.where(rng.random(150) < 0.1, None, np.array(list("edcbaz"))[2 * Y + rng.integers(2, size=150)]),
            "when": pd.Timestamp("2020-01-01") + pd.to_timedelta((X[:, 3] * 100).round(), unit="D"),
        }
    )


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        pa.Table.from_pandas,
        lambda frame: pl.from_pandas(frame).lazy(),
        lambda frame: frame.convert_dtypes(),
        lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
        lambda frame: frame.astype({"text": "category", "number": object, "when": "datetime64[s]"}),
        lambda frame: frame.assign(when=frame["when"].dt.date),
        lambda frame: frame.assign(when=frame["when"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")),
        lambda frame: frame.to_numpy(),
    ],
)
def test_every_kind_of_table_gives_the_same_model(convert):
    frame = mixed_frame()
    model = quick().fit(frame, Y)
    expected = model.predict_proba(frame)
    np.testing.assert_array_equal(model.predict_proba(convert(frame)), expected)
    np.testing.assert_array_equal(quick().fit(convert(frame), Y).predict_proba(frame), expected)
    np.testing.assert_array_equal(np.vstack([model.predict_proba(frame[i : i + 1]) for i in range(30)]), expected[:30])


@pytest.mark.parametrize(
    "convert", [sparse.csr_matrix, sparse.coo_array, np.asfortranarray, np.ndarray.tolist, lambda X: X.astype(">f4")]
)
def test_every_kind_of_matrix_gives_the_same_model(convert):
    dense = np.maximum(X, 0).astype(np.float32).astype(float)
    found = quick().fit(convert(dense), Y).predict_proba(convert(dense))
    np.testing.assert_array_equal(found, quick().fit(dense, Y).predict_proba(dense))


def test_a_dict_and_records_predict_as_a_table_does():
    frame = mixed_frame()
    model = quick().fit(frame, Y)
    expected = model.predict_proba(frame)
    np.testing.assert_array_equal(model.predict_proba(frame.to_dict("list")), expected)
    np.testing.assert_array_equal(model.predict_proba(frame.to_dict("records")), expected)
    np.testing.assert_array_equal(model.predict_proba(frame.iloc[7].to_dict()), expected[7:8])


def test_rows_are_predicted_in_runs(monkeypatch):
    frame, y = pd.concat([mixed_frame()] * 200), np.tile(np.arange(150) % 30, 200)
    model = quick(n_estimators=5).fit(frame[:150], y[:150])
    expected = model.predict(frame)
    monkeypatch.setattr("gpuforest.model.predictor.RUN_PROBABILITIES", 30 * 500)
    tracemalloc.start()
    found, peak = model.predict(frame), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(found, expected)
    assert peak < len(frame) * 30 * 8 / 2


def test_fitting_leaves_the_input_alone():
    frame = mixed_frame()
    quick().fit(frame, Y).predict(frame)
    pd.testing.assert_frame_equal(frame, mixed_frame())


def test_columns_are_matched_by_name():
    frame = mixed_frame()
    model = quick().fit(frame, Y)
    np.testing.assert_array_equal(model.predict(frame.iloc[:, ::-1].assign(extra="x")), model.predict(frame))
    with pytest.raises(ValueError, match="lacks the columns 'flag'"):
        model.predict(frame.drop(columns="flag"))
    with pytest.raises(ValueError, match="'count' held numbers in training, but now has 'many'"):
        model.predict(frame.assign(count="many"))
    with pytest.raises(ValueError, match="'when' held dates in training"):
        model.predict(frame.assign(when=3))


def test_an_unseen_level_counts_as_missing():
    frame = mixed_frame()
    model = quick().fit(frame, Y)
    with pytest.warns(UnseenLevelWarning, match="'text' has 'new'"):
        unseen = model.predict_proba(frame.assign(text="new"))
    for missing in (None, np.nan):
        np.testing.assert_array_equal(model.predict_proba(frame.assign(text=missing, when=frame["when"])), unseen)
    assert not np.array_equal(unseen, model.predict_proba(frame))


def test_integer_categories_match_when_a_gap_has_made_them_floats():
    frame = pd.DataFrame({"site": pd.Categorical(np.array([7, 3, 5])[Y])})
    assert quick().fit(frame, Y).predict(pd.DataFrame({"site": [7.0, 3.0, 5.0, np.nan]}))[:3].tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    "column",
    [1 + Y * 1e-12, np.array([-np.inf, 0, np.inf])[Y], np.array([0, np.nan, 1])[Y], np.array([np.nan, 0, 1])[Y]],
    ids=["close", "infinite", "missing in the middle", "missing first"],
)
def test_odd_values_separate_classes(column):
    np.testing.assert_array_equal(quick().fit(column[:, None], Y).predict(column[:, None]), Y)


@pytest.mark.parametrize(
    ("y", "class_order"),
    [
        (GRADES[Y], GRADES),
        (GRADES[Y].tolist(), GRADES.tolist()),
        (pd.Series(pd.Categorical(GRADES[Y], GRADES, ordered=True)), None),
        (
            pd.Series(
                pa.array(pd.Categorical(GRADES[Y], GRADES, ordered=True)),
                dtype=pd.ArrowDtype(pa.dictionary(pa.int8(), pa.large_string(), True)),
            ),
            None,
        ),
        (pl.Series(GRADES[Y], dtype=pl.Enum(GRADES.tolist())), None),
    ],
)
def test_text_labels_keep_their_order_and_sorted_columns(y, class_order):
    model, by_number = quick(class_order=class_order).fit(X, y), quick().fit(X, Y)
    assert (model.class_order_.tolist(), model.classes_.tolist()) == (GRADES.tolist(), sorted(GRADES))
    np.testing.assert_array_equal(model.predict(X), GRADES[by_number.predict(X)])
    np.testing.assert_array_equal(model.predict_proba(X), by_number.predict_proba(X)[:, [2, 0, 1]])
    np.testing.assert_array_equal(model.oob_proba_, by_number.oob_proba_[:, [2, 0, 1]])
    np.testing.assert_array_equal(model.classes_[model.oob_classes_], GRADES[Y])
    assert model.score(X[:50], y[:50]) == by_number.score(X[:50], Y[:50])


def test_unused_levels_count_in_the_distances():
    order = ["low", "medium", "unused", "high"]
    y = pd.Categorical(GRADES[Y], order, ordered=True)
    model = quick(min_node_size=40).fit(X, y)
    assert (model.class_order_.tolist(), len(model.classes_)) == (order, 3)
    expected = metrics.linear_kappa(GRADES[Y], model.predict(X), class_order=order)
    assert model.score(X, y) == expected != metrics.linear_kappa(GRADES[Y], model.predict(X), class_order=GRADES)


def test_half_star_ratings_are_classes():
    assert quick().fit(X, Y / 2 + 1).classes_.tolist() == [1, 1.5, 2]


def test_recoded_labels_are_not_guessed_back():
    with pytest.raises(ValueError, match="cross_val_predict"):
        cross_val_predict(quick(class_order=GRADES), X, GRADES[Y], method="predict_proba")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X, np.ones(150)), "only one class"),
        ((X, np.where(Y == 0, np.nan, Y)), "missing value, at position"),
        ((X, [np.nan, *np.array(["a", "b"])[Y[1:] % 2]]), "missing value, at position 0"),
        ((X, Y[1:]), "150 rows, but y has 149"),
        ((X, GRADES[Y]), "Pass class_order="),
        ((X, X[:, 0]), "continuous"),
        ((X, ["a", *Y[1:]]), "mixes numbers and text"),
        ((X, Y, -np.ones(150)), "negative"),
        ((X, Y, None, np.zeros(150)), "one group"),
        ((X[:, 0], Y), "Reshape your data"),
        ((pd.DataFrame(X, columns=list("abca")), Y), "several columns named 'a'"),
        ((pd.DataFrame({"dose": ["?", *X[1:, 0].astype(str)]}), Y), r"'dose' holds numbers, but also '\?'"),
        ((pd.DataFrame({"dose": np.array(["1", "10", "?"])[Y]}), Y), "holds numbers, but also"),
        ((X, Y, None, np.zeros((150, 2))), "groups should be a 1d array"),
        ((np.zeros((600, 1)), np.arange(600) // 2), "300 classes in y, and the limit is 255"),
        ((np.broadcast_to(0.0, (6_000_000, 1)), Y), "limit is 5,500,000"),
        ((np.broadcast_to(0.0, (2, 5_000_000)), Y), "limit is 4,000,000"),
        ((sparse.coo_array((10**6, 10**6)), Y), "cells in X"),
    ],
)
def test_bad_data_gets_a_clear_error(arguments, message):
    with pytest.raises(ValueError, match=message):
        quick().fit(*arguments)


def test_the_plain_forest_needs_no_order():
    assert ForestClassifier(n_estimators=50, random_state=0).fit(mixed_frame(), GRADES[Y]).oob_score_ > 0.7
