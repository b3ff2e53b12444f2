"""What the prior says about an image."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from foveal.context.arrays import GRID, Prediction
from foveal.errors import FovealError
from foveal.numerics.calibration import apply_linear
from foveal.scenes.evidence import TINY, size_scores
from foveal.scenes.tiles import cell_weights


@dataclass(frozen=True, eq=False)
class Estimate:
    """One class in one image. Coordinates are pixels of the upright, full-size image.

    presence: the probability that the class is in the image.
    center, spread: the mean `(x, y)` and the standard deviation `(σx, σy)` of its pixels, if it is.
    heatmap: the probability that each cell of a grid over the image holds the class.
    location_density: where the class is, given that it is present. It sums to 1.
    """

    presence: float
    center: tuple[float, float]
    spread: tuple[float, float]
    heatmap: np.ndarray = field(repr=False)
    location_density: np.ndarray = field(repr=False)
    image_size: tuple[int, int] = field(repr=False)
    _size_weights: np.ndarray = field(repr=False)

    def size_at(self, x: float, y: float) -> tuple[float, float]:
        """The usual (width, height) of an object whose middle is at this point of this scene."""
        size = np.array(self.image_size)
        scores = size_scores(np.array([[x, y]]) / size, np.ravel([self.center, self.spread] / size))
        width, height = np.exp(np.minimum(apply_linear(scores, self._size_weights), 0)) * size
        return float(width), float(height)

    def heat_in(self, xyxy: Any) -> np.ndarray:
        """The mean of the heatmap in each box."""
        boxes = np.asarray(xyxy, float).reshape(-1, 4) / (*self.image_size, *self.image_size)
        return cell_weights(boxes) @ self.heatmap.ravel()


class Estimates(dict[str, Estimate]):
    """The estimate of each class, by name, with the image's `size` and whether it is `familiar`."""

    size: tuple[int, int]
    familiar: bool

    def __missing__(self, name: str) -> Estimate:
        raise UnknownClass(f"This prior knows {', '.join(map(repr, self))}, and not {name!r}.")


class UnknownClass(FovealError, KeyError):
    __str__ = FovealError.__str__


def as_estimates(
    prediction: Prediction,
    trust: np.ndarray,
    sizes: list[tuple[int, int]],
    classes: list[str],
    size_weights: list[np.ndarray],
) -> list[Estimates]:
    shape = (*prediction.presence.shape, GRID, GRID)
    density = prediction.occupancy.reshape(shape) + TINY if prediction.density is None else prediction.density
    density = density / density.sum(axis=(2, 3), keepdims=True, dtype=np.float64)
    heat = prediction.heat.reshape(shape)
    places = (prediction.places * np.array([size * 2 for size in sizes])[:, None]).tolist()
    results = []
    for row, (size, presence) in enumerate(zip(sizes, prediction.presence.tolist(), strict=True)):
        estimates = Estimates()
        estimates.size, estimates.familiar = size, bool(trust[row] >= 1)
        for k, (x, y, sx, sy) in enumerate(places[row]):
            maps = heat[row, k], density[row, k]
            estimates[classes[k]] = Estimate(presence[k], (x, y), (sx, sy), *maps, size, size_weights[k])
        results.append(estimates)
    return results
