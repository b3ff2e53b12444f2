import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score, roc_curve

from foveal.numerics.metrics import auroc, equal_error_rate, separability
from foveal.numerics.thresholds import lower_bound

POOLS = st.lists(st.integers(0, 8), min_size=1, max_size=20).map(lambda pool: np.array(pool, float))


@given(POOLS, POOLS)
def test_metrics_match_their_definitions_with_ties(genuine, impostor):
    truth, scores = np.repeat([1, 0], [len(genuine), len(impostor)]), np.concatenate([genuine, impostor])
    assert auroc(genuine, impostor) == pytest.approx(roc_auc_score(truth, scores))
    accepted, kept, _ = roc_curve(truth, scores)
    assert equal_error_rate(genuine, impostor) == pytest.approx(np.interp(1, accepted + kept, accepted))
    explained = np.corrcoef(truth, scores)[0, 1] ** 2 if scores.var() else 0
    assert separability(genuine, impostor) == pytest.approx(explained, abs=1e-12)


@pytest.mark.parametrize(
    ("n", "rate", "missed"), [(19, 0.05, 1), (18, 0.05, 0), (99, 0.29, 29), (50, 0.1, 5)]
)
def test_the_bound_misses_as_many_new_scores_as_the_rate_allows(rng, n, rate, missed):
    """Each of n + 1 scores is the new one in turn, which gives the exact probability of a miss."""
    scores = rng.random(n + 1)
    assert sum(score < lower_bound(np.delete(scores, i), rate) for i, score in enumerate(scores)) == missed


def test_the_bound_without_scores_rejects_nothing():
    assert lower_bound(np.array([]), 1.0) == -np.inf
