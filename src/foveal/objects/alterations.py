"""Altered copies of a training view, as another moment or another camera might show it."""

import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foveal.foreground.framing import Framed, faded
from foveal.numerics.jit import inlined, kernel
from foveal.numerics.resize import resize

# Chosen on the sets of docs/methods-objects.md, where stronger changes did worse.
_TILT = 15  # degrees
_ZOOM, _SHIFT = 0.15, 0.08
_SATURATION, _GAMMA, _EXPOSURE, _TINT = 0.18, 0.24, 0.15, 0.04  # as logarithms
_BLURRED_SHARE, _BLUR = 0.25, (0.4, 0.8)  # as the share of the resolution that is left
_QUARTER_TURNS = (0, 0, 0, 0, 1, 2, 3)
_UNCHANGED = np.tile(np.arange(256, dtype=np.uint8), (3, 1))


class Recipe(NamedTuple):
    """A copy of one of a view's framings. Without a seed it is unaltered."""

    framing: int
    seed: tuple[int, int] | None = None
    quarter_turns: int = 0


def recipes(n_framings: int, fingerprint: np.ndarray, alter: bool) -> list[Recipe]:
    """A view's possible copies. They depend on that view alone, and any few of them are a fair sample."""
    seed = zlib.crc32(fingerprint.tobytes())
    listed = [Recipe(framing) for framing in range(1, n_framings)]
    listed += [Recipe(0, (seed, number), turns) for number, turns in enumerate(_QUARTER_TURNS) if alter]
    return [listed[i] for i in np.random.default_rng(seed).permutation(len(listed))] if listed else []


def altered(framings: Sequence[Framed], recipe: Recipe) -> Framed:
    pixels, mask = framings[recipe.framing]
    if recipe.seed is None:
        return Framed(pixels, mask)
    rng = np.random.default_rng(recipe.seed)
    if mask is not None and rng.random() < 0.75:  # The colour of the bench says nothing of the class.
        pixels = faded(pixels, mask, 0.6 * rng.uniform(0, 255) + 0.4 * rng.uniform(0, 255, 3))
    degrees = 90 * recipe.quarter_turns + rng.uniform(-1, 1) * (45 if recipe.quarter_turns else _TILT)
    pose = np.radians(degrees), np.exp(rng.uniform(-_ZOOM, _ZOOM)), rng.uniform(-_SHIFT, _SHIFT, 2)
    pixels = _moved(pixels, *pose, *_lighting(rng))
    if rng.random() < _BLURRED_SHARE:
        (height, width, _), share = pixels.shape, rng.uniform(*_BLUR)
        pixels = resize(resize(pixels, round(share * width), round(share * height)), width, height)
    return Framed(pixels, None if mask is None else _moved(mask, *pose, 1.0, _UNCHANGED)[..., 0])


def _lighting(rng: np.random.Generator) -> tuple[float, np.ndarray]:
    """A factor for the saturation, and a tone curve for each channel."""
    saturation, gamma, exposure = np.exp(rng.uniform(-1, 1, 3) * (_SATURATION, _GAMMA, _EXPOSURE))
    gains = exposure * np.exp(rng.uniform(-_TINT, _TINT, (3, 1)))
    return saturation, np.rint(255 * np.minimum(np.linspace(0, 1, 256) ** gamma * gains, 1)).astype(np.uint8)


def _moved(
    pixels: np.ndarray, angle: float, zoom: float, shift: np.ndarray, saturation: float, curves: np.ndarray
) -> np.ndarray:
    """Turned and scaled about the middle, and relit. Mirror images fill what comes into view."""
    size = np.array(pixels.shape[1::-1])
    matrix = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) / zoom
    offset = size * shift + (np.eye(2) - matrix) @ (size - 1) / 2
    out = np.empty((*pixels.shape[:2], 3), np.uint8)
    source = np.array(np.broadcast_to(np.atleast_3d(pixels), out.shape), order="C")
    _warp(source, np.column_stack([matrix, offset]).astype(np.float32), np.float32(saturation), curves, out)
    return out


@inlined
def _mirrored(place: float, n: int) -> tuple[int, np.float32]:
    """In a line of `n` pixels that is mirrored at both ends: the one before a place, and how far before."""
    while not 0 <= place <= n - 1:
        place = -place if place < 0 else 2 * (n - 1) - place
    before = min(int(place), n - 2)
    return before, np.float32(place - before)


@kernel
def _warp(
    source: np.ndarray, affine: np.ndarray, saturation: float, curves: np.ndarray, out: np.ndarray
) -> None:
    """One pass is several times as fast as Pillow's chain of transform, colour matrix and curves."""
    height, width, _ = source.shape
    levels = np.empty(3, np.float32)
    for y in range(height):
        for x in range(width):
            left, across = _mirrored(affine[0, 0] * x + affine[0, 1] * y + affine[0, 2], width)
            top, down = _mirrored(affine[1, 0] * x + affine[1, 1] * y + affine[1, 2], height)
            for c in range(3):
                upper = source[top, left, c] * (1 - across) + source[top, left + 1, c] * across
                lower = source[top + 1, left, c] * (1 - across) + source[top + 1, left + 1, c] * across
                levels[c] = upper + (lower - upper) * down
            grey = (levels[0] + levels[1] + levels[2]) / 3
            for c in range(3):
                out[y, x, c] = curves[c, min(max(int(grey + (levels[c] - grey) * saturation + 0.5), 0), 255)]
