import numpy as np
import pytest

from foveal.gating.ledger import Ledger, Sightings, chances, chances_of_sight, threshold_for


def test_spot_checks_estimate_the_misses_without_bias_and_the_interval_holds(rng):
    scores, estimates, misses, held = rng.normal(3, 2, 1000), [], [], []
    run = chances(scores, 0.5)
    for _ in range(300):
        ledger, seen = Ledger(), rng.random(1000) < run
        ledger.enter(run[seen], np.arange(seen.sum()), 0.05)
        ledger.expose(run, np.ones(1000))
        low, high = ledger.interval()
        estimates.append(ledger.missed)
        misses.append((~seen).sum())
        held.append(low <= seen.mean() <= high and high - low < 0.25)
    assert np.mean(estimates) == pytest.approx(np.mean(misses), rel=0.06) and np.mean(held) > 0.9


def test_a_gate_that_skipped_nothing_is_sure():
    ledger = Ledger()
    assert (ledger.recall, ledger.interval()) == (None, None)
    ledger.enter(np.ones(3), np.arange(3), 0.05)
    ledger.expose(np.ones(8), np.ones(8))
    assert (ledger.recall, ledger.interval()) == (1, (1, 1))


def test_the_threshold_keeps_the_rate_and_tightens_after_misses(rng):
    scores = rng.normal(size=2000)
    assert 1 - chances(scores, threshold_for(scores, np.ones(2000), 0.05)).mean() == pytest.approx(
        0.05, abs=0.002
    )
    assert threshold_for(scores[:4], np.ones(4), 0.05) == -np.inf
    assert threshold_for(scores[:8], np.ones(8), 0.05) < scores[:8].min()
    ledger = Ledger()
    ledger.enter(np.ones(100), np.arange(100), 0.05)
    ahead = ledger.miss_rate(0.05)
    ledger.enter(np.array([0.05]), np.zeros(1, int), 0.05)
    assert ledger.miss_rate(0.05) < ahead / 2 <= 0.025


def test_an_object_had_the_chance_of_any_tile_that_leads_to_it():
    leads, run = np.array([[1, 0.5, 0], [0, 0, 1]]), np.array([0.5, 0.4, 0.1])
    np.testing.assert_allclose(chances_of_sight(leads, run, {}), [0.6, 0.1])
    np.testing.assert_allclose(chances_of_sight(leads, run, {1: [0, 2]}), [0.6, 1])


def test_a_detector_that_misses_makes_a_second_tile_count(rng):
    sightings, shares = Sightings(), np.ones((4000, 2))
    seen_in = rng.random(shares.shape) < 0.8
    sightings.learn(shares[seen_in.any(axis=1)], seen_in[seen_in.any(axis=1)], np.ones(2, bool))
    assert chances_of_sight(sightings.leads(shares[:1]), np.array([1, 0]), {}) == pytest.approx(
        0.8 / 0.96, abs=0.02
    )
