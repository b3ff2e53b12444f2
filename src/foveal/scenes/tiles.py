"""The geometry of tiles, boxes and cells. Boxes are xyxy."""

from numbers import Real
from typing import Any

import numpy as np

from foveal.context.arrays import GRID
from foveal.errors import FovealError
from foveal.numerics.estimator import require_count

Pair = tuple[int, int]
_EDGES = np.linspace(0, 1, GRID + 1)
_BLOCK = 1 << 20


def _pair(value: Any) -> tuple[Any, Any]:
    return tuple(value) if np.shape(value) == (2,) else (value, value)


def tiling_of(tile: Any, overlap: Any) -> tuple[Pair, Pair] | None:
    """The checked settings, or None for whole frames."""
    if tile is None and np.any(overlap):
        raise FovealError("overlap applies to tiles. Give tile= as well, or leave overlap out.")
    return None if tile is None else tile_settings(tile, overlap)


def tile_settings(tile: Any, overlap: Any) -> tuple[Pair, Pair]:
    """Both as (width, height) in pixels. An overlap below 1 is a share of the tile."""
    sides, overlaps = _pair(tile), []
    for side, given in zip(sides, _pair(overlap), strict=True):
        require_count("tile", side)
        if not isinstance(given, Real) or not 0 <= float(given) < side:
            raise FovealError(
                f"overlap must be pixels, from 0 to less than the tile ({side}), "
                f"or a share below 1; got {given!r}."
            )
        overlaps.append(int(float(given) * side if float(given) < 1 else float(given)))
    return sides, (overlaps[0], overlaps[1])


def lay_tiles(size: Pair, tile: Pair, overlap: Pair) -> np.ndarray:
    """The tiles of supervision's slicer, row by row. With an overlap, the last is moved in to stay whole."""
    starts = [
        np.append(np.arange(0, length - side, side - shared), max(length - side, 0))
        if shared
        else np.arange(0, length, side)
        for length, side, shared in zip(size, tile, overlap, strict=True)
    ]
    corners = np.stack(np.meshgrid(*starts), axis=-1).reshape(-1, 2)
    return np.hstack([corners, np.minimum(corners + tile, size)])


def _overlaps(low: np.ndarray, high: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """The share of each interval that lies in each of the others. A point counts as a short interval."""
    low = np.clip(low, 0, 1 - 1e-6)[:, None]
    high = np.clip(high[:, None], low + 1e-6, 1)
    return np.maximum(np.minimum(high, stops) - np.maximum(low, starts), 0) / (high - low)


def cell_weights(boxes: np.ndarray) -> np.ndarray:
    """`(boxes, cells)`: the share of each box, in fractions of the image, that lies in each cell."""
    across, down = (_overlaps(boxes[:, k], boxes[:, k + 2], _EDGES[:-1], _EDGES[1:]) for k in (0, 1))
    return (down[:, :, None] * across[:, None, :]).reshape(len(boxes), GRID * GRID).astype(np.float32)


def tile_weights(tiles: np.ndarray) -> np.ndarray:
    """`(cells, tiles)`: what turns a heatmap into the expected number of occupied cells in each tile."""
    areas = (tiles[:, 2:] - tiles[:, :2]).prod(axis=1) * GRID * GRID
    return cell_weights(tiles).T * areas.astype(np.float32)


def best_tile_scores(
    boxes: np.ndarray, owners: np.ndarray, tiles: np.ndarray, scores: np.ndarray
) -> np.ndarray:
    """For each box, the top score among the tiles that hold as much of it as any does.

    `scores` is `(images, tiles)`, and `owners` names each box's image.
    """
    best, step = np.empty(len(boxes), scores.dtype), _BLOCK // len(tiles) + 1
    for start in range(0, len(boxes), step):
        part = slice(start, start + step)
        across, down = (
            _overlaps(boxes[part, k], boxes[part, k + 2], tiles[:, k], tiles[:, k + 2]) for k in (0, 1)
        )
        shares = across * down
        fullest = shares >= shares.max(axis=1, keepdims=True) - 1e-4
        best[part] = np.where(fullest, scores[owners[part]], -np.inf).max(axis=1)
    return best
