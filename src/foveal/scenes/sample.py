"""Annotated scenes as arrays: one pass over the images, which every class and fold then shares."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from foveal.context.arrays import GRID, N_CELLS, Targets
from foveal.context.cells import with_areas
from foveal.errors import FovealError, OnError
from foveal.features import Gist
from foveal.io.images import Picture
from foveal.io.media import map_images
from foveal.io.scenes import Scene
from foveal.numerics.resize import resize
from foveal.numerics.stages import stage
from foveal.numerics.workers import Progress


class Description(NamedTuple):
    features: np.ndarray  # (images, features)
    cells: np.ndarray  # (images, cells and areas, channels)
    levels: np.ndarray  # (images, channels): the mean over all cells


@stage("scene-describer")
@dataclass(frozen=True)
class Describer:
    """`features` describe the whole image, and `cells` each cell. When they are one, so is the work."""

    features: Any
    cells: Gist | None

    @classmethod
    def suited(cls, features: Any, uses_cells: bool) -> "Describer":
        if not (hasattr(features, "transform") and hasattr(features, "size")):
            raise FovealError(f"features must be a Gist, a Backbone or Pixels, not {features!r}.")
        features = features.resolved() if hasattr(features, "resolved") else features
        shared = isinstance(features, Gist) and features.cells == GRID and features.contrast is not None
        return cls(features, None if not uses_cells else features if shared else Gist())

    @property
    def size(self) -> int:
        return max(self.features.size, self.cells.size if self.cells else 0)

    def shrink(self, picture: Picture) -> Picture:
        return Picture(resize(picture.pixels, self.size, self.size), picture.size)

    def __call__(self, pictures: list[Picture]) -> Description:
        pixels = [picture.pixels for picture in pictures]
        if self.cells is None:
            nothing = np.zeros((len(pixels), 0, 0), np.uint8)
            return Description(self._transform(pixels), nothing, np.zeros((len(pixels), 0), np.float32))
        # A few at a time, so that the planes stay in the cache.
        measured = [self.cells.measure(pixels[at : at + 4], variance=True) for at in range(0, len(pixels), 4)]
        cells = with_areas(np.concatenate([part.levels() for part in measured]))
        shared = type(self.features) is Gist and vars(self.features) == vars(self.cells)
        features = (
            np.concatenate([self.cells.pool(part) for part in measured])
            if shared
            else self._transform(pixels)
        )
        return Description(features, cells, cells[:, N_CELLS : N_CELLS + GRID].mean(axis=1, dtype=np.float32))

    def _transform(self, pixels: list[np.ndarray]) -> np.ndarray:
        return np.asarray(self.features.transform(pixels), np.float32)

    def with_fingerprints(self, pictures: list[Picture]) -> tuple[np.ndarray, ...]:
        halves = [np.array_split(np.ascontiguousarray(picture.pixels), 2) for picture in pictures]
        prints = [zlib.crc32(top.data) << 32 | zlib.crc32(bottom.data) for top, bottom in halves]
        return *self(pictures), np.array(prints, np.uint64)


class Sample(NamedTuple):
    scenes: list[Scene]
    positions: np.ndarray  # among the scenes that were given
    names: list[Any]  # of each scene's group
    description: Description
    fingerprints: np.ndarray
    mirror: np.ndarray | None  # of the cells' channels

    def take(self, rows: np.ndarray) -> "Sample":
        return Sample(
            [self.scenes[row] for row in rows],
            self.positions[rows],
            [self.names[row] for row in rows],
            Description(*(part[rows] for part in self.description)),
            self.fingerprints[rows],
            self.mirror,
        )

    def label_prints(self) -> np.ndarray:
        """A checksum of the boxes of each scene that has any."""
        return np.array(
            [zlib.crc32(scene.boxes.tobytes()) for scene in self.scenes if scene.labels], np.uint32
        )

    def targets(self, classes: Sequence[str]) -> Targets:
        shape = len(self.scenes), len(classes)
        targets = Targets(
            np.zeros(shape, bool),
            np.zeros((*shape, 4), np.float32),
            np.zeros((*shape, N_CELLS // 8), np.uint8),
        )
        for row, scene in enumerate(self.scenes):
            for label, name in enumerate(classes):
                if (extent := scene.extent(name)) is not None:
                    targets.present[row, label] = True
                    targets.places[row, label] = np.concatenate(extent) / (scene.size * 2)
                    targets.bits[row, label] = np.packbits(scene.cells(name))
        return targets

    def boxes(self, rows: np.ndarray, name: str) -> tuple[np.ndarray, np.ndarray]:
        """A class's boxes in these scenes, as fractions of the image, and the index in `rows` of each."""
        parts = [
            boxes_of(self.scenes[row], name) / (*self.scenes[row].size, *self.scenes[row].size)
            for row in rows
        ]
        owners = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
        return np.concatenate([np.zeros((0, 4)), *parts]), owners


def boxes_of(scene: Scene, name: str) -> np.ndarray:
    return scene.boxes[np.array([label == name for label in scene.labels], bool)]


def as_scenes(scenes: Any) -> Sequence[Scene]:
    if not isinstance(scenes, Sequence) or not all(isinstance(scene, Scene) for scene in scenes):
        raise FovealError(f"Give scenes from read_scenes or label_scenes, not this {type(scenes).__name__}.")
    if not scenes:
        raise FovealError("There are no scenes. Give some from read_scenes or label_scenes.")
    return scenes


def describe_scenes(
    describer: Describer,
    scenes: Sequence[Scene],
    groups: Sequence[Any] | None,
    n_jobs: int | None,
    on_error: OnError | None,
    progress: Progress | None,
) -> Sample:
    if isinstance(groups, np.ndarray | int):
        groups = np.ravel(groups).tolist()
    names = [scene.group for scene in scenes] if groups is None else list(groups)
    if len(names) != len(scenes):
        raise FovealError(f"There are {len(scenes)} scenes but {len(names)} groups. Give one for each scene.")
    batches = map_images(
        describer.with_fingerprints,
        enumerate(scene.image for scene in scenes),
        at_least=describer.size,
        shrink=describer.shrink,
        on_error=on_error,
        n_jobs=n_jobs,
    )
    kept: list[int] = []
    arrays: list[np.ndarray] = []
    for positions, parts in batches:
        # Filled in place: joining the batches at the end would need twice the memory.
        arrays = arrays or [np.empty((len(scenes), *part.shape[1:]), part.dtype) for part in parts]
        for array, part in zip(arrays, parts, strict=True):
            array[len(kept) : len(kept) + len(part)] = part
        kept += positions
        if progress:
            progress(len(positions))
    if not kept:
        raise FovealError(f"None of the {len(scenes)} images could be read.")
    *description, fingerprints = (array[: len(kept)] for array in arrays)
    return Sample(
        [scenes[at] for at in kept],
        np.array(kept),
        [names[at] for at in kept],
        Description(*description),
        fingerprints,
        describer.cells and describer.cells.mirror(),
    )
