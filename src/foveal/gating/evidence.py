"""What a model keeps of its held-out predictions, so that any recall and tiling can be asked for later."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from foveal.gating.threshold import Threshold
from foveal.gating.tiles import TINY, Tiles
from foveal.numerics.calibration import logit
from foveal.numerics.sampling import evenly
from foveal.numerics.stages import stage

_ABSENCES = 256


def frame_scores(presence: np.ndarray) -> np.ndarray:
    return logit(presence.clip(TINY, 1 - 1e-15))


@stage("evidence")
@dataclass(frozen=True)
class Evidence:
    """For one class: the scenes that have it, as models that had not seen their groups scored them."""

    presence: np.ndarray  # (scenes,)
    groups: np.ndarray  # (scenes,)
    shapes: np.ndarray  # (scenes, 2): the rows and columns of each map
    log_heat: np.ndarray  # float16: the maps, one after another
    boxes: np.ndarray  # (objects, 4), in fractions of the image
    owners: np.ndarray  # (objects,): the scene of each
    absences: np.ndarray | None  # quantiles of the presence of the scenes without the class, if known

    @classmethod
    def of(
        cls,
        presence: np.ndarray,
        groups: np.ndarray,
        heat: Sequence[np.ndarray],
        boxes: Sequence[np.ndarray],
        absences: np.ndarray,
    ) -> Self:
        return cls(
            presence,
            groups.astype(np.int32),
            np.array([one.shape for one in heat], np.int32).reshape(-1, 2),
            np.log(np.concatenate([np.zeros(0), *heat], axis=None) + TINY).astype(np.float16),
            np.concatenate([np.zeros((0, 4)), *boxes]).astype(np.float32),
            np.arange(len(boxes), dtype=np.int32).repeat(list(map(len, boxes))),
            np.sort(absences)[evenly(len(absences), _ABSENCES)],
        )

    def frame_threshold(self, recall: float) -> Threshold:
        others = None if self.absences is None else frame_scores(self.absences)
        return Threshold.of(frame_scores(self.presence), self.groups, recall, others)

    def tile_threshold(self, tile: Any, overlap: Any, recall: float) -> Threshold:
        """`tile` and `overlap` are (width, height) in cells, and so in proportion to the objects."""
        starts, best = np.append(0, self.shapes.prod(axis=1).cumsum()), np.empty(len(self.boxes))
        everything = [np.zeros(0)]
        for shape in np.unique(self.shapes, axis=0):
            rows, tiles = (
                np.flatnonzero((self.shapes == shape).all(axis=1)),
                Tiles.lay(shape[::-1], tile, overlap),
            )
            maps = self.log_heat[starts[rows, None] + np.arange(shape.prod())].reshape(-1, *shape)
            scores, objects = (
                tiles.scores(np.exp(maps, dtype=np.float32)),
                np.flatnonzero(np.isin(self.owners, rows)),
            )
            for part in np.array_split(objects, len(objects) * tiles.n_tiles // 2**20 + 1):
                best[part] = tiles.best(scores[rows.searchsorted(self.owners[part])], self.boxes[part])
            everything.append(scores.ravel())
        # A little under, for the rounding of the stored maps: a tile that ties with an object's must run.
        return Threshold.of(best - 0.01, self.groups[self.owners], recall, np.concatenate(everything))
