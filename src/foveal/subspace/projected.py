"""Methods that first map all subspaces to where the classes differ most (Fukui and Yamaguchi).

With `G` the sum of the classes' projection matrices, the constrained method removes the leading
eigenvectors of `G`, which the classes share, and keeps the generalised difference subspace. The
orthogonal method applies `G^(−½)`, which pulls the class subspaces as far apart as they can go.

Two subspaces meet, and score 1, wherever their dimensions add up to more than the space has. With few
classes or few views the mapped space is that small, so fewer directions are removed, and queries keep
at most half the dimensions that a class leaves free.
"""

from abc import abstractmethod
from functools import cached_property

import numpy as np

from foveal.numerics.estimator import require_between, require_count
from foveal.numerics.linalg import numerical_rank, principal_axes, spectrum
from foveal.numerics.stages import stage
from foveal.numerics.threads import serial_blas
from foveal.subspace.base import FITTED
from foveal.subspace.bases import reorthonormalised
from foveal.subspace.engine import Bases, Dictionary
from foveal.subspace.kernel import KernelMutualSubspaceClassifier
from foveal.subspace.mutual import MutualSubspaceClassifier


def _difference_subspace(bases: Bases, n_shared: int) -> np.ndarray:
    axes, _ = principal_axes(bases.vectors)
    spare = len(axes) - np.sort(bases.dims)[-2:].sum()
    return axes[np.clip(spare, 0, n_shared) :]


def _mapped(bases: Bases, projection: np.ndarray) -> Bases:
    return reorthonormalised(Bases(bases.vectors @ projection.T, bases.dims))


def _mapped_queries(queries: Bases, projection: np.ndarray, bases: Bases) -> Bases:
    return _mapped(queries.first(max((len(projection) - bases.dims.max()) // 2, 1)), projection)


class _Projected(MutualSubspaceClassifier):
    @abstractmethod
    def _projection(self, bases: Bases) -> np.ndarray:
        """The map, from the subspaces of all groups."""

    def _learn(self, groups: list[np.ndarray], owners: np.ndarray) -> None:
        super()._learn(groups, owners)
        with serial_blas():
            self.projection_ = self._projection(self.bases_).astype(np.float32)
            self.bases_ = _mapped(self.bases_, self.projection_)

    def _query_bases(self, sets: list[np.ndarray]) -> Bases:
        return _mapped_queries(super()._query_bases(sets), self.projection_, self.bases_)


@stage("cmsm", "bases_", "projection_", *FITTED)
class ConstrainedMutualSubspaceClassifier(_Projected):
    """MSM in the generalised difference subspace, which lacks the `n_shared` most common directions."""

    def __init__(
        self,
        n_components: int | None = 10,
        n_query_components: int | None = 3,
        n_angles: int | str | None = 1,
        pool: str | bool = "class",
        n_shared: int = 3,
    ) -> None:
        super().__init__(n_components, n_query_components, n_angles, pool)
        self.n_shared = n_shared

    def _check_settings(self) -> None:
        super()._check_settings()
        require_count("n_shared", self.n_shared, least=0)

    def _projection(self, bases: Bases) -> np.ndarray:
        return _difference_subspace(bases, self.n_shared)


@stage("omsm", "bases_", "projection_", *FITTED)
class OrthogonalMutualSubspaceClassifier(_Projected):
    """MSM after the whitening `(G + floor · I)^(−½)`, which turns the class subspaces towards orthogonal.

    floor: 0 makes them exactly orthogonal, where there is room. That magnifies the directions in which
        they hardly differ, which hold mostly noise, so it suits only queries very like the training views.
    """

    def __init__(
        self,
        n_components: int | None = 10,
        n_query_components: int | None = 3,
        n_angles: int | str | None = 1,
        pool: str | bool = "class",
        floor: float = 0.5,
    ) -> None:
        super().__init__(n_components, n_query_components, n_angles, pool)
        self.floor = floor

    def _check_settings(self) -> None:
        super()._check_settings()
        require_between("floor", self.floor, 0, 1e6)

    def _projection(self, bases: Bases) -> np.ndarray:
        axes, energies = principal_axes(bases.vectors)
        return axes / np.sqrt(energies + self.floor)[:, None]


@stage("kcmsm", "views_", "mixtures_", "bases_", "projection_", *FITTED)
class KernelConstrainedMutualSubspaceClassifier(KernelMutualSubspaceClassifier):
    """The constrained method between kernel-PCA subspaces."""

    def __init__(
        self,
        n_components: int | None = 30,
        n_query_components: int | None = 3,
        n_angles: int | str | None = 1,
        pool: str | bool = "class",
        gamma: float = 2.0,
        n_shared: int = 3,
    ) -> None:
        super().__init__(n_components, n_query_components, n_angles, pool, gamma)
        self.n_shared = n_shared

    def _check_settings(self) -> None:
        super()._check_settings()
        require_count("n_shared", self.n_shared, least=0)

    def _learn(self, groups: list[np.ndarray], owners: np.ndarray) -> None:
        super()._learn(groups, owners)
        with serial_blas():  # BLAS's threads only wait for each other in decompositions this small.
            self._constrain()

    def _constrain(self) -> None:
        pairs = zip(self.views_, self.mixtures_, strict=True)
        gram = np.vstack([self._products(views[None], mixture[None])[0] for views, mixture in pairs])
        energies, axes = spectrum(gram)
        rank = int(numerical_rank(energies))
        # This takes a vector's products with all basis vectors to its coordinates in their span.
        coordinates = axes[:rank] / np.sqrt(energies[:rank])[:, None]
        dims = np.array([len(mixture) for mixture in self.mixtures_])
        projection = _difference_subspace(Bases(gram @ coordinates.T, dims), self.n_shared) @ coordinates
        self.projection_ = projection.astype(np.float32)
        self.bases_ = _mapped(Bases(gram, dims), projection)

    @cached_property
    def _engine(self) -> Dictionary:
        return Dictionary(self.bases_)

    def _compare(self, sets: list[np.ndarray]) -> np.ndarray:
        queries = _mapped_queries(self._query_products(sets), self.projection_, self.bases_)
        return self._engine.means(self._engine.products(queries.vectors), queries.dims, self._n_angles)
