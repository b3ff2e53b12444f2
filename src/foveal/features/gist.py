"""Gabor energy and colour over a grid of cells."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np

from foveal.errors import FovealError
from foveal.features.base import Features
from foveal.features.color import planes
from foveal.features.gabor import gabor_energy
from foveal.features.resize import squares
from foveal.numerics.estimator import require_count
from foveal.numerics.threads import chunks


class Cells(NamedTuple):
    """What each cell of the finest grid holds."""

    energy: np.ndarray  # (images, planes, filter sizes, orientations, grid, grid)
    color: np.ndarray  # (images, 3, grid, grid): mean brightness and opponent colours


@lru_cache
def _pooling(fine: int, grids: tuple[int, ...]) -> np.ndarray:
    """The matrix that takes `fine` × `fine` cells to the means of each coarser grid in turn."""
    blocks = [np.kron(np.eye(grid), np.ones((fine, 1))).reshape(fine, grid, grid).mean(axis=1) for grid in grids]
    blocks = [block / block.sum(axis=0) for block in blocks]
    return np.hstack([np.kron(block, block) for block in blocks]).astype(np.float32)


def _pool(maps: np.ndarray, grids: tuple[int, ...]) -> np.ndarray:
    fine = maps.shape[-1]
    pooled = maps if grids == (fine,) else maps.reshape(-1, fine * fine) @ _pooling(fine, grids)
    return pooled.reshape(len(maps), -1)


class Gist(Features):
    """Describes an image by how much each Gabor filter responds in each cell, and by the cell's colour.

    size: the image is scaled to this square.
    filter_sizes, n_orientations: the bank. Sizes are odd numbers of pixels, two wavelengths each.
    cells: the finest grid, on which energy is measured and normalised. It divides `size`.
    grids: the grids that the vector holds the energy of.
    color_energy: filter the two opponent colours as well as brightness.
    color_grid, color_weight: add the mean colours of this grid (0 for none), times the weight.
    contrast: divide each cell's energies by their mean plus this floor; `None` leaves them as they are.
    power: the exponent applied to the pooled energies.
    """

    def __init__(
        self,
        size: int = 128,
        filter_sizes: tuple[int, ...] = (5, 9, 17),
        n_orientations: int = 6,
        cells: int = 16,
        grids: tuple[int, ...] = (4, 8),
        color_energy: bool = False,
        color_grid: int = 4,
        color_weight: float = 1.0,
        contrast: float | None = 0.01,
        power: float = 0.5,
    ) -> None:
        self.size = size
        self.filter_sizes = filter_sizes
        self.n_orientations = n_orientations
        self.cells = cells
        self.grids = grids
        self.color_energy = color_energy
        self.color_grid = color_grid
        self.color_weight = color_weight
        self.contrast = contrast
        self.power = power

    @classmethod
    def paper(cls, **overrides: Any) -> Self:
        """Suzuyama, Hotta and Takahashi's 12,288 block means, by size, orientation, row and column."""
        bank = {"size": 128, "filter_sizes": (9, 13, 17), "n_orientations": 4, "cells": 32, "grids": (32,)}
        return cls(**{**bank, "color_grid": 0, "contrast": None, "power": 1.0, **overrides})

    def transform(self, images: Iterable[np.ndarray]) -> np.ndarray:
        """One float32 vector for each pixel array."""
        parts = [self.pool(self.measure(chunk)) for chunk in chunks(images, 16)]
        return np.concatenate(parts) if parts else self.pool(self.measure([]))

    def measure(self, images: Iterable[np.ndarray]) -> Cells:
        """The maps that `pool` makes vectors of."""
        self._check()
        stack = planes(squares(images, self.size), 3 if self.color_energy or self.color_grid else 1)
        filtered = stack if self.color_energy else stack[:, :1]
        energy = gabor_energy(filtered, tuple(self.filter_sizes), self.n_orientations, self.cells)
        if self.contrast is not None:
            energy /= energy.mean(axis=(1, 2, 3), keepdims=True) + np.float32(self.contrast)
        step = self.size // self.cells
        averaging = np.repeat(np.eye(self.cells, dtype=np.float32) / step, step, axis=0)
        return Cells(energy, averaging.T @ stack @ averaging)

    def pool(self, cells: Cells) -> np.ndarray:
        energy = _pool(cells.energy, tuple(self.grids))
        if self.power != 1:
            energy = energy ** float(self.power)
        if not self.color_grid:
            return energy
        return np.hstack([energy, _pool(cells.color, (self.color_grid,)) * float(self.color_weight)])

    def _check(self) -> None:
        for name in ("size", "n_orientations", "cells"):
            require_count(name, getattr(self, name))
        if self.size % self.cells or not self.grids or not all(1 <= grid <= self.cells for grid in self.grids):
            raise FovealError(
                f"cells ({self.cells}) must divide size ({self.size}), and grids {self.grids} lie from 1 to cells."
            )
        if not self.filter_sizes or any(size < 3 or size % 2 == 0 for size in self.filter_sizes):
            raise FovealError(f"filter_sizes must be odd numbers, 3 or more; got {self.filter_sizes!r}.")
