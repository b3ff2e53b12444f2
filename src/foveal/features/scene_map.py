"""A whole scene through the network: a vector for each cell of 16 px, and one for all of it."""

from itertools import pairwise, product

import numpy as np

from foveal.features.mobilenet import Maps
from foveal.features.network import Network

STRIDE = 16

_WINDOW, _MARGIN = 80, 4  # cells. A larger picture goes through in parts, which bounds the memory.
_COARSE_CHANNELS = 32
_LEVELS_PER_UNIT = 3  # All but a thousandth of the values lie within ±40.
_LOWEST = -0.375  # of a hard swish
# Levels that most pictures by day exceed: their range, their 99th percentile and their median.
_RANGE, _HIGH, _MEDIAN = 0.6, 0.8, 0.35
_MOST_GAIN, _LEAST_POWER = 8, 0.45


def scene_map(network: Network, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The vector, and `(rows, columns, channels)` bytes. The sides must be multiples of the stride."""
    # A padded convolution centres each cell on its first pixel, and this moves it to the middle.
    half = STRIDE // 2
    pixels = np.pad(exposed(pixels)[half:, half:], [(0, half), (0, half), (0, 0)][: pixels.ndim], "edge")
    shape = [side // STRIDE for side in pixels.shape[:2]]
    cells, total = None, np.zeros(1, np.float32)
    for (rows, kept_rows), (columns, kept_columns) in product(*map(_windows, shape)):
        down, across = (slice(STRIDE * part.start, STRIDE * part.stop) for part in (rows, columns))
        maps = Maps(*(part[0] for part in network.maps([pixels[down, across]])))
        found = _cells(maps, network.projection("bottleneck")[:, :_COARSE_CHANNELS])[kept_rows, kept_columns]
        cells = np.empty((*shape, found.shape[2]), np.uint8) if cells is None else cells
        cells[rows, columns][kept_rows, kept_columns] = found
        total = total + maps.stride32.mean(axis=(0, 1)) * np.float32(found.size / cells.size)
    assert cells is not None
    return np.sqrt(np.maximum(total - _LOWEST, 0)), cells


def exposed(pixels: np.ndarray) -> np.ndarray:
    """A dark or hazy picture put right, as a camera would: by gain, black level and lifted shadows."""
    shares = np.bincount(pixels[::4, ::4].ravel(), minlength=256).cumsum()
    low, median, high = np.maximum(shares.searchsorted(np.array([0.01, 0.5, 0.99]) * shares[-1]), 1) / 255
    gain = np.clip(_RANGE / max(high - low, 1e-3), 1, _MOST_GAIN)
    offset = min(max(high, _HIGH) - gain * high, 0)  # What the gain would push past white is haze.
    levels = np.clip(gain * np.linspace(0, 1, 256) + offset, 0, 1)
    power = np.clip(np.log(_MEDIAN) / np.log(np.clip(gain * median + offset, 1e-3, _MEDIAN)), _LEAST_POWER, 1)
    return pixels if gain == power == 1 else np.rint(255 * levels**power).astype(np.uint8).take(pixels)


def _windows(n: int) -> list[tuple[slice, slice]]:
    """Runs of cells with a margin around each, and the part of each run that counts."""
    count = -(-n // _WINDOW)
    edges = pairwise([2 * (n * k // count // 2) for k in range(count)] + [n])
    return [
        (slice(first, min(stop + _MARGIN, n)), slice(start - first, stop - first))
        for start, stop in edges
        for first in [max(start - _MARGIN, 0)]
    ]


def _cells(maps: Maps, projection: np.ndarray) -> np.ndarray:
    """The map at stride 16, the mean and the deviation of the finer patches, and the coarser patch."""
    rows, columns, _ = maps.stride16.shape
    mean, square = _pooled(maps.stride8), _pooled(maps.stride8**2)
    coarse = (maps.bottleneck @ projection).repeat(2, 0).repeat(2, 1)[:rows, :columns]
    values = np.dstack([maps.stride16, mean, np.sqrt(np.maximum(square - mean**2, 0)), coarse])
    return (_LEVELS_PER_UNIT * values + 128.5).clip(0, 255).astype(np.uint8)


def _pooled(patches: np.ndarray) -> np.ndarray:
    """The mean of the 3×3 patches around every second one."""
    for _ in range(2):
        sums = patches[::2] + patches[1::2]
        sums[0] += patches[0]
        sums[1:] += patches[1:-1:2]
        patches = sums.swapaxes(0, 1)
    return patches / 9
