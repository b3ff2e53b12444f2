"""Pixel arrays of any type as grey or colour levels from 0 to 255."""

import numpy as np

from foveal.errors import FovealError


def as_levels(array: np.ndarray) -> np.ndarray:
    """(H, W) or (H, W, 3) levels, with transparent pixels black: uint8 if they were, or else float32."""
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
        array = np.multiply(array, 255 / _white(array), dtype=np.float32).clip(0, 255)
    if channels == 4:
        return array[..., :3] * (array[..., 3:] / np.float32(255))
    return array[..., 0] if array.ndim == 3 and channels == 1 else array


def to_bytes(levels: np.ndarray) -> np.ndarray:
    return levels if levels.dtype == np.uint8 else np.rint(levels).astype(np.uint8)


def _white(array: np.ndarray) -> int:
    kind = array.dtype.kind
    if kind == "b":
        return 1
    if kind == "u" and array.itemsize == 2:
        return 65535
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
    return white
