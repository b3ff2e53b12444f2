"""A bounded sample of annotated scenes as arrays, from one pass that all classes and folds share."""

import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from math import prod
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from foveal.context.arrays import Marks, Targets
from foveal.errors import FovealError, OnError
from foveal.features import Gist
from foveal.features.scene_map import STRIDE
from foveal.io.images import Picture
from foveal.io.media import map_images
from foveal.io.scenes import Scene
from foveal.numerics.resize import resize
from foveal.numerics.sampling import fairly
from foveal.numerics.workers import Progress
from foveal.scenes.changes import altered
from foveal.scenes.describer import Describer, Description

# Bytes of descriptions. Large pictures get more, as far as it takes to have enough of each class.
_USUAL_BYTES, _MOST_BYTES = 360e6, 2e9
_ENOUGH, _MOST_SCENES = 60, 20_000
_WINDOW = 192  # cells. Of a picture with more than this square, training takes a part.

Box = tuple[int, int, int, int]


class Identity(NamedTuple):
    """A checksum of the pixels, and a vector that is close to those of near copies.

    That is Gabor energy with any features: to a network, two different beaches are near copies.
    """

    fingerprint: int
    likeness: np.ndarray

    @classmethod
    def of(cls, pixels: np.ndarray) -> "Identity":
        small = np.ascontiguousarray(resize(pixels, Gist().size, Gist().size))
        top, bottom = (zlib.crc32(half.data) for half in np.array_split(small, 2))
        return cls(top << 32 | bottom, Gist().transform([small])[0])


class Example(NamedTuple):
    """A scene, or the part of it that is learned. It stands for `count` of the scenes that were given."""

    scene: Scene
    position: int
    site: Any
    count: float  # type: ignore[assignment]
    identity: Identity
    descriptions: list[Description]  # as it is, and then altered


Sample = list[Example]


def boxes_of(scene: Scene, name: str) -> np.ndarray:
    return scene.boxes[np.array([label == name for label in scene.labels], bool)]


def fractions_of(scene: Scene, name: str) -> np.ndarray:
    return boxes_of(scene, name) / (*scene.size, *scene.size)


def as_scenes(scenes: Any) -> Sequence[Scene]:
    if not isinstance(scenes, Sequence) or not all(isinstance(scene, Scene) for scene in scenes):
        raise FovealError(f"Give scenes from read_scenes or label_scenes, not this {type(scenes).__name__}.")
    if not scenes:
        raise FovealError("There are no scenes. Give some from read_scenes or label_scenes.")
    return scenes


def targets_of(sample: Sample, classes: Sequence[str]) -> Targets:
    shape = len(sample), len(classes)
    counts = np.array([example.count for example in sample])
    targets = Targets(np.zeros(shape, bool), np.zeros((*shape, 4), np.float32), [{} for _ in sample], counts)
    for row, (scene, *_) in enumerate(sample):
        for label, name in enumerate(classes):
            if (extent := scene.extent(name)) is not None:
                targets.present[row, label] = True
                targets.places[row, label] = np.concatenate(extent) / (scene.size * 2)
                targets.marks[row][label] = Marks(fractions_of(scene, name), scene.cells(name))
    return targets


def take_sample(
    describer: Describer,
    scenes: Sequence[Scene],
    sites: Sequence[Any],
    classes: Sequence[str],
    n_jobs: int | None = None,
    on_error: OnError | None = None,
    progress: Progress | None = None,
) -> Sample:
    frequency = Counter(label for scene in scenes for label in set(scene.labels))
    classes = sorted(classes, key=frequency.__getitem__)
    counts = _chosen(describer, scenes, classes)
    windows = {at: _window(describer, scenes[at], classes, at) for at in counts}
    images = (((at, window), scenes[at].image) for at, window in windows.items())
    sample: Sample = []
    for (at, window), found in map_images(
        partial(_describe, describer), images, on_error=on_error, n_jobs=n_jobs
    ):
        if progress:
            progress(at - (sample[-1].position if sample else -1))
        scene = scenes[at] if window is None else _cropped(scenes[at], window)
        sample.append(Example(scene, at, sites[at], counts[at], *found))
    if not sample:
        raise FovealError(f"None of the {len(scenes)} images could be read.")
    return sample


