"""The command line: in process against the API, and as a real process where that matters."""

import inspect
import io
import json
import os
import re
import signal
import subprocess
import sys
import time
from functools import partial

import numpy as np
import pandas as pd
import pyarrow.csv
import pytest

import gpuforest
from gpuforest import CoDataForestClassifier, ForestClassifier, OrdinalForestClassifier, load
from gpuforest.backends import BACKENDS, why_unavailable
from gpuforest.cli import main
from gpuforest.cli.errors import with_flags

GRADES = ["low", "mid", "high"]
SMALL = {"n_sets": 6, "n_best_sets": 2, "n_prior_estimators": 5, "n_estimators": 20, "random_state": 1}
COMMAND = [sys.executable, "-m", "gpuforest"]


def flags(parameters):
    return " ".join(f"--{name.replace('_', '-')} {value}" for name, value in parameters.items())


DATA = "data.csv --target grade --drop id"
ORDERED = f"{DATA} --class-order low mid high"
FIT = f"fit {ORDERED} -o model.gpf {flags(SMALL)}"


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(90, 3)), columns=["a", "b", "c"])
    frame["site"] = rng.choice(["north", "south", "Zürich"], 90)
    frame["code"] = rng.choice([7, 20, 100, 3], 90)
    frame["grade"] = pd.qcut(frame.a + (frame.code == 20) + rng.normal(size=90) / 2, 3, GRADES).astype(str)
    frame["id"] = ["NA", "1.50", *(f"{i:03}" for i in range(88))]
    monkeypatch.chdir(tmp_path)
    frame.to_csv("data.csv", index=False)
    return frame


@pytest.fixture
def X(table):
    return table.drop(columns=["grade", "id"])


@pytest.fixture
def run(capsys):
    def run(line, code=0):
        found = main(line.split())
        output = capsys.readouterr()
        assert found == code, output.err
        assert not (code and output.out)
        return output.err if code else output.out

    return run


def parsed(text):
    options = pyarrow.csv.ConvertOptions(column_types={"id": "string"})
    return pyarrow.csv.read_csv(io.BytesIO(text.encode()), convert_options=options).to_pandas()


def assert_saved_model_is(expected, X):
    model = load("model.gpf")
    assert type(model) is type(expected)
    np.testing.assert_array_equal(model.predict_proba(X), expected.predict_proba(X))
    np.testing.assert_array_equal(model.predict(X), expected.predict(X))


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
        for name in inspect.signature(kind).parameters.keys() - {"verbose", "forest", "relations"}:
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


def test_a_new_category_is_a_warning_on_stderr(run, table, capsys):
    run(FIT)
    table.replace("north", "North").to_csv("new.csv", index=False)
    for options, warned in (([], True), (["--quiet"], False)):
        assert main(["predict", "model.gpf", "new.csv", *options]) == 0
        output = capsys.readouterr()
        assert ("'site' has 'North'" in output.err, len(parsed(output.out))) == (warned, 90)


def test_decomposed_accents_are_the_same_category(run, table):
    run(FIT)
    table.replace("Zürich", "Zu\u0308rich").to_csv("new.csv", index=False)
    assert run("predict model.gpf new.csv") == run("predict model.gpf data.csv")


def test_a_model_without_names_takes_columns_by_position(run, table):
    X = table[["a", "b", "c"]].to_numpy()
    model = ForestClassifier(n_estimators=10, random_state=0).fit(X, table.grade)
    model.save("model.gpf")
    assert "by position" in run("predict model.gpf data.csv", 1)
    found = parsed(run("predict model.gpf data.csv --keep id --drop site code grade"))
    assert found.prediction.tolist() == model.predict(X).tolist()
    assert "need an ordinal forest" in run("predict model.gpf data.csv --latent", 1)


def test_evaluate(run, table, X):
    line = f"evaluate {ORDERED} {flags(SMALL)} --n-folds 3"
    expected = gpuforest.evaluate(OrdinalForestClassifier(class_order=GRADES, **SMALL), X, table.grade, n_folds=3)
    assert json.loads(run(f"{line} --json")) == expected.to_dict("index")
    assert f"{expected.value['rps']:.4f}" in run(line)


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


def test_flags_replace_parameters_but_not_the_users_words():
    message = "With replace=False, backend='cpu' cannot search 'max_depth' in a/n_sets or n_sets.gpf. Set n_sets."
    expected = "With --no-replace, --backend cpu cannot search 'max_depth' in a/n_sets or n_sets.gpf. Set --n-sets."
    assert with_flags(message) == expected


def test_a_missing_extra_says_what_to_install(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "pip install '.[dask]'" in run(f"{FIT} --scheduler 127.0.0.1:0", 1)


def test_a_bug_keeps_its_traceback(monkeypatch):
    monkeypatch.setattr(OrdinalForestClassifier, "summary", partial(int, "bug"))
    with pytest.raises(ValueError, match="invalid literal"):
        main(FIT.split())


def test_a_mistake_in_a_real_process():
    done = subprocess.run([*COMMAND, "predict", "absent.gpf", "data.csv"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr == "gpuforest: error: absent.gpf: No such file or directory.\n"


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, "info"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def scores_so_far():
    if not os.path.exists("search.npz"):
        return np.array([np.nan])
    with np.load("search.npz") as saved:
        return saved["values"]


def stop_during_search(line, how):
    # A test run in the background would hand down an ignored SIGINT.
    listen = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen([*COMMAND, *line.split()], stderr=subprocess.PIPE, text=True, preexec_fn=listen) as process:
        try:
            while process.poll() is None and np.isnan(scores_so_far()).all():
                time.sleep(0.005)
            process.send_signal(how)
            errors = process.communicate(timeout=120)[1]
        finally:
            process.kill()
    assert np.isnan(scores_so_far()).any() and not os.path.exists("model.gpf")
    return process.returncode, errors


def test_a_killed_fit_resumes_to_the_same_model(run, table, X):
    settings = SMALL | {"n_sets": 600, "n_prior_estimators": 100}
    expected = OrdinalForestClassifier.published(class_order=GRADES, **settings).fit(X, table.grade)
    line = f"{FIT} {flags(settings)} --published --checkpoint search.npz --n-jobs 1 --backend cpu"
    assert stop_during_search(line, signal.SIGKILL)[0] == -signal.SIGKILL
    run(line)
    assert_saved_model_is(expected, X)
    np.testing.assert_array_equal(load("model.gpf").candidate_scores_, expected.candidate_scores_)
    assert "other data or other settings" in run(f"{line} --random-state 2", 1)


def test_ctrl_c():
    line = f"{FIT} --published --n-sets 5000 --n-prior-estimators 500 --checkpoint search.npz --backend cpu"
    assert stop_during_search(line, signal.SIGINT) == (130, "gpuforest: interrupted\n")


def test_a_scheduler_gives_the_same_model(run, table, X):
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "protocol": "tcp", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    options["scheduler_kwargs"] = {"dashboard": False}  # Its HTTP server still starts, by default on port 8787.
    with distributed.LocalCluster(n_workers=1, threads_per_worker=2, processes=False, **options) as cluster:
        line = f"{FIT} --published --scheduler {cluster.scheduler_address}"
        subprocess.run([*COMMAND, *line.split()], check=True, capture_output=True)
        assert cluster.workers[0].state.executed_count > 0
    assert_saved_model_is(OrdinalForestClassifier.published(class_order=GRADES, **SMALL).fit(X, table.grade), X)
