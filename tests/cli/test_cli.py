"""The command line, against the API."""

import inspect
import json
import os
import re
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest

import gpuforest
from gpuforest import CoDataForestClassifier, ForestClassifier, OrdinalForestClassifier, load
from gpuforest.backends import BACKENDS, why_unavailable
from gpuforest.cli import main
from shell import DATA, FIT, GRADES, ORDERED, SMALL, assert_saved_model_is, flags, parsed


@pytest.mark.parametrize(
    ("options", "make"),
    [
        ("", OrdinalForestClassifier),
        ("--published --objective rps", partial(OrdinalForestClassifier.published, objective="rps")),
        (
            "--search none --no-calibrate --max-features none --max-samples 0.5 --importance none",
            partial(OrdinalForestClassifier, search="none", calibrate=False, max_features=None, max_samples=0.5),
        ),
        (
            "--objective youden --youden-weights high=3 low=1 --feature-weights a=0.1 --always-split b",
            partial(
                OrdinalForestClassifier,
                objective="youden",
                youden_weights={"high": 3, "low": 1},
                feature_weights={"a": 0.1},
                always_split=["b"],
            ),
        ),
    ],
)
def test_fit_gives_the_model_of_the_api(run, table, X, options, make):
    summary = run(f"{FIT} {options}")
    assert_saved_model_is(make(class_order=GRADES, **SMALL).fit(X, table.grade), X)
    assert summary == load("model.gpf").summary() + "\n"


def test_every_parameter_has_a_flag(run):
    text = run("fit --help")
    for kind in (OrdinalForestClassifier, ForestClassifier, CoDataForestClassifier):
        for name in inspect.signature(kind).parameters.keys() - {"verbose", "forest", "relations", "group_column"}:
            assert f"--{name.replace('_', '-')}" in text


def test_weights_groups_and_numeric_categories(run, table, X):
    table["weight"], table["clinic"] = np.arange(90) % 4, [f"{i // 3}" for i in range(90)]
    table.to_csv("data.csv", index=False)
    run(f"{FIT} --sample-weight weight --groups clinic --categorical code")
    X = X.astype({"code": "category"})
    expected = OrdinalForestClassifier(class_order=GRADES, **SMALL).fit(X, table.grade, table.weight, table.clinic)
    assert_saved_model_is(expected, X)
    assert parsed(run("predict model.gpf data.csv")).prediction.tolist() == expected.predict(X).tolist()


@pytest.mark.parametrize(
    ("labels", "typed"),
    [
        ([1, 0, -1], "1 0 -1"),
        ([2.5, 1.0, 0.5], "2.50,1,.5"),
        (["1", "2", "3+"], "1,2,3+"),
        (["a,b", "c", "d"], "a,b c d"),
    ],
)
def test_class_order_takes_the_type_of_the_target(run, table, labels, typed):
    table.assign(grade=table.grade.map(dict(zip(GRADES, labels, strict=True)))).to_csv("data.csv", index=False)
    run(f"fit {DATA} -o model.gpf {flags(SMALL)} --class-order {typed}")
    assert load("model.gpf").class_order_.tolist() == labels


def test_parquet_carries_the_order(run, table):
    table.assign(grade=pd.Categorical(table.grade, GRADES, ordered=True)).to_parquet("data.parquet")
    run(f"fit data.parquet --target grade --drop id -o model.gpf {flags(SMALL)}")
    assert load("model.gpf").class_order_.tolist() == GRADES


@pytest.mark.parametrize("corner", ["", "true"])
def test_costs_are_matched_by_label(run, table, X, corner):
    costs = pd.DataFrame([[0, 1, 2], [5, 0, 1], [9, 4, 0]], GRADES, GRADES)
    costs.iloc[[2, 0, 1], [1, 2, 0]].to_csv("costs.csv", index_label=corner)
    run(f"{FIT} --costs costs.csv")
    np.testing.assert_array_equal(load("model.gpf").objective, costs)
    assert run("predict model.gpf data.csv --costs costs.csv") == run("predict model.gpf data.csv")
    costs.iloc[:2].to_csv("costs.csv", index_label=corner)
    assert "each class once" in run(f"{FIT} --costs costs.csv", 1)


