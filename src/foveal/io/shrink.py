"""Shrinking an 8-bit 4:2:0 frame. FFmpeg's area scaler takes half as long as the decode itself."""

from typing import Any

import numpy as np
from av import VideoFrame

from foveal.numerics.jit import kernel

_MAX_FACTOR = 64  # keeps a column's sum within 16 bits


def shrink(frame: VideoFrame, factor: int) -> VideoFrame:
    """Average blocks of `factor` pixels a side. A few blocks are larger, so that no edge is cut off."""
    step = 2 * min(factor, _MAX_FACTOR)
    small = VideoFrame(frame.width // step * 2, frame.height // step * 2, frame.format.name)
    small.colorspace, small.color_range = frame.colorspace, frame.color_range
    for source, target in zip(frame.planes, small.planes, strict=True):
        pixels, means = _rows(source), _rows(target)
        pixels.flags.writeable = False  # true of some frames only, and each kind would be compiled anew
        _block_means(pixels, source.width, means, target.width)
    return small


def _rows(plane: Any) -> np.ndarray:
    return np.frombuffer(plane, np.uint8).reshape(plane.height, plane.line_size)


@kernel
def _block_means(pixels: np.ndarray, width: int, means: np.ndarray, columns: int) -> None:
    height, rows = len(pixels), len(means)
    edges = np.empty(columns + 1, np.uint32)
    shares = np.empty(columns, np.float32)
    for x in range(columns + 1):
        edges[x] = x * width // columns
    for x in range(columns):
        shares[x] = 1 / (edges[x + 1] - edges[x])
    sums = np.empty(width, np.uint16)
    running = np.zeros(width + 1, np.uint32)
    for y in range(rows):
        top, bottom = y * height // rows, (y + 1) * height // rows
        sums[:] = 0
        for row in range(top, bottom):
            for x in range(width):
                sums[x] += pixels[row, x]
        total = 0
        for x in range(width):
            total += sums[x]
            running[x + 1] = total
        share = np.float32(1 / (bottom - top))
        for x in range(columns):
            block = np.float32(np.int32(running[edges[x + 1]] - running[edges[x]]))
            means[y, x] = np.int32(block * shares[x] * share + np.float32(0.5))
