"""How far a scene lies from everything that was trained on."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from foveal.context.projection import squared_distances
from foveal.numerics.conformal import Conformal
from foveal.numerics.sampling import evenly
from foveal.numerics.stages import stage

_LANDMARKS = 512
_SAMPLE = 4096
_UNUSUAL = 0.01  # Of new scenes like the training ones, this share counts as unfamiliar.
_LENIENCE = 1.5  # times the strangest training scene, at most


@stage("familiarity")
@dataclass(frozen=True)
class Familiarity:
    """Two tests: the distance to the nearest training scene, and how odd the image's overall levels are."""

    landmarks: np.ndarray  # (landmarks, dimensions)
    mean: np.ndarray  # (levels,)
    whitening: np.ndarray  # (levels, levels)
    limits: np.ndarray  # (2,)

    @classmethod
    def fit(
        cls,
        vectors: np.ndarray,
        residuals: np.ndarray,
        levels: np.ndarray,
        groups: np.ndarray,
        folds: np.ndarray,
    ) -> Self:
        marks, rows = evenly(len(vectors), _LANDMARKS), evenly(len(vectors), _SAMPLE)
        distances = squared_distances(vectors[rows], vectors[marks])
        distances[folds[rows, None] == folds[marks]] = np.inf
        novelty = np.empty((len(rows), 2))
        novelty[:, 0] = distances.min(axis=1) + residuals[rows]
        for fold in np.unique(folds[rows]):
            inside = folds[rows] == fold
            novelty[inside, 1] = _oddity(levels[rows[inside]], *_gaussian(levels[folds != fold]))
        # With few sites, the next one is often stranger than any so far, and is still no cause for alarm.
        closeness = -np.log(novelty.clip(1e-3, 1e9))
        limits = np.exp([-Conformal.of(one, groups[rows]).widened(_UNUSUAL) for one in closeness.T])
        limits = np.minimum(limits, _LENIENCE * novelty.max(axis=0))
        return cls(vectors[marks], *_gaussian(levels), np.clip(limits, 1e-3, 1e9))

    @cached_property
    def _norms(self) -> np.ndarray:
        return np.vecdot(self.landmarks, self.landmarks)

    def novelty(self, vector: np.ndarray, residual: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """By each test. Above 1 on either, a scene is unfamiliar."""
        nearest = squared_distances(vector[None], self.landmarks, self._norms).min() + residual
        return np.array([nearest, _oddity(levels, self.mean, self.whitening)]) / self.limits


def _gaussian(levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mean = levels.mean(axis=0, dtype=np.float64)
    # Levels run from 0 to 255. A change of one or two, as from compression, is never odd.
    covariance = (levels - mean).T @ (levels - mean) / len(levels) + 2 * np.eye(len(mean))
    return mean, np.linalg.inv(np.linalg.cholesky(covariance)).T


def _oddity(levels: np.ndarray, mean: np.ndarray, whitening: np.ndarray) -> np.ndarray:
    whitened = (levels - mean) @ whitening
    return np.vecdot(whitened, whitened)
