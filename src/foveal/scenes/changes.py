"""A picture as another hour, another weather or another camera might show it."""

from collections.abc import Callable

import numpy as np

from foveal.numerics.resize import resize

Change = Callable[[np.ndarray, np.random.Generator], np.ndarray]

_LEVELS = np.linspace(0, 1, 256)
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def dark(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return _toned(pixels, rng.uniform(0.2, 0.8) * _LEVELS ** rng.uniform(1, 3))


def bright(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return _toned(pixels, rng.uniform(1.2, 2) * _LEVELS ** rng.uniform(0.7, 1))


def grey(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return pixels if pixels.ndim == 2 else _levels(pixels @ _LUMA)


def infrared(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Grey and flat, with bright leaves and a dark sky, as under a camera's night filter."""
    if pixels.ndim == 3:
        green, blue = rng.uniform(0.6, 1.3), rng.uniform(-0.7, 0)
        pixels = _levels(pixels @ np.array([1 - green - blue, green, blue], np.float32))
    return _toned(pixels, rng.uniform(0, 0.15) + rng.uniform(0.6, 0.85) * _LEVELS ** rng.uniform(0.6, 1.2))


def blurred(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    height, width = pixels.shape[:2]
    kept = np.exp(rng.uniform(np.log(0.16), np.log(0.6)))
    return resize(resize(pixels, 1 + int(kept * width), 1 + int(kept * height)), width, height)


def noisy(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return _levels(pixels + rng.uniform(3, 14) * rng.standard_normal(pixels.shape, np.float32))


def tinted(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Warm or cold light, with some haze."""
    gains = np.exp(rng.uniform(-0.35, 0.35) * np.array([1, 0, -1]) + rng.uniform(-0.1, 0.1, 3))
    haze = rng.uniform(0, 0.3)
    return _levels(np.atleast_3d(pixels) * ((1 - haze) * gains).astype(np.float32) + 180 * haze)


CHANGES: dict[str, Change] = {
    one.__name__: one for one in (dark, bright, grey, infrared, blurred, noisy, tinted)
}


def altered(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """With one of the changes or, as at dusk, two."""
    changes = list(CHANGES.values())
    for index in np.sort(rng.permutation(len(changes))[: 1 + (rng.random() < 1 / 3)]):
        pixels = changes[index](pixels, rng)
    return pixels


def _toned(pixels: np.ndarray, curve: np.ndarray) -> np.ndarray:
    return _levels(255 * curve).take(pixels)


def _levels(values: np.ndarray) -> np.ndarray:
    return (values + 0.5).clip(0, 255).astype(np.uint8)
