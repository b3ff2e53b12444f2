"""Altered copies of a training view, as another moment or another camera might show it."""

import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foveal.foreground.framing import Framed, pasted
from foveal.numerics.jit import inlined, kernel
from foveal.numerics.resize import resize
from foveal.objects.samples import Kind

_QUARTER_TURNS = (0, 0, 0, 0, 1, 2, 3)
_UNCHANGED = np.tile(np.arange(256, dtype=np.uint8), (3, 1))


class Strength(NamedTuple):
    """The largest changes. `tilt` is in degrees, `shift` a share of the side, and `noise` in levels.

    A share `blurred` of the copies keep a share in `sharpness` of their resolution. The rest are logarithms.
    """

    tilt: float
    zoom: float
    stretch: float
    shift: float
    saturation: float
    gamma: float
    exposure: float
    tint: float
    blurred: float
    sharpness: tuple[float, float]
    noise: float


# Chosen on the sets of docs/methods-objects.md. A probe must go beyond what the classifier learned to ignore.
_TO_LEARN = Strength(15, 0.15, 0, 0.08, 0.18, 0.24, 0.15, 0.04, 0.25, (0.4, 0.8), 0)
_TO_PROBE = Strength(20, 0.3, 0.25, 0.15, 0.45, 0.5, 0.3, 0.12, 1, (0.3, 1), 5)
_RECENTRED = 1 / 3  # of a change of place and size is left when the object is cut out


class Recipe(NamedTuple):
    """A copy of one of a view's framings. Without a seed it is unaltered."""

    framing: int
    seed: tuple[int, int] | None = None
    quarter_turns: int = 0
    kind: Kind = Kind.plain


def recipes(framings: Sequence[Framed], fingerprint: np.ndarray, alter: bool) -> list[Recipe]:
    """A view's possible copies. They depend on that view alone, and any few of them are a fair sample."""
    seed = zlib.crc32(fingerprint.tobytes())
    listed = [Recipe(framing) for framing in range(1, len(framings))]
    for number, turns in enumerate(_QUARTER_TURNS if alter else ()):
        listed.append(Recipe(0, (seed, number), turns, Kind.turned if turns else Kind.plain))
    # Where nothing is learned from copies, a probe of a cut-out object is further off than a real day is.
    probed = framings and (alter or framings[0].mask is None)
    probes = [Recipe(0, (seed, len(_QUARTER_TURNS)), kind=Kind.probe)] if probed else []
    return [listed[i] for i in np.random.default_rng(seed).permutation(len(listed))] + probes


def altered(framings: Sequence[Framed], recipe: Recipe) -> Framed:
    pixels, mask, extent = framings[recipe.framing]
    if recipe.seed is None:
        return Framed(pixels, mask, extent)
    rng, most = np.random.default_rng(recipe.seed), _TO_PROBE if recipe.kind is Kind.probe else _TO_LEARN
    coloured = pixels.ndim == 3  # What is grey stays grey.
    most = most._replace(tint=coloured * most.tint)
    if mask is not None and rng.random() < 0.75:  # The colour of the bench says nothing of the class.
        pixels = pasted(
            pixels,
            mask,
            (0.6 * rng.uniform(0, 255) + 0.4 * (127 + coloured * rng.uniform(-127, 127, 3))).astype(np.uint8),
        )
    degrees = 90 * recipe.quarter_turns + rng.uniform(-1, 1) * (45 if recipe.quarter_turns else most.tilt)
    reach = _RECENTRED if extent and recipe.kind is Kind.probe else 1
    zoom, shift = (
        np.exp(reach * rng.uniform(-most.zoom, most.zoom)),
        reach * rng.uniform(-most.shift, most.shift, 2),
    )
    lighting = _lighting(rng, most)
    blurred, sharpness = rng.random() < most.blurred, rng.uniform(*most.sharpness)
    pose = np.radians(degrees), zoom * np.exp([rng.uniform(-most.stretch, most.stretch), 0]), shift
    pixels = _moved(pixels, *pose, *lighting)
    if blurred:
        height, width, _ = pixels.shape
        pixels = resize(resize(pixels, round(sharpness * width), round(sharpness * height)), width, height)
    if most.noise:
        grain = rng.uniform(0, most.noise) * rng.standard_normal(pixels.shape, np.float32)
        pixels = (pixels + grain).clip(1, 255).astype(np.uint8)
    mask = None if mask is None else _moved(mask, *pose, 1.0, _UNCHANGED)[..., 0]
    return Framed(pixels, mask, extent and extent * zoom ** (_RECENTRED / reach))


def _lighting(rng: np.random.Generator, most: Strength) -> tuple[float, np.ndarray]:
    """A factor for the saturation, and a tone curve for each channel."""
    saturation, gamma, exposure = np.exp(rng.uniform(-1, 1, 3) * (most.saturation, most.gamma, most.exposure))
    gains = exposure * np.exp(rng.uniform(-most.tint, most.tint, (3, 1)))
    return saturation, np.rint(255 * np.minimum(np.linspace(0, 1, 256) ** gamma * gains, 1)).astype(np.uint8)


def _moved(
    pixels: np.ndarray,
    angle: float,
    zoom: np.ndarray,
    shift: np.ndarray,
    saturation: float,
    curves: np.ndarray,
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
