"""Any pixel array or Pillow image to 8-bit grey or RGB."""

import numpy as np
from PIL import Image

from foveal.errors import FovealError
from foveal.numerics.levels import as_levels, to_bytes

# What makes a stored image upright, by EXIF orientation.
_TRANSPOSES = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def turn(image: Image.Image, orientation: int) -> Image.Image:
    """Make a stored image upright."""
    return image.transpose(_TRANSPOSES[orientation]) if orientation in _TRANSPOSES else image


def turn_size(size: tuple[int, int], orientation: int) -> tuple[int, int]:
    return (size[1], size[0]) if orientation >= 5 else size


def has_proportions(size: tuple[float, float], other: tuple[float, float]) -> bool:
    """Whether one size is the other scaled, give or take a pixel of the smaller."""
    return abs(size[0] * other[1] - size[1] * other[0]) <= max(*size, *other)


def plain_array(array: np.ndarray, channel_order: str = "rgb") -> np.ndarray:
    """(H, W) or (H, W, 3) RGB bytes; a view of `array` wherever that will do."""
    if channel_order not in ("rgb", "bgr"):
        raise FovealError(f"channel_order must be 'rgb' or 'bgr', not {channel_order!r}.")
    array = to_bytes(as_levels(array))
    return array[..., ::-1] if channel_order == "bgr" and array.ndim == 3 else array


def plain_image(image: Image.Image) -> Image.Image:
    """The image in mode L or RGB, with deep pixels scaled and transparent ones black."""
    if image.mode in ("L", "RGB") and "transparency" not in image.info:
        return image
    if image.mode.startswith("I") or image.mode == "F":
        return Image.fromarray(_deep_grey_to_bytes(image))
    grey = image.mode in ("1", "L", "LA", "La")
    if image.has_transparency_data:
        return _on_black(image.convert("LA" if grey else "RGBA"))
    return image.convert("L" if grey else "RGB")


def _on_black(image: Image.Image) -> Image.Image:
    flat = Image.new(image.mode.removesuffix("A"), image.size)
    flat.paste(image, mask=image.getchannel("A"))
    return flat


def _deep_grey_to_bytes(image: Image.Image) -> np.ndarray:
    values = np.asarray(image)
    if "transparency" in image.info:
        values = np.where(values == image.info["transparency"], 0, values)
    # Pillow holds a 16-bit PGM in 32-bit integers.
    if image.mode == "I" and values.min() >= 0 and (image.format == "PPM" or 255 < values.max() < 2**16):
        values = values.astype(np.uint16)
    return to_bytes(as_levels(values))
