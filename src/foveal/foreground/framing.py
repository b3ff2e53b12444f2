"""The part of a view that the features see."""

from typing import NamedTuple

import numpy as np

from foveal.foreground.search import Outline, in_pixels
from foveal.numerics.jit import kernel
from foveal.numerics.resize import Box, resize

_WIDEST_CAMERA = 1.8
_MARGIN = 1.15
# The blue of a blue screen, for its reason: few objects have it, so outlines stay visible.
_BACKDROP = (64, 96, 192)
_FADE = 0.1  # of the background's contrast stays, in case the mask has missed part of the object


class Framed(NamedTuple):
    """Pixels at the features' size and, if they are known, a uint8 mask of the object in them and its
    `extent`: the root of its share of the whole view."""

    pixels: np.ndarray
    mask: np.ndarray | None = None
    extent: float | None = None


def central_square(view: np.ndarray, size: int, box: Box | None = None) -> np.ndarray:
    """The central square of the view or of a box in it, which portrait and landscape frames share.

    What is more elongated than a camera's frame is a crop around a long object, and is squeezed in whole.
    """
    x0, y0, x1, y1 = box or (0, 0, view.shape[1], view.shape[0])
    width, height = x1 - x0, y1 - y0
    short, long = sorted((width, height))
    kept = short * max(1, 1 + 4 * (long / short - _WIDEST_CAMERA))
    dx, dy = max(width - kept, 0) / 2, max(height - kept, 0) / 2
    return resize(view, size, size, (x0 + dx, y0 + dy, x1 - dx, y1 - dy))


def is_video_frame(view: np.ndarray) -> bool:
    """Whether the view is as oblong as a video frame, and not as long as a crop may be."""
    return 1.5 < max(view.shape[:2]) / min(view.shape[:2]) <= _WIDEST_CAMERA


def is_distant(view: np.ndarray, outline: Outline) -> bool:
    """Whether a detector's crop would look unlike the whole view."""
    x0, y0, x1, y1 = in_pixels(outline.box, view)
    return max(x1 - x0, y1 - y0) < 0.7 * min(view.shape[:2])


def around(view: np.ndarray, outline: Outline, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The pixels and the mask of the square with the object in its middle, at a standard size."""
    x0, y0, x1, y1 = in_pixels(outline.box, view)
    x, y, half = (x0 + x1) / 2, (y0 + y1) / 2, _MARGIN * max(x1 - x0, y1 - y0) / 2
    left, top, right, bottom = in_pixels(outline.window, view)
    side = len(outline.mask)
    across, down = side / (right - left), side / (bottom - top)
    mask = np.zeros((side + 2, side + 2), np.uint8)  # Past the window, its empty edge repeats.
    np.multiply(outline.mask, np.uint8(255), out=mask[1:-1, 1:-1])
    column, row = 1 + (x - left) * across, 1 + (y - top) * down
    on_mask = column - half * across, row - half * down, column + half * across, row + half * down
    pixels = resize(view, size, size, (x - half, y - half, x + half, y + half))
    return pixels, resize(mask, size, size, on_mask)


def on_blue(pixels: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The object alone on a standard backdrop, for features that cannot weigh their patches."""
    return pasted(pixels, mask, np.array(_BACKDROP, np.uint8))


def faded(pixels: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The background faded towards its own mean colour, so that a plain backdrop stays as it is."""
    outside = 256 - mask[::4, ::4].ravel().astype(np.float32)
    colour = outside @ pixels[::4, ::4].reshape(len(outside), -1) / outside.sum()
    cover = (np.float32(255 * _FADE + 0.5) + np.float32(1 - _FADE) * mask).astype(np.uint8)
    return pasted(pixels, cover, np.broadcast_to(np.rint(colour), 3).astype(np.uint8))


def pasted(pixels: np.ndarray, cover: np.ndarray, colour: np.ndarray) -> np.ndarray:
    """The pixels through a mask, onto an RGB colour."""
    out = np.empty((cover.size, 3), np.uint8)
    _blend(np.array(pixels, order="C").reshape(cover.size, -1), cover.ravel(), colour, out)
    return out.reshape(*cover.shape, 3)


@kernel
def _blend(pixels: np.ndarray, cover: np.ndarray, colour: np.ndarray, out: np.ndarray) -> None:
    step = pixels.shape[1] // 3  # Grey has one channel for all three.
    for p in range(len(out)):
        share = np.uint32(cover[p])
        for c in range(3):
            out[p, c] = np.uint32(pixels[p, c * step] * share + colour[c] * (255 - share) + 127) // 255
