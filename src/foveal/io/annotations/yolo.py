"""YOLO text, as Darknet and ultralytics lay it out: a line for each object, in fractions of the image."""

import codecs
import re
from pathlib import Path

import numpy as np

from foveal.errors import FovealError
from foveal.io.annotations.documents import load_lines
from foveal.io.annotations.names import Names
from foveal.io.annotations.records import Record, Shape, corners, number, outline

_LINE = re.compile(rb"[^\s,;]+(?:[ \t,;]+[-+]?\.?\d[-+.\deE]*){4}")
_LARGEST_FRACTION = 2


def looks_like_yolo(path: Path) -> bool:
    """Whether a text file starts with a class and four numbers, unlike a note or a list of files."""
    try:
        with path.open("rb") as file:
            start = file.read(256)
    except OSError:
        return False
    return _LINE.match(start.removeprefix(codecs.BOM_UTF8).lstrip()) is not None


def parse_yolo(path: Path, names: Names | None) -> Record:
    record = Record(path, relative=True)
    for position, line in enumerate(load_lines(path), 1):
        if fields := line.partition("#")[0].split():
            record.shapes.append(_shape(fields, names, f"line {position}"))
    return record


def _shape(fields: list[str], names: Names | None, what: str) -> Shape:
    if len(fields) < 5:
        raise FovealError(
            f"{what} is {' '.join(fields)!r:.60}, not 'class x y width height' with spaces. Correct it."
        )
    name = _name(fields[0], names, what)
    # In a fraction between spaces, a comma can only be the decimal sign of the writer's locale.
    values = [number(field.replace(",", "."), f"a value on {what}") for field in fields[1:]]
    # What follows a box is a confidence or keypoints; what follows a polygon's last pair is a confidence.
    is_box = len(values) < 6 or (names is not None and names.has_keypoints) or _ends_in_counts(values)
    values = values[:4] if is_box else values[: len(values) // 2 * 2]
    if (largest := max(values, key=abs)) > _LARGEST_FRACTION or largest < -_LARGEST_FRACTION:
        raise FovealError(
            f"{what} holds {largest:g}, but YOLO coordinates run from 0 to 1. Divide by the image's size."
        )
    if not is_box:
        return outline(name, [np.reshape(values, (-1, 2))])
    x, y, width, height = values
    return Shape(name, corners(x - width / 2, y - height / 2, x + width / 2, y + height / 2))


def _ends_in_counts(values: list[float]) -> bool:
    """Whether a box is followed by what no polygon has: a keypoint's visibility of 2, or a track's number."""
    if len(values) == 6:
        return values[5] >= 2 and values[5].is_integer() and max(values[:5]) <= 1
    return len(values) % 3 == 1 and 2 in values[6::3] and set(values[6::3]) <= {0, 1, 2}


def _name(field: str, names: Names | None, what: str) -> str:
    index = number(field, f"the class on {what}")
    if index < 0 or not index.is_integer():
        raise FovealError(f"the class on {what} is {field}, not a whole number from 0. Correct it.")
    if names is None:
        return str(int(index))
    if int(index) not in names.by_number:
        raise FovealError(
            f"{what} has class {int(index)}, which is not among the {len(names.by_number)} in {names.path}. "
            "Correct one of the two; classes count from 0."
        )
    return names.by_number[int(index)]
