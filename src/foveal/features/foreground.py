"""Where the object is in each view of a set, judged from what the set itself shows.

The rim of the picture decides. If it has one colour, that colour is the backdrop. If it stays the same
from view to view, the camera is still, and each pixel's most repeated value is the background. If
neither holds, nothing is claimed.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foveal.features.differences import difference, most_repeated
from foveal.features.resize import Box, resize
from foveal.features.silhouettes import GRID, silhouettes
from foveal.numerics.sampling import evenly

_RIM = np.flatnonzero(np.pad(np.zeros((GRID - 4, GRID - 4), bool), 2, constant_values=True))
_CORNERS = np.array([0, GRID - 1, GRID * (GRID - 1), GRID * GRID - 1])
_N_REFERENCES = 12
# Pairs of a difference in levels and the share of the rim within it: noise must be borne out by more of it.
_PLAIN = ((1, 0.6), (5, 0.9))
_STILL = ((2, 0.75), (4, 0.92), (8, 0.98))
_WHOLE: Box = (0, 0, 1, 1)


class Outline(NamedTuple):
    """A `GRID` × `GRID` mask over `window`, and the object's `box`. Both are xyxy shares of the image."""

    mask: np.ndarray
    window: Box
    box: Box


class Foreground(NamedTuple):
    """Each view's outline, if it shows an object. They are `doubtful` when the object has hardly moved."""

    outlines: list[Outline | None]
    doubtful: bool


def find_foreground(views: Sequence[np.ndarray], empty: np.ndarray | None = None) -> Foreground | None:
    """The object in uint8 views, or None if the set does not tell. `empty` is the scene without it."""
    found = _search(views, empty, _WHOLE)
    if found is None or not any(found.outlines):
        return found
    boxes = np.array([outline.box for outline in found.outlines if outline])
    low, high = boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)
    room = 0.1 * (high - low) + 2 / GRID
    (x0, y0), (x1, y1) = np.maximum(low - room, 0).tolist(), np.minimum(high + room, 1).tolist()
    # A small object gets a second look, with the whole grid to itself.
    closer = _search(views, empty, (x0, y0, x1, y1)) if (x1 - x0) * (y1 - y0) < 0.4 else None
    return closer if closer and any(closer.outlines) else found


def in_pixels(box: Box, pixels: np.ndarray) -> Box:
    height, width = pixels.shape[:2]
    return box[0] * width, box[1] * height, box[2] * width, box[3] * height


def _search(views: Sequence[np.ndarray], empty: np.ndarray | None, window: Box) -> Foreground | None:
    x0, y0, x1, y1 = window
    small = _thumbnails(views if empty is None else [*views, empty], window)
    changed = None if empty is None else _against_scene(small[:-1], small[-1])
    small = small[: len(views)]
    scene_is_known = changed is not None
    if changed is None:
        changed = _against_backdrop(small)
    by_motion = changed is None and len(views) > 1
    doubtful = False
    if by_motion and (changed := _against_scene(small, None)) is not None:
        doubtful = _hardly_moves(small, changed.any(axis=0))
        changed = _with_still_body(small, changed, (x1 - x0) * (y1 - y0))
    if changed is None:
        return None
    masks, boxes, areas = silhouettes(changed.reshape(-1, GRID, GRID), 0.9 if by_motion else 0.0)
    sides = boxes[:, 2:] - boxes[:, :2]
    shown = (areas >= np.maximum(0.12 * sides.prod(axis=1), 8)) & (sides.max(axis=1) >= 5)  # Not a flicker.
    if shown.mean() < (0.5 if by_motion else 0.1) and not scene_is_known:
        return None
    boxes = boxes / GRID * (x1 - x0, y1 - y0, x1 - x0, y1 - y0) + (x0, y0, x0, y0)
    parts = zip(masks, boxes.tolist(), shown, strict=True)
    outlines = [Outline(mask, window, tuple(box)) if seen else None for mask, box, seen in parts]
    return Foreground(outlines, doubtful)


