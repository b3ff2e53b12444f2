"""The geometry of tiles. Boxes are xyxy."""

from functools import lru_cache
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from foveal.errors import FovealError
from foveal.numerics.estimator import require_count
from foveal.numerics.grids import overlaps

Pair = tuple[int, int]
Tiling = tuple[Pair, Pair]  # the tile and the overlap

ENOUGH = 0.8  # A tile holds an object if it has this share of what the best tile has of it.


def _pair(value: Any) -> tuple[Any, Any]:
    return tuple(value) if np.shape(value) == (2,) else (value, value)


def tiling_of(tile: Any, overlap: Any) -> Tiling | None:
    """The checked settings, or None for whole frames."""
    if tile is None and np.any(overlap):
        raise FovealError("overlap applies to tiles. Give tile= as well, or leave overlap out.")
    return None if tile is None else tile_settings(tile, overlap)


def tile_settings(tile: Any, overlap: Any) -> Tiling:
    """Both as (width, height) in pixels. An overlap below 1 is a share of the tile."""
    sides, shared = _pair(tile), []
    for side, given in zip(sides, _pair(overlap), strict=True):
        require_count("tile", side)
        if not isinstance(given, Real) or not 0 <= float(given) < side:
            raise FovealError(
                f"overlap must be pixels, from 0 to less than the tile ({side}), "
                f"or a share below 1; got {given!r}."
            )
        shared.append(int(float(given) * side if float(given) < 1 else float(given)))
    return sides, (shared[0], shared[1])


class Tiles(NamedTuple):
    """The tiles of supervision's slicer. With an overlap, the last of each row is moved in to stay whole.

    They are numbered row by row. `across` and `down` hold each column's and row's ends, in fractions.
    """

    across: np.ndarray
    down: np.ndarray

    @classmethod
    def lay(cls, size: Any, tile: Any, overlap: Any) -> "Tiles":
        def ends(length: float, side: float, shared: float) -> np.ndarray:
            starts = np.arange(0, length - side - 1e-6, side - shared)
            starts = np.append(starts, max(length - side, 0) if shared else len(starts) * side)
            return np.column_stack([starts, np.minimum(starts + side, length)]) / length

        return cls(*map(ends, size, tile, overlap))

    @property
    def n_tiles(self) -> int:
        return len(self.across) * len(self.down)

    def regions(self, size: Pair) -> np.ndarray:
        """`(tiles, 4)`, in whole pixels."""
        across, down = np.tile(self.across, (len(self.down), 1)), self.down.repeat(len(self.across), 0)
        return np.rint(np.stack([across, down], axis=-1) * size).astype(int).reshape(-1, 4)

    def scores(self, heat: np.ndarray) -> np.ndarray:
        """`(..., tiles)`: the best cell of a map among those that each tile holds most centrally."""
        for axis, ends in ((-2, self.down), (-1, self.across)):
            n = heat.shape[axis]
            borders = np.rint(np.concatenate([[0], (ends[1:, 0] + ends[:-1, 1]) / 2, [1]]) * n).astype(int)
            # A tile that is too small to have a cell of its own shares one.
            first = np.minimum(borders[:-1], n - 1)
            heat = np.maximum(
                np.maximum.reduceat(heat, first, axis), heat.take(np.maximum(borders[1:] - 1, first), axis)
            )
        return heat.reshape(*heat.shape[:-2], -1)

    def shares(self, boxes: np.ndarray) -> np.ndarray:
        """`(boxes, tiles)`: how much of each box, in fractions, a tile has, over what the best tile has."""
        across, down = (overlaps(boxes[:, k], boxes[:, k + 2], *ends.T) for k, ends in enumerate(self))
        shares = (down[:, :, None] * across[:, None, :]).reshape(len(boxes), self.n_tiles)
        return shares / shares.max(axis=1, keepdims=True)

    def holding(self, boxes: np.ndarray) -> np.ndarray:
        """Whether a detector that runs on the tile sees enough of the box."""
        return self.shares(boxes) >= ENOUGH

    def needed(self, boxes: np.ndarray) -> np.ndarray:
        """`(tiles,)`: whether each is the best for some box. It leads to any others that the box needs."""
        return np.bincount(self.shares(boxes).argmax(axis=1), minlength=self.n_tiles) > 0

    def best(self, scores: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        """For each box, the top score among the tiles that hold it. `scores` may have a row for each."""
        return np.where(self.holding(boxes), scores, -np.inf).max(axis=1)

    def fewest(self, boxes: np.ndarray) -> int:
        """How many tiles a perfect gate would run, chosen greedily."""
        left, count = self.holding(boxes), 0
        while len(left):
            left, count = left[~left[:, left.sum(axis=0).argmax()]], count + 1
        return count


@lru_cache(256)
def tiles_of(size: Pair, tiling: Tiling | None) -> Tiles:
    """Without a tiling, the frame is the one tile."""
    return Tiles.lay(size, *(tiling or (size, (0, 0))))
