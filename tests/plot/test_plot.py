import io
import subprocess
import sys
from dataclasses import replace
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import dates, pyplot
from matplotlib.figure import Figure
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

from gpuforest import (
    CoDataForestClassifier,
    ForestClassifier,
    OrdinalForestClassifier,
    StableFeatureSelector,
    UnguidedWarning,
    assess_features,
    compare,
    effects,
    metrics,
    plot,
)
from gpuforest.datasets import make_codata, make_ordinal

CLASSES = ["low", "_mid", r"$\high$"]  # sorting reverses them
RUN = {"random_state": 0, "n_jobs": 1, "backend": "cpu"}
QUICK = {"n_estimators": 40, "n_sets": 30, "n_prior_estimators": 10, "max_features": 2, "min_node_size": 5, **RUN}


def new_axes():
    return Figure(layout="constrained").add_subplot()


def texts(artists):
    return [artist.get_text() for artist in artists]


def rendered(ax):
    """The texts in the picture as SVG, where mathtext would come apart into letters."""
    svg = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg, format="svg")
    return [element.text for element in ElementTree.fromstring(svg.getvalue()).iterfind(".//{*}text")]


def altered(model, **fields):
    return model.holding(replace(model.fitted_, **fields))


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    z = rng.standard_normal((300, 3))
    X = pd.DataFrame(
        {
            "$a_{$": z[:, 0],
            "when": pd.Timestamp("2020-01-01") + pd.to_timedelta(np.round(100 * z[:, 1]), "D"),
            "place": np.where(z[:, 2] > 0, "_north", "$south$"),
            "dose": rng.integers(3, size=300),
        }
    )
    return X, np.array(CLASSES)[np.digitize(z @ [2, 1, 1], [0, 2.5])]


@pytest.fixture(scope="module")
def ordinal(data):
    return OrdinalForestClassifier(class_order=[CLASSES[0], "unused", *CLASSES[1:]], **QUICK).fit(*data)


def fit_guided(**options):
    X, y, codata = make_codata(60, n_features=200, effect=0.8, random_state=0)
    codata.loc[:19, "pval"] = np.nan
    options = {"relations": {"pval": "decreasing"}, "screening": None, "gamma": [1.0, 0.0, 0.5]} | options
    forest = ForestClassifier(n_estimators=60)
    return CoDataForestClassifier(codata, forest=forest, **options, **RUN).fit(X, y), X, y


@pytest.fixture(scope="module")
def guided():
    return fit_guided()


def test_class_widths_stand_against_shares_in_class_order(ordinal, data):
    ax = plot.class_widths(ordinal, ax=new_axes())
    assert texts(ax.get_xticklabels()) == CLASSES
    assert [bar.get_height() for bar in ax.patches] == pytest.approx(ordinal.class_widths_)
    shares = [segment[0, 1] for segment in ax.collections[0].get_segments()]
    assert shares == pytest.approx([np.mean(data[1] == label) for label in CLASSES])


@pytest.mark.parametrize(
    "scores", [np.random.default_rng(0).random(100_000), np.zeros(30), 0.5 + 1e-16 * np.arange(30)], ids=len
)
def test_candidate_scores_count_every_set_in_few_bars(ordinal, scores):
    parts = ordinal.fitted_.ordinal
    parts = replace(parts, search=parts.search._replace(scores=np.append(scores, np.nan)))
    ax = plot.candidate_scores(altered(ordinal, ordinal=parts), ax=new_axes())
    assert sum(bar.get_height() for bar in ax.patches) == len(scores)
    assert len(ax.patches) <= 40
    assert ax.lines[0].get_xdata()[0] == np.sort(scores)[-10]


def test_importances_descend_and_show_no_errors(ordinal):
    ax = plot.importances(ordinal, top=3, ax=new_axes())
    best = np.argsort(-ordinal.feature_importances_)[:3]
    assert texts(ax.get_yticklabels()) == list(ordinal.feature_names_in_[best])
    assert ax.yaxis_inverted()
    assert [bar.get_width() for bar in ax.patches] == pytest.approx(ordinal.feature_importances_[best])
    assert not ax.collections


def test_split_counts_stand_in_for_unmeasured_importances(data):
    model = ForestClassifier(n_estimators=10, importance=None, **RUN).fit(*data)
    ax = plot.importances(model, ax=new_axes())
    assert [bar.get_width() for bar in ax.patches] == sorted(model.split_counts_, reverse=True)
    assert "not measured" in ax.get_xlabel()


