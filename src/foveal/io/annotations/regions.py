"""One pass over a label map, run by run: connected regions, and each class's moments and cells."""

import numpy as np

from foveal.io.footprints import GRID
from foveal.numerics.jit import inlined, kernel

# The columns of the table of runs. A region's box gathers in its first run.
CLASS, START, STOP, PARENT, LEFT, TOP, RIGHT, BOTTOM = range(8)


@kernel
def count_runs(values: np.ndarray) -> int:
    count = values.shape[0]
    for y in range(values.shape[0]):
        row = values[y]
        for x in range(row.size - 1):
            count += row[x] != row[x + 1]
    return count


@inlined
def _root(runs: np.ndarray, run: int) -> int:
    while runs[run, PARENT] != run:
        runs[run, PARENT] = runs[runs[run, PARENT], PARENT]
        run = runs[run, PARENT]
    return run


@kernel
def scan(
    values: np.ndarray, class_of: np.ndarray, runs: np.ndarray, sums: np.ndarray, cells: np.ndarray
) -> int:
    """Move the 8-connected regions to the first rows of `runs`, and return their number.

    `class_of` maps a value to a class, or to -1 for none. For each class, `sums` receives the area, the
    mean x and y and their standard deviations, as fractions of the map, and `cells` a bit for each cell.
    """
    height, width = values.shape
    count = row_start = 0
    for y in range(height):
        above, row_start = row_start, count
        start = 0
        for stop in range(1, width + 1):
            if stop < width and values[y, stop] == values[y, stop - 1]:
                continue
            label, left, start = class_of[values[y, start]], start, stop
            if label < 0:
                continue
            if count > row_start and runs[count - 1, CLASS] == label and runs[count - 1, STOP] == left:
                touching = count - 1  # two values that share a name
            else:
                touching = count
            runs[count, CLASS], runs[count, START], runs[count, STOP] = label, left, stop
            runs[count, PARENT] = touching
            runs[count, LEFT], runs[count, TOP], runs[count, RIGHT], runs[count, BOTTOM] = (
                left,
                y,
                stop,
                y + 1,
            )
            while above < row_start and runs[above, STOP] < left:
                above += 1
            for other in range(above, row_start):
                if runs[other, START] > stop:
                    break
                if runs[other, CLASS] == label:
                    mine, theirs = _root(runs, count), _root(runs, other)
                    runs[max(mine, theirs), PARENT] = min(mine, theirs)
            count += 1

            length, x_middle, y_middle = stop - left, (left + stop) / 2, y + 0.5
            sums[label, 0] += length
            sums[label, 1] += length * x_middle
            sums[label, 2] += length * y_middle
            sums[label, 3] += length * (x_middle * x_middle + length * length / 12)
            sums[label, 4] += length * (y_middle * y_middle + 1 / 12)
            bits = (2 << (stop * GRID - 1) // width) - (1 << left * GRID // width)
            for cell_row in range(y * GRID // height, ((y + 1) * GRID - 1) // height + 1):
                cells[label, cell_row] |= bits

    for label in range(len(sums)):
        for axis in range(2 if sums[label, 0] else 0):
            mean, side = sums[label, 1 + axis] / sums[label, 0], values.shape[1 - axis]
            sums[label, 1 + axis] = mean / side
            sums[label, 3 + axis] = np.sqrt(sums[label, 3 + axis] / sums[label, 0] - mean * mean) / side

    for run in range(count):
        root = _root(runs, run)
        runs[root, LEFT] = min(runs[root, LEFT], runs[run, LEFT])
        runs[root, RIGHT] = max(runs[root, RIGHT], runs[run, RIGHT])
        runs[root, BOTTOM] = max(runs[root, BOTTOM], runs[run, BOTTOM])
    regions = 0
    for run in range(count):
        if runs[run, PARENT] == run:
            for column in range(runs.shape[1]):
                runs[regions, column] = runs[run, column]
            regions += 1
    return regions