@pytest.mark.parametrize(
    ("options", "forest"),
    [
        ("", None),
        ("--n-estimators 30", ForestClassifier(n_estimators=30, max_features="ceil_sqrt", min_node_size=2)),
        ("--unordered --n-estimators 30", ForestClassifier(n_estimators=30)),
        (flags(SMALL), OrdinalForestClassifier(**SMALL)),
    ],
)
def test_codata(run, options, forest):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(40, 30)), columns=[f"{j:03}" for j in range(30)])
    y = (X.iloc[:, :5].sum(axis=1) > 0).astype(int)
    codata = pd.DataFrame({"gene": X.columns, "p": np.linspace(0.01, 1, 30)})[::-1]
    X.assign(y=y).to_csv("genes.csv", index=False)
    codata.assign(note=1).to_csv("codata.tsv", index=False, sep="\t")
    guidance = "--codata codata.tsv --drop note --relation p=decreasing --gamma 0.5 1 --screening none"
    run(f"fit genes.csv --target y -o model.gpf --random-state 1 {guidance} {options}")
    expected = CoDataForestClassifier(
        codata, forest=forest, relations={"p": "decreasing"}, gamma=[0.5, 1], screening=None, random_state=1
    ).fit(X, y)
    assert_saved_model_is(expected, X)
    assert parsed(run("predict model.gpf genes.csv")).prediction.tolist() == expected.predict(X).tolist()


def test_predict(run, table, X):
    run(FIT)
    model = load("model.gpf")
    table.iloc[:, ::-1].rename(index="r{}".format).to_csv("new.csv")
    found = parsed(run("predict model.gpf new.csv --keep id code --latent --objective mae"))
    assert list(found) == ["row", "id", "code", "prediction", "p_low", "p_mid", "p_high", "latent"]
    assert (found.row[1], found.id.tolist()) == ("r1", table.id.tolist())
    assert found.prediction.tolist() == model.predict(X, objective="mae").tolist()
    np.testing.assert_array_equal(found[[f"p_{label}" for label in model.classes_]], model.predict_proba(X))
    np.testing.assert_array_equal(found.latent, model.predict_latent(X))
    assert run("predict model.gpf data.csv -o out.parquet") == ""
    assert pd.read_parquet("out.parquet").prediction.tolist() == model.predict(X).tolist()


def test_intervals_and_cumulative_chances(run, X):
    run(FIT)
    model, found = load("model.gpf"), parsed(run("predict model.gpf data.csv --interval 0.8 --by-class --cumulative"))
    np.testing.assert_array_equal(found[["lowest", "highest"]].T, model.predict_interval(X, 0.8, by_class=True))
    np.testing.assert_array_equal(found[["p_at_least_mid", "p_at_least_high"]], model.predict_cumulative(X))


@pytest.mark.parametrize("options", ["", "--training-rows"])
def test_rows_are_saved_only_if_asked(run, options):
    run(f"{FIT} {options}")
    assert hasattr(load("model.gpf"), "oob_proba_") == bool(options)


def test_a_new_category_is_a_warning_on_stderr(run, table, capsys):
    run(FIT)
    table.replace("north", "east").to_csv("new.csv", index=False)
    for options, warned in (([], True), (["--quiet"], False)):
        assert main(["predict", "model.gpf", "new.csv", *options]) == 0
        output = capsys.readouterr()
        assert ("'site' has 'east'" in output.err, len(parsed(output.out))) == (warned, 90)


def test_other_spellings_are_the_same_category(run, table):
    run(FIT)
    table.replace({"Zürich": "Zu\u0308rich", "north": "North "}).rename(columns={"a": "A"}).to_csv(
        "new.csv", index=False
    )
    assert run("predict model.gpf new.csv") == run("predict model.gpf data.csv")


