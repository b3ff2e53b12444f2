"""The kernel mutual subspace method."""

from functools import cached_property
from typing import Any, Self

import numpy as np

from foveal.numerics.estimator import require_between
from foveal.numerics.linalg import rbf_kernel, unit_rows
from foveal.numerics.stages import stage
from foveal.numerics.threads import thread_map
from foveal.subspace.base import FITTED, SetClassifier
from foveal.subspace.bases import Truncation, coefficients, gather
from foveal.subspace.engine import Bases, Layout

# Up to this gain, float32 keeps scores within 1e-4.
_FLOAT32_GAIN = 50


@stage("kmsm", "views_", "mixtures_", *FITTED)
class KernelMutualSubspaceClassifier(SetClassifier):
    """MSM between kernel-PCA subspaces (KMSM; Sakano and Mukawa, 2000), with `k(u, v) = exp(−γ‖u − v‖²)`.

    The product of two basis vectors is `Σᵢ Σⱼ aᵢ bⱼ k(uᵢ, vⱼ)`, so every training view is kept and
    a query's cost grows with their number. The other settings are those of `MutualSubspaceClassifier`.
    """

    def __init__(
        self,
        n_components: int | None = 30,
        n_query_components: int | None = 3,
        n_angles: int | str | None = 1,
        pool: str | bool = "class",
        gamma: float = 2.0,
    ) -> None:
        self.n_components = n_components
        self.n_query_components = n_query_components
        self.n_angles = n_angles
        self.pool = pool
        self.gamma = gamma

    @classmethod
    def paper(cls, **overrides: Any) -> Self:
        """The settings of Wu and Fukui's comparison."""
        return cls(**overrides)

    def _check_settings(self) -> None:
        super()._check_settings()
        require_between("gamma", self.gamma, 1e-6, 1e6)

    def _learn(self, groups: list[np.ndarray], owners: np.ndarray) -> None:
        def solve(views: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            views = unit_rows(views.astype(np.float64))
            mixtures, _ = coefficients(rbf_kernel(views, views, self.gamma), Truncation(self.n_components))
            return views, np.ascontiguousarray(mixtures)  # As a model file gives them back, to round alike.

        self.views_, self.mixtures_ = map(list, zip(*thread_map(solve, groups), strict=True))

    @cached_property
    def _engine(self) -> Layout:
        return Layout(np.array([len(mixture) for mixture in self.mixtures_]))

    def _query_products(self, sets: list[np.ndarray]) -> Bases:
        """The products of each query's basis vectors with those of every group."""

        def solve(stack: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            truncation = Truncation(self.n_query_components)
            mixtures, weights = coefficients(rbf_kernel(stack, stack, self.gamma), truncation)
            # Large coefficients, which nearly equal views have, magnify float32's rounding.
            steep = np.abs(mixtures).max() * self._steepness * max(self.gamma, 1) > _FLOAT32_GAIN
            return self._products(stack.astype(np.float64 if steep else np.float32), mixtures), weights

        return gather(sets, solve)[0]

    def _products(self, stack: np.ndarray, mixtures: np.ndarray) -> np.ndarray:
        """`(sets, dims, all basis vectors)` for the vectors that `mixtures` combine from a stack of views."""
        precision, rows = stack.dtype, stack.reshape(-1, stack.shape[-1]) * (2 * self.gamma)
        mixtures, parts = mixtures.astype(precision), []
        for views, mixture in zip(self.views_, self.mixtures_, strict=True):
            kernel = rows @ views.astype(precision, copy=False).T
            kernel -= 2 * self.gamma  # Between unit vectors, ‖u − v‖² is 2 − 2 u·v.
            np.exp(kernel, out=kernel)
            mixed = (mixtures @ kernel.reshape(*stack.shape[:2], -1)).reshape(-1, len(views))
            parts.append(mixed @ mixture.astype(precision, copy=False).T)
        return np.hstack(parts).reshape(*mixtures.shape[:2], -1)

    @property
    def _steepness(self) -> float:
        return max(np.abs(mixture[-1]).max() for mixture in self.mixtures_)

    def _compare(self, sets: list[np.ndarray]) -> np.ndarray:
        queries = self._query_products(sets)
        products = self._engine.blank_products(len(queries.vectors))
        products[:, self._engine.columns] = queries.vectors
        return self._engine.means(products, queries.dims, self._n_angles)