def _describe(
    describer: Describer, key: tuple[int, Box | None], picture: Picture
) -> tuple[Identity, list[Description]]:
    pixels = describer.scaled(picture)
    identity = Identity.of(pixels)
    if key[1] is not None:
        corners = np.reshape(key[1], (2, 2)) * pixels.shape[1::-1] / picture.size
        (left, top), (right, bottom) = STRIDE * np.rint(corners / STRIDE).astype(int)
        pixels = pixels[top:bottom, left:right]
    descriptions = [describer(pixels)]
    if describer.cells:  # The paper's model learns from the pictures as they are.
        # The copy is mirrored, and its map turned back: the looks change, and each object keeps its place.
        copy = altered(pixels[:, ::-1], np.random.default_rng(identity.fingerprint))
        features, cells = describer(np.ascontiguousarray(copy))
        descriptions.append(Description(features, np.ascontiguousarray(cells[:, ::-1])))
    return identity, descriptions


def _chosen(describer: Describer, scenes: Sequence[Scene], classes: Sequence[str]) -> dict[int, float]:
    """The positions to learn from, and how many scenes each stands for. The last classes give way first."""
    ranks = {name: rank for rank, name in enumerate(classes)}
    kinds = np.array(
        [
            min((ranks.get(label, len(ranks)) for label in scene.labels), default=len(ranks))
            for scene in scenes
        ]
    )
    cells = fmean(min(prod(describer.shape(scene.size)), _WINDOW**2) for scene in scenes)
    each = 2 * cells * (224 if describer.scale else 64)
    enough = np.minimum(np.bincount(kinds), _ENOUGH).sum()
    most = int(min(max(_USUAL_BYTES / each, enough), _MOST_BYTES / each, _MOST_SCENES))
    order = np.argsort(kinds, kind="stable")
    taken = np.sort(order[fairly(kinds[order], most)])
    counts = np.bincount(kinds)[kinds[taken]] / np.bincount(kinds[taken])[kinds[taken]]
    return dict(zip(taken.tolist(), counts.tolist(), strict=True))


def _window(describer: Describer, scene: Scene, classes: Sequence[str], seed: int) -> Box | None:
    """Of a very large picture, a part around an object of the first class that it has, in pixels."""
    rows, columns = describer.shape(scene.size)
    if rows * columns <= _WINDOW**2:
        return None
    size, rng = np.array(scene.size), np.random.default_rng(seed)
    kept_rows = min(rows, max(_WINDOW, _WINDOW**2 // columns))
    sides = size * (min(columns, _WINDOW**2 // kept_rows) / columns, kept_rows / rows)
    boxes = next((boxes_of(scene, name) for name in classes if name in scene.labels), scene.boxes[:0])
    point = rng.choice(boxes).reshape(2, 2).mean(axis=0) if len(boxes) else rng.random(2) * size
    corner = np.clip(point - rng.uniform(0.1, 0.9, 2) * sides, 0, size - sides)
    cell = size / (columns, rows)
    left, top, right, bottom = (
        (np.rint([corner / cell, (corner + sides) / cell]) * cell).round().astype(int).flat
    )
    return int(left), int(top), int(right), int(bottom)


def _cropped(scene: Scene, window: Box) -> Scene:
    left, top, right, bottom = window
    size = right - left, bottom - top
    boxes = (scene.boxes - (left, top, left, top)).clip(0, size * 2)
    kept = np.flatnonzero((boxes[:, 2:] > boxes[:, :2]).all(axis=1))
    return replace(
        scene, size=size, labels=tuple(scene.labels[k] for k in kept), boxes=boxes[kept], footprints=None
    )
