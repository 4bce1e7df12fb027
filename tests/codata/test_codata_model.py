"""Reading co-data, the co-data model and screening, against statsmodels and dense solvers."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats

from gpuforest.codata.model import _solve_within_bounds, fit_codata_model
from gpuforest.codata.screening import codata_permutation_p_values, screen, statistics
from gpuforest.codata.sources import RELATIONS, read_sources
from gpuforest.codata.splines import SHAPES

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
FAMILIES = ["binomial", "gaussian"]
NAMES = ["a", "b", "c", "d"]
SHUFFLED = {"feature": ["c", "extra", "a", "d", "b"], "score": [3.0, 9.0, 1.0, 4.0, 2.0]}


def read(columns, relations=None):
    return read_sources(columns, relations, None, len(pd.DataFrame(columns)))


def probabilities(columns, relations, usage, family="binomial"):
    return fit_codata_model(read(columns, relations), usage, family).probabilities


def reference_fit(columns, usage, family):
    design = np.column_stack([np.ones(len(usage)), *columns]).astype(float)
    distribution = sm.families.Binomial() if family == "binomial" else sm.families.Gaussian()
    return sm.GLM(usage / usage.sum(), design, family=distribution).fit(scale="X2", tol=1e-13, use_t=True)


@pytest.fixture
def study():
    rng = np.random.default_rng(0)
    x, group = rng.random(400), rng.choice(list("pqr"), 400)
    return x, group, rng.poisson(np.exp(1.5 - 0.6 * x + 0.2 * (group == "q")))


@pytest.mark.parametrize(
    "codata",
    [
        SHUFFLED,
        pd.DataFrame(SHUFFLED),
        pd.DataFrame(SHUFFLED).sort_values("score"),
        pd.DataFrame(SHUFFLED).astype({"feature": "category"}),
        pd.DataFrame(SHUFFLED).rename(columns={"feature": "probe"}).assign(symbol=list("vwxyz")),
        pd.DataFrame(SHUFFLED).set_index("feature"),
        pd.DataFrame(SHUFFLED).set_index("feature", drop=False),
        pd.DataFrame(SHUFFLED).set_index("feature", append=True),
        pd.DataFrame(SHUFFLED).set_index("feature")["score"],
        dict(zip(*SHUFFLED.values(), strict=True)),
        pl.DataFrame(SHUFFLED),
        pl.LazyFrame(SHUFFLED),
        pa.table(SHUFFLED),
    ],
)
def test_rows_are_matched_by_name(codata):
    (source,) = read_sources(codata, None, NAMES, 4)
    assert_array_equal(source.values, [1, 2, 3, 4])


def test_numbers_can_be_names():
    for codata in pd.Series([2, 1], index=[70, 5]), {"id": [70, 5], "score": [2, 1]}:
        assert_array_equal(read_sources(codata, None, ["5", "70"], 2)[0].values, [1, 2])


@pytest.mark.parametrize("names", [None, NAMES])
@pytest.mark.parametrize("kind", [list, np.array, np.vstack, pd.Series, pl.Series, pa.array])
def test_rows_without_names_are_matched_by_position(kind, names):
    (source,) = read_sources(kind([4, 2, 3, 1]), {0: "decreasing"}, names, 4)
    assert source.relation == "decreasing"
    assert_array_equal(source.values, [4, 2, 3, 1])


def test_relations_follow_the_column_types():
    codata = {
        "probe": NAMES,
        "flag": [True, None, False, True],
        "count": pd.array([1, None, 5, 9], dtype="Int64"),
        "text": ["u", None, "v", "u"],
        "factor": pd.Categorical([1, 2, 3, 1]),
    }
    assert {source.name: source.relation for source in read_sources(codata, None, NAMES, 4)} == {
        "flag": "linear",
        "count": "smooth",
        "text": "categorical",
        "factor": "categorical",
    }


def test_names_with_repeats_are_not_categories():
    codata = {"gene": [f"g{j % 70}" for j in range(100)], "score": range(100)}
    assert [source.name for source in read_sources(codata, None, ["g50", "g60"], 2)] == ["score"]


def test_ordered_categories_can_be_monotone():
    grade = pd.Categorical(["high", "low", None], categories=["low", "high"], ordered=True)
    assert_array_equal(read({"grade": grade}, "increasing")[0].values, [1, 0, np.nan])


def test_infinities_become_the_extremes():
    assert_array_equal(read([np.inf, 2, -np.inf, 5])[0].values, [5, 2, 2, 5])
    assert_array_equal(read([np.inf, 0, 0])[0].values, [1, 0, 0])


@pytest.mark.parametrize(
    ("codata", "relations", "names", "message"),
    [
        (SHUFFLED, None, ["a", "x", "y", "z"], "lacks 3 of the 4 features: 'x', 'y', 'z'"),
        (SHUFFLED, None, [f"x{j}" for j in range(12)], "'x9' and 2 more. It holds 'c'"),
        (pd.Series(range(4), index=list("wxyz")), None, NAMES, "index lacks 4"),
        ({"gene": list("abcdd"), "x": range(5)}, None, NAMES, "more than one row for 1 .* 'd'"),
        (SHUFFLED, {"feature": "categorical"}, NAMES, "holds the feature names"),
        (SHUFFLED, None, None, "5 rows, but X has 4"),
        (np.ones((2, 4)), None, None, "transpose"),
        (pd.Series([4, 3, 2, 1]).sort_values(), None, NAMES, "sort_index"),
        ({"feature": [3, 0, 1, 2], "x": range(4)}, None, None, "Sort the rows by it"),
        (SHUFFLED, {"scor": "linear"}, NAMES, "lacks: 'scor'. Choose from"),
        (SHUFFLED, {"score": "up"}, NAMES, "Unknown relation 'up'"),
        (SHUFFLED, ["linear"], NAMES, "must be a dict"),
        ({"x": list("uuvv")}, "linear", None, "not numeric"),
        ({"x": ["0.1", "0.2", "0.3", "<0.01"]}, None, None, "numbers as text"),
        ({"feature": NAMES}, None, NAMES, "no source"),
        ({"x": [1], "y": [1, 2]}, None, None, "equally long"),
        (pd.DataFrame(np.eye(4), columns=list("xxyz")), None, None, "repeats"),
        (None, None, None, "empty"),
    ],
)
def test_bad_codata_is_explained(codata, relations, names, message):
    with pytest.raises(ValueError, match=message):
        read_sources(codata, relations, names, len(names or NAMES))


def test_other_bad_input_is_explained(study):
    x, _, counts = study
    with pytest.raises(ValueError, match="Merge the rare"):
        read(np.arange(600), "categorical")
    for usage, family, message in [
        (counts, "poisson", "Unknown family"),
        (counts[1:], "binomial", "one value per row"),
        (-counts, "binomial", "gaussian"),
        (counts * np.nan, "gaussian", "NaN"),
    ]:
        with pytest.raises(ValueError, match=message):
            fit_codata_model(read(x), usage, family)
    with pytest.raises(ValueError, match="between 0 and 1"):
        screen(read(x), counts, "binomial", alpha=5)
    with pytest.raises(ValueError, match="positive integer"):
        codata_permutation_p_values(read(x), counts, "binomial", 0, np.random.default_rng(0))


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("n_missing", [0, 9, 10])
def test_linear_and_categorical_fit_matches_statsmodels(study, family, n_missing):
    x, group, counts = study
    missing = np.arange(len(x)) < n_missing
    gaps = {"x": np.where(missing, np.nan, x), "group": np.where(missing[::-1], None, group)}
    columns = [np.where(missing, x[~missing].mean(), x)]
    columns += [np.where(missing[::-1], np.mean(group[~missing[::-1]] == g), group == g) for g in "qr"]
    columns += [missing, missing[::-1]] if n_missing >= 10 else []
    expected = reference_fit(columns, counts, family).fittedvalues
    assert_allclose(probabilities(gaps, {"x": "linear"}, counts, family), expected, rtol=1e-6)


@pytest.mark.parametrize("relation", ["linear", "decreasing"])
def test_useless_and_repeated_sources_change_nothing(study, relation):
    x, _, counts = study
    codata = {"x": x, "copy": 3 * x + 1, "constant": 1.0, "absent": np.nan}
    assert_allclose(probabilities(codata, relation, counts), probabilities(x, relation, counts), rtol=0.03)
    assert screen(read(codata, relation), counts, "binomial", alpha=1).kept.tolist() == [1, 1, 0, 0]


def test_nothing_to_learn_gives_equal_probabilities(study):
    x, _, counts = study
    assert_allclose(fit_codata_model([], counts, "binomial").probabilities, 1 / 400)
    assert_allclose(probabilities(x, None, 0 * counts), 1 / 400)
    assert_allclose(probabilities(x, None, -1 - counts, "gaussian"), 1 / 400)
    assert_allclose(probabilities(x, "increasing", counts), 1 / 400, rtol=0.05)
    assert screen([], counts, "binomial").empty


@pytest.mark.parametrize("relation", ["categorical", "linear", "increasing"])
def test_a_group_without_splits_is_strong_evidence(study, relation):
    x, _, counts = study
    listed = x > 0.5
    assert_allclose(probabilities(listed, relation, counts * listed), listed / listed.sum(), atol=1e-8)
    assert screen(read(listed, relation), counts * listed, "binomial").p_value.item() < 1e-20


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    ("shape", "truth"),
    [
        ("smooth", lambda x: np.sin(7 * x)),
        ("increasing", lambda x: np.tanh(10 * x - 5)),
        ("decreasing", lambda x: x**-0.2),
        ("convex", lambda x: 6 * (x - 0.4) ** 2),
        ("concave", lambda x: -6 * (x - 0.4) ** 2),
        ("increasing_convex", lambda x: 2 * x**3),
        ("increasing_concave", lambda x: 2 * np.sqrt(x)),
        ("decreasing_convex", lambda x: 2 * np.exp(-8 * x)),
        ("decreasing_concave", lambda x: -2 * x**3),
    ],
)
def test_splines_recover_their_shape(shape, truth, family):
    rng = np.random.default_rng(1)
    x = rng.uniform(0.002, 1, 3000)
    rate = 5 * np.exp(truth(x))
    sources, counts = read(x, shape), rng.poisson(rate)
    model = fit_codata_model(sources, counts, family)
    assert np.corrcoef(model.probabilities, rate)[0, 1] > 0.98
    assert len(model.curves["0"]) <= 100
    assert screen(sources, counts, family).kept.item()


def test_noise_is_smoothed_away():
    rng = np.random.default_rng(2)
    fitted = probabilities(rng.random(2000), "smooth", rng.poisson(3, 2000))
    assert np.std(2000 * fitted) < 0.03


def test_curves_add_up_to_the_fit(study):
    x, group, counts = study
    x = np.where(np.arange(400) < 20, np.nan, x.round(1))
    model = fit_codata_model(read({"x": x, "group": group}), counts, "binomial")
    effect = {name: curve.set_index("value").effect for name, curve in model.curves.items()}
    total = effect["x"].loc[x].to_numpy() + effect["group"].loc[group].to_numpy()
    assert np.ptp(stats.logistic.ppf(model.probabilities) - total) < 1e-9
    assert abs(total.mean()) < 1e-9


def test_bounded_solver_matches_scipy():
    rng = np.random.default_rng(3)
    design, y, bounded = rng.normal(size=(30, 9)), rng.normal(size=30), np.arange(9) % 3 > 0
    expected = optimize.lsq_linear(design, y, (np.where(bounded, 0, -np.inf), np.inf), method="bvls").x
    assert_allclose(_solve_within_bounds(design.T @ design, design.T @ y, bounded), expected, atol=1e-10)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    ("relation", "degree", "sign"),
    [
        ("linear", 1, 0),
        ("increasing", 1, 1),
        ("decreasing", 1, -1),
        ("decreasing_convex", 1, -1),
        ("convex", 2, 1),
        ("concave", 2, -1),
    ],
)
def test_t_tests_match_statsmodels_on_the_rows_present(study, family, relation, degree, sign):
    x, _, counts = study
    counts = np.where(np.arange(400) < 30, 0, counts)
    sources = read(np.where(np.arange(400) < 30, np.nan, x), relation)
    fit = reference_fit([x[30:] ** power for power in range(1, degree + 1)], counts[30:], family)
    t = fit.tvalues[-1]
    p_value = stats.t.sf(sign * t, fit.df_resid) if sign else fit.pvalues[-1]
    result = screen(sources, counts, family).iloc[0]
    assert_allclose([result.statistic, result.p_value], [t, p_value], rtol=1e-3)
    assert_allclose(statistics(sources, counts, family), sign * t if sign else abs(t), rtol=1e-5)


@pytest.mark.parametrize("family", FAMILIES)
def test_analysis_of_deviance_matches_statsmodels(study, family):
    _, group, counts = study
    fit = reference_fit([group == "q", group == "r"], counts, family)
    f = (fit.null_deviance - fit.deviance) / 2 / fit.scale
    result = screen(read(group), counts, family).iloc[0]
    assert_allclose([result.statistic, result.p_value], [f, stats.f.sf(f, 2, 397)], rtol=1e-6)


@pytest.mark.parametrize("relation", ["linear", "decreasing", "convex", "smooth", "categorical"])
def test_p_values_are_uniform_under_shuffled_codata(relation):
    rng = np.random.default_rng(4)
    counts = rng.negative_binomial(1, 0.2, 500)
    sources = read(rng.integers(5 if relation == "categorical" else 100, size=(500, 100)), relation)
    assert stats.kstest(screen(sources, counts, "binomial").p_value, "uniform").pvalue > 0.01


def test_permutation_p_values_agree_with_the_parametric_ones(study):
    x, _, counts = study
    sources = read({"x": x, "noise": x[::-1], "constant": 1}, "linear")
    p_values = codata_permutation_p_values(sources, counts, "binomial", 199, np.random.default_rng(5))
    assert p_values[0] == 1 / 200
    assert p_values[2] == 1
    assert_allclose(p_values, screen(sources, counts, "binomial").p_value, atol=0.1)


ANY_VALUE = st.one_of(st.floats(-1e300, 1e300), st.floats(0, 1), st.sampled_from([np.nan, np.inf, 0, 1]))


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(
    rows=st.lists(st.tuples(ANY_VALUE, ANY_VALUE, st.sampled_from([0, 0, 1, 3, 1000])), min_size=1, max_size=40),
    relation=st.sampled_from(RELATIONS),
    family=st.sampled_from(FAMILIES),
)
def test_any_codata_gives_probabilities_and_p_values(rows, relation, family):
    table = np.array(rows, dtype=float)
    sources = read(table[:, :2], relation)
    fitted = fit_codata_model(sources, table[:, 2], family).probabilities
    assert fitted.min() >= 0
    assert fitted.sum() == pytest.approx(1)
    assert screen(sources, table[:, 2], family).p_value.between(0, 1).all()
    assert np.isfinite(statistics(sources, table[:, 2], family)).all()


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(seed=st.integers(0, 1000), shape=st.sampled_from(list(SHAPES)), family=st.sampled_from(FAMILIES))
def test_shapes_hold_whatever_the_data_and_its_order(seed, shape, family):
    rng = np.random.default_rng(seed)
    x = rng.lognormal(size=90)
    counts, order = rng.poisson(np.exp(1 + np.sin(3 * x))), rng.permutation(90)
    model = fit_codata_model(read(x, shape), counts, family)
    slopes = np.diff(model.curves["0"].effect) / np.diff(model.curves["0"].value)
    slope, curvature = SHAPES[shape]
    assert np.all(slope * slopes > -1e-7)
    assert np.all(curvature * np.diff(slopes) > -1e-7)
    assert_allclose(probabilities(x[order], shape, counts[order], family), model.probabilities[order], atol=1e-7)
