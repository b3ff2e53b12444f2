"""What is kept of a class's pixels in one image: their moments, and the grid cells that they touch."""

from typing import NamedTuple

import numpy as np

GRID = 16

_MAX_EDGES = 512
_CELL_BITS = 1 << np.arange(GRID, dtype=np.uint16)


class Footprints(NamedTuple):
    """For each name, (x, y, σx, σy) as fractions of the image, and a grid row in each 16-bit integer."""

    names: tuple[str, ...]
    moments: np.ndarray  # (n, 4) float32
    cells: np.ndarray  # (n, 16) uint16

    def of(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        index = self.names.index(name)
        return self.moments[index], self.cells[index]


def unpack_cells(rows: np.ndarray) -> np.ndarray:
    return rows[:, None] & _CELL_BITS > 0


def box_footprint(boxes: np.ndarray, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """The moments and cells of the union of xyxy boxes."""
    boxes = (boxes.astype(np.float64) / (*size, *size)).clip(0, 1)
    rows = np.zeros(GRID, np.uint16)
    for left, top, right, bottom in np.hstack(box_cells(boxes)).tolist():
        rows[top:bottom] |= (1 << right) - (1 << left)
    return _union_moments(boxes), rows


def box_cells(boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first cell of each box, and the one past its last, for boxes in fractions of the image."""
    # The margin keeps a box that ends on a cell's border out of the next cell, despite rounding.
    first = np.floor(boxes[:, :2] * GRID + 1e-4).clip(0, GRID - 1).astype(int)
    return first, np.maximum(np.ceil(boxes[:, 2:] * GRID - 1e-4).astype(int), first + 1)


def mask_footprint(
    mask: np.ndarray, origin: np.ndarray, samples: int
) -> tuple[np.ndarray, np.ndarray] | None:
    """The moments and cells of 0/1 values that start at the cell `origin`, `samples` to a cell's side."""
    # Columns are summed within each row of cells first: that one pass serves both results.
    bands = mask.reshape(-1, samples, mask.shape[1]).sum(1, dtype=np.uint16)
    touched = bands.reshape(len(bands), -1, samples).any(2)
    if not touched.any():
        return None
    rows = np.zeros(GRID, np.uint16)
    rows[origin[1] : origin[1] + len(bands)] = touched @ _CELL_BITS[origin[0] :][: touched.shape[1]]
    moments = []
    for start, areas in zip(origin, (bands.sum(0), mask.sum(1, dtype=np.uint16)), strict=True):
        edges = (start + np.arange(len(areas) + 1) / samples) / GRID
        moments.append(_strip_moments(edges, np.diff(edges), areas))
    return np.transpose(moments).ravel(), rows


def _union_moments(boxes: np.ndarray) -> np.ndarray:
    if len(boxes) == 1:
        low, high = boxes[0, :2], boxes[0, 2:]
        return np.concatenate([(low + high) / 2, np.abs(high - low) / 12**0.5])
    if 2 * len(boxes) > _MAX_EDGES:
        boxes = (
            np.hstack([np.floor(boxes[:, :2] * _MAX_EDGES), np.ceil(boxes[:, 2:] * _MAX_EDGES)]) / _MAX_EDGES
        )
    # The boxes' edges cut the image into rectangles, each wholly inside the union or outside it.
    xs, ys = np.unique(boxes[:, 0::2]), np.unique(boxes[:, 1::2])
    widths, heights = np.diff(xs), np.diff(ys)
    inside = np.zeros((len(heights), len(widths)))
    spans = zip(
        xs.searchsorted(boxes[:, 0::2]).tolist(), ys.searchsorted(boxes[:, 1::2]).tolist(), strict=True
    )
    for (left, right), (top, bottom) in spans:
        inside[top:bottom, left:right] = 1
    if not inside.any():
        centers = (boxes[:, :2] + boxes[:, 2:]) / 2
        return np.concatenate([centers.mean(0), centers.std(0)])
    x, spread_x = _strip_moments(xs, widths, heights @ inside * widths)
    y, spread_y = _strip_moments(ys, heights, inside @ widths * heights)
    return np.array([x, y, spread_x, spread_y])


def _strip_moments(edges: np.ndarray, widths: np.ndarray, areas: np.ndarray) -> tuple[float, float]:
    weights = areas / areas.sum()
    middles = edges[:-1] + widths / 2
    mean = weights @ middles
    return mean, np.sqrt(weights @ ((middles - mean) ** 2 + widths**2 / 12))
