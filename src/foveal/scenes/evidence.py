"""What a model keeps of its held-out predictions, so that any recall and tiling can be asked for later."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from foveal.context.arrays import Prediction
from foveal.numerics.calibration import fit_linear
from foveal.numerics.conformal import Conformal
from foveal.numerics.stages import stage
from foveal.scenes.tiles import best_tile_scores, cell_weights, tile_weights

MAX_SCENES = 4000  # of each class
TINY = 1e-30
_CAUTION = 0.5  # standard errors of the recall


def threshold(scores: np.ndarray, groups: np.ndarray, recall: float) -> float:
    """The highest score that a share `recall` of new examples reach; −∞ if these cannot support that."""
    return Conformal.of(scores, groups).threshold(1 - recall, _CAUTION)


def size_scores(points: np.ndarray, places: np.ndarray) -> np.ndarray:
    """What an object's size is told from: its point `(n, 2)`, and the scene's centre height and spread."""
    return np.column_stack([points, np.broadcast_to(places[..., 1:], (len(points), 3))])


def log_sizes(boxes: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(boxes[:, 2:] - boxes[:, :2], 1e-3))


@stage("evidence")
@dataclass(frozen=True)
class Evidence:
    """For one class: the scenes that have it, as models that had not seen them scored them."""

    presence: np.ndarray  # (scenes,)
    groups: np.ndarray  # (scenes,)
    log_heat: np.ndarray  # (scenes, cells), float16
    boxes: np.ndarray  # (objects, 4), in fractions of the image
    owners: np.ndarray  # (objects,): the scene of each
    size_weights: np.ndarray  # (2, scores + 1): for the logarithms of width and height
    usual_log_heat: float  # under an object

    @classmethod
    def collect(cls, held_out: Prediction, groups: np.ndarray, boxes: np.ndarray, owners: np.ndarray) -> Self:
        """`held_out` is about this class alone: its arrays have no axis of classes."""
        heat = held_out.heat + TINY
        if not len(boxes):  # A fold of a cross-validation may hold all of a class.
            return cls(held_out.presence, groups, heat, boxes, owners, np.zeros((2, 6)), 0.0)
        scores = size_scores((boxes[:, :2] + boxes[:, 2:]) / 2, held_out.places[owners])
        return cls(
            held_out.presence,
            groups.astype(np.int32),
            np.log(heat).astype(np.float16),
            boxes.astype(np.float32),
            owners.astype(np.int32),
            np.array([fit_linear(scores, side, rising=False) for side in log_sizes(boxes).T]),
            float(np.log(np.vecdot(cell_weights(boxes), heat[owners])).mean()),
        )

    def frame_threshold(self, recall: float) -> float:
        return threshold(self.presence, self.groups, recall)

    def tile_threshold(self, tiles: np.ndarray, recall: float) -> float:
        scores = np.exp(self.log_heat.astype(np.float32)) @ tile_weights(tiles)
        best = best_tile_scores(self.boxes, self.owners, tiles, scores)
        # A little under, for the rounding of the stored maps: a tile that ties with an object's must run.
        return 0.99 * threshold(best, self.groups[self.owners], recall)
