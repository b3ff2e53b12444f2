"""From the cells that differ from the background to solid shapes."""

from typing import NamedTuple

import numpy as np

from foveal.foreground.differences import greatest, least

_LEAST_NOVEL = 4  # cells
_LEAST_SIDE = 5
_PART_SHARE, _PART_GAP = 0.2, 0.75  # of the main piece's area, and of its longer side


class Shape(NamedTuple):
    """A mask, and its xyxy box in cells."""

    mask: np.ndarray
    box: np.ndarray


class _Piece(NamedTuple):
    number: int
    box: np.ndarray
    area: int
    n_novel: int


def main_shape(changed: np.ndarray, novel: np.ndarray, least_solid: float = 0.0) -> Shape | None:
    """The piece with most novel cells, and the large ones near it.

    A shape that fills less than the share `least_solid` of its hull is replaced by the hull.
    """
    numbers, pieces = _pieces(changed, novel)
    if not pieces or (main := max(pieces, key=lambda piece: piece.n_novel)).n_novel < _LEAST_NOVEL:
        return None
    reach = _PART_GAP * (main.box[2:] - main.box[:2]).max()
    parts = [
        one for one in pieces if one.area >= _PART_SHARE * main.area and _gap(one.box, main.box) <= reach
    ]
    return _solid(numbers, parts, least_solid)


def all_shapes(changed: np.ndarray, novel: np.ndarray) -> list[Shape]:
    """Each piece by itself. One that lies in a larger one's box is part of that."""
    numbers, pieces = _pieces(changed, novel)
    groups: list[list[_Piece]] = []
    for piece in sorted(pieces, key=lambda piece: -piece.area):
        middle = np.tile((piece.box[:2] + piece.box[2:]) / 2, 2)
        around = [group for group in groups if _gap(group[0].box, middle) < 0]
        if around and piece.area < 2 * _PART_SHARE * around[0][0].area:
            around[0].append(piece)
        elif piece.n_novel >= max(_LEAST_NOVEL, 0.05 * piece.area):
            groups.append([piece])
    return [shape for group in groups if (shape := _solid(numbers, group, 0.0))]


def _pieces(changed: np.ndarray, novel: np.ndarray) -> tuple[np.ndarray, list[_Piece]]:
    """Specks and hairlines are dropped. What is left grows by a cell, to close cracks."""
    from scipy import ndimage

    cells = np.zeros((len(changed) + 2,) * 2, np.uint8)
    cells[1:-1, 1:-1] = changed
    cells = cells[:-2] + cells[1:-1] + cells[2:]
    kept = cells[:, :-2] + cells[:, 1:-1] + cells[:, 2:] >= 5
    numbers, n = ndimage.label(greatest(kept), np.ones((3, 3)))
    areas, novelties = (np.bincount(numbers[mask], minlength=n + 1) for mask in (kept, kept & novel))
    return numbers, [
        _Piece(i, np.array([across.start, down.start, across.stop, down.stop]), areas[i], novelties[i])
        for i, (down, across) in enumerate(ndimage.find_objects(numbers), 1)
    ]


def _gap(box: np.ndarray, other: np.ndarray) -> float:
    return max(*(box[:2] - other[2:]), *(other[:2] - box[2:]))


def _solid(numbers: np.ndarray, pieces: list[_Piece], least_solid: float) -> Shape | None:
    """Even surfaces do not change as they move, so fill what has the shape on all four sides."""
    chosen, boxes = np.zeros(numbers.max() + 1, bool), np.array([piece.box for piece in pieces])
    chosen[[piece.number for piece in pieces]] = True
    corner, end = np.maximum(boxes[:, :2].min(axis=0) - 1, 0), boxes[:, 2:].max(axis=0) + 1
    window = np.s_[corner[1] : end[1], corner[0] : end[0]]
    part, behind = chosen.take(numbers[window]), np.logical_or.accumulate
    down = behind(part) & behind(part[::-1])[::-1]
    across = behind(part, axis=1) & behind(part[:, ::-1], axis=1)[:, ::-1]
    # Where that leaves a skeleton, as of an object that moves slowly, two sides are enough.
    inner, hull, mask = down & across, down | across, np.zeros(numbers.shape, bool)
    mask[window] = least(inner if np.count_nonzero(inner) >= least_solid * np.count_nonzero(hull) else hull)
    columns, rows = np.flatnonzero(mask.any(axis=0)), np.flatnonzero(mask.any(axis=1))
    if not len(rows):
        return None
    box = np.array([columns[0], rows[0], columns[-1] + 1, rows[-1] + 1])
    return Shape(mask, box) if (box[2:] - box[:2]).max() >= _LEAST_SIDE else None