def test_long_names_are_cut_and_stay_distinct(data):
    names = np.array(["a" * 50 + "1" + "z" * 50, "a" * 50 + "2" + "z" * 50, "null\0\nbyte", "βάρος"], dtype=object)
    ax = plot.importances(ForestClassifier(n_estimators=5).fit(data[0].set_axis(names, axis=1), data[1]), ax=new_axes())
    labels = texts(ax.get_yticklabels())
    assert len(set(labels)) == 4
    assert max(map(len, labels)) < 30
    assert {"null  byte", "βάρος"} <= set(rendered(ax))


@pytest.mark.parametrize("draw", [plot.class_widths, plot.confusion, plot.calibration])
def test_class_names_are_not_markup(ordinal, draw):
    assert set(CLASSES) <= set(rendered(draw(ordinal, ax=new_axes())))


def test_confusion_shows_counts_and_shares_in_class_order(ordinal, data):
    X, y = data
    given = metrics.confusion_matrix(y, ordinal.predict(X), class_order=CLASSES)
    for rows, table in [((), ordinal.oob_confusion_), (data, given)]:
        ax, counts = plot.confusion(ordinal, *rows, ax=new_axes()), table.to_numpy()
        assert texts(ax.get_xticklabels()) == texts(ax.get_yticklabels()) == CLASSES
        assert texts(ax.texts) == [str(count) for count in counts.ravel()]
        np.testing.assert_allclose(ax.images[0].get_array(), counts / counts.sum(axis=1, keepdims=True))
        assert ("out of bag" in ax.get_title()) == (not rows)


def test_a_class_that_training_lacked_gets_a_row():
    X, y = make_ordinal(120, n_features=3, n_classes=4, random_state=0)
    model = OrdinalForestClassifier(**QUICK).fit(X[y != 1], y[y != 1])
    ax = plot.confusion(model, X, y, ax=new_axes())
    assert texts(ax.get_yticklabels()) == ["0", "1", "2", "3"]
    assert sum(map(int, texts(ax.texts)[4:8])) == np.sum(y == 1)
    assert "120 rows" in plot.calibration(model, X, y, ax=new_axes()).get_title()


def test_calibration_out_of_bag_pairs_each_class_with_its_own_column(ordinal, data):
    ax = plot.calibration(ordinal, ax=new_axes())
    assert texts(ax.get_legend().get_texts()) == CLASSES
    points = ordinal.fitted_.out_of_bag.reliability.query("`class` == 0")
    np.testing.assert_array_equal(ax.lines[0].get_xydata(), points[["predicted", "observed"]])
    means = np.average(points[["predicted", "observed"]], axis=0, weights=points["rows"])
    np.testing.assert_allclose(means, [ordinal.oob_proba_[:, 2].mean(), np.mean(data[1] == "low")])
    band = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert band.min() <= points["observed"].min() and points["observed"].max() <= band.max() + 1e-12
    brightness = [sum(line.get_color()[:2]) for line in ax.lines[:3]]
    assert brightness == sorted(brightness)


def test_weights_shape_the_confusion_matrix(data):
    (X, y), weights = data, np.where(data[1] == "low", 10.0, 1.0)
    model = OrdinalForestClassifier(class_order=CLASSES, **QUICK).fit(X, y, weights)
    for ax in (plot.confusion(model, ax=new_axes()), plot.confusion(model, X, y, sample_weight=weights, ax=new_axes())):
        lowest_row = sum(map(int, texts(ax.texts)[:3]))
        assert lowest_row == pytest.approx(300 * np.average(y == "low", weights=weights), abs=2)


def test_a_waterfall_leads_from_the_base_value_to_the_score(ordinal, data):
    found = ordinal.explain(data[0][:5])
    ax = plot.waterfall(found, 3, top=2, ax=new_axes())
    first, _, others = ax.patches
    assert (others.get_x(), first.get_x() + first.get_width()) == pytest.approx((found.base_value, found.score[3]))
    assert texts(ax.get_yticklabels())[-1] == "2 others"
    assert any(text.startswith("$a_{$ = ") for text in rendered(plot.waterfall(found, ax=new_axes())))


def test_a_summary_has_a_dot_for_each_row_and_feature(data):
    found = ForestClassifier(n_estimators=10, **RUN).fit(*data).explain(data[0][:30])
    ax = plot.explanation_summary(found, label="_mid", ax=new_axes())
    dots = np.concatenate([each.get_offsets()[:, 0] for each in ax.collections])
    np.testing.assert_allclose(np.sort(dots), np.sort(found.values[:, :, 1], axis=None))


