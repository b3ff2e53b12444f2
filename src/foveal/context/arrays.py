"""What goes into a scene model and what comes out. Places are fractions of the image's sides."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from foveal.numerics.stages import stage

GRID = 16
N_CELLS = GRID * GRID


class Inputs(NamedTuple):
    vectors: np.ndarray  # (scenes, dimensions)
    cells: np.ndarray  # (scenes, cells, channels), bytes
    mirror: np.ndarray | None = None  # the order of the channels in a mirror image, for training

    def take(self, rows: np.ndarray) -> "Inputs":
        return Inputs(self.vectors[rows], self.cells[rows], self.mirror)


class Targets(NamedTuple):
    present: np.ndarray  # (scenes, classes)
    places: np.ndarray  # (scenes, classes, 4): x, y, σx, σy
    bits: np.ndarray  # (scenes, classes, cells / 8): the cells that hold the class

    def take(self, rows: np.ndarray) -> "Targets":
        return Targets(*(part[rows] for part in self))

    def cells(self, rows: np.ndarray, label: int) -> np.ndarray:
        return np.unpackbits(self.bits[rows, label], axis=-1).view(bool)

    def holds(self, rows: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """Whether one cell of each scene holds each class."""
        return self.bits[rows, :, cells >> 3] >> (7 - cells % 8).astype(np.uint8)[:, None] & 1


@stage("prediction")
class Prediction(NamedTuple):
    presence: np.ndarray  # (scenes, classes)
    places: np.ndarray  # (scenes, classes, 4)
    occupancy: np.ndarray  # (scenes, classes, cells): the chance of each cell, if the class is present
    density: np.ndarray | None = None  # (scenes, classes, rows, columns), if finer than the occupancy

    @property
    def heat(self) -> np.ndarray:
        return self.presence[..., None] * self.occupancy


def fixed_prediction(targets: Targets) -> Prediction:
    """The best guess without a look at the image: how often, and where, each class is on the whole."""
    presence, places, occupancy = [], [], []
    for label, present in enumerate(targets.present.T):
        rows = np.flatnonzero(present)
        counts = targets.cells(rows, label).sum(axis=0)
        presence.append((len(rows) + 1) / (len(present) + 2))
        places.append(targets.places[rows, label].mean(axis=0) if len(rows) else [0.5, 0.5, 0.1, 0.1])
        shares = (counts + 0.01) / (len(rows) + 1)
        occupancy.append(0.5 * (shares + blur(shares)))
    return Prediction(np.array([presence]), np.array([places]), np.array([occupancy], np.float32))


_NEAR = np.abs(np.subtract.outer(np.arange(GRID), np.arange(GRID))) <= 1
_BLUR = (_NEAR / _NEAR.sum(axis=1, keepdims=True)).astype(np.float32)


def blur(maps: np.ndarray) -> np.ndarray:
    """The mean of each cell and its neighbours, for maps `(..., cells)`."""
    return (_BLUR @ maps.reshape(-1, GRID, GRID) @ _BLUR.T).reshape(maps.shape)


def fold_batches(folds: np.ndarray, size: int = 32) -> Iterator[tuple[int, np.ndarray]]:
    """Each fold with its rows, a batch at a time. Rows of fold −1 are left out."""
    for fold in range(folds.max() + 1):
        rows = np.flatnonzero(folds == fold)
        for start in range(0, len(rows), size):
            yield fold, rows[start : start + size]
