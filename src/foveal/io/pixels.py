"""Any pixel array or Pillow image to 8-bit grey or RGB."""

import numpy as np
from PIL import Image

from foveal.errors import FovealError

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
    channels = array.shape[2] if array.ndim == 3 else 1
    if array.size == 0:
        raise FovealError(f"The image is empty: its shape is {array.shape}. Check how it was cropped.")
    if array.ndim not in (2, 3) or channels not in (1, 3, 4):
        channels_first = array.ndim == 3 and array.shape[0] in (1, 3, 4)
        remedy = " Move the channels last with np.moveaxis(image, 0, -1)." if channels_first else ""
        raise FovealError(
            f"An image has shape (height, width) or (height, width, 1, 3 or 4), not {array.shape}.{remedy}"
        )
    if array.dtype != np.uint8:
        array = _to_bytes(array)
    if channels == 1:
        return array if array.ndim == 2 else array[..., 0]
    if channels == 4:
        array = np.asarray(_on_black(Image.fromarray(array)))
    return array[..., ::-1] if channel_order == "bgr" else array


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
    return _to_bytes(values)


def _to_bytes(array: np.ndarray) -> np.ndarray:
    kind = array.dtype.kind
    if kind == "b":
        return array.astype(np.uint8) * np.uint8(255)
    if kind == "u" and array.itemsize == 2:
        return ((array.astype(np.uint32) + 128) // 257).astype(np.uint8)
    if kind not in "iuf":
        raise FovealError(f"Pixels must be numbers, not {array.dtype}.")
    low, high = float(array.min()), float(array.max())
    if not np.isfinite(low) or not np.isfinite(high):
        raise FovealError("The image contains NaN or infinity. Replace those pixels, as np.nan_to_num does.")
    white = 1 if kind == "f" and high < 2 else 255
    # Cubic resizing overshoots a little at sharp edges; a standardised image goes much further below zero.
    overshoot = min(max(high, 1), white) / 4 if kind == "f" else 0
    if low < -overshoot or high > white + overshoot:
        raise FovealError(
            f"The pixels ({array.dtype}) run from {low:g} to {high:g}. Scale them to 0-255, "
            "or to 0-1 as floats, or to 0-65535 as uint16."
        )
    return np.rint(array * np.float32(255 / white)).clip(0, 255).astype(np.uint8)
