"""Generated clips and vectors for the recognizer's tests."""

from functools import cache

import numpy as np
from PIL import Image

from foveal import Recognizer
from foveal.demo.solids import HEIGHT, WIDTH, bench, solids, turning

TAUGHT = ["bolt", "bottle", "gear", "mug"]


@cache
def scene(number):
    """A bench by its number, or a plain backdrop by its colour."""
    if isinstance(number, str):
        return Image.new("RGB", (WIDTH, HEIGHT), number)
    return bench(np.random.default_rng(number))


@cache
def clip(name, on=0, take=0, n=16):
    frames = np.array(list(turning(solids()[name], scene(on), n, np.random.default_rng(take))))
    frames.flags.writeable = False
    return frames


def training():
    """Two takes of each class, on a bench that is the class's own."""
    return [clip(name, i, take) for i, name in enumerate(TAUGHT) for take in (0, 1)], np.repeat(TAUGHT, 2)


@cache
def _trained(features):
    return Recognizer(features).fit(*training())


def trained(features="network"):
    """Shared between tests: copy it before changing it."""
    return _trained(features)


def subspace_sets(n_classes, n_sets=3, n_views=12, n_features=60, noise=0.5, seed=0):
    """`sets[c][s]`: noisy views of a random subspace for each class."""
    rng = np.random.default_rng(seed)
    bases = rng.normal(size=(n_classes, 1, 4, n_features))
    signal = rng.normal(size=(n_classes, n_sets, n_views, 4)) @ bases
    return (signal + noise * rng.normal(size=signal.shape)).astype(np.float32)


def flat(sets):
    return list(sets.reshape(-1, *sets.shape[2:])), np.repeat(np.arange(len(sets)), sets.shape[1]).tolist()
