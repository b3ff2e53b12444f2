"""Which regions of a frame run, given a class's presence and heat map."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from foveal.gating.evidence import Evidence, Scores
from foveal.gating.threshold import Threshold
from foveal.gating.tiles import Pair, Tiling, tiles_of


class Verdicts(NamedTuple):
    scores: np.ndarray  # of each region
    threshold: Threshold

    @property
    def run(self) -> np.ndarray:
        return self.scores >= self.threshold.least


class Plan:
    """One class's gate at one recall, for frames of any size."""

    def __init__(self, evidence: Evidence, recall: float) -> None:
        self.evidence, self.recall = evidence, recall
        self._thresholds: dict[tuple[float, ...], Threshold] = {}

    @cached_property
    def of_frames(self) -> Threshold:
        return self.evidence.frame_threshold(self.recall)

    def __call__(self, scores: Scores, size: Pair, tiling: Tiling | None) -> Verdicts:
        """Without a tiling, the frame is one region."""
        if tiling is None:
            return Verdicts(np.array([scores.frame]), self.of_frames)
        tile, overlap = np.array(tiling, float)
        # Rounded to a quarter of an octave, so that frames of many sizes share a few thresholds.
        cells = 2 ** (np.rint(4 * np.log2(tile * scores.cells.shape[::-1] / size)) / 4)
        if (key := (*cells, *overlap / tile)) not in self._thresholds:
            self._thresholds[key] = self.evidence.tile_threshold(cells, cells * overlap / tile, self.recall)
        return Verdicts(tiles_of(size, tiling).scores(scores.cells), self._thresholds[key])
