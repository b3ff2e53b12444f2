"""The scoring engine: all bases in one matrix, so that a batch of queries costs one matrix product."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foveal.numerics.lanes import WIDTH
from foveal.numerics.stages import stage
from foveal.subspace.cosines import sum_of_largest


def _depths(dims: np.ndarray) -> np.ndarray:
    """Each vector's place in its own basis."""
    return np.arange(dims.sum()) - np.repeat(np.cumsum(dims) - dims, dims)


@stage("bases")
class Bases(NamedTuple):
    """Subspaces, one after another: each takes the next `dims[i]` rows of `vectors`."""

    vectors: np.ndarray
    dims: np.ndarray

    @classmethod
    def join(cls, bases: Sequence[np.ndarray]) -> "Bases":
        return cls(np.concatenate(bases, dtype=np.float32), np.array([len(basis) for basis in bases]))

    def first(self, n: int) -> "Bases":
        """The first `n` vectors of each basis, or all that it has."""
        return Bases(self.vectors[_depths(self.dims) < n], np.minimum(self.dims, n))

    def split(self) -> list[np.ndarray]:
        return np.split(self.vectors, np.cumsum(self.dims)[:-1])


class Layout:
    """The order of dictionary vectors that lets the kernel score `WIDTH` subspaces at a time.

    Subspaces of like dimension form a group. The group's columns hold everyone's first vector, then
    everyone's second, and so on; where a subspace has run out, its column is zero.
    """

    def __init__(self, dims: np.ndarray) -> None:
        self.dims = dims
        self.lanes = np.argsort(np.argsort(dims, kind="stable"))
        self._lane_dims = np.pad(np.sort(dims), (0, -len(dims) % WIDTH)).astype(np.float32)
        groups = self._lane_dims.reshape(-1, WIDTH).astype(np.int64)
        self._widths = np.count_nonzero(groups, axis=1)
        self._starts = np.cumsum([0, *(self._widths * groups.max(axis=1))])
        self.n_columns = int(self._starts[-1])
        group, lane = np.divmod(np.repeat(self.lanes, dims), WIDTH)
        self.columns = self._starts[group] + _depths(dims) * self._widths[group] + lane

    def blank_products(self, n_rows: int) -> np.ndarray:
        """Room for query vectors' products, with zeros behind it for the kernel's last lanes to read."""
        return np.zeros(n_rows * self.n_columns + WIDTH, np.float32)[:-WIDTH].reshape(n_rows, -1)

    def sums(self, products: np.ndarray, query_dims: np.ndarray, n_angles: int, drop: int = 0) -> np.ndarray:
        """The sum of the `n_angles` largest squared cosines, `(queries, subspaces)`."""
        rows = np.concatenate([[0], np.cumsum(query_dims)])
        out = np.empty((len(query_dims), len(self._lane_dims)), np.float32)
        sum_of_largest(products, rows, self._starts, self._widths, self._lane_dims, drop, n_angles, out)
        return out[:, self.lanes]

    def means(self, products: np.ndarray, query_dims: np.ndarray, n_angles: int, drop: int = 0) -> np.ndarray:
        """Their mean, over as many angles as each pair of subspaces has."""
        sums = self.sums(products, query_dims, n_angles, drop)
        if n_angles > 1:
            sums /= np.clip(np.minimum(query_dims[:, None], self.dims) - drop, 1, n_angles)
        return sums


class Dictionary(Layout):
    """Packed bases."""

    def __init__(self, bases: Bases) -> None:
        super().__init__(bases.dims)
        packed = np.zeros((self.n_columns, bases.vectors.shape[1]), np.float32)
        packed[self.columns] = bases.vectors
        self._packed = packed.T

    def products(self, vectors: np.ndarray) -> np.ndarray:
        return np.matmul(vectors, self._packed, out=self.blank_products(len(vectors)))
