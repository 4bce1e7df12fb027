"""Saved models."""

import datetime
import io
import json
from dataclasses import fields, is_dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from gpuforest import (
    CoDataForestClassifier,
    ForestClassifier,
    OrdinalForestClassifier,
    StableFeatureSelector,
    TopFeatureSelector,
    UnseenLevelWarning,
    load,
)
from gpuforest.datasets import make_codata
from gpuforest.model.format import schema

MATRIX, Y, CODATA = make_codata(60, n_features=12, n_classes=3, n_informative=4, effect=1.5, random_state=0)
X = pd.DataFrame(MATRIX).add_prefix("x").assign(x0=np.array(list("abcdef"))[2 * Y + np.arange(60) % 2])
X["x1"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(MATRIX[:, 1].round(1), unit="D")
GRADES = ["low", "medium", "unused", "high"]
LABELS = np.array(GRADES)[[0, 1, 3]][Y]
SMALL = {"n_sets": 10, "n_prior_estimators": 5, "n_estimators": 12, "random_state": 0}
RELEASED = Path(__file__).parents[1] / "models"


def assert_equal(found, expected):
    if isinstance(expected, BaseEstimator):
        assert type(found) is type(expected)
        assert_equal(vars(found), vars(expected))
    elif is_dataclass(expected):
        for field in fields(expected):
            assert_equal(getattr(found, field.name), getattr(expected, field.name))
    elif hasattr(expected, "_fields"):
        assert_equal(found._asdict(), expected._asdict())
    elif isinstance(expected, dict):
        assert found.keys() == expected.keys()
        for key in expected:
            assert_equal(found[key], expected[key])
    elif isinstance(expected, pd.DataFrame):
        pd.testing.assert_frame_equal(found, expected, check_index_type=False, check_column_type=False)
    else:
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (OrdinalForestClassifier(class_order=GRADES, **SMALL), LABELS),
        (OrdinalForestClassifier.published(youden_weights={2: 1.0}, always_split=("x3",), **SMALL), Y),
        (OrdinalForestClassifier(objective=1 - np.eye(3), feature_weights=pd.Series({"x2": 3}), **SMALL), Y / 2),
        (OrdinalForestClassifier(search="none", **SMALL), pd.cut(Y, 3)),
        (ForestClassifier(n_estimators=5), [datetime.date(2020, 1, 1 + k) for k in Y]),
        (ForestClassifier(n_estimators=5), Y > 0),
        (CoDataForestClassifier(CODATA, forest=OrdinalForestClassifier(**SMALL), screening=None, gamma=[0, 1]), Y),
        (CoDataForestClassifier(CODATA.assign(site=[1, 2, "X"] * 4, band=pd.cut(range(12), 3)), screening=None), Y),
        (OrdinalForestClassifier(**SMALL), np.datetime64("2020-01-01", "ns") + Y * np.timedelta64(1, "D")),
        (CoDataForestClassifier({"a": ["x2", "x3"], "b": ["x4"]}, screening=None, outcome_shuffles=3), Y),
        (TopFeatureSelector(ForestClassifier(n_estimators=5), k=3), Y),
        (StableFeatureSelector(ForestClassifier(n_estimators=5, group_column="x0"), n_pairs=2), Y),
    ],
)
def test_a_model_comes_back_whole(tmp_path, model, y):
    model.fit(X, y).save(tmp_path / "model.gpf", training_rows=True)
    loaded = load(tmp_path / "model.gpf")
    assert_equal(loaded, model)
    use = "predict" if hasattr(model, "predict") else "transform"
    assert_equal(getattr(loaded, use)(X), getattr(model, use)(X))


def through_a_file(model, **options):
    model.save(file := io.BytesIO(), **options)
    return load(io.BytesIO(file.getvalue()))


@pytest.mark.parametrize("path", sorted(RELEASED.glob("*.gpf")), ids=lambda path: path.stem)
@pytest.mark.parametrize("is_saved_again", [False, True])
def test_released_files_still_open_and_predict_the_same(path, is_saved_again):
    version, _, name = path.stem.partition("_")
    model, expected = load(path), json.loads((RELEASED / f"{version}.json").read_text())
    model = through_a_file(model, training_rows=True) if is_saved_again else model
    rows, expected = pd.DataFrame(expected["rows"]), expected[name]
    if "kept" in expected:
        assert list(model.transform(rows)) == expected["kept"]
        model = getattr(model, "estimator_", model)
    assert set(expected["attributes"]) <= set(vars(model))
    if "classes" in expected:
        assert model.predict(rows).tolist() == expected["classes"]
        np.testing.assert_allclose(model.predict_proba(rows), expected["probabilities"], rtol=1e-9)
        assert type(model).__name__ in model.summary()
    if "interval" in expected:
        assert [end.tolist() for end in model.predict_interval(rows)] == expected["interval"]


