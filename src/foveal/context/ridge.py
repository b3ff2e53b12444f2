"""Kernel ridge regression over a bounded set of landmarks (Nyström), in time linear in the scenes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from foveal.context.arrays import fold_batches
from foveal.context.projection import squared_distances
from foveal.numerics.stages import stage

_PENALTY = 0.1


def _kernel(distances: np.ndarray) -> np.ndarray:
    """`exp(−‖u − v‖ / √2)`: √2 is the usual distance between vectors of unit total variance."""
    return np.exp(-np.sqrt(distances / 2))


@stage("kernel-ridge")
@dataclass(frozen=True)
class KernelRidge:
    landmarks: np.ndarray  # (landmarks, dimensions)
    weights: np.ndarray  # (folds, landmarks, outputs): each fold's model has not seen that fold

    @classmethod
    def fit(cls, vectors: np.ndarray, targets: np.ndarray, folds: np.ndarray, landmarks: np.ndarray) -> Self:
        from scipy.linalg import cho_factor, cho_solve

        n_folds, exact = folds.max() + 1, landmarks.astype(np.float64)
        grams = np.zeros((n_folds, len(landmarks), len(landmarks)))
        moments = np.zeros((n_folds, len(landmarks), targets.shape[1]))
        mean = targets.mean(axis=0)
        for fold, rows in fold_batches(folds, 2048):
            kernel = _kernel(squared_distances(vectors[rows], landmarks)).astype(np.float64)
            grams[fold] += kernel.T @ kernel
            moments[fold] += kernel.T @ (targets[rows] - mean)
        penalty = _PENALTY * (_kernel(squared_distances(exact, exact)) + 1e-3 * np.eye(len(exact)))
        gram, moment = grams.sum(axis=0) + penalty, moments.sum(axis=0)
        weights = [
            cho_solve(cho_factor(gram - grams[fold]), moment - moments[fold]) for fold in range(n_folds)
        ]
        return cls(landmarks, np.array(weights, np.float32))

    @cached_property
    def _norms(self) -> np.ndarray:
        return np.vecdot(self.landmarks, self.landmarks)

    @cached_property
    def _mean_weights(self) -> np.ndarray:
        return self.weights.mean(axis=0)

    def __call__(self, vectors: np.ndarray, fold: int | None = None) -> np.ndarray:
        """Departures from the mean target, by one fold's model or by the mean of all."""
        weights = self._mean_weights if fold is None else self.weights[fold]
        return _kernel(squared_distances(vectors, self.landmarks, self._norms)) @ weights