def _with_still_body(small: np.ndarray, changed: np.ndarray, area: float) -> np.ndarray:
    """Of a turning mug only the handle moves. Where motion sweeps over its own hues, add those.

    `area` is the share of the picture that the thumbnails cover.
    """
    swept, sample = changed.any(axis=0), evenly(len(small), 5)
    if np.count_nonzero(changed) >= 0.5 * len(changed) * np.count_nonzero(swept):
        return changed
    colours = small[sample] + np.float32(8)
    shares = (16 * colours / colours.sum(axis=1, keepdims=True)).astype(np.uint16)
    hues, moved = 17 * shares[:, 0] + shares[:, -1], changed[sample]  # Shading leaves these as they are.
    middle = hues[len(sample) // 2]
    moving = np.bincount(hues[moved], minlength=17 * 17) / max(moved.sum(), 1)
    still = np.bincount(middle[~swept], minlength=17 * 17) / max((~swept).sum(), 1)
    own = moving > np.maximum(4 * area * still, 0.02)
    own &= np.bincount(middle[_RIM], minlength=17 * 17) < 4
    body = own[hues].mean(axis=0) >= 0.8
    passed = swept & ~changed
    return changed | body if (body & passed).sum() > 0.3 * passed.sum() else changed


def _hardly_moves(small: np.ndarray, region: np.ndarray) -> bool:
    """Whether the views differ little more than one of them differs from itself, three cells along."""
    middle = small[len(small) // 2][None]
    in_time = difference(small.max(axis=0)[None], small.min(axis=0)[None])[0]
    in_space = difference(middle, np.roll(middle, 3 * (GRID + 1), axis=2))[0]
    return bool(in_time[region].sum() < 1.2 * in_space[region].sum())


def _thumbnails(views: Sequence[np.ndarray], window: Box) -> np.ndarray:
    """`(views, channels, pixels)`."""
    small = np.empty((len(views), 3 if any(view.ndim == 3 for view in views) else 1, GRID * GRID), np.uint8)
    for planes, view in zip(small, views, strict=True):
        planes[...] = resize(view, GRID, GRID, in_pixels(window, view)).reshape(GRID * GRID, -1).T
    return small


def _median(values: np.ndarray) -> np.ndarray:
    return np.sort(values)[..., values.shape[-1] // 2, None]


def _noise(rim_differences: np.ndarray, tests: Sequence[tuple[int, float]]) -> int | None:
    """The least difference that most views keep enough of their rim within."""
    ascending = np.sort(rim_differences.astype(np.uint16))  # NumPy sorts 16 bits far faster than 8.
    for levels, share in tests:
        if np.count_nonzero(ascending[:, int(share * len(_RIM))] <= levels) >= 0.7 * len(ascending):
            return levels
    return None


def _against_backdrop(small: np.ndarray) -> np.ndarray | None:
    rim = small.take(_RIM, axis=2)
    colour = _median(rim.astype(np.uint16)).astype(np.uint8)
    noise = _noise(difference(rim, colour.repeat(len(_RIM), axis=2)), _PLAIN)
    if noise is None:
        return None
    differences = difference(small, colour.repeat(GRID * GRID, axis=2))
    # An even sky fills much of a rim too, but not all four corners.
    return differences > 2 * noise + 6 if (differences[:, _CORNERS] <= noise + 2).mean() >= 0.85 else None


def _against_scene(small: np.ndarray, empty: np.ndarray | None) -> np.ndarray | None:
    rim, sample = small.take(_RIM, axis=2), evenly(len(small), _N_REFERENCES)
    usual = most_repeated(rim[sample], 4)[0] if empty is None else empty[None].take(_RIM, axis=2)
    if (noise := _noise(differences := difference(rim, usual), _STILL)) is None:
        usual = rim[len(rim) // 2][None] if empty is None else usual
        gains = _median((usual + np.float32(1)) / (rim + np.float32(1)))  # Automatic exposure drifts.
        if (noise := _noise(differences := difference(_scaled(rim, gains), usual), _STILL)) is None:
            return None
        small = _scaled(small, gains)
    if empty is None:
        scene, support = most_repeated(small[sample], noise)
        changed = (difference(small, scene) > 2 * noise + 1) | (support < max(2, -(-len(sample) // 4)))
    else:
        changed = difference(small, empty[None]) > 2 * noise + 6
    changed[(differences <= 2 * noise + 1).mean(axis=1) < 0.6] = False  # The camera was bumped.
    return changed


def _scaled(levels: np.ndarray, gains: np.ndarray) -> np.ndarray:
    return np.minimum(levels * gains + np.float32(0.5), 255).astype(np.uint8)
