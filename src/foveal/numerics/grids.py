"""Maps `(..., rows, columns)` that cover a picture, and boxes on them: xyxy, in fractions of the picture."""

from functools import lru_cache

import numpy as np

Shape = tuple[int, ...]  # rows, columns

_SLIVER = 1e-4  # of a cell. Rounding must not put a box that ends on a border into the next cell.


def overlaps(low: np.ndarray, high: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """The share of each interval that lies in each of the others. A point counts as a short interval."""
    low = np.clip(low.astype(np.float64), 0, 1 - 1e-6)[:, None]
    high = np.clip(high[:, None], low + 1e-6, 1)
    return np.maximum(np.minimum(high, stops) - np.maximum(low, starts), 0) / (high - low)


def _in_cells(low: np.ndarray, high: np.ndarray, n: int) -> np.ndarray:
    edges = np.arange(n + 1) / n
    shares = overlaps(low, high, edges[:-1], edges[1:])
    return np.where(shares > _SLIVER * shares.max(axis=1, keepdims=True), shares, 0).astype(np.float32)


def _spans(boxes: np.ndarray, shape: Shape) -> tuple[np.ndarray, np.ndarray]:
    """The share of each box in each row, and in each column."""
    return _in_cells(boxes[:, 1], boxes[:, 3], shape[0]), _in_cells(boxes[:, 0], boxes[:, 2], shape[1])


def coverage(boxes: np.ndarray, shape: Shape) -> np.ndarray:
    """The number of boxes in each cell, where a box is shared out by area."""
    down, across = _spans(boxes, shape)
    return down.T @ across


def mean_under(maps: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """`(..., boxes)`: each map's mean in each box."""
    down, across = _spans(boxes, maps.shape[-2:])
    return np.vecdot(down @ maps, across)


@lru_cache(256)
def _averaging(old: int, new: int) -> np.ndarray:
    edges = np.arange(new + 1) / new
    return _in_cells(edges[:-1], edges[1:], old)


def regridded(maps: np.ndarray, shape: Shape) -> np.ndarray:
    """The means over the cells of another grid."""
    rows, columns = maps.shape[-2:]
    if (rows, columns) == shape:
        return maps
    return _averaging(rows, shape[0]) @ maps @ _averaging(columns, shape[1]).T


def peaks_on(maps: np.ndarray, shape: Shape) -> np.ndarray:
    """The highest value in each cell of another grid."""
    for axis, new in zip((-2, -1), shape, strict=True):
        old = maps.shape[axis]
        last = (np.arange(1, new + 1) * old - 1) // new
        maps = np.maximum(np.maximum.reduceat(maps, np.arange(new) * old // new, axis), maps.take(last, axis))
    return maps


def blur(maps: np.ndarray) -> np.ndarray:
    """The mean of each cell and those of its neighbours that exist."""
    for _ in range(2):
        sums = maps.copy()
        sums[..., 1:] += maps[..., :-1]
        sums[..., :-1] += maps[..., 1:]
        maps = (sums / _neighbourhoods(maps.shape[-1])).swapaxes(-1, -2)
    return maps


@lru_cache(256)
def _neighbourhoods(n: int) -> np.ndarray:
    return (3 - (np.arange(n) == 0) - (np.arange(n) == n - 1)).astype(np.float32)


def middles(shape: Shape) -> tuple[np.ndarray, np.ndarray]:
    """The y of each row and the x of each column."""
    down, across = ((np.arange(n, dtype=np.float32) + 0.5) / n for n in shape)
    return down, across
