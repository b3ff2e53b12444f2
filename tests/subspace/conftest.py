import numpy as np
import pytest


@pytest.fixture
def make_sets(rng):
    """Noisy views of three classes: each is a cone in a subspace of its own, around a shared direction."""
    spans = rng.standard_normal((3, 6, 40)) * 0.7 ** np.arange(6)[:, None]
    centres = rng.standard_normal(40) + spans[:, 0]

    def make(lengths, noise=0.15):
        labels = np.arange(len(lengths)) % 3
        sets = [
            centres[c] + 0.4 * rng.standard_normal((n, 6)) @ spans[c] + noise * rng.standard_normal((n, 40))
            for c, n in zip(labels, lengths, strict=True)
        ]
        return sets, labels

    return make


@pytest.fixture
def train(make_sets):
    return make_sets([30, 12, 45, 20, 25, 9])


@pytest.fixture
def queries(make_sets):
    """One view, fewer than a subspace's dimensions, and more than there are features."""
    return make_sets([10, 1, 2, 7, 10, 50, 3, 10, 5])
