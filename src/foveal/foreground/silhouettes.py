"""From the pixels that differ from the background to one solid shape.

A row of the grid is one 64-bit word, so each step handles a row at a time.
"""

import numpy as np

from foveal.numerics.jit import inlined, kernel

GRID = 64
_ONE = np.uint64(1)


def silhouettes(changed: np.ndarray, least_solid: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Clean masks `(n, GRID, GRID)`, and the xyxy box and the area of each, in cells.

    A shape that fills less than the share `least_solid` of its hull is replaced by the hull.
    """
    rows = np.packbits(changed, axis=2, bitorder="little").view("<u8").reshape(-1, GRID)
    _clean(rows, least_solid)
    masks = np.unpackbits(rows.view(np.uint8), axis=1, bitorder="little").reshape(-1, GRID, GRID)
    across = np.bitwise_or.reduce(rows, axis=1, keepdims=True).view(np.uint8)
    extents = np.stack([np.unpackbits(across, axis=1, bitorder="little"), rows > 0], axis=1)
    boxes = np.hstack([extents.argmax(axis=2), GRID - extents[..., ::-1].argmax(axis=2)])
    return masks, boxes, np.bitwise_count(rows).sum(axis=1)


@inlined
def _majority(a: np.uint64, b: np.uint64, c: np.uint64) -> np.uint64:
    return a & b | a & c | b & c


@inlined
def _widened(row: np.uint64) -> np.uint64:
    return row | row << _ONE | row >> _ONE


@inlined
def _area(rows: np.ndarray) -> int:
    area = 0
    for row in rows:
        while row:
            row, area = row & (row - _ONE), area + 1
    return area


@kernel
def _take_piece(rest: np.ndarray, top: int, piece: np.ndarray) -> int:
    """Move the connected piece that starts in row `top` from `rest` to `piece`, and return its area."""
    for y in range(GRID):
        piece[y] = 0
    piece[top] = rest[top] & (~rest[top] + _ONE)
    growing = True
    while growing:
        growing = False
        for step in range(2 * GRID):
            y = step if step < GRID else 2 * GRID - 1 - step
            row = _widened(piece[max(y - 1, 0)] | piece[y] | piece[min(y + 1, GRID - 1)]) & rest[y]
            while row != piece[y]:
                piece[y], growing = row, True
                row = _widened(row) & rest[y]
    for y in range(GRID):
        rest[y] ^= piece[y]
    return _area(piece)


@kernel
def _clean(masks: np.ndarray, least_solid: float) -> None:
    first, second = np.empty(GRID, np.uint64), np.empty(GRID, np.uint64)
    for i in range(len(masks)):
        rows = masks[i]
        # Drop specks, then grow by a cell to close cracks; the last step takes that cell off again.
        for y in range(GRID):
            row = _majority(rows[max(y - 1, 0)], rows[y], rows[min(y + 1, GRID - 1)])
            first[y] = _majority(row << _ONE, row, row >> _ONE)
        for y in range(GRID):
            rows[y] = _widened(first[max(y - 1, 0)] | first[y] | first[min(y + 1, GRID - 1)])
        # Pieces under a quarter of the largest are not the object. The first pass finds the largest.
        largest = 0
        for last_pass in range(2):
            for y in range(GRID):
                first[y] = rows[y]
            for top in range(GRID):
                while first[top]:
                    area = _take_piece(first, top, second)
                    largest = max(largest, area)
                    if last_pass and 4 * area < largest:
                        for y in range(GRID):
                            rows[y] ^= second[y]
        # Even surfaces do not change as they move, so fill what has the shape on all four sides.
        above = below = np.uint64(0)
        for y in range(GRID):
            above |= rows[y]
            second[y] = above
        for y in range(GRID - 1, -1, -1):
            leftwards = rightwards = rows[y]
            for power in range(6):
                leftwards |= leftwards >> np.uint64(1 << power)
                rightwards |= rightwards << np.uint64(1 << power)
            below |= rows[y]
            across, down = leftwards & rightwards, second[y] & below
            first[y], second[y] = across & down, across | down
        # Where that leaves a skeleton, as of an object that moves slowly, two sides are enough.
        filled = first if _area(first) >= least_solid * _area(second) else second
        rows[0] = rows[GRID - 1] = 0
        for y in range(1, GRID - 1):
            row = filled[y - 1] & filled[y] & filled[y + 1]
            rows[y] = row & row << _ONE & row >> _ONE