def test_a_model_of_format_1_still_reads_levels_to_the_letter():
    model = through_a_file(load(RELEASED / "v1_published.gpf"))
    rows = pd.DataFrame(json.loads((RELEASED / "v1.json").read_text())["rows"])
    name = rows.select_dtypes(exclude="number").columns[0]
    with pytest.warns(UnseenLevelWarning):
        respelt = model.predict_proba(rows.assign(**{name: rows[name] + " "}))
    np.testing.assert_array_equal(respelt, model.predict_proba(rows.assign(**{name: None})))


def test_format_2_keeps_its_names():
    released = json.loads((RELEASED / "v2.json").read_text())["records"]
    assert {name: list(keys) for name, (_, keys) in schema.RECORDS.items()} == released


def arrays_in(value):
    if isinstance(value, np.ndarray | pd.DataFrame):
        return [value]
    if isinstance(value, BaseEstimator) or is_dataclass(value):
        value = vars(value)
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, tuple | list) else ()
    return [array for part in parts for array in arrays_in(part)]


@pytest.mark.parametrize("is_guided", [False, True])
def test_a_file_holds_no_rows_unless_asked_and_still_answers(is_guided):
    X, y, codata = make_codata(211, n_features=12, n_classes=3, n_informative=4, effect=1.0, random_state=0)
    model = OrdinalForestClassifier(**SMALL)
    model = (CoDataForestClassifier(codata, forest=model, screening=None) if is_guided else model).fit(X, y)
    bare, full = through_a_file(model), through_a_file(model, training_rows=True)
    assert not [array for array in arrays_in(bare) if 211 in array.shape]
    assert [array for array in arrays_in(full) if 211 in array.shape]
    assert bare.summary() == model.summary()
    np.testing.assert_array_equal(bare.predict_interval(X, by_class=True), model.predict_interval(X, by_class=True))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "model.gpf"
    OrdinalForestClassifier(**SMALL).fit(X, Y).save(path)
    return path


@given(st.floats(0, 1, exclude_max=True), st.booleans())
def test_any_cut_or_changed_byte_is_refused(saved, where, cut):
    content = bytearray(saved.read_bytes())
    place = int(where**3 * len(content))
    content[place] ^= 4
    other = saved.with_name("other.gpf")
    other.write_bytes(content[:place] if cut else content)
    with pytest.raises(ValueError, match=r"damaged|not a gpuforest model|Upgrade gpuforest"):
        load(other)


def test_a_newer_file_is_refused(saved, tmp_path, monkeypatch):
    model = load(saved)
    with monkeypatch.context() as patch:
        patch.setattr("gpuforest.model.format.container.FORMAT_VERSION", 99)
        model.save(tmp_path / "newer.gpf")
    with pytest.raises(ValueError, match=r"format 99.*Upgrade"):
        load(tmp_path / "newer.gpf")


@pytest.mark.parametrize(
    ("part", "array", "index", "value"),
    [
        ("forest", "nodes", 0, 10**6 << 32),
        ("forest", "nodes", 0, 1 << 32 | 12 << 9),
        ("forest", "nodes", -2, 1 << 32),
        ("forest", "nodes", -1, -(10**6) << 32 | 255),
        ("forest", "nodes", -1, -(2**63) | 255),
        ("forest", "nodes", -1, 3),
        ("forest", "roots", 0, -1),
        ("forest", "leaf_counts", 0, 0),
        ("encoder", "edge_starts", 3, 10**9),
        ("linear", "features", 0, 12),
    ],
)
def test_indices_out_of_bounds_are_refused_despite_a_good_checksum(saved, tmp_path, part, array, index, value):
    model = load(saved)
    getattr(getattr(model.predictor_, part), array)[index] = value
    model.save(tmp_path / "bad.gpf")
    with pytest.raises(ValueError, match="damaged"):
        load(tmp_path / "bad.gpf")


def test_a_failed_save_keeps_the_old_file(saved):
    before, model = saved.read_bytes(), load(saved)
    model.fitted_ = replace(model.fitted_, backend=object())
    with pytest.raises(ValueError, match="cannot hold"):
        model.save(saved)
    with pytest.raises(NotFittedError):
        ForestClassifier().save(saved)
    assert saved.read_bytes() == before
