"""The context vector: principal components of the features, scaled to unit total variance."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from foveal.numerics.linalg import principal_axes
from foveal.numerics.sampling import evenly
from foveal.numerics.stages import stage

_SAMPLE = 8192


def squared_distances(
    left: np.ndarray, right: np.ndarray, right_norms: np.ndarray | None = None
) -> np.ndarray:
    distances = -2 * left @ right.T
    distances += np.vecdot(left, left)[:, None]
    distances += np.vecdot(right, right) if right_norms is None else right_norms
    return np.maximum(distances, 0, out=distances)


@stage("projection")
@dataclass(frozen=True)
class Projection:
    mean: np.ndarray  # (features,)
    axes: np.ndarray  # (components, features), orthonormal
    scale: float

    @classmethod
    def fit(cls, features: np.ndarray, n_components: int) -> Self:
        sample = features[evenly(len(features), _SAMPLE)]
        mean = sample.mean(axis=0)
        sample -= mean
        axes, energies = principal_axes(sample, n_components)
        if not len(axes):  # Every image is the same.
            return cls(mean, np.eye(1, len(mean), dtype=mean.dtype), 1.0)
        return cls(mean, axes, float(np.sqrt(len(sample) / energies.sum())))

    def __call__(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The context vectors, and the squared length of what each leaves out."""
        centered = (features - self.mean) * self.scale
        vectors = centered @ self.axes.T
        return vectors, np.maximum(np.vecdot(centered, centered) - np.vecdot(vectors, vectors), 0)
