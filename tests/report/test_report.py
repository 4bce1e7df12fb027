import base64
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from sklearn.base import clone

from gpuforest import CoDataForestClassifier, ForestClassifier, OrdinalForestClassifier, UnguidedWarning, load
from gpuforest.datasets import make_codata, make_ordinal
from gpuforest.model import summary
from gpuforest.report import write_report

CLASSES = ["<i>low</i>", "中くらい", '"><b>&amp;']
FEATURES = ["<script>alert(1)</script>", "{{ 7 * 7 }}", "$x$"]
RUN = {"random_state": 0, "n_jobs": 1, "backend": "cpu"}
QUICK = {"n_estimators": 30, "n_sets": 20, "n_prior_estimators": 10, "max_features": 2, "min_node_size": 5}


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts, self.pictures, self.addresses = set(), [], [], []
        self.feed(path.read_text(encoding="utf-8"))
        self.text = " ".join(self.texts)
        self.titles = [title for title, _ in self.pictures]

    def handle_starttag(self, tag, attributes):
        found = dict(attributes)
        self.tags.add(tag)
        self.addresses += [found[name] for name in ("src", "href") if name in found]
        if tag == "img":
            svg = ElementTree.fromstring(base64.b64decode(found["src"].partition(",")[2]))
            self.pictures.append((found["alt"], [element.text for element in svg.iterfind(".//{*}text")]))

    def handle_data(self, data):
        self.texts.append(data)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "report.html"


@pytest.fixture(scope="module")
def fitted():
    X, y = make_ordinal(150, n_features=3, n_classes=3, random_state=0)
    X, y = pd.DataFrame(X, columns=FEATURES), np.array(CLASSES)[y]
    return OrdinalForestClassifier(class_order=CLASSES, **QUICK, **RUN).fit(X, y), X, y


def fit_guided(forest, **options):
    X, y, codata = make_codata(60, n_features=100, effect=0.8, random_state=0)
    codata = codata[["pval"]].rename(columns={"pval": "<u>p</u>"})
    return CoDataForestClassifier(codata, forest=forest, **options, **RUN).fit(X, y)


@pytest.mark.filterwarnings("error::UserWarning")
def test_the_page_stands_alone_and_names_stay_text(fitted, path):
    write_report(fitted[0], path, *fitted[1:])
    page = Page(path)
    assert not page.tags & {"script", "link", "i", "b"}
    assert all(address.startswith("data:image/svg+xml;base64,") for address in page.addresses)
    assert [text for text in page.texts if text in CLASSES] == CLASSES
    assert set(FEATURES) <= set(page.texts)
    assert set(CLASSES) <= set(page.pictures[0][1])
    assert page.titles[:2] == ["Confusion matrix, 150 rows given", "Calibration, 150 rows given"]
    assert page.titles.count("Mean class probabilities") == 3
    assert f"{fitted[0].score(*fitted[1:]):.4f}" in page.text
    assert "honest only if those rows were held out" in page.text


def test_a_saved_model_gives_the_same_page_out_of_bag(fitted, path):
    model, again = fitted[0], path.with_name("again.html")
    settings, figures = dict(matplotlib.rcParams), pyplot.get_fignums()
    write_report(model, path)
    assert (dict(matplotlib.rcParams), pyplot.get_fignums()) == (settings, figures)
    page = Page(path)
    assert page.titles == [
        "Confusion matrix, 150 rows out of bag",
        "Calibration, 150 rows out of bag",
        "Importance",
        "Class widths",
        "Scores of 20 candidate sets of widths",
    ]
    assert set(summary.facts(*model.records()).values()) <= set(page.texts)
    model.save(path.with_name("model.gpf"))
    with matplotlib.rc_context({"font.size": 30}):
        write_report(load(path.with_name("model.gpf")), again)
    assert again.read_bytes() == path.read_bytes()


def test_refitting_adds_validation_features_and_effects(fitted, path):
    model, X, y = fitted
    write_report(model, path, X, y, groups=np.arange(150) // 2, refit=True)
    page = Page(path)
    assert {"Validation", "Which features matter", "In which direction", "Explanations"} <= set(page.texts)
    assert "proportional odds, less this model" in page.text
    assert "Confusion matrix, 150 rows out of bag" in page.titles
    assert not page.tags & {"script", "i", "b"}


def test_columns_need_no_names(fitted, path):
    model, X, y = clone(fitted[0]), fitted[1].to_numpy(), fitted[2]
    write_report(model.fit(X, y), path, X, y, refit=True)
    assert "x0, per unit" in Page(path).texts


def test_weights_reach_the_page(fitted, path):
    (model, X, y), weights = fitted, np.arange(150) % 5
    write_report(model, path, X, y, sample_weight=weights)
    assert f"{model.score(X, y, weights):.4f}" in Page(path).text
    write_report(clone(model).fit(X, y, weights), path)
    assert all(title.endswith("weighted") for title in Page(path).titles[:2])


def test_a_guided_forest_has_no_out_of_bag_performance(path):
    model = fit_guided(OrdinalForestClassifier(**QUICK), gamma=[0, 1], screening=None)
    write_report(model, path)
    page = Page(path)
    assert not any(title.startswith(("Confusion", "Calibration")) for title in page.titles)
    assert all("Optimistic" in title for title in page.titles if title.startswith(("Importance", "The γ")))
    assert any(title.startswith("The γ") for title in page.titles)
    assert f"{model.forest_.oob_score_:.4f}" not in page.text + model.summary()
    assert "Pass held-out X and y" in page.text
    assert "<u>p</u>" in page.texts
    assert "u" not in page.tags


def test_an_unguided_forest_says_so_and_is_judged_out_of_bag(path):
    with pytest.warns(UnguidedWarning):
        model = fit_guided(ForestClassifier(n_estimators=30, importance=None), alpha=1e-300)
    write_report(model, path)
    page = Page(path)
    assert [title.partition(",")[0] for title in page.titles] == ["Confusion matrix", "Calibration", "Splits"]
    assert "no co-data source passed the screening" in page.text


def test_a_failed_report_leaves_the_old_one(fitted, path):
    model, X, y = fitted
    path.write_text("old")
    with pytest.raises(ValueError, match="lacks the columns"):
        write_report(model, path, X.iloc[:, :2], y)
    with pytest.raises(ValueError, match="without X"):
        write_report(model, path, y=y)
    assert path.read_text() == "old"
    assert list(path.parent.iterdir()) == [path]


def test_summary_lists_classes_in_order_and_features_by_importance(fitted):
    model = fitted[0]
    text = model.summary()
    assert "150 rows, 3 features, 3 classes" in text
    assert f"linear_kappa {model.oob_score_:.4f}" in text
    assert sorted(CLASSES, key=text.index) == CLASSES
    assert sorted(FEATURES, key=text.index) == [FEATURES[j] for j in np.argsort(-model.feature_importances_)]
