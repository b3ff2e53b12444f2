"""What goes into a scene model and what comes out. Places and boxes are fractions of the image's sides."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from foveal.numerics.grids import Shape, blur, coverage, regridded
from foveal.numerics.stages import stage

GRID = 16, 16  # of `heatmap`, of the fixed map, and of what is kept of a class's outline


class Inputs(NamedTuple):
    vectors: np.ndarray  # (scenes, dimensions)
    cells: Sequence[np.ndarray]  # bytes (rows, columns, channels), in a shape of each scene's own
    n_groups: int  # of scenes that are independent of each other


class Marks(NamedTuple):
    """One class in one scene: its boxes, and the cells of the grid that its true pixels touch."""

    boxes: np.ndarray
    outline: np.ndarray

    def shares(self, shape: Shape) -> np.ndarray:
        """How many of the objects each cell of a map holds."""
        outline = regridded(self.outline.astype(np.float32), shape)
        shares = coverage(self.boxes, shape) * (outline > 0)
        return shares if shares.any() else outline / outline.sum()


class Targets(NamedTuple):
    present: np.ndarray  # (scenes, classes)
    places: np.ndarray  # (scenes, classes, 4): x, y, σx, σy
    marks: Sequence[dict[int, Marks]]  # of each scene, by class
    counts: np.ndarray  # (scenes,): how many scenes each stands for

    def take(self, rows: np.ndarray) -> "Targets":
        return Targets(
            self.present[rows], self.places[rows], [self.marks[row] for row in rows], self.counts[rows]
        )


@stage("prediction")
class Prediction(NamedTuple):
    """Of one scene."""

    presence: np.ndarray  # (classes,)
    places: np.ndarray  # (classes, 4)
    heat: np.ndarray  # (classes, rows, columns): the chance that a cell of the map holds the class
    gridded: np.ndarray  # (classes, *GRID): the chance for a cell of the grid, if the class is present
    density: np.ndarray | None = None  # (classes, rows, columns), if finer than the grid

    def of(self, label: int) -> "Prediction":
        """One class's, without the axis of classes."""
        return Prediction(*(part if part is None else part[label].copy() for part in self))  # type: ignore[arg-type]


def fixed_prediction(targets: Targets) -> Prediction:
    """The best guess without a look at the image: how often, and where, each class is on the whole."""
    present = targets.present
    touched, n_scenes = np.full((present.shape[1], *GRID), 0.01, np.float32), present.sum(axis=0)
    for marks in targets.marks:
        for label, one in marks.items():
            touched[label] += one.outline
    places = targets.places.sum(axis=0) / np.maximum(n_scenes, 1)[:, None]
    places[n_scenes == 0] = 0.5, 0.5, 0.1, 0.1
    shares = touched / (n_scenes[:, None, None] + 1).astype(np.float32)
    gridded = 0.5 * (shares + blur(shares))
    presence = (targets.counts @ present + 1) / (targets.counts.sum() + 2)
    return Prediction(presence, places, presence[:, None, None].astype(np.float32) * gridded, gridded)


def fold_batches(folds: np.ndarray, size: int = 32) -> Iterator[tuple[int, np.ndarray]]:
    """Each fold with its rows, a batch at a time. Rows of fold −1 are left out."""
    for fold in range(folds.max() + 1):
        rows = np.flatnonzero(folds == fold)
        for start in range(0, len(rows), size):
            yield fold, rows[start : start + size]
