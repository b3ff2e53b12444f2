"""What every parser produces: the objects of one image, as the file gives them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from foveal.errors import FovealError
from foveal.io.files import UnreadableFile

Box = tuple[float, float, float, float]

_LARGEST_NUMBER = 1e9


class Shape(NamedTuple):
    """One object. It fills its xyxy box, unless it has polygons, or a mask of the pixels in that box."""

    name: str
    box: Box
    polygons: Sequence[np.ndarray] = ()
    mask: Callable[[], np.ndarray] | None = None


@dataclass(slots=True)
class Record:
    origin: Path  # the annotation file
    image: str = ""  # the image's path as it is written there, if it is
    size: tuple[float, float] | None = None  # the size that the labelling tool recorded
    shapes: list[Shape] = field(default_factory=list)
    relative: bool = False  # coordinates are fractions of the image
    error: UnreadableFile | None = None  # a damaged file still claims its image, which is thus no negative


def number(value: Any, what: str) -> float:
    try:
        result = float(value)
    except (TypeError, ValueError, OverflowError):
        result = math.nan
    if not abs(result) < _LARGEST_NUMBER:
        found = "missing" if value is None else f"{value!r:.40}"
        raise FovealError(f"{what} is {found}, where a number such as 12.5 is needed. Correct it.")
    return result


def recorded_size(width: Any, height: Any) -> tuple[float, float] | None:
    """None where a tool left the size out, or wrote 0×0."""
    try:
        size = float(width), float(height)
    except (TypeError, ValueError, OverflowError):
        return None
    return size if all(1 <= side < _LARGEST_NUMBER for side in size) else None


def corners(x0: float, y0: float, x1: float, y1: float) -> Box:
    return min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)


def points_of(values: Any, what: str) -> np.ndarray:
    """An (n, 2) array from pairs, or from a flat list of x and y."""
    try:
        points = np.array(values, np.float64).reshape(-1, 2)
    except (TypeError, ValueError, OverflowError):
        points = np.empty((0, 2))
    if not len(points) or not np.abs(points).max() < _LARGEST_NUMBER:
        raise FovealError(f"{what} has {values!r:.60} where x and y numbers are needed. Correct it.")
    return points


def outline(name: str, polygons: Sequence[np.ndarray]) -> Shape:
    """The object that some polygons make up. One or two points stand for their box."""
    points = np.concatenate(polygons)
    box = corners(*points.min(0).tolist(), *points.max(0).tolist())
    return Shape(name, box, [polygon for polygon in polygons if len(polygon) > 2])


def crop(mask: np.ndarray, box: Box) -> np.ndarray:
    left, top, right, bottom = (max(0, round(edge)) for edge in box)
    return mask[top:bottom, left:right]


def class_name(value: Any, what: str) -> str:
    if not isinstance(value, str | int | float) or not str(value).strip():
        raise FovealError(f"{what} has no class name. Give it one, or remove it.")
    return str(value)
