"""Where the object is in each view of a set."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foveal.foreground import backgrounds
from foveal.foreground.benches import Benches, as_bench
from foveal.foreground.silhouettes import GRID, silhouettes
from foveal.numerics.resize import Box, resize

_WHOLE: Box = (0, 0, 1, 1)
_LARGE_SIDE = 0.5  # of the picture's


class Outline(NamedTuple):
    """A `GRID` × `GRID` mask over `window`, and the object's `box`. Both are xyxy shares of the image."""

    mask: np.ndarray
    window: Box
    box: Box


class Foreground(NamedTuple):
    """Each view's outline, if it shows an object.

    doubtful: the object has hardly moved, so the outlines may hold only parts of it.
    bench: what a still camera saw behind it.
    """

    outlines: list[Outline | None]
    doubtful: bool = False
    bench: np.ndarray | None = None

    @property
    def usable(self) -> bool:
        """Doubtful outlines are, if they are too large to be one moving corner of the object."""
        if not self.doubtful:
            return True
        boxes = np.array([outline.box for outline in self.outlines if outline])
        return bool(np.median((boxes[:, 2:] - boxes[:, :2]).min(axis=1)) >= _LARGE_SIDE)


def find_foreground(
    views: Sequence[np.ndarray], empty: np.ndarray | None = None, benches: Benches | None = None
) -> Foreground | None:
    """The object in uint8 views, or None if nothing tells it from its background.

    That is sought in `empty`, the scene without the object; then in the set itself; then among `benches`.
    """
    small = _thumbnails(views, _WHOLE)
    found = _search(small, empty, _WHOLE)
    if benches and (found is None or found.doubtful) and (changed := benches.changes(small)) is not None:
        return Foreground(_outlines(changed, _WHOLE))
    if found is None or not any(found.outlines):
        return found
    # A small object gets a second look, with the whole grid to itself.
    boxes = np.array([outline.box for outline in found.outlines if outline])
    low, high = boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)
    room = 0.1 * (high - low) + 2 / GRID
    (x0, y0), (x1, y1) = np.maximum(low - room, 0).tolist(), np.minimum(high + room, 1).tolist()
    if (x1 - x0) * (y1 - y0) >= 0.4:
        return found
    closer = _search(_thumbnails(views, (x0, y0, x1, y1)), empty, (x0, y0, x1, y1))
    return closer._replace(bench=found.bench) if closer and any(closer.outlines) else found


def in_pixels(box: Box, pixels: np.ndarray) -> Box:
    height, width = pixels.shape[:2]
    return box[0] * width, box[1] * height, box[2] * width, box[3] * height


def _search(small: np.ndarray, empty: np.ndarray | None, window: Box) -> Foreground | None:
    if empty is not None:
        colours, scene = np.broadcast_arrays(small, _thumbnails([empty], window))
        for order in (1, -1):  # A setting comes with no channel order, so the scene may be BGR.
            if (changed := backgrounds.against_scene(colours, scene[0, ::order])) is not None:
                return Foreground(_outlines(changed, window))
    if (changed := backgrounds.against_backdrop(small)) is not None:
        outlines = _outlines(changed, window)
        return Foreground(outlines) if any(outlines) else None
    motion = backgrounds.against_each_other(small) if len(small) > 1 else None
    return motion and _moving_object(small, motion, window)


def _moving_object(small: np.ndarray, motion: backgrounds.Motion, window: Box) -> Foreground | None:
    area = (window[2] - window[0]) * (window[3] - window[1])
    small, moved = small[motion.distinct], motion.changed[motion.distinct]
    body = backgrounds.with_still_body(small, moved, area)
    outlines = _outlines(motion.changed | body, window, least_solid=0.9)
    masks = [outline.mask for index in motion.distinct if (outline := outlines[index])]
    if len(masks) < len(moved) / 2:
        return None
    shown = 1 - np.sum(masks, axis=0, dtype=np.uint16).ravel() / len(masks)
    doubtful = backgrounds.hardly_moves(small, moved.any(axis=0))
    return Foreground(outlines, doubtful, None if doubtful else as_bench(motion.scene, shown))


def _outlines(changed: np.ndarray, window: Box, least_solid: float = 0.0) -> list[Outline | None]:
    masks, boxes, areas = silhouettes(changed.reshape(-1, GRID, GRID), least_solid)
    sides = boxes[:, 2:] - boxes[:, :2]
    shown = (areas >= np.maximum(0.12 * sides.prod(axis=1), 8)) & (sides.max(axis=1) >= 5)  # Not a flicker.
    x0, y0, x1, y1 = window
    boxes = boxes / GRID * (x1 - x0, y1 - y0, x1 - x0, y1 - y0) + (x0, y0, x0, y0)
    parts = zip(masks, boxes.tolist(), shown, strict=True)
    return [Outline(mask, window, tuple(box)) if seen else None for mask, box, seen in parts]


def _thumbnails(views: Sequence[np.ndarray], window: Box) -> np.ndarray:
    small = np.empty((len(views), 3 if any(view.ndim == 3 for view in views) else 1, GRID * GRID), np.uint8)
    for planes, view in zip(small, views, strict=True):
        planes[...] = resize(view, GRID, GRID, in_pixels(window, view)).reshape(GRID * GRID, -1).T
    return small
