import gzip

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from gpuforest import CoDataForestClassifier, ForestClassifier, InputError

RNG, Y = np.random.default_rng(0), np.arange(800) % 2
X = pd.DataFrame(RNG.normal(size=(800, 1500)) + 0.45 * np.outer(Y, np.arange(1500) < 40)).add_prefix("g")
NOISE = {f"set{k}": list(RNG.choice(X.columns, RNG.integers(5, 80), replace=False)) for k in range(2000)}
SETS = NOISE | {"pathway": [*X.columns[:50], "not measured"]}


def guided(codata, **options):
    forest = ForestClassifier(n_estimators=2000, importance=None)
    return CoDataForestClassifier(codata, forest=forest, random_state=0, **options).fit(X[:200], Y[:200])


def gain(model):
    base, own = (roc_auc_score(Y[200:], each.predict_proba(X[200:])[:, 1]) for each in (model.base_forest_, model))
    return own - base


def test_one_real_set_among_thousands_is_found_and_helps():
    model = guided(SETS)
    assert gain(model) > 0.02
    assert model.gene_sets_.index[0] == "pathway" and model.gene_sets_["features"].iloc[0] == 50
    assert model.screening_.loc["gene_sets", "p_value"] <= 0.05
    assert "pathway" in model.summary()


@pytest.mark.parametrize("sets", [NOISE, {"few": list(X.columns[36:44])}], ids=["useless", "narrow"])
def test_sets_that_miss_most_markers_cost_next_to_nothing(sets):
    assert gain(guided(sets, screening=None)) > -0.02


def test_a_dict_a_long_table_and_a_file_agree(tmp_path):
    long = pd.DataFrame([(member, name) for name, members in SETS.items() for member in members])
    text = "".join(f"{name}\tabout\t" + "\t".join(members) + "\t\r\n" for name, members in SETS.items())
    (path := tmp_path / "sets.gmt.gz").write_bytes(gzip.compress(text.encode("utf-8-sig")))
    expected = guided(SETS).feature_weights_
    for codata in (long, long.iloc[:, ::-1], path, str(path), {name: set(each) for name, each in SETS.items()}):
        np.testing.assert_array_equal(guided(codata).feature_weights_, expected)
    table = pd.DataFrame({"p": RNG.random(1500)}, X.columns)
    assert guided([table, path]).screening_.index.tolist() == ["p", "gene_sets"]


def test_other_identifiers_are_an_error():
    with pytest.raises(InputError, match=r"Only 0 of .* 'ENSG1'.* 'g0'"):
        guided({"a": ["ENSG1", "ENSG2"], "b": ["ENSG3"]})
