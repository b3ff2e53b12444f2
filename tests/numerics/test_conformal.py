import numpy as np
import pytest

from foveal.numerics.conformal import Conformal


def independent(scores, weights=None):
    return Conformal.of(scores, np.arange(len(scores)), weights)


@pytest.mark.parametrize(
    ("n", "rate", "missed"), [(21, 0.05, 1), (18, 0.05, 0), (99, 0.295, 29), (52, 0.1, 5)]
)
def test_the_threshold_misses_as_many_new_scores_as_the_rate_allows(rng, n, rate, missed):
    """Each of n + 1 scores is the new one in turn, which gives the exact probability of a miss."""
    scores = rng.random(n + 1)
    assert (
        sum(score < independent(np.delete(scores, i)).threshold(rate) for i, score in enumerate(scores))
        == missed
    )


def test_without_scores_nothing_is_rejected():
    assert independent(np.array([])).threshold(1.0) == -np.inf


def test_copies_support_no_lower_rate_than_their_originals(rng):
    scores = rng.random(10)
    assert Conformal.of(scores.repeat(50), np.arange(10).repeat(50)).threshold(0.05) == -np.inf


def test_a_score_counts_by_its_weight():
    scores = np.arange(200.0)
    assert independent(scores, np.where(scores < 100, 0.01, 0.99)).threshold(0.1) == pytest.approx(108, abs=1)


def test_an_unsupported_rate_gets_a_lower_threshold_the_lower_it_is(rng):
    held_out = independent(rng.normal(size=9))
    thresholds = [held_out.extrapolated(rate) for rate in (0, 0.001, 0.05, 0.1, 0.5)]
    assert thresholds[0] == -np.inf and (np.diff(thresholds) > 0).all()
    assert thresholds[3:] == [held_out.scores[0], held_out.threshold(0.5)]
