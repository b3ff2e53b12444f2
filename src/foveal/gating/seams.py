"""Objects that tiles cut: which pieces are one, and which tiles hold the rest. Boxes are xyxy pixels."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foveal.gating.tiles import ENOUGH

_NEAR_EDGE = 0.015  # of a tile's side. A detector seldom draws a box right up to its picture's edge.
_MOST = 0.6  # of a usual object's box is to be known
_INSIDE = 0.85


@dataclass(frozen=True)
class Pieces:
    """What a detector found in some of a frame's `regions`."""

    boxes: np.ndarray  # (pieces, 4)
    tiles: np.ndarray  # (pieces,)
    kinds: np.ndarray  # (pieces,): equal for one class
    regions: np.ndarray  # (all tiles, 4)

    @cached_property
    def cut(self) -> np.ndarray:
        """`(pieces, 4)`: the sides that lie on an edge of their tile, other than the frame's."""
        own = self.regions[self.tiles]
        near = np.abs(self.boxes - own) <= 1 + _NEAR_EDGE * np.tile(own[:, 2:] - own[:, :2], 2)
        return (near | ((self.boxes - own) * (-1, -1, 1, 1) > 0)) & (own != (0, 0, *self.regions[-1, 2:]))

    def objects(self, iou_threshold: float) -> list[list[int]]:
        """The pieces of each object, the largest first. Two are one if they agree where both tiles see."""
        members = [[piece] for piece in range(len(self.boxes))]
        for a, b in self._agreeing(iou_threshold):
            if members[a] is not members[b] and not set(self.tiles[members[a]]) & set(self.tiles[members[b]]):
                joined = members[a] + members[b]
                for piece in joined:
                    members[piece] = joined
        areas, cut = _areas(self.boxes), self.cut.sum(axis=1) > 0
        distinct = {id(own): own for own in members}.values()
        return [sorted(own, key=lambda piece: (cut[piece], -areas[piece])) for own in distinct]

    def extent(self, pieces: list[int]) -> np.ndarray:
        """An object's box: that of a tile that saw all of it, or else around its pieces."""
        own = self.boxes[pieces if self.cut[pieces[0]].any() else pieces[:1]]
        return np.concatenate([own[:, :2].min(axis=0), own[:, 2:].max(axis=0)])

    def whole(self, pieces: list[int]) -> bool:
        """Whether the object's box ends of itself on every side, and not at a tile's edge."""
        return bool(((self.boxes[pieces] == self.extent(pieces)) & ~self.cut[pieces]).any(axis=0).all())

    def beyond(self, objects: Iterable[list[int]], sizes: np.ndarray) -> set[int]:
        """The tiles across the edges that cut these objects, where much of one may lie beyond.

        `sizes` has the width and height of a usual object, and then of a large one.
        """
        wanted, (usual, large) = set(), sizes
        for pieces in objects:
            best, box = pieces[0], self.extent(pieces)
            for side in np.flatnonzero(self.cut[best]):
                (tile, step), along = self._across(best, side), side % 2
                span, length = np.ptp(self.boxes[best, along::2]), self.regions[0, along + 2]
                shared = min(length - step, span)
                # The next tile has the shared part of this piece, and whatever a large object has left.
                if span <= shared + 1 or span < ENOUGH * min(shared + large[along] - span, length):
                    wanted.add(tile)
            # If too little of the box is known, its shortest side is followed, and then it is judged again.
            ends = [
                (piece, side)
                for piece in pieces
                for side in np.flatnonzero(self.cut[piece] & (self.boxes[piece] == box))
            ]
            known = np.minimum((box[2:] - box[:2]) / np.maximum(usual, 1), 1)
            if ends and known[list({side % 2 for _, side in ends})].prod() < _MOST:
                wanted.add(self._across(*min(ends, key=lambda end: known[end[1] % 2]))[0])
        return wanted

    def _across(self, piece: int, side: int | np.integer) -> tuple[int, float]:
        """The next tile on one side of a piece's own, and how far on it starts."""
        own, along, across = self.regions[self.tiles[piece]], side % 2, 1 - side % 2
        steps = (self.regions[:, along] - own[along]) * (1 if side > 1 else -1)
        steps = np.where((self.regions[:, across] == own[across]) & (steps > 0), steps, np.inf)
        return int(steps.argmin()), float(steps.min())

    def _agreeing(self, iou_threshold: float) -> list[tuple[int, int]]:
        """Pairs of pieces from two tiles, the best matched first."""
        # A cut piece reaches a little past its tile, so that tiles that only touch have ground in common.
        reach = (1 + _NEAR_EDGE * (self.regions[0, 2:] - self.regions[0, :2]).max()) * np.array(
            [-1, -1, 1, 1]
        )
        grown, cut, pairs = self.regions + reach, self.cut, []
        boxes = np.where(cut, grown[self.tiles], self.boxes)
        used = np.unique(self.tiles)
        for tile in used:
            for other in used[(used > tile) & (_areas(_common(grown[tile], grown[used])) > 0)]:
                own, others = np.flatnonzero(self.tiles == tile), np.flatnonzero(self.tiles == other)
                left, right = _common(boxes[own], grown[other])[:, None], _common(boxes[others], grown[tile])
                shared, sizes = _areas(_common(left, right)), (_areas(left), _areas(right))
                iou = shared / np.maximum(sizes[0] + sizes[1] - shared, 1e-9)
                # A box's corner may be empty, and then the piece of the object that a tile sees is smaller.
                inside = (cut[own].any(axis=1, keepdims=True) & (shared > _INSIDE * sizes[0])) | (
                    cut[others].any(axis=1) & (shared > _INSIDE * sizes[1])
                )
                alike = (
                    ((iou >= iou_threshold) | inside)
                    & (shared > 0)
                    & (self.kinds[own, None] == self.kinds[others])
                )
                pairs += [(-iou[a, b], int(own[a]), int(others[b])) for a, b in np.argwhere(alike)]
        return [(a, b) for _, a, b in sorted(pairs)]


def _common(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.concatenate(
        [np.maximum(one[..., :2], other[..., :2]), np.minimum(one[..., 2:], other[..., 2:])], -1
    )


def _areas(boxes: np.ndarray) -> np.ndarray:
    return np.maximum(boxes[..., 2:] - boxes[..., :2], 0).prod(axis=-1)
