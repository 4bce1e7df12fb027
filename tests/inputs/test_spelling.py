"""Names, levels and labels as people spell them."""

import numpy as np
import pandas as pd
import pytest

from gpuforest import DataWarning, ForestClassifier, InputError, OrdinalForestClassifier, metrics
from gpuforest.codata.sources import read_sources
from gpuforest.inputs.spelling import Vocabulary

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
PLACES, Y = np.array(["Zürich", "New York", "Oslo"]), np.arange(60) % 3
FRAME = pd.DataFrame({"Home town": PLACES[Y], "größe": np.linspace(0, 1, 60)})
RESPELLINGS = {
    "padded": lambda text: f" {text}\xa0",
    "decomposed": lambda text: text.replace("ü", "u\u0308").replace("ö", "o\u0308"),
    "spaced": lambda text: text.replace(" ", "  "),
    "lower": str.lower,
    "upper": str.upper,
}


def forest(**options):
    return OrdinalForestClassifier(n_estimators=20, n_sets=10, random_state=0, **options)


@pytest.mark.parametrize("respell", RESPELLINGS.values(), ids=RESPELLINGS)
def test_new_rows_may_be_spelt_otherwise(respell):
    model = forest(class_order=PLACES).fit(FRAME, PLACES[Y])
    other = FRAME.assign(**{"Home town": FRAME["Home town"].map(respell)}).rename(columns=respell)
    np.testing.assert_array_equal(model.predict_proba(other), model.predict_proba(FRAME))
    assert model.score(other, list(map(respell, PLACES[Y]))) == model.score(FRAME, PLACES[Y])


@pytest.mark.parametrize("name", ["padded", "decomposed", "spaced"])
def test_spaces_and_unicode_forms_are_one_level_label_and_category(name):
    mixed = [RESPELLINGS[name](text) if i > 40 else text for i, text in enumerate(PLACES[Y])]
    model = forest(class_order=PLACES).fit(FRAME.assign(**{"Home town": mixed}), mixed)
    expected = forest(class_order=PLACES).fit(FRAME, PLACES[Y])
    np.testing.assert_array_equal(model.predict_proba(FRAME), expected.predict_proba(FRAME))
    assert len(read_sources({"region": mixed}, None, None, 60)[0].categories) == 3
    assert metrics.kappa(mixed, PLACES[Y]) == 1


def test_case_is_an_error_in_labels_and_a_warning_in_levels():
    labels = np.array(["mild", "Mild", "bad"])[Y]
    for model in (ForestClassifier(), forest(class_order=["mild", "bad"])):
        with pytest.raises(InputError, match="'mild', 'Mild' differ only in case"):
            model.fit(FRAME, labels)
    assert len(forest(class_order=["mild", "Mild", "bad"]).fit(FRAME, labels).classes_) == 3
    with pytest.warns(DataWarning, match="differ only in case"):
        model = forest().fit(pd.DataFrame({"grade": labels}), Y)
    assert model.predict(pd.DataFrame({"grade": labels})).tolist() == Y.tolist()


def test_a_name_that_fits_two_known_ones_is_neither():
    assert Vocabulary(["Ab", "aB", "c"]).find(["Ab", "ab", " aB", "C"]).tolist() == [0, -1, 1, 2]


def test_a_level_that_no_row_has_is_not_unseen():
    listed = FRAME.astype({"Home town": pd.CategoricalDtype([*PLACES, "Rome"], ordered=True)})
    assert forest().fit(FRAME, Y).predict(listed).tolist() == Y.tolist()
