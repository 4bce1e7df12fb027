import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime
from sklearn.exceptions import ConvergenceWarning
from statsmodels.miscmodels.ordinal_model import OrderedModel

from gpuforest.fitting import calibration
from gpuforest.model.calibration import cumulative_logit


def sample(seed, n_rows=50, n_classes=4):
    rng = np.random.default_rng(seed)
    scores = np.column_stack([rng.normal(size=n_rows), rng.exponential(size=n_rows).round()])
    latent = scores @ [1.5, 0.7] + rng.logistic(size=n_rows)
    classes = np.digitize(latent, np.quantile(latent, np.linspace(0, 1, n_classes + 1)[1:-1] ** 2))
    return rng, scores, classes, rng.uniform(0.2, 2, n_rows)


@given(st.integers(0, 1000), st.integers(2, 5))
def test_the_gradients_are_those_of_the_losses(seed, n_classes):
    rng, scores, classes, weights = sample(seed, n_classes=n_classes)
    terms = [np.log(rng.dirichlet(np.ones(n_classes), size).T) for size in (50, 50, 1)]
    for loss, size in (
        (calibration.cumulative_logit_loss(scores, classes, weights, 0.3), n_classes + 1),
        (calibration.powers_loss(terms, classes, weights), 3),
    ):
        at = rng.normal(size=size)
        np.testing.assert_allclose(
            loss(at)[1], approx_fprime(at, lambda x, loss=loss: loss(x)[0]), atol=1e-3, rtol=1e-4
        )


def test_the_ordinal_part_is_a_proportional_odds_fit():
    _, scores, classes, _ = sample(0, 2000)
    slopes, thresholds = calibration.fit_cumulative_logit(scores, classes, np.ones(2000), np.bincount(classes) / 2000)
    expected = OrderedModel(classes, scores, distr="logit").fit(method="bfgs", disp=False).predict()
    np.testing.assert_allclose(cumulative_logit(scores @ slopes, thresholds).T, expected, atol=3e-3)


@pytest.mark.filterwarnings("error")
def test_leaf_shares_mend_what_one_score_cannot_say():
    rng = np.random.default_rng(0)
    is_split = rng.random(3000) < 0.5  # such rows are at either end, and the others in the middle
    truth = np.where(is_split[:, None], [0.45, 0.1, 0.45], [0.1, 0.8, 0.1])
    classes = (rng.random((3000, 1)) > truth.cumsum(axis=1)).sum(axis=1)
    scores, timid = rng.normal(size=(3000, 1)), truth**0.5 / (truth**0.5).sum(axis=1, keepdims=True)
    fitted = calibration.fit_calibration(scores, timid, classes, np.ones(3000), np.bincount(classes) / 3000)
    assert np.abs(fitted.apply(scores, timid) - truth).mean() < 0.02


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n_classes", [2, 12, 100])
def test_separable_classes_converge(n_classes):
    classes = np.arange(3000) % n_classes
    arguments = classes[:, None] * 1e3, np.eye(n_classes)[classes]
    fitted = calibration.fit_calibration(*arguments, classes, np.ones(3000), np.full(n_classes, 1 / n_classes))
    assert fitted.apply(*arguments)[np.arange(3000), classes].min() > 0.9


def test_a_fit_that_does_not_converge_says_so(monkeypatch):
    monkeypatch.setattr(calibration, "MOST_STEPS", 1)
    _, scores, classes, weights = sample(0)
    with pytest.warns(ConvergenceWarning, match="calibrate=False"):
        calibration.fit_cumulative_logit(scores, classes, weights, np.bincount(classes) / 50)
