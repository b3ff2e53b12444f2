"""Things that are none of the classes: generated pictures, and the user's own."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from foveal.numerics.resize import resize
from foveal.numerics.sampling import evenly
from foveal.numerics.stages import stage
from foveal.objects.embedder import Embedder
from foveal.objects.folds import N_FOLDS
from foveal.objects.samples import Samples

_N_GENERATED = 40
_SIDE = 160


@stage("strangers")
class Strangers(NamedTuple):
    """Each kind is learned as a class is, and a query that fits it better than any class is unknown."""

    generated: Samples | None = None
    given: Samples | None = None

    @classmethod
    def generate(cls, embedder: Embedder | None) -> "Strangers":
        return cls(_as_samples(embedder.wholes(_pictures())) if embedder else None)

    def kinds(self, classes: Sequence[Samples]) -> list[Samples]:
        """Where no pictures could be generated, the classes' vectors stand in, with their values shuffled."""
        if (generated := self.generated) is None:
            views = np.concatenate([classes[i].views() for i in evenly(len(classes), _N_GENERATED)])
            rng = np.random.default_rng(0)
            generated = _as_samples(rng.permuted(views[rng.integers(len(views), size=_N_GENERATED)], axis=1))
        return [self.given, generated] if self.given else [generated]


def _as_samples(vectors: np.ndarray) -> Samples:
    return Samples.of_views(vectors, np.arange(len(vectors), dtype=np.int32) * N_FOLDS // len(vectors))


@cache
def _pictures() -> list[np.ndarray]:
    rng, makers = np.random.default_rng(0), (_flat, _clouds, _clouds, _dead_leaves, _dead_leaves)
    return [makers[i % len(makers)](rng).clip(1, 255).astype(np.uint8) for i in range(_N_GENERATED)]


def _flat(rng: np.random.Generator) -> np.ndarray:
    """A wall, a blank sheet or a lens cap."""
    colour = rng.uniform(-60, 315, rng.choice([1, 3]))
    return colour.clip(4, 255) + rng.choice([0, 3]) * rng.standard_normal((_SIDE, _SIDE, 3))


def _clouds(rng: np.random.Generator) -> np.ndarray:
    """Noise whose power falls with its frequency, at any rate from a smooth gradient's to white noise's."""
    slope, channels = rng.uniform(-1.5, 1.5), rng.choice([1, 3])
    octaves = [
        n**slope * resize(rng.standard_normal((n, n, channels), np.float32), _SIDE, _SIDE)
        for n in _SIDE // 2 ** np.arange(7)
    ]
    field = np.sum(octaves, axis=0)
    return rng.uniform(70, 180) + rng.uniform(-25, 25, 3) + rng.uniform(15, 80) * field / field.std()


def _dead_leaves(rng: np.random.Generator) -> np.ndarray:
    """Shapes of all sizes that hide each other, which share the statistics of landscapes and clutter."""
    palette = 0.7 * rng.uniform(0, 255, (5, 1)) + 0.3 * rng.uniform(0, 255, (5, 3))
    picture = Image.new("RGB", (_SIDE, _SIDE), tuple(palette[0].astype(int)))
    draw = ImageDraw.Draw(picture)
    for radius in np.sort(2 / rng.uniform(0.02, 1, int(np.exp(rng.uniform(3, 6.5)))))[::-1]:
        middle, half = rng.uniform(0, _SIDE, 2), radius * np.exp(rng.uniform(-0.8, 0.8, 2))
        colour = (rng.choice(palette) + rng.normal(0, 15)).clip(0, 255).astype(int)
        (draw.ellipse if rng.random() < 0.5 else draw.rectangle)(
            [*middle - half, *middle + half], tuple(colour)
        )
    return np.asarray(picture)
