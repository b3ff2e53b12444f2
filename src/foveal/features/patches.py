"""From a view's grid of patch vectors to the parts of one vector.

Maps are `(views, rows, columns, channels)`. Weights are `(views, rows, columns)`, and sum to 1 in each view.
"""

from functools import lru_cache

import numpy as np

_LAYOUT_WAVES = 3
_HUES = np.linspace(-0.75, 0.75, 7, dtype=np.float32)
_LOG_EXTENTS = np.linspace(-3.5, 0, 13, dtype=np.float32)
_BRIGHTNESSES = np.linspace(0.15, 0.85, 3, dtype=np.float32)


@lru_cache(maxsize=64)
def centre_weights(rows: int, columns: int, spread: float) -> np.ndarray:
    """A Gaussian about the middle, whose σ is the share `spread` of each side."""
    down, across = (np.exp(-0.5 * ((_places(n) - 0.5) / spread) ** 2) for n in (rows, columns))
    return np.outer(down, across) / (down.sum() * across.sum())


def patch_subspace(patches: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The upper triangle of `√C`, with `C = Σ wᵢ xᵢ xᵢᵀ`.

    `√C` is a soft projection onto the span of the patches, wherever they lie. The product of two such
    vectors is `trace(√C √D)`: the squared cosines between the two sets of principal axes, weighted.
    """
    n, channels = len(patches), patches.shape[-1]
    x = (patches * np.sqrt(weights)[..., None]).reshape(n, -1, channels)
    if x.shape[1] < channels:  # The patches' Gram matrix is the smaller problem.
        energies, mixtures = np.linalg.eigh(x @ x.mT)
        floor = np.maximum(1e-6 * energies[:, -1:], 1e-20)
        half = (mixtures * np.maximum(energies, floor)[:, None] ** -0.25).mT @ x
    else:
        energies, axes = np.linalg.eigh(x.mT @ x)
        half = (axes * np.maximum(energies, 0)[:, None] ** 0.25).mT
    entries, scales = _triangle(channels)
    return (half.mT @ half).reshape(n, -1)[:, entries] * scales


def layout(patches: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """How the patches differ from their mean across the picture, as the slowest cosine waves.

    A subspace forgets where its patches lie. This keeps up from down, and left from right.
    """
    n, rows, columns, _ = patches.shape
    deviations = (patches - weighted_mean(patches, weights)[:, None, None]) * weights[..., None]
    return (_waves(rows, columns) @ deviations.reshape(n, rows * columns, -1)).reshape(n, -1)


def weighted_mean(patches: np.ndarray, weights: np.ndarray) -> np.ndarray:
    n = len(patches)
    return (weights.reshape(n, 1, -1) @ patches.reshape(n, -1, patches.shape[-1]))[:, 0]


def colours(pixels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The root of a soft histogram of two opponent hues and brightness, which a network learns to ignore."""
    n = len(pixels)
    red, green, blue = np.moveaxis(pixels.reshape(n, -1, 3) + np.float32(8), 2, 0)  # Black has no hue.
    total = red + green + blue
    hues = (red - green) / total, (red + green - 2 * blue) / (np.float32(3**0.5) * total)
    first, second = (_soft_bins(np.sign(hue) * np.sqrt(np.abs(hue)), _HUES) for hue in hues)
    bright = _soft_bins(total / 800, _BRIGHTNESSES) * weights.reshape(n, 1, -1)
    return np.sqrt((first[:, None] * bright[:, :, None]).reshape(n, -1, total.shape[1]) @ second.mT).reshape(
        n, -1
    )


def sizes(extents: np.ndarray) -> np.ndarray:
    """Soft bins of each object's size in its picture. An extent of 0 is not known, and gets zeros."""
    return (
        _soft_bins(np.log(np.maximum(extents, 0.03))[:, None], _LOG_EXTENTS)[..., 0] * (extents > 0)[:, None]
    )


def _soft_bins(values: np.ndarray, centres: np.ndarray) -> np.ndarray:
    distances = (values[:, None] - centres[:, None]) / (np.float32(0.6) * (centres[1] - centres[0]))
    return np.exp(-0.5 * np.minimum(distances**2, 40))  # Subnormal numbers are slow.


def _places(n: int) -> np.ndarray:
    return (np.arange(n, dtype=np.float32) + 0.5) / n


@lru_cache
def _triangle(n: int) -> tuple[np.ndarray, np.ndarray]:
    """Where a matrix keeps its upper triangle, and the factors that let that stand for the whole."""
    rows, columns = np.triu_indices(n)
    return rows * n + columns, np.where(rows == columns, 1, 2**0.5).astype(np.float32)


@lru_cache(maxsize=64)
def _waves(rows: int, columns: int) -> np.ndarray:
    down, across = (np.cos(np.pi * np.arange(_LAYOUT_WAVES)[:, None] * _places(n)) for n in (rows, columns))
    return np.kron(down, across)[1:].astype(np.float32)
