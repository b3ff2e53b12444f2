"""How far a scene lies from everything that was trained on."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from foveal.context.projection import squared_distances
from foveal.numerics.sampling import evenly
from foveal.numerics.stages import stage

_LANDMARKS = 512
_SAMPLE = 4096
_USUAL = 0.99  # Of held-out training scenes, this share counts as familiar.


@stage("familiarity")
@dataclass(frozen=True)
class Familiarity:
    """Two tests: the distance to the nearest training scene, and how odd the image's overall levels are."""

    landmarks: np.ndarray  # (landmarks, dimensions)
    mean: np.ndarray  # (levels,)
    whitening: np.ndarray  # (levels, levels)
    limits: np.ndarray  # (2,)

    @classmethod
    def fit(cls, vectors: np.ndarray, residuals: np.ndarray, levels: np.ndarray, folds: np.ndarray) -> Self:
        marks, rows = evenly(len(vectors), _LANDMARKS), evenly(len(vectors), _SAMPLE)
        distances = squared_distances(vectors[rows], vectors[marks])
        distances[folds[rows, None] == folds[marks]] = np.inf
        novelty = np.empty((len(rows), 2))
        novelty[:, 0] = distances.min(axis=1) + residuals[rows]
        for fold in np.unique(folds[rows]):
            inside = folds[rows] == fold
            novelty[inside, 1] = _oddity(levels[rows[inside]], *_gaussian(levels[folds != fold]))
        limits = np.quantile(novelty, _USUAL, axis=0, method="higher")
        return cls(vectors[marks], *_gaussian(levels), np.clip(limits, 1e-3, 1e9))

    @cached_property
    def _norms(self) -> np.ndarray:
        return np.vecdot(self.landmarks, self.landmarks)

    def __call__(self, vectors: np.ndarray, residuals: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """1 for a familiar scene, falling to 0 at twice the usual limit."""
        nearest = squared_distances(vectors, self.landmarks, self._norms).min(axis=1) + residuals
        novelty = np.maximum(
            nearest / self.limits[0], _oddity(levels, self.mean, self.whitening) / self.limits[1]
        )
        return np.minimum(np.maximum(2 - novelty, 0), 1)


def _gaussian(levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mean = levels.mean(axis=0, dtype=np.float64)
    # Levels run from 0 to 255. A change of one or two, as from compression, is never odd.
    covariance = (levels - mean).T @ (levels - mean) / len(levels) + 2 * np.eye(len(mean))
    return mean, np.linalg.inv(np.linalg.cholesky(covariance)).T


def _oddity(levels: np.ndarray, mean: np.ndarray, whitening: np.ndarray) -> np.ndarray:
    whitened = (levels - mean) @ whitening
    return np.vecdot(whitened, whitened)
