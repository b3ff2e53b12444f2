"""The square of a view that the features see."""

import numpy as np

from foveal.features.foreground import Outline, in_pixels
from foveal.features.resize import Box, resize
from foveal.features.silhouettes import GRID
from foveal.numerics.jit import kernel

_WIDEST_CAMERA = 1.8
_MARGIN = 1.15
# The blue of a blue screen, for its reason: few objects have it, so outlines stay visible.
_BACKDROP = (64, 96, 192)


def framed(view: np.ndarray, size: int, box: Box | None = None) -> np.ndarray:
    """The central square of the view or of a box in it, which portrait and landscape frames share.

    What is more elongated than a camera's frame is a crop around a long object, and is squeezed in whole.
    """
    x0, y0, x1, y1 = box or (0, 0, view.shape[1], view.shape[0])
    width, height = x1 - x0, y1 - y0
    short, long = sorted((width, height))
    kept = short * max(1, 1 + 4 * (long / short - _WIDEST_CAMERA))
    dx, dy = max(width - kept, 0) / 2, max(height - kept, 0) / 2
    return resize(view, size, size, (x0 + dx, y0 + dy, x1 - dx, y1 - dy))


def boxed(view: np.ndarray, outline: Outline, size: int) -> np.ndarray:
    """The view as a detector would crop it."""
    return framed(view, size, in_pixels(outline.box, view))


def is_distant(view: np.ndarray, outline: Outline) -> bool:
    """Whether a detector's crop would look unlike the whole view."""
    x0, y0, x1, y1 = in_pixels(outline.box, view)
    return max(x1 - x0, y1 - y0) < 0.7 * min(view.shape[:2])


def cut_out(view: np.ndarray, outline: Outline, size: int) -> np.ndarray:
    """The object alone on a standard backdrop, centred and at a standard size."""
    x0, y0, x1, y1 = in_pixels(outline.box, view)
    x, y, half = (x0 + x1) / 2, (y0 + y1) / 2, _MARGIN * max(x1 - x0, y1 - y0) / 2
    left, top, right, bottom = in_pixels(outline.window, view)
    across, down = GRID / (right - left), GRID / (bottom - top)
    mask = np.zeros((GRID + 2, GRID + 2), np.uint8)  # Past the window, its empty edge repeats.
    np.multiply(outline.mask, 255, out=mask[1:-1, 1:-1])
    column, row = 1 + (x - left) * across, 1 + (y - top) * down
    on_mask = column - half * across, row - half * down, column + half * across, row + half * down
    pixels = resize(view, size, size, (x - half, y - half, x + half, y + half)).reshape(size * size, -1)
    out = np.empty((size * size, 3), np.uint8)
    _onto_backdrop(np.ascontiguousarray(pixels), resize(mask, size, size, on_mask).ravel(), out)
    return out.reshape(size, size, 3)


@kernel
def _onto_backdrop(pixels: np.ndarray, cover: np.ndarray, out: np.ndarray) -> None:
    step = pixels.shape[1] // 3  # Grey has one channel for all three.
    for p in range(len(out)):
        for c in range(3):
            out[p, c] = (pixels[p, c * step] * cover[p] + _BACKDROP[c] * (255 - cover[p]) + 127) // 255
