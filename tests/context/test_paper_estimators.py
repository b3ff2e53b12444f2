import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import multivariate_normal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from foveal import FovealError
from foveal.context import MixtureLocator, MixturePresence, SupportVectorLocator, SupportVectorPresence
from foveal.context.mixtures import Mixture, best_threshold

PRESENCE = MixturePresence, SupportVectorPresence
LOCATORS = MixtureLocator, SupportVectorLocator


@pytest.fixture
def X(rng):
    return rng.normal(size=(300, 3)) / 2


def answers(kind, X):
    if kind in PRESENCE:
        return np.where(X[:, 0] * X[:, 1] > 0, "yes", "no")
    return 64 + 20 * np.column_stack([X[:, 0], X[:, 1] ** 2 + X[:, 2]]) + np.sin(999 * X[:, :2])


def density(mixture, vectors):
    parts = zip(mixture.weights, mixture.means, mixture.covariances, strict=True)
    return sum(
        weight * multivariate_normal(mean, covariance).pdf(vectors) for weight, mean, covariance in parts
    )


@pytest.mark.parametrize("kind", PRESENCE + LOCATORS)
class TestContract:
    def test_learns_in_a_pipeline_and_a_search(self, kind, X):
        setting = "n_components" if "Mixture" in kind.__name__ else "degree"
        grid = {f"{kind.__name__.lower()}__{setting}": [1, 2]}
        search = GridSearchCV(make_pipeline(StandardScaler(), kind()), grid, cv=2).fit(X, answers(kind, X))
        assert list(search.best_params_.values()) == [2] and search.best_score_ > 0.8

    def test_repeats_exactly(self, kind, X):
        first = kind().fit(X, answers(kind, X))
        np.testing.assert_array_equal(first.predict(X), clone(first).fit(X, answers(kind, X)).predict(X))

    def test_copes_with_two_scenes_and_distant_queries(self, kind):
        X = np.array([[1.0, 1, 0], [-1, 1, 0]])
        model = kind().fit(X, answers(kind, X))
        assert np.isfinite(getattr(model, "predict_proba", model.predict)(1e4 * X)).all()

    def test_explains_mistakes(self, kind, X):
        y = answers(kind, X)
        with pytest.raises(NotFittedError):
            kind().predict(X)
        for call, message in (
            (lambda: kind().fit(X[:9], y), "9 rows"),
            (lambda: kind().fit(X * np.nan, y), "NaN"),
            (lambda: kind().fit(X, np.ones(len(X))), "y must"),
            (lambda: kind().fit(X, y).predict(X[:, :2]), r"\(n_scenes, 3\)"),
            (lambda: kind(0).fit(X, y), "1 or more"),
        ):
            with pytest.raises(FovealError, match=message):
                call()


def test_mixture_presence_is_bayes_rule_with_a_learned_threshold(X):
    model = MixturePresence().fit(X, answers(MixturePresence, X))
    with_it, without = density(model.present_, X), density(model.absent_, X)
    np.testing.assert_allclose(model.predict_proba(X)[:, 1], with_it / (with_it + without), atol=1e-9)
    np.testing.assert_array_equal(model.predict(X) == "yes", with_it / without > np.exp(model.threshold_))


def test_no_threshold_is_more_accurate(rng):
    for _ in range(20):
        present = rng.random(40) < 0.4
        scores = (rng.normal(size=40) + present).round(1)
        best = max(((scores > cut) == present).sum() for cut in [-99, *scores])
        assert ((scores > best_threshold(scores, present)) == present).sum() == best


@pytest.mark.parametrize("degree", [2, 3, 4])
def test_the_svm_is_scikit_learns(X, degree):
    y = answers(SupportVectorPresence, X)
    margin = SVC(kernel="poly", degree=degree, gamma=1, coef0=1).fit(X, y).decision_function(X)
    np.testing.assert_allclose(
        SupportVectorPresence(degree).fit(X, y).predict_proba(X)[:, 1], expit(margin), atol=1e-9
    )


def test_the_svr_is_scikit_learns_and_spreads_stay_positive(X):
    y = np.hstack([answers(SupportVectorLocator, X), 5 + X[:, :2]])
    model = SupportVectorLocator().fit(X, y)
    for found, target in zip(model.predict(X).T[:2], y.T, strict=False):
        machine = SVR(kernel="poly", degree=2, gamma=1, coef0=1, C=0.3).fit(
            X, (target - target.mean()) / target.std()
        )
        np.testing.assert_allclose(found, machine.predict(X) * target.std() + target.mean(), atol=0.05)
    assert model.predict(-50 * X)[:, 2:].min() == y[:, 2:].min()


def test_the_location_density_is_the_joint_mixture_conditioned_on_the_context(X):
    y = answers(MixtureLocator, X)
    model = MixtureLocator(3).fit(X, y)
    floor = 1e-3 * np.repeat([X.var(axis=0).mean(), y.var(axis=0).mean()], [3, 2])
    joint = Mixture.fit(np.hstack([X, y]), 3, floor, 0)
    pixels = np.mgrid[:140, :120].reshape(2, -1)[::-1].T + 0.5
    for context in X[:4, None]:
        expected = density(joint, np.hstack([context.repeat(len(pixels), 0), pixels]))
        expected /= expected.sum()
        np.testing.assert_allclose(model.density(context, (140, 120)).ravel(), expected, atol=1e-6)
        center = expected @ pixels
        np.testing.assert_allclose(model.predict(context)[0], center, atol=0.01)
        np.testing.assert_allclose(
            model.predict_spread(context)[0], np.sqrt(expected @ (pixels - center) ** 2), atol=0.01
        )
    np.testing.assert_allclose(model.density(1e3 * X[:3]).sum(axis=(1, 2)), 1, rtol=1e-5)
