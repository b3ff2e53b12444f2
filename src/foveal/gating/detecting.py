"""Running a detector on some tiles of a frame, and giving its answers in the frame's own coordinates."""

import warnings
from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from foveal.errors import FovealError
from foveal.gating.seams import Pieces
from foveal.gating.tiles import Pair, Tiling, tiles_of
from foveal.numerics.threads import chunks

Detector = Callable[[Any], Any]


def require_detections(detections: Any) -> None:
    if not hasattr(detections, "xyxy"):
        raise FovealError(
            f"Detections must be supervision's Detections, not {type(detections).__name__}. Convert them, "
            "as Detections.from_ultralytics does."
        )


def names_of(detections: Any) -> list[str] | None:
    """Each detection's class: the detector's own name for it, or else its number."""
    found = detections.data.get("class_name", detections.class_id)
    return None if found is None else [str(name) for name in found]


def of_classes(detections: Any, classes: list[str]) -> np.ndarray:
    """Whether each detection is of one of these, by name or by number. One with neither is."""
    labels = detections.data.get("class_name"), detections.class_id
    matches = [np.isin(np.asarray(own).astype(str), classes) for own in labels if own is not None]
    return np.array(np.any(matches, axis=0) if matches else np.ones(len(detections), bool))


class Search(NamedTuple):
    """One frame's detections, with the tiles that ran.

    `seen_in` has the tiles that saw a piece of each, and `led_to` those that each tile that ran called for.
    """

    detections: Any
    ran: np.ndarray  # (tiles,)
    seen_in: np.ndarray  # (detections, tiles)
    led_to: dict[int, list[int]]
    whole: np.ndarray  # (detections,): whether no tile's edge ends the box


@dataclass(frozen=True)
class Searcher:
    """With `batch`, the detector takes a list of at most so many images, and returns a list."""

    detector: Detector
    tiling: Tiling | None
    batch: int | None = None
    iou_threshold: float = 0.5

    def __call__(
        self, image: Any, size: Pair, chosen: list[int] | None = None, sizes: np.ndarray | None = None
    ) -> Search:
        """Run the chosen tiles, or all, and then those that hold the rest of an object that they cut."""
        import supervision as sv

        regions = tiles_of(size, self.tiling).regions(size)
        results: dict[int, Any] = {}
        sizes = np.array([size, size]) if sizes is None else sizes
        wanted, ran = set(range(len(regions)) if chosen is None else chosen), np.zeros(len(regions), bool)
        while wanted := wanted - set(results):
            parts = (image if len(regions) == 1 else _crop(image, regions[tile]) for tile in sorted(wanted))
            results |= dict(zip(sorted(wanted), self._detect(parts), strict=True))
            pieces = _pieces(results, regions)
            objects = pieces.objects(self.iou_threshold)
            wanted = pieces.beyond(objects, sizes)
        ran[list(results)] = True
        if not results:
            nothing = replace(sv.Detections.empty(), data={"class_name": np.empty(0, str)})
            return Search(nothing, ran, np.zeros((0, len(regions)), bool), {}, np.ones(0, bool))
        if len(regions) == 1:
            every = np.ones((len(results[0]), 1), bool)
            return Search(results[0], ran, every, {}, every[:, 0])
        objects.sort(key=lambda own: len(own) > 1)
        detections = _joined(self._in_frame(image, results, len(regions)), pieces, objects)
        seen_in = np.zeros((len(objects), len(regions)), bool)
        for row, own in zip(seen_in, objects, strict=True):
            row[pieces.tiles[own]] = True
        led_to = {
            tile: list(pieces.beyond(np.argwhere(pieces.tiles == tile).tolist(), sizes)) for tile in results
        }
        return Search(detections, ran, seen_in, led_to, np.array(list(map(pieces.whole, objects)), bool))

    def _detect(self, images: Iterable[Any]) -> list[Any]:
        found: list[Any] = []
        for part in chunks(images, self.batch or 1):
            answers = self.detector(part) if self.batch else [self.detector(part[0])]
            if not isinstance(answers, list | tuple) or len(answers) != len(part):
                raise FovealError(
                    f"With batch=, the detector must return a list: here, of {len(part)} Detections."
                )
            for answer in answers:
                require_detections(answer)
            # Copied, as a detector may fill the same object again for the next tile.
            found += (
                [one[np.arange(len(one))] if len(one) else copy(one) for one in answers]
                if self.tiling
                else answers
            )
        return found

    def _in_frame(self, image: Any, results: dict[int, Any], n_tiles: int) -> Any:
        """supervision's slicer gets the answers again, and moves masks, keypoints and the rest.

        With one worker, it asks for the tiles in their order.
        """
        import supervision as sv

        assert self.tiling is not None
        answers = (results.get(tile, sv.Detections.empty()) for tile in range(n_tiles))
        slicer = sv.InferenceSlicer(
            lambda _: next(answers),
            slice_wh=self.tiling[0],
            overlap_wh=self.tiling[1],
            overlap_filter=sv.OverlapFilter.NONE,
        )
        with warnings.catch_warnings(action="ignore"):  # The user called no slicer.
            return slicer(np.asarray(image))


