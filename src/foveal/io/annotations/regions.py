"""One pass over a label map, run by run: connected regions, and each class's moments and cells."""

import numpy as np

from foveal.io.footprints import GRID
from foveal.numerics.jit import inlined, kernel

# The columns of the table of runs. A region's box gathers in its first run.
N_COLUMNS = 6
CLASS, PARENT, LEFT, TOP, RIGHT, BOTTOM = range(N_COLUMNS)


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


@inlined
def _find_stops(row: np.ndarray, ends_run: np.ndarray, stops: np.ndarray) -> int:
    """Where each run of a row stops. Most pixels are like the next, so they are passed eight at a time."""
    for x in range(row.size - 1):
        ends_run[x] = row[x] != row[x + 1]
    ends_run[row.size - 1] = 1
    words = ends_run.view(np.uint64)
    count = 0
    for word in range(words.size):
        if words[word]:
            for x in range(8 * word, 8 * word + 8):
                stops[count] = x + 1
                count += ends_run[x]
    return count


@inlined
def _gather_regions(runs: np.ndarray, count: int) -> int:
    for run in range(count):
        root = _root(runs, run)
        runs[root, LEFT] = min(runs[root, LEFT], runs[run, LEFT])
        runs[root, RIGHT] = max(runs[root, RIGHT], runs[run, RIGHT])
        runs[root, BOTTOM] = max(runs[root, BOTTOM], runs[run, BOTTOM])
    regions = 0
    for run in range(count):
        if runs[run, PARENT] == run:
            for column in range(N_COLUMNS):
                runs[regions, column] = runs[run, column]
            regions += 1
    return regions


@kernel
def scan(
    values: np.ndarray, class_of: np.ndarray, runs: np.ndarray, sums: np.ndarray, cells: np.ndarray
) -> int:
    """Put the 8-connected regions in the first rows of `runs`, and return their number.

    `class_of` maps a value to a class, or to -1 for none. For each class, `sums` receives the area, the
    mean x and y and their standard deviations, as fractions of the map, and `cells` a bit for each cell.
    """
    height, width = values.shape
    ends_run = np.zeros((width + 7) // 8 * 8, np.uint8)
    stops = np.empty(ends_run.size + 1, np.int64)
    count = row_start = 0
    for y in range(height):
        above, row_start, right = row_start, count, 0
        first_cell_row, last_cell_row = y * GRID // height, ((y + 1) * GRID - 1) // height
        for index in range(_find_stops(values[y], ends_run, stops)):
            left, right = right, stops[index]
            label = class_of[values[y, left]]
            if label < 0:
                continue
            # Neighbouring runs are of one class where two values share a name.
            joined = count > row_start and runs[count - 1, CLASS] == label and runs[count - 1, RIGHT] == left
            runs[count, CLASS], runs[count, PARENT] = label, count - 1 if joined else count
            runs[count, LEFT], runs[count, RIGHT] = left, right
            runs[count, TOP], runs[count, BOTTOM] = y, y + 1
            while above < row_start and runs[above, RIGHT] < left:
                above += 1
            for other in range(above, row_start):
                if runs[other, LEFT] > right:
                    break
                if runs[other, CLASS] == label:
                    mine, theirs = _root(runs, count), _root(runs, other)
                    runs[max(mine, theirs), PARENT] = min(mine, theirs)
            count += 1

            length, x_middle, y_middle = right - left, (left + right) / 2, y + 0.5
            sums[label, 0] += length
            sums[label, 1] += length * x_middle
            sums[label, 2] += length * y_middle
            sums[label, 3] += length * (x_middle * x_middle + length * length / 12)
            sums[label, 4] += length * (y_middle * y_middle + 1 / 12)
            bits = (2 << (right * GRID - 1) // width) - (1 << left * GRID // width)
            for cell_row in range(first_cell_row, last_cell_row + 1):
                cells[label, cell_row] |= bits

    for label in range(len(sums)):
        for axis in range(2 if sums[label, 0] else 0):
            mean, side = sums[label, 1 + axis] / sums[label, 0], values.shape[1 - axis]
            sums[label, 1 + axis] = mean / side
            sums[label, 3 + axis] = np.sqrt(sums[label, 3 + axis] / sums[label, 0] - mean * mean) / side
    return _gather_regions(runs, count)
