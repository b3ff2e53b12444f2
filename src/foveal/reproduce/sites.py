"""The protocol `new-sites`, the audit on the same sets, and gates in the dark on SIFT Flow."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageFilter

from foveal.gating.tiles import tiles_of
from foveal.io.annotations import read_scenes
from foveal.io.images import read_image
from foveal.io.scenes import Scene, Scenes
from foveal.reproduce.scenes import CLASSES, split
from foveal.reproduce.tables import Table
from foveal.scenes.prior import ScenePrior
from foveal.scenes.sample import fractions_of

TILES = {"aircraft": 256, "smoke": 160, "defects": 128}
OVERLAP = 0.2

# Made by Pillow, and not as the copies that training makes.
CHANGES: dict[str, Callable[[Image.Image], Image.Image]] = {
    "As they are": lambda image: image,
    "Dark": lambda image: image.point(lambda level: level // 4),
    "Grey": lambda image: image.convert("L"),
    "Blurred": lambda image: image.filter(ImageFilter.GaussianBlur(2)),
}


def found(data: Path) -> list[str]:
    return [name for name in TILES if (data / name).is_dir()]


def tables(data: Path) -> Iterator[Table]:
    """For those of the sets that `data` holds."""
    if sets := {name: read_scenes(data / name) for name in found(data)}:
        rows = [
            [name, features, *_percents(new_sites(scenes, TILES[name], features))]
            for name, scenes in sets.items()
            for features in ("network", "gabor")
        ]
        yield Table(
            "new-sites: 95% asked, %", ["Set", "Features", "Tiles skipped", "Objects found", "Limit"], rows
        )
        rows = [
            [name, *_percents([deleted_and_caught(scenes, seed) for seed in range(3)])]
            for name, scenes in sets.items()
        ]
        yield Table("Deleted boxes in the audit's top 10%, %", ["Set", "Seed 0", "Seed 1", "Seed 2"], rows)
    if (data / "siftflow").is_dir():
        scenes = read_scenes(data / "siftflow")
        rows = [[name, *_percents(kept_under_changes(scenes, name))] for name in CLASSES]
        yield Table(
            "SIFT Flow: images with the class that a gate keeps, 95% asked, %", ["Class", *CHANGES], rows
        )


def _percents(shares: Sequence[float]) -> list[str]:
    return [f"{100 * share:.1f}" for share in shares]


def new_sites(scenes: Scenes, tile: int, features: Any = None) -> tuple[float, float, float]:
    """The shares of tiles skipped and of objects found, and the limit, over three folds of whole folders."""
    folds = np.unique([str(Path(str(scene.image)).parent) for scene in scenes], return_inverse=True)[1] % 3
    (name,), totals = scenes.classes, np.zeros(5)
    for fold in range(3):
        gate, tests = (
            ScenePrior(features=features).fit(scenes[folds != fold]).gate(tile=tile, overlap=OVERLAP),
            scenes[folds == fold],
        )
        for scene, (_, decision) in zip(tests, gate.scan(scene.image for scene in tests), strict=True):
            tiles, boxes = tiles_of(scene.size, gate.tiling), fractions_of(scene, name)
            run = (tiles.regions(scene.size)[:, None] == decision.regions).all(axis=2).any(axis=1)
            totals += len(run), run.sum(), tiles.fewest(boxes), len(boxes), (tiles.holding(boxes) @ run).sum()
    n_tiles, n_run, n_needed, n_objects, n_found = totals.tolist()
    return 1 - n_run / n_tiles, n_found / n_objects, 1 - n_needed / n_tiles


def deleted_and_caught(scenes: Scenes, seed: int) -> float:
    """Delete 5% of the boxes. The share of them that the top tenth of the missing labels points to."""
    every = [(index, k) for index, scene in enumerate(scenes) for k in range(len(scene.labels))]
    deleted = {every[k] for k in np.random.default_rng(seed).permutation(len(every))[: -(-len(every) // 20)]}

    def spoiled(index: int, scene: Scene) -> Scene:
        kept = [k for k in range(len(scene.labels)) if (index, k) not in deleted]
        return replace(
            scene, labels=tuple(scene.labels[k] for k in kept), boxes=scene.boxes[kept], footprints=None
        )

    missing = ScenePrior().audit([spoiled(*pair) for pair in enumerate(scenes)]).missing
    top = missing[: len(missing) // 10]
    return float(
        np.mean(
            [
                any(one.index == index and _points_to(one.box, scenes[index].boxes[k]) for one in top)
                for index, k in deleted
            ]
        )
    )


def _points_to(box: Sequence[float] | None, wanted: np.ndarray) -> bool:
    """A finding of a whole image does, and a box whose middle is in the wanted one."""
    middle = np.reshape(wanted if box is None else box, (2, 2)).mean(axis=0)
    return bool(((wanted[:2] <= middle) & (middle <= wanted[2:])).all())


def kept_under_changes(scenes: Scenes, name: str) -> list[float]:
    """On the first natural split."""
    train, test = split(scenes, name, 0, balanced=False)
    gate = ScenePrior(name).fit(scenes[train]).gate()
    images = [
        Image.fromarray(read_image(scene.image).pixels) for scene in scenes[test] if name in scene.labels
    ]
    return [
        float(np.mean([one.keep for _, one in gate.scan(map(change, images))])) for change in CHANGES.values()
    ]
