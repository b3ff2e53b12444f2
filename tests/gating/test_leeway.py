import numpy as np

from foveal.gating.leeway import Leeway


def test_the_gate_opens_for_the_change_that_costs_and_for_no_other(rng):
    plain, changes = rng.normal(100, 2, (300, 3)), rng.uniform(0, 150, (300, 3))
    losses = np.column_stack([0 * changes[:, 0], changes[:, 1] / 100])
    leeway = Leeway.fit(np.array([plain, plain + changes]), np.array([losses, 0 * losses]))
    frames, tiles = leeway(100 + 100 * np.array([[0, 0, 0], [0, 1, 0], [0, 0, 1], [0, -1, 0]])).T
    assert not frames.any()
    np.testing.assert_allclose(tiles, [0, 2, 0, 0], atol=0.3)
