"""The commands that explain, validate and select, against the API."""

import json
import os

import numpy as np
import pandas as pd
import pytest

import gpuforest
from gpuforest import ForestClassifier, OrdinalForestClassifier, StableFeatureSelector, TopFeatureSelector, load
from shell import DATA, FIT, GRADES, ORDERED, SMALL, flags, parsed

MODEL = OrdinalForestClassifier(class_order=GRADES, **SMALL)
OPTIONS = f"{ORDERED} {flags(SMALL)} --n-folds 3"


def test_evaluate(run, table, X):
    expected, rows = gpuforest.evaluate(MODEL, X, table.grade, n_folds=3, n_repeats=2, return_predictions=True)
    line = f"evaluate {OPTIONS} --n-repeats 2"
    assert json.loads(run(f"{line} --json --predictions rows.parquet")) == expected.to_dict("index")
    pd.testing.assert_frame_equal(pd.read_parquet("rows.parquet"), rows)
    assert f"{expected.value['rps']:.4f}" in run(line)


@pytest.mark.parametrize(
    ("command", "analysis"),
    [
        ("assess", gpuforest.assess_features),
        ("effects", gpuforest.effects),
        ("compare", lambda model, *given, **options: gpuforest.compare({"model": model}, *given, **options)),
    ],
)
def test_an_analysis_takes_weights_and_groups_and_is_drawn(run, table, X, command, analysis):
    table.assign(w=1 + np.arange(90) % 3, g=np.arange(90) // 2).to_csv("data.csv", index=False)
    expected = analysis(
        MODEL, X, table.grade, n_folds=3, sample_weight=1 + np.arange(90) % 3, groups=np.arange(90) // 2
    )
    line = f"{command} {OPTIONS} --sample-weight w --groups g"
    assert run(f"{line} -o out.csv --plot out.png") == ""
    np.testing.assert_allclose(pd.read_csv("out.csv")[["low", "high"]], expected[["low", "high"]])
    assert os.path.getsize("out.png") > 5000
    assert len(json.loads(run(f"{line} --json"))) == len(expected) == len(run(line).splitlines()) - 1


def test_explain(run, table, X):
    run(FIT)
    found, expected = parsed(run("explain model.gpf data.csv --keep id --plot out.svg")), load("model.gpf").explain(X)
    np.testing.assert_array_equal(found[[f"shap_{name}" for name in X]], expected.values)
    np.testing.assert_array_equal(found["score"], expected.score)
    run(f"fit {DATA} -o model.gpf --unordered --n-estimators 10")
    found, expected = parsed(run("explain model.gpf data.csv")), load("model.gpf").explain(X)
    np.testing.assert_array_equal(found["shap_b_low"], expected.values[:, 1, 1])


@pytest.fixture
def genes():
    rng, y = np.random.default_rng(0), np.arange(60) % 2
    X = pd.DataFrame(rng.normal(size=(60, 250)) + 2.0 * np.outer(y, np.arange(250) < 3))
    X = X.add_prefix("g").add_prefix("s", axis=0)
    samples = pd.DataFrame({"sample": X.index, "ill": y, "age": rng.normal(size=60) + y, "sex": ["f", "m", "f"] * 20})
    X.T.rename_axis("gene").to_csv("matrix.tsv", sep="\t")
    samples.sample(frac=1, random_state=0).to_csv("samples.csv", index=False)
    return X, samples.set_index("sample")


MATRIX = "matrix.tsv --features-in-rows --outcome samples.csv"
PLAIN = "--target ill --unordered --n-estimators 100 --random-state 0"
FOREST = ForestClassifier(n_estimators=100, random_state=0)


def test_select(run, genes):
    X, samples = genes
    found = json.loads(run(f"select {MATRIX} {PLAIN} --n-pairs 4 --json --plot out.pdf"))
    expected = StableFeatureSelector(FOREST, n_pairs=4).fit(X, samples["ill"])
    assert sorted(found) == expected.get_feature_names_out().tolist() == ["g0", "g1", "g2"]
    run(f"select {MATRIX} {PLAIN} --k 5 --by importance -o all.csv")
    expected = TopFeatureSelector(FOREST, k=5, by="importance").fit(X, samples["ill"])
    assert set(pd.read_csv("all.csv").query("kept")["feature"]) == set(expected.get_feature_names_out())
    assert "needs --k" in run(f"select {MATRIX} {PLAIN} --n-rounds 3", 2)


def test_a_matrix_meets_its_samples_by_name(run, genes):
    X, samples = genes
    run(f"fit {MATRIX} --covariates age sex {PLAIN} -o model.gpf")
    X = X.join(samples[["age", "sex"]])
    expected = FOREST.fit(X, samples["ill"]).predict_proba(X)
    found = parsed(run(f"predict model.gpf {MATRIX} --covariates age sex --keep ill"))
    assert (found["row"].tolist(), found["ill"].tolist()) == (list(X.index), samples["ill"].tolist())
    np.testing.assert_array_equal(found[["p_0", "p_1"]], expected)
    samples.rename({"s7": "s-7"}).to_csv("samples.csv")
    message = run(f"fit {MATRIX} {PLAIN} -o model.gpf", 1)
    assert "lacks 1 of the 60 samples in matrix.tsv: 's7'. It has 's-7'" in message


def test_an_h5ad_file_with_its_var_and_gene_sets(run, genes, tmp_path):
    (X, samples), anndata = genes, pytest.importorskip("anndata")
    var, sets = pd.DataFrame({"p": np.linspace(0, 1, 250)}, X.columns), {"a": ["g0", "g1", "g2"], "b": ["g2", "g9"]}
    anndata.AnnData(X.to_numpy(), samples, var).write_h5ad("study.h5ad")
    (tmp_path / "sets.gmt").write_text("a\t\tg0\tg1\tg2\nb\t\tg2\tg9\n")
    run(f"fit study.h5ad {PLAIN} --codata study.h5ad --codata sets.gmt --screening none -o model.gpf")
    expected = gpuforest.CoDataForestClassifier([var, sets], forest=FOREST, screening=None).fit(X, samples["ill"])
    np.testing.assert_array_equal(
        parsed(run("predict model.gpf study.h5ad"))[["p_0", "p_1"]], expected.predict_proba(X)
    )
