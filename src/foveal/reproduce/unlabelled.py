"""The protocol `no-labels`: a gate sees footage once, from nothing. The detector answers from the labels."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import supervision as sv

from foveal.gating.tiles import Tiles, tile_settings, tiles_of
from foveal.io.annotations import read_scenes
from foveal.io.images import read_image
from foveal.io.videos import read_frames
from foveal.numerics.threads import thread_map
from foveal.reproduce.tables import Table, spread
from foveal.scenes.gated import gated

TILES = {"aircraft": 256, "smoke": 160, "room": 256}
OVERLAP = 0.2
DRAWS = 14
HALFWAY: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "dark": lambda pixels: pixels // 4,
    "grey": lambda pixels: pixels.mean(axis=2, keepdims=True).astype(np.uint8).repeat(3, axis=2),
}

Footage = list[tuple[np.ndarray, np.ndarray]]  # each frame, and its boxes


class Outcome(NamedTuple):
    saved: float
    found: float
    covered: bool = False  # whether the reported interval held the true recall
    boxes: float = 1.0  # returned, for each object found
    whole: float = 1.0  # the share of the objects that have a box at an IoU of 0.5


def read_footage(folder: Path) -> Footage:
    if not (folder / "room.mp4").is_file():
        return [(read_image(scene.image).pixels, scene.boxes) for scene in read_scenes(folder)]
    labels, frames = (
        np.loadtxt(folder / "people.csv", delimiter=",", skiprows=1),
        read_frames(folder / "room.mp4"),
    )
    return [
        (one.picture.pixels, labels[labels[:, 0] == one.index, 1:]) for one in frames if one.index % 4 == 0
    ]


class Oracle:
    """Answers for a slice of `frame` with the pieces of `boxes` that lie in it."""

    frame: np.ndarray
    boxes: np.ndarray

    def __call__(self, tile: np.ndarray) -> sv.Detections:
        top, offset = divmod(tile.ctypes.data - self.frame.ctypes.data, self.frame.strides[0])
        left = offset // self.frame.strides[1]
        pieces = (self.boxes - (left, top, left, top)).clip(0, tile.shape[1::-1] * 2).astype(float)
        return sv.Detections(pieces[(pieces[:, 2:] > pieces[:, :2]).all(axis=1)])


def run(footage: Footage, tile: int, seed: int = 0, change: str | None = None, **settings: Any) -> Outcome:
    oracle, n_found, n_boxes, whole = Oracle(), 0, 0, []
    detect = gated(oracle, tile=tile, overlap=OVERLAP, random_state=seed, **settings)
    for number, (frame, boxes) in enumerate(footage):
        oracle.frame, oracle.boxes = (
            HALFWAY[change](frame) if change and 2 * number >= len(footage) else frame,
            boxes,
        )
        n_boxes += len(returned := detect(oracle.frame))
        whole += (sv.box_iou_batch(boxes, returned.xyxy).max(axis=1, initial=0) >= 0.5).tolist()
        tiles, size = _tiles(frame, tile), frame.shape[1::-1]
        ran = (tiles.regions(size)[:, None] == detect.regions).all(axis=2).any(axis=1)
        n_found += int((tiles.holding(boxes / (size * 2)) @ ran).sum())
    report, recall = detect.report(), n_found / sum(len(boxes) for _, boxes in footage)
    low, high = report.interval or (0, 0)
    return Outcome(
        report.saved_share, recall, low <= recall <= high, n_boxes / n_found, float(np.mean(whole))
    )


def _tiles(frame: np.ndarray, tile: int) -> Tiles:
    return tiles_of(frame.shape[1::-1], tile_settings(tile, OVERLAP))


def _in_hindsight(footage: Footage, tile: int, maps: Iterator[np.ndarray]) -> Outcome:
    """A gate on these maps, at the threshold that turns out to keep 95%."""
    tiles, size = _tiles(footage[0][0], tile), footage[0][0].shape[1::-1]
    scores = np.array([tiles.scores(one) for one in maps])
    best = np.concatenate(
        [tiles.best(own, boxes / (size * 2)) for own, (_, boxes) in zip(scores, footage, strict=True)]
    )
    least = np.quantile(best, 0.05, method="lower")
    return Outcome((scores < least).mean(), (best >= least).mean())


def motion_gate(footage: Footage, tile: int) -> Outcome | None:
    """MOG2's share of moving pixels in cells of 16 px, without shadows. None without OpenCV."""
    try:
        import cv2
    except ImportError:
        return None
    subtractor = cv2.createBackgroundSubtractorMOG2()
    moving = ((subtractor.apply(frame) == 255).astype(np.float32) for frame, _ in footage)
    return _in_hindsight(
        footage,
        tile,
        (cv2.resize(one, None, fx=1 / 16, fy=1 / 16, interpolation=cv2.INTER_AREA) for one in moving),
    )


def fixed_map(footage: Footage, tile: int) -> Outcome:
    """The same tiles in every frame: the fewest, chosen greedily from all the labels, that keep 95%."""
    tiles, size = _tiles(footage[0][0], tile), footage[0][0].shape[1::-1]
    every = left = tiles.holding(np.concatenate([boxes for _, boxes in footage]) / (size * 2))
    n_run = 0
    while len(left) > 0.05 * len(every):
        left, n_run = left[~left[:, left.sum(axis=0).argmax()]], n_run + 1
    return Outcome(1 - n_run / tiles.n_tiles, 1 - len(left) / len(every))


def found(data: Path) -> list[str]:
    return [name for name in TILES if (data / name).is_dir()]


def tables(data: Path, draws: int | None = None) -> Iterator[Table]:
    """For those of the sets that `data` holds."""
    rows = []
    for name in found(data):
        footage, tile = read_footage(data / name), TILES[name]
        saved, kept, covered, boxes, whole = zip(
            *thread_map(partial(run, footage, tile), range(DRAWS)[:draws]), strict=True
        )
        others = [
            *thread_map(partial(run, footage, tile, 0), HALFWAY),
            motion_gate(footage, tile),
            fixed_map(footage, tile),
        ]
        rows.append(
            [
                name,
                spread(saved, scale=100),
                spread(kept, scale=100),
                spread(whole, scale=100),
                f"{sum(covered)} of {len(covered)}",
                f"{max(boxes):.3f}",
                *(f"{100 * one.saved:.0f} / {100 * one.found:.1f}" if one else "" for one in others),
            ]
        )
    if rows:
        columns = (
            "Set",
            "Calls saved",
            "Objects found",
            "At IoU 0.5",
            "Interval held",
            "Boxes an object",
            "Dark halfway",
            "Grey halfway",
            "MOG2",
            "Fixed map",
        )
        yield Table(
            "no-labels: 95% asked, %",
            columns,
            rows,
            "The last four give saved / found; the last two in hindsight.",
        )
