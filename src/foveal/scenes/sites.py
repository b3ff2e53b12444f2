"""Which scenes must be held out together, as far as their files' names tell."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from foveal.errors import FovealError
from foveal.io.annotations.layouts import SPLIT
from foveal.io.scenes import Scene

_ROBOFLOW = re.compile(r"(.+)\.rf\.[0-9a-zA-Z]+\.\w+")
_MOST = 2 / 3


def path_of(scene: Scene) -> Path | None:
    return Path(scene.image) if isinstance(scene.image, str | os.PathLike) else None


def original_of(scene: Scene) -> str | None:
    """The picture of which Roboflow made this copy, which may be turned or cropped beyond recognition."""
    match = _ROBOFLOW.fullmatch(path.name) if (path := path_of(scene)) else None
    return match[1] if match else None


def site_names(scenes: Sequence[Scene], groups: Any, classes: Sequence[str]) -> list[Any]:
    """The `groups` that were given; or else each scene's video or folder. None is no site."""
    if groups is not None:
        names = np.ravel(groups).tolist() if isinstance(groups, np.ndarray | int) else list(groups)
        if len(names) != len(scenes):
            raise FovealError(
                f"There are {len(scenes)} scenes but {len(names)} groups. Give one for each scene."
            )
        return names
    parents = [path.parent if (path := path_of(scene)) else None for scene in scenes]
    shared = 0  # Leading folders that all have in common are left out of the names.
    for parts in zip(*{parent.parts for parent in parents if parent}, strict=False):
        if len(set(parts)) > 1:
            break
        shared += 1
    folders = [parent and str(Path(*parent.parts[shared:])) for parent in parents]
    # A split is no site. Nor is a folder such as `smoke`: without it, there would be little to learn from.
    sorting = {
        folder
        for folder in set(folders) - {None}
        if all(SPLIT.fullmatch(part) or part.lower() == "images" for part in Path(str(folder)).parts)
    }
    for name in classes:
        tallies: tuple[Counter, Counter] = Counter(), Counter()
        for scene, folder in zip(scenes, folders, strict=True):
            tallies[name in scene.labels][folder] += 1
        for tally in tallies:
            if tally.total() >= len(scenes) / 10:
                sorting |= {folder for folder, count in tally.items() if count > _MOST * tally.total()}
    return [
        scene.group or (None if folder in sorting else folder)
        for scene, folder in zip(scenes, folders, strict=True)
    ]
