import re

import numpy as np
import pytest
from scipy.special import ndtr

from foveal.gating.threshold import Threshold


def threshold(scores, groups, recall, others):
    return Threshold.of(scores, groups, np.ones(len(scores), bool), recall, others)


def sites(rng, n, copies, spread=1e-6):
    """Scores of a standard normal law, of which `spread` is the variation within a site."""
    groups = np.arange(n).repeat(copies)
    return np.sqrt(1 - spread**2) * rng.normal(size=n)[groups] + spread * rng.normal(size=len(groups)), groups


@pytest.mark.parametrize(
    ("n", "copies", "spread", "recall"),
    [
        (19, 1, 1e-6, 0.95),
        (100, 1, 1e-6, 0.9),
        (150, 1, 1e-6, 0.99),
        (30, 25, 1e-6, 0.95),
        (10, 40, 1e-6, 0.95),
        (6, 40, 0.7, 0.95),
    ],
)
def test_thresholds_keep_the_recall_on_average(rng, n, copies, spread, recall):
    """The scores' law is known, and so is the recall of a threshold."""
    found = [threshold(*sites(rng, n, copies, spread), recall, None).least for _ in range(400)]
    assert np.isfinite(found).all()
    assert recall - 0.005 < 1 - ndtr(found).mean() < recall + 0.035


@pytest.mark.parametrize(("n", "copies"), [(0, 0), (1, 500), (2, 100), (10, 1)])
def test_too_few_examples_give_no_threshold_and_advice_that_works(rng, n, copies):
    scores, groups = sites(rng, n, copies)
    least, idle, _ = threshold(scores, groups, 0.95, None)
    assert least == -np.inf and "too few" in idle
    more = int(re.search(r"about (\d+) sites", idle)[1])
    assert threshold(*sites(rng, more, max(copies, 1)), 0.95, None).idle is None
    if n > 1:
        assert threshold(scores, groups, float(re.search(r"Ask for ([\d.]+),", idle)[1]), None).idle is None


def test_a_gate_that_cannot_tell_some_examples_from_the_rest_names_a_recall_that_skips(rng):
    scores, others = np.append(rng.normal(3, 1, 170), rng.normal(-5, 1, 30)), rng.normal(size=500)
    assert "Ask for 0.8" in threshold(scores, np.arange(200), 0.95, others).idle
    assert (others < threshold(scores, np.arange(200), 0.8, others).least).mean() > 0.5
    assert "every training image" in threshold(scores, np.arange(200), 0.95, others[:0]).idle


@pytest.mark.parametrize("shift", [-2, 2])
def test_the_recall_holds_on_the_plain_pictures_and_with_their_copies(rng, shift):
    plain = rng.normal(size=1000)
    scores, rows = np.append(plain, plain + shift), np.arange(2000)
    least = Threshold.of(scores, rows % 1000, rows < 1000, 0.9, None).least
    assert min((plain >= least).mean(), (scores >= least).mean()) == pytest.approx(0.905, abs=0.005)
