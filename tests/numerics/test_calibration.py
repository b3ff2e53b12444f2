import numpy as np
import pytest
from scipy.special import expit
from sklearn.calibration import calibration_curve
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from foveal.numerics.calibration import (
    apply_linear,
    calibration_error,
    fit_linear,
    fit_logistic,
    logit,
    reliability,
    sigmoid,
)


def test_the_sigmoid_never_overflows_and_the_logit_undoes_it():
    with np.errstate(over="raise"):
        np.testing.assert_allclose(sigmoid(np.float32([-1e9, 0, 1e9])), [0, 0.5, 1], atol=1e-30)
    np.testing.assert_allclose(logit(sigmoid(np.linspace(-20, 20))), np.linspace(-20, 20), atol=1e-6)


def test_the_linear_fit_is_ridge_regression(rng):
    scores = rng.normal(size=(30, 3)) * [1, 100, 0.01]
    targets = scores @ [1, -0.02, 50] + rng.normal(size=30)
    expected = make_pipeline(StandardScaler(), Ridge(1)).fit(scores, targets).predict(scores)
    np.testing.assert_allclose(apply_linear(scores, fit_linear(scores, targets, rising=False)), expected)


@pytest.mark.parametrize("intercept", [0, -6])
def test_the_logistic_fit_finds_the_true_weights(rng, intercept):
    scores = rng.normal(size=(40_000, 2))
    outcomes = rng.random(40_000) < expit(scores @ [2, -1] + intercept)
    np.testing.assert_allclose(
        fit_logistic(scores, outcomes, rising=False), [2, -1, intercept], rtol=0.1, atol=0.05
    )


def test_scores_that_are_constant_or_upside_down_get_no_weight(rng):
    scores = np.column_stack([rng.normal(size=(500, 2)), np.ones(500)])
    targets = scores[:, 0] - scores[:, 1]
    for weights in fit_linear(scores, targets), fit_logistic(scores, targets > 0):
        assert weights[0] > 0.5 and weights[1:3].tolist() == [0, 0]


def test_few_examples_never_give_certainty():
    scores = np.array([[-2.0], [-1], [1], [2]])
    assert 0.6 < sigmoid(apply_linear(scores, fit_logistic(scores, scores[:, 0] > 0))).max() < 0.85
    assert sigmoid(fit_logistic(0 * scores, np.ones(4, bool))[-1]) == pytest.approx(5 / 6)


def test_reliability_is_scikit_learns_curve(rng):
    probabilities = np.append(rng.random(300) * 0.6, 1)
    outcomes = rng.random(301) < probabilities**2
    observed, stated = calibration_curve(outcomes, probabilities, n_bins=10)
    np.testing.assert_allclose(reliability(probabilities, outcomes)[:, :2].T, [stated, observed])


def test_calibration_error_weighs_bins_by_their_count():
    error = calibration_error(np.array([0.25, 0.25, 0.25, 0.95]), np.array([False, False, False, True]))
    assert error == pytest.approx((3 * 0.25 + 0.05) / 4)