def test_the_analyses_are_drawn_with_their_intervals(ordinal, data):
    def spans(ax):
        return [segment[:, 0].tolist() for each in ax.collections for segment in each.get_segments()]

    table = compare({"$ours$": ordinal}, *data, n_folds=2)
    ax = plot.comparison(table, "rps", ax=new_axes())
    assert spans(ax) == table.xs("rps", level="metric")[["low", "high"]].to_numpy().tolist()
    assert "$ours$" in rendered(ax)
    table = assess_features(ordinal, *data, n_folds=2)
    assert spans(plot.assessment(table, ax=new_axes())) == table[["low", "high"]].to_numpy().tolist()
    table = effects(ordinal, *data, n_folds=2, features="when")
    expected = table[["low", "high"]].to_numpy() * table[["scale"]].to_numpy()
    np.testing.assert_allclose(spans(plot.effects(table, ax=new_axes())), expected)


def test_a_panel_is_drawn_against_its_threshold():
    X, y, _ = make_codata(60, n_features=200, n_informative=3, effect=1.2, random_state=0)
    selector = StableFeatureSelector(ForestClassifier(n_estimators=100, **RUN), n_pairs=3).fit(X, y)
    ax = plot.selection(selector, top=5, ax=new_axes())
    assert [bar.get_width() for bar in ax.patches] == sorted(selector.frequencies_, reverse=True)[:5]
    assert ax.lines[-1].get_xdata()[0] == selector.threshold


def test_calibration_on_given_rows_averages_to_the_class_share(ordinal, data):
    X, y = data[0][:20], data[1][:20]  # too few for a second bin
    ax = plot.calibration(ordinal, X, y, ax=new_axes())
    expected = [[ordinal.predict_proba(X)[:, 2].mean(), np.mean(y == "low")]]
    np.testing.assert_allclose(ax.lines[0].get_xydata(), expected)


def mean_probabilities(model, X, name, value):
    return model.predict_proba(X.assign(**{name: value})).mean(axis=0)[::-1]


def test_probabilities_along_numbers_match_predict_proba(ordinal, data):
    X = data[0].copy()
    ax = plot.probabilities_along(ordinal, X, "dose", ax=new_axes())
    assert list(ax.lines[0].get_xdata()) == [0, 1, 2]
    expected = [mean_probabilities(ordinal, X, "dose", dose) for dose in range(3)]
    np.testing.assert_allclose([line.get_ydata() for line in ax.lines], np.transpose(expected))
    pd.testing.assert_frame_equal(X, data[0])
    assert {"$a_{$", *CLASSES} <= set(rendered(plot.probabilities_along(ordinal, X, 0, ax=new_axes())))


def test_probabilities_along_dates_have_a_date_axis(ordinal, data):
    ax = plot.probabilities_along(ordinal, data[0], "when", ax=new_axes())
    assert isinstance(ax.xaxis.get_major_formatter(), dates.ConciseDateFormatter)
    last = ax.lines[0].get_xdata()[-1]
    assert [line.get_ydata()[-1] for line in ax.lines] == pytest.approx(
        mean_probabilities(ordinal, data[0], "when", last)
    )


def test_probabilities_along_text_stack_the_known_levels(ordinal, data):
    X = data[0].copy()
    X.loc[:5, "place"] = "never seen"
    ax = plot.probabilities_along(ordinal, X, "place", ax=new_axes())
    assert texts(ax.get_yticklabels()) == ["$south$", "_north"]
    north = [bars[1].get_width() for bars in ax.containers]
    assert north == pytest.approx(mean_probabilities(ordinal, X, "place", "_north"))


def test_probabilities_along_take_sparse_and_integer_matrices():
    X = np.random.default_rng(0).integers(50, size=(400, 3))
    model = ForestClassifier(n_estimators=10, **RUN).fit(X, X[:, 1] > 25)
    dense, thin = (plot.probabilities_along(model, rows, 1, ax=new_axes()) for rows in (X, sparse.csr_array(X)))
    np.testing.assert_array_equal(dense.lines[1].get_xydata(), thin.lines[1].get_xydata())
    assert dense.lines[1].get_ydata()[0] < 0.5 < dense.lines[1].get_ydata()[-1]


