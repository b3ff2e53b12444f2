"""The part of a picture that the user has pointed at."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from foveal.errors import FovealError
from foveal.io.images import read_image

Crop = Sequence[float] | np.ndarray | Callable[[np.ndarray], Any]


def apply_crop(crop: Crop, pixels: np.ndarray, channel_order: str) -> np.ndarray | None:
    """Crop RGB pixels. A function gets them in `channel_order`, and gives boxes, pixels or None."""
    if not callable(crop):
        part = inside(pixels, crop)
        if part is None or min(part.shape[:2]) < 2:
            size = f"{pixels.shape[1]}×{pixels.shape[0]}"
            raise FovealError(
                f"The crop {crop} holds nothing of a {size} image. Give x0, y0, x1, y1 in pixels."
            )
        return part
    found = crop(pixels[..., ::-1] if channel_order == "bgr" and pixels.ndim == 3 else pixels)
    found = getattr(found, "xyxy", found)  # Of supervision's Detections.
    if found is None or np.size(found) == 0:
        return None
    if np.ndim(found) == 1:
        return inside(pixels, found)
    if np.shape(found)[1:] == (4,):
        return inside(pixels, max(found, key=lambda box: (box[2] - box[0]) * (box[3] - box[1])))
    return read_image(found, channel_order=channel_order).pixels


def inside(pixels: np.ndarray, box: Any) -> np.ndarray | None:
    """The pixels in an xyxy box, or None if there are none."""
    try:
        x0, y0, x1, y1 = (max(math.floor(value + 0.5), 0) for value in box)
    except (TypeError, ValueError, OverflowError) as error:
        raise FovealError(f"A box is four finite numbers, x0, y0, x1, y1 in pixels; got {box!r}.") from error
    part = pixels[y0:y1, x0:x1]
    return part if part.size else None
