"""Tables and labels as people have them."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.model_selection import cross_val_predict

from gpuforest import ForestClassifier, OrdinalForestClassifier, metrics
from gpuforest.backends.cpu import CpuDevice
from gpuforest.datasets import make_ordinal
from gpuforest.inputs.copies import find_copies
from gpuforest.inputs.encoder import as_matrix, fit_encoder
from gpuforest.inputs.features import read_features

X, Y = make_ordinal(150, n_features=4, n_classes=3, random_state=0)
GRADES = np.array(["low", "medium", "high"])


def quick(**overrides):
    settings = {"n_sets": 20, "n_estimators": 60, "max_features": 2, "min_node_size": 3, "random_state": 0}
    return OrdinalForestClassifier(**settings | overrides)


def codes_of(column):
    features, nothing = read_features(np.array(column)[:, None]), np.zeros(len(column), int)
    encoder, codes, _ = fit_encoder(features, nothing[None], nothing, CpuDevice())
    np.testing.assert_array_equal(encoder.encode(features, CpuDevice()).cells, codes.cells)
    return as_matrix(codes)[:, 0]


@given(st.lists(st.floats() | st.sampled_from([1.0, np.nextafter(1, 2), 5e-324, 0.0]), min_size=1, max_size=60))
def test_few_values_get_their_exact_ranks(column):
    distinct = sorted({value for value in column if value == value})
    assert codes_of(column).tolist() == [distinct.index(value) if value == value else 255 for value in column]


@pytest.mark.parametrize("n_values", [255, 256, 1000])
def test_many_values_share_the_bins_evenly_however_many_zeros(n_values):
    codes = codes_of(np.append(np.arange(n_values), np.zeros(5000)))[:n_values]
    assert (np.diff(codes.astype(int)) >= 0).all()
    assert len(np.bincount(codes)) == 255
    assert np.ptp(np.bincount(codes)) <= 1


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


def test_random_levels_neither_lift_the_oob_score_nor_lead_the_importances():
    lifts = []
    for seed in range(4):
        X, y = make_ordinal(500, n_features=5, noise=3.0, random_state=seed)
        frame = pd.DataFrame(X).assign(noise=[f"L{k}" for k in np.random.default_rng(seed).integers(200, size=500)])
        model = quick(n_estimators=400).fit(frame, y)
        lifts.append(model.oob_score_ - quick(n_estimators=400).fit(X, y).oob_score_)
        assert model.feature_importances_.argmax() != 5
    assert np.mean(lifts) < 0.02


def test_informative_levels_do_almost_as_well_as_their_true_effects_without_leaking():
    rng = np.random.default_rng(0)
    levels, other = rng.integers(120, size=3600), rng.normal(size=(3600, 3))
    effects = rng.normal(size=120)[levels]
    y = np.digitize(effects + other[:, 0] + rng.normal(size=3600), [-1, 1])
    frame = pd.DataFrame(other).assign(level=[f"L{k}" for k in levels])
    model = quick(n_estimators=200).fit(frame[:1200], y[:1200])
    oracle = quick(n_estimators=200).fit(frame.assign(level=effects)[:1200], y[:1200])
    score = model.score(frame[1200:], y[1200:])
    assert score > oracle.score(frame.assign(level=effects)[1200:], y[1200:]) - 0.08
    assert model.oob_score_ < score + 0.04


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


def n_distinct(X, y):
    copies = find_copies(read_features(X), np.asarray(y, np.uint8))
    return len(y) if copies is None else len(set(copies.units))


def test_copies_are_told_from_the_repeats_of_a_discrete_table():
    rng = np.random.default_rng(0)
    discrete = rng.integers(4, size=(500, 4))
    exact, noisy = discrete.sum(axis=1) // 4, (discrete.sum(axis=1) + rng.integers(3, size=500)) // 4
    rated_often = np.repeat(rng.integers(10, size=(40, 4)), rng.integers(5, 20, size=40), axis=0)
    some = np.append(np.arange(150), np.arange(30))
    assert n_distinct(X[some], Y[some]) == 150
    assert n_distinct(discrete, exact) == n_distinct(discrete, noisy) == 500
    assert n_distinct(np.tile(discrete, (3, 1)), np.tile(noisy, 3)) == 500
    assert n_distinct(rated_often, rng.integers(3, size=len(rated_often))) == len(rated_often)
    assert n_distinct(Y[:, None], Y) == 150
    assert n_distinct(np.tile(X[:20], (30, 1)), np.tile(Y[:20], 30)) == 20
    assert n_distinct(np.tile(X, (3, 1)), rng.integers(3, size=450)) == 150
    assert n_distinct(np.tile(discrete, (4, 1))[:1503], np.tile(noisy, 4)[:1503]) == 500
    category = rng.integers(50, size=300)
    assert n_distinct(category[:, None], category % 3) == n_distinct(np.eye(50)[category], category % 3) == 300


@pytest.mark.parametrize("rows_per_name", [1, 2])
def test_names_that_follow_a_sorted_file_do_not_leak(rows_per_name):
    order = np.argsort(Y, kind="stable")
    frame = pd.DataFrame(X[order]).assign(name=[f"id{i // rows_per_name:04}" for i in range(150)])
    groups = np.arange(150) // rows_per_name
    with_names = quick(n_estimators=300).fit(frame, Y[order], groups=groups)
    assert with_names.oob_score_ < quick(n_estimators=300).fit(X[order], Y[order], groups=groups).oob_score_ + 0.05


@pytest.mark.parametrize(
    ("levels", "later"),
    [
        ([False, True], [0, 1]),
        (["01", "02"], [1, 2]),
        (["\u00e9", "e"], ["e\u0301", "e"]),
        (np.float32([0.1, 0.2]), [0.1, 0.2]),
    ],
)
def test_levels_match_after_a_reader_changed_their_type(levels, later):
    model = quick().fit(pd.DataFrame({"code": pd.Categorical(np.array(levels)[Y % 2])}), Y % 2)
    assert model.predict(pd.DataFrame({"code": later})).tolist() == [0, 1]