def test_a_hundred_classes_stay_readable():
    X = np.random.default_rng(0).standard_normal((500, 2))
    model = ForestClassifier(n_estimators=3, **RUN).fit(X, X[:, 0].argsort().argsort() // 5)
    ax = plot.confusion(model, ax=new_axes())
    assert ax.images[0].get_array().shape == (100, 100)
    assert len(ax.get_xticks()) <= 12
    assert not ax.texts
    assert texts(plot.calibration(model, ax=new_axes()).get_legend().get_texts()) == ["All 100 classes together"]
    ax = plot.probabilities_along(model, X, 0, ax=new_axes())
    assert len(ax.collections) == 100
    assert ax.get_legend() is None


def test_codata_curves_show_values_levels_and_missing(guided):
    model = guided[0]
    curve, ax = model.codata_curves_["pval"], plot.codata_curves(model, "pval", ax=new_axes())
    np.testing.assert_array_equal(ax.lines[0].get_xydata(), curve[:-1])
    assert ax.lines[-1].get_ydata()[0] == curve["effect"].iloc[-1]
    assert (ax.get_xlabel(), ax.get_xscale()) == ("pval", "log")
    curve, ax = model.codata_curves_["region"], plot.codata_curves(model, "region", ax=new_axes())
    assert texts(ax.get_yticklabels()) == list(curve["value"])
    assert [bar.get_width() for bar in ax.patches] == pytest.approx(list(curve["effect"]))
    assert plot.codata_curves(model, ax=new_axes()).get_xlabel() == "pval"


def test_gamma_path_is_sorted_and_labelled_optimistic(guided):
    model = guided[0]
    ax, path = plot.gamma_path(model, ax=new_axes()), model.gamma_path_.iloc[[1, 2, 0]]
    np.testing.assert_array_equal(ax.lines[0].get_xydata(), path[["gamma", "optimistic_oob_auc"]])
    assert list(ax.figure.axes[1].lines[0].get_ydata()) == list(path["n_features"])
    assert ax.lines[1].get_xdata()[0] == model.gamma_
    assert "Optimistic" in ax.get_title()
    assert "Optimistic" in ax.get_ylabel()


@pytest.mark.parametrize("draw", [plot.confusion, plot.calibration])
def test_a_guided_forest_is_never_judged_out_of_bag(guided, draw):
    model, X, y = guided
    for optimistic in (model, model.forest_):
        with pytest.raises(plot.NotApplicableError, match="held-out"):
            draw(optimistic)
    assert "rows given" in draw(model, X, y, ax=new_axes()).get_title()
    assert "out of bag" in draw(model.base_forest_, ax=new_axes()).get_title()


def test_plots_that_do_not_apply_say_why_and_leave_no_figure(ordinal, guided, data):
    with pytest.warns(UnguidedWarning):
        unguided = fit_guided(screening="parametric", alpha=1e-300)[0]
    unsearched = OrdinalForestClassifier(search="none", class_order=CLASSES, **QUICK).fit(*data)
    figures, unjudged = pyplot.get_fignums(), replace(ordinal.fitted_.out_of_bag, confusion=np.zeros((3, 3), int))
    for draw, arguments, message in [
        (plot.class_widths, [guided[0]], "fit an OrdinalForestClassifier"),
        (plot.candidate_scores, [unsearched], "search='auto'"),
        (plot.gamma_path, [ordinal], "CoDataForestClassifier"),
        (plot.gamma_path, [fit_guided(gamma=1.0)[0]], "gamma='tune'"),
        (plot.gamma_path, [unguided], "screening"),
        (plot.codata_curves, [unguided], "screening=None"),
        (plot.codata_curves, [guided[0], "p"], "Choose from 'pval'"),
        (plot.calibration, [altered(ordinal, out_of_bag=unjudged)], "more trees"),
        (plot.probabilities_along, [ordinal, data[0].assign(dose=1), "dose"], "varies"),
    ]:
        with pytest.raises(plot.NotApplicableError, match=message):
            draw(*arguments)
    assert pyplot.get_fignums() == figures


def test_mistakes_name_their_fix(ordinal, data):
    X, y = data
    for error, draw, arguments, message in [
        (NotFittedError, plot.importances, [ForestClassifier()], "Call fit"),
        (TypeError, plot.importances, [make_pipeline(ordinal)], r"pipeline\[-1\]"),
        (ValueError, plot.confusion, [ordinal, X], "both X and y"),
        (ValueError, plot.calibration, [ordinal, X, y[1:]], "one label per row"),
        (ValueError, plot.calibration, [ordinal, X, np.arange(300) % 3], "same labels"),
        (ValueError, plot.probabilities_along, [ordinal, X, "doses"], "'doses'"),
        (ValueError, plot.probabilities_along, [ordinal, X, 4], "from 0 to 3"),
    ]:
        with pytest.raises(error, match=message):
            draw(*arguments)


def test_without_axes_a_plot_opens_its_own_figure(ordinal):
    ax = plot.class_widths(ordinal)
    assert ax.figure is pyplot.gcf()
    pyplot.close(ax.figure)


def test_matplotlib_is_optional():
    code = "import sys; sys.modules['matplotlib'] = None; import gpuforest; print('imported'); gpuforest.plot"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.stdout == "imported\n"
    assert "pip install '.[plot]'" in result.stderr
