"""What a cell's score is told from: its own looks, its surroundings, its place and the scene's context."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar, Self

import numpy as np

from foveal.context.arrays import GRID, Inputs
from foveal.numerics.grids import Shape, blur, middles
from foveal.numerics.linalg import spectrum
from foveal.numerics.sampling import evenly
from foveal.numerics.stages import stage

_CONTEXT = 16
_WHITE = 0.3
_SCENES, _CELLS = 512, 128  # that the whitening is learned from


@dataclass(frozen=True)
class Encoder(ABC):
    """Whitens the channels and the context. Called with one scene, it gives a row for each cell."""

    mean: np.ndarray  # (channels,)
    whitening: np.ndarray  # (channels, components)
    scales: np.ndarray  # (context dimensions,)

    n_components: ClassVar[int]
    # On the looks, in training. Without noise a network learns its sites by heart, and misjudges new ones.
    noise: ClassVar[float]
    place_weight: ClassVar[float]
    # Whether a cell's looks can show an object, with no help from the scene's presence.
    sees_objects: ClassVar[bool]

    @classmethod
    def fit(cls, inputs: Inputs) -> Self:
        rng, maps = (
            np.random.default_rng(0),
            (inputs.cells[row] for row in evenly(len(inputs.cells), _SCENES)),
        )
        cells = np.concatenate([rng.choice(one.reshape(-1, one.shape[2]), _CELLS) for one in maps])
        cells = cells.astype(np.float32)
        mean, deviation = cells.mean(axis=0, dtype=np.float64), cells.std(axis=0) + 1
        standard = (cells - mean.astype(np.float32)) / deviation
        variances, axes = (part[: cls.n_components] for part in spectrum(standard.T @ standard / len(cells)))
        whitening = (axes / deviation).T / (variances + 0.02) ** _WHITE
        scales = 0.5 / (inputs.vectors[:, :_CONTEXT].std(axis=0) + 0.01)
        return cls(*(part.astype(np.float32) for part in (mean, whitening, scales)))

    def __call__(self, vector: np.ndarray, cells: np.ndarray) -> np.ndarray:
        n_cells, context = len(cells) * cells.shape[1], vector[: len(self.scales)] * self.scales
        parts = [*self._looks(cells), self.place_weight * _waves(cells.shape[:2]), context]
        return np.hstack([np.broadcast_to(part, (n_cells, part.shape[-1])) for part in parts])

    @abstractmethod
    def _looks(self, cells: np.ndarray) -> list[np.ndarray]:
        """What the cells show: each part has a row for each cell, or one for them all."""

    def _whiten(self, cells: np.ndarray) -> np.ndarray:
        return (cells.reshape(-1, len(self.mean)).astype(np.float32) - self.mean) @ self.whitening


@stage("map-encoder")
class MapEncoder(Encoder):
    """For a network's map: a cell, the mean of the 3×3 around it, and the mean of all."""

    n_components, noise, place_weight, sees_objects = 80, 1.0, 1.0, True
    n_shared = 32

    def _looks(self, cells: np.ndarray) -> list[np.ndarray]:
        own = self._whiten(cells)
        leading = own[:, : self.n_shared]
        around = blur(leading.T.reshape(-1, *cells.shape[:2])).reshape(-1, len(own)).T
        return [own, around, leading.mean(axis=0)]


@stage("cell-encoder")
class GaborEncoder(Encoder):
    """Gabor energy is local, so a cell sees the 3×3 around it, its row and four areas further off."""

    n_components, noise, place_weight, sees_objects = 20, 0.0, 1.4, False

    def _looks(self, cells: np.ndarray) -> list[np.ndarray]:
        (areas, seen), flat = _layout(), cells.reshape(-1, cells.shape[2])
        means = (areas @ flat.astype(np.float32) + 0.5).astype(np.uint8)
        return [self._whiten(np.concatenate([flat, means])).take(seen, 0).reshape(len(flat), -1)]


@lru_cache(32)
def _waves(shape: Shape) -> np.ndarray:
    down, across = np.meshgrid(*middles(shape), indexing="ij")
    waves = [np.cos(np.pi * t.ravel() * k) for t, n in ((down, 5), (across, 3)) for k in range(1, n + 1)]
    return np.column_stack(waves)


@lru_cache(1)
def _layout() -> tuple[np.ndarray, np.ndarray]:
    """What averages the grid's cells over rows and wider areas, and the cells and areas that each sees."""
    side = GRID[0]
    y, x = np.divmod(np.arange(side**2), side)

    def beside(dy: int, dx: int, cell: int) -> np.ndarray:
        n = side // cell
        return np.clip(y // cell + dy, 0, n - 1) * n + np.clip(x // cell + dx, 0, n - 1)

    spans = np.abs(np.arange(side) - (2 * np.arange(side // 2)[:, None] + 0.5)) < 2
    areas = np.vstack([np.arange(side)[:, None] == y, np.kron(spans, spans)])
    near = [beside(dy, dx, 1) for dy in (-1, 0, 1) for dx in (-1, 0, 1)]
    far = [side**2 + side + beside(dy, dx, 2) for dy, dx in ((-2, 0), (2, 0), (0, -2), (0, 2))]
    averaging = (areas / areas.sum(axis=1, keepdims=True)).astype(np.float32)
    return averaging, np.column_stack([*near, side**2 + y, *far])
