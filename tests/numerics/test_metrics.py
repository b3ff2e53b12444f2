import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score, roc_curve

from foveal.numerics.metrics import auroc, equal_error_rate, separability, share_interval

POOLS = st.lists(st.integers(0, 8), min_size=1, max_size=20).map(lambda pool: np.array(pool, float))


@given(POOLS, POOLS)
def test_metrics_match_their_definitions_with_ties(genuine, impostor):
    truth, scores = np.repeat([1, 0], [len(genuine), len(impostor)]), np.concatenate([genuine, impostor])
    assert auroc(genuine, impostor) == pytest.approx(roc_auc_score(truth, scores))
    accepted, kept, _ = roc_curve(truth, scores)
    assert equal_error_rate(genuine, impostor) == pytest.approx(np.interp(1, accepted + kept, accepted))
    explained = np.corrcoef(truth, scores)[0, 1] ** 2 if scores.var() else 0
    assert separability(genuine, impostor) == pytest.approx(explained, abs=1e-12)


def test_the_interval_is_wilsons_and_widens_for_sets_that_agree():
    outcomes = np.arange(100) < 81
    assert share_interval(outcomes, np.arange(100)) == pytest.approx((0.722, 0.875), abs=2e-3)
    assert share_interval(outcomes.repeat(10), np.arange(100).repeat(10)) == pytest.approx(
        (0.722, 0.875), abs=5e-3
    )
    assert share_interval(np.ones(80, bool), np.arange(80) // 10) == pytest.approx((0.676, 1), abs=2e-3)
