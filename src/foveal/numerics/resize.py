"""Scaling and cropping of pixel arrays, by averaging over areas."""

from collections.abc import Iterable

import numpy as np

from foveal.errors import FovealError
from foveal.numerics.jit import inlined, kernel
from foveal.numerics.lanes import WIDTH, load, splat, store
from foveal.numerics.levels import as_levels

Box = tuple[float, float, float, float]


@inlined
def _footprints(start: float, stop: float, n_in: int, n_out: int) -> tuple[np.ndarray, np.ndarray]:
    """For each output pixel, the first input pixel that it covers and the weights of the run from there."""
    step = (stop - start) / n_out
    extent = min(max(step, 1.0), n_in)  # At least a pixel wide, which makes enlarging linear interpolation.
    aligned = step == int(step) and start == int(start)
    taps = min(int(extent) if aligned else int(extent) + 2, n_in)
    first = np.empty(n_out, np.int64)
    weights = np.empty((n_out, taps), np.float32)
    for i in range(n_out):
        low = min(max(start + (i + 0.5) * step - extent / 2, 0.0), n_in - extent)
        first[i] = min(int(low), n_in - taps)
        for t in range(taps):
            edge = first[i] + t
            weights[i, t] = max(min(edge + 1.0, low + extent) - max(edge + 0.0, low), 0.0) / extent
    return first, weights


@kernel
def _resize(
    source: np.ndarray,
    x0: float,
    y0: float,
    x1: float,
    y1: float,
    height: int,
    width: int,
    rounding: float,
    out: np.ndarray,
) -> None:
    rows, columns, channels = source.shape
    top, down = _footprints(y0, y1, rows, height)
    left, across = _footprints(x0, x1, columns, width)
    begin, end = left[0] * channels, (left[-1] + across.shape[1]) * channels
    stride = columns * channels
    flat = source.reshape(-1)
    line = np.zeros(stride + WIDTH, np.float32)
    for y in range(height):
        x = begin
        while x + WIDTH <= end:
            total = splat(0)
            for t in range(down.shape[1]):
                total += down[y, t] * load(source, (top[y] + t) * stride + x)
            store(line, x, total)
            x += WIDTH
        for rest in range(x, end):
            line[rest] = 0
            for t in range(down.shape[1]):
                line[rest] += down[y, t] * flat[(top[y] + t) * stride + rest]
        for x in range(width):
            # Only the first lanes hold this pixel's channels; the next pixel overwrites the others.
            total = splat(rounding)
            for t in range(across.shape[1]):
                total += across[x, t] * load(line, (left[x] + t) * channels)
            store(out, (y * width + x) * channels, total)


def resize(pixels: np.ndarray, width: int, height: int, box: Box | None = None) -> np.ndarray:
    """Scale uint8 or float32 pixels, or the part in the xyxy `box`. Past the image, its edge repeats."""
    rows, columns, *channels = pixels.shape
    x0, y0, x1, y1 = box or (0, 0, columns, rows)
    if x1 == columns == width and y1 == rows == height and x0 == y0 == 0:
        return pixels
    if channels and pixels.strides[2] < 0:  # A view that turns BGR round: spare it a slow copy.
        return resize(pixels[..., ::-1], width, height, box)[..., ::-1]
    source = np.ascontiguousarray(pixels).reshape(rows, columns, -1)
    source.setflags(write=False)  # One compiled version then serves read-only arrays too.
    out = np.empty(height * width * source.shape[2] + WIDTH, source.dtype)
    rounding = 0.5 if source.itemsize == 1 else 0.0
    _resize(source, float(x0), float(y0), float(x1), float(y1), height, width, rounding, out)
    return out[:-WIDTH].reshape(height, width, *channels)


def squares(images: Iterable[np.ndarray], size: int) -> np.ndarray:
    """Images of any shapes as one `(n, size, size, channels)` array: one channel if all are grey, or RGB."""
    scaled = [resize(as_levels(np.asarray(image)), size, size).reshape(size, size, -1) for image in images]
    if not scaled:
        raise FovealError("There are no images to describe. Pass a list or a stack of pixel arrays.")
    channels = max(image.shape[2] for image in scaled)
    stack = np.empty((len(scaled), size, size, channels), np.result_type(*{image.dtype for image in scaled}))
    for slot, image in zip(stack, scaled, strict=True):
        slot[...] = image
    return stack