def test_a_model_without_names_takes_columns_by_position(run, table):
    X = table[["a", "b", "c"]].to_numpy()
    model = ForestClassifier(n_estimators=10, random_state=0).fit(X, table.grade)
    model.save("model.gpf")
    assert "by position" in run("predict model.gpf data.csv", 1)
    found = parsed(run("predict model.gpf data.csv --keep id --drop site code grade"))
    assert found.prediction.tolist() == model.predict(X).tolist()
    assert "need an ordinal forest" in run("predict model.gpf data.csv --latent", 1)


def test_report(run, tmp_path):
    pytest.importorskip("matplotlib")
    run(FIT)
    run("report model.gpf -o report.html --data data.csv --target grade")
    assert "<html" in (tmp_path / "report.html").read_text("utf-8")


def test_bench_info_and_version(run):
    reasons = {name: why_unavailable(name) for name in BACKENDS}
    found = json.loads(run("bench --size 40x3 --seconds 0 --json"))
    assert found["results"][0]["trees_per_second"] > 0
    assert found["unavailable"] == {name: reason for name, reason in reasons.items() if reason}
    assert run(f"bench {ORDERED} --seconds 0 --backend cpu").split()[4:7] == ["cpu", "90", "5"]
    assert {name: each["reason"] for name, each in json.loads(run("info --json"))["backends"].items()} == reasons
    assert gpuforest.__version__ in run("info")
    assert run("--version") == f"gpuforest {gpuforest.__version__}\n"


def test_demo(run, monkeypatch):
    pytest.importorskip("statsmodels")
    shorter = partial(OrdinalForestClassifier.published, n_sets=10, n_estimators=100)
    monkeypatch.setattr(OrdinalForestClassifier, "published", shorter)
    kappas = next(line for line in run("demo").splitlines() if line.startswith("linear kappa")).split()[2:]
    assert len(kappas) == 2 and min(map(float, kappas)) > 0.4


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("", 2, "COMMAND"),
        (f"{FIT} --n-estimators 0", 2, "--n-estimators: '0' is not"),
        (f"{FIT} --unordered", 2, "--class-order .* --unordered"),
        (f"{FIT} --importance brier", 2, "--importance must be"),
        (f"{FIT} --gamma 1", 2, "--gamma needs --codata"),
        (f"{FIT} --codata data.csv --relation p=down", 2, "decreasing"),
        (f"{FIT} --decimal ab", 2, "one character"),
        (f"{FIT} --groups grade", 2, "different columns"),
        (f"{FIT} -o ./data.csv", 2, "also uses it"),
        (f"{FIT} --checkpoint model.gpf", 2, "also uses it"),
        ("predict model.gpf data.csv -o out.xlsx", 2, r"\.csv"),
        ("fit absent.csv --target y -o absent/model.gpf", 1, "Cannot write"),
        ("fit absent.csv --target y -o model.gpf", 1, "absent.csv: No such file"),
        (f"{FIT} --target grad", 1, "no column 'grad', which --target"),
        (f"{FIT} --drop idd", 1, "no column 'idd', which --drop"),
        (f"{FIT} --na mid", 1, "--target column 'grade' has no value in row"),
        (f"{FIT} --n-sets 1", 1, "--n-best-sets 2 is more than --n-sets 1"),
        (f"{FIT} --always-split z", 1, "--always-split names 'z', which the data lacks"),
        (f"fit {DATA} -o model.gpf", 1, "Pass --class-order with"),
        (f"fit {DATA} -o model.gpf --class-order low,high", 1, "'mid' are not in --class-order"),
        ("predict data.csv data.csv", 1, "not a gpuforest model"),
    ],
)
def test_mistakes(run, line, code, message):
    assert re.search(message, run(line, code))
    assert os.listdir() == ["data.csv"]


def test_a_missing_extra_says_what_to_install(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "pip install '.[dask]'" in run(f"{FIT} --scheduler 127.0.0.1:0", 1)


def test_a_bug_keeps_its_traceback(monkeypatch):
    monkeypatch.setattr(OrdinalForestClassifier, "summary", partial(int, "bug"))
    with pytest.raises(ValueError, match="invalid literal"):
        main(FIT.split())