def _crop(image: Any, region: np.ndarray) -> Any:
    left, top, right, bottom = region.tolist()
    if isinstance(image, Image.Image):
        return image.crop((left, top, right, bottom))
    if not hasattr(image, "shape"):
        raise FovealError(
            f"Tiles are cut from an array or a Pillow image, not {type(image).__name__}. Read it first."
        )
    return image[top:bottom, left:right]


def _pieces(results: dict[int, Any], regions: np.ndarray) -> Pieces:
    found = sorted(results.items())
    tiles = np.repeat([tile for tile, _ in found], [len(one) for _, one in found])
    kinds = np.array([name for _, one in found for name in names_of(one) or [""] * len(one)], str)
    boxes = np.concatenate([one.xyxy for _, one in found]) + np.tile(regions[tiles, :2], 2)
    return Pieces(boxes.astype(float), tiles, kinds, regions)


def _joined(detections: Any, pieces: Pieces, objects: list[list[int]]) -> Any:
    """Those of one piece come first."""
    import supervision as sv

    if len(objects) == len(detections):
        return detections
    single = detections[np.array([own[0] for own in objects if len(own) == 1], int)]
    return sv.Detections.merge(
        [single, *(_one(detections[np.array(own)], pieces.extent(own)) for own in objects if len(own) > 1)]
    )


def _one(parts: Any, box: np.ndarray) -> Any:
    """The first piece, with the box, the mask and the highest confidence of them all."""
    import supervision as sv

    one = parts[np.array([0])]
    one.xyxy = box[None].astype(parts.xyxy.dtype)
    if parts.confidence is not None:
        one.confidence = parts.confidence.max(keepdims=True)
    if parts.mask is not None:
        one.mask = np.asarray(parts.mask).any(axis=0, keepdims=True)
        if isinstance(parts.mask, sv.CompactMask):
            one.mask = sv.CompactMask.from_dense(one.mask, sv.mask_to_xyxy(one.mask), one.mask.shape[1:])
    if "xyxyxyxy" in parts.data and (one.xyxy != parts.xyxy[0]).any():
        corners = np.asarray(parts["xyxyxyxy"])
        one.data["xyxyxyxy"] = _around(corners.reshape(-1, 2), corners[0, 1] - corners[0, 0])[None].astype(
            corners.dtype
        )
    return one


def _around(points: np.ndarray, side: np.ndarray) -> np.ndarray:
    """The corners of the smallest rectangle around the points that has a side in this direction."""
    angle = np.arctan2(side[1], side[0])
    axes = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    (left, top), (right, bottom) = (points @ axes.T).min(axis=0), (points @ axes.T).max(axis=0)
    return np.array([[left, top], [right, top], [right, bottom], [left, bottom]]) @ axes
