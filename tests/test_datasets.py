"""The simulated data have the properties that their docstrings state."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from gpuforest.datasets import make_codata, make_ordinal


@pytest.mark.parametrize("correlated", [False, True])
@pytest.mark.parametrize("widths", ["equal", "random", [1, 6, 3]])
def test_classes_have_their_widths(widths, correlated):
    X, y, truth = make_ordinal(
        20_000,
        n_features=20,
        n_classes=3,
        widths=widths,
        correlated=correlated,
        random_state=0,
        return_truth=True,
    )
    assert_allclose(np.bincount(y) / len(y), truth.class_widths, atol=0.015)
    assert_allclose([truth.latent.std(), *X.std(axis=0)], 1, atol=0.03)
    assert_allclose(np.corrcoef(X.T)[0, [1, 6]], [0, 0.8 * correlated], atol=0.03)


def test_latent_outcome_follows_the_coefficients():
    X, _, truth = make_ordinal(noise=0, random_state=0, return_truth=True)
    assert_array_equal(truth.coefficients, [1] * 5 + [0.75] * 5 + [0.5] * 5 + [0] * 50)
    assert np.corrcoef(X @ truth.coefficients, truth.latent)[0, 1] == pytest.approx(1)


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(st.integers(1, 50), st.integers(1, 20), st.integers(2, 9), st.booleans())
def test_any_size_works(n_samples, n_features, n_classes, correlated):
    sizes = {"n_features": n_features, "n_classes": n_classes, "random_state": 0}
    X, y, truth = make_ordinal(n_samples, widths="random", correlated=correlated, return_truth=True, **sizes)
    assert X.shape == (n_samples, n_features)
    assert truth.influential.sum() == min(n_features, 15)
    assert_array_equal(y, [sum(stats.norm.cdf(z) > np.cumsum(truth.class_widths)) for z in truth.latent])
    X, y, codata = make_codata(n_samples, **sizes)
    assert X.shape == (len(y), len(codata)) == (n_samples, n_features)
    assert np.ptp(np.bincount(y, minlength=n_classes)) <= 1


@pytest.mark.parametrize("make", [make_ordinal, make_codata])
@pytest.mark.parametrize("seed", [int, np.random.default_rng, np.random.RandomState])
def test_the_seed_decides_the_data(make, seed):
    first, again, other = (make(10, random_state=seed(value))[0] for value in (1, 1, 2))
    assert_array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_codata_points_to_the_informative_features(n_classes):
    X, y, codata = make_codata(3000, n_features=600, n_classes=n_classes, random_state=0)
    informative = np.abs(stats.zscore(y) @ X / len(y)) > 0.1
    assert informative.sum() == 60
    assert list(codata) == ["pval", "in_list", "region"]
    assert codata.pval[informative].median() < 0.05
    assert stats.kstest(codata.pval[~informative], "uniform").pvalue > 0.01
    assert codata.in_list[informative].mean() > 4 * codata.in_list[~informative].mean()
    assert stats.f_oneway(*(informative[codata.region == r] for r in codata.region.unique())).pvalue > 0.01


@pytest.mark.parametrize(
    ("make", "name", "value"),
    [
        (make_ordinal, "n_samples", 0),
        (make_ordinal, "n_features", 2.5),
        (make_ordinal, "n_classes", 1),
        (make_ordinal, "noise", -1),
        (make_ordinal, "widths", "wide"),
        (make_ordinal, "widths", [1, 2]),
        (make_ordinal, "widths", [1, 1, 0, 1, 1]),
        (make_codata, "n_informative", 2001),
        (make_codata, "effect", np.nan),
        (make_codata, "codata_strength", -1),
    ],
)
def test_bad_arguments_are_named(make, name, value):
    with pytest.raises(ValueError, match=name):
        make(**{name: value})
