"""What the prior says about an image."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from foveal.context.arrays import Prediction
from foveal.errors import FovealError
from foveal.gating.evidence import TINY, Scores
from foveal.numerics.calibration import apply_linear
from foveal.numerics.grids import mean_under
from foveal.scenes.describer import Description
from foveal.scenes.learned import Learned, size_scores


@dataclass(frozen=True, eq=False)
class Estimate:
    """One class in one image. Coordinates are pixels of the upright, full-size image.

    presence: the probability that the class is in the image.
    center, spread: the mean `(x, y)` and the standard deviation `(σx, σy)` of its pixels, if it is.
    map: the probability that each cell holds the class, in as many rows and columns as the objects need.
    heatmap: the same for the cells of a 16×16 grid.
    location_density: where the class is, given that it is present. It sums to 1.
    """

    presence: float
    center: tuple[float, float]
    spread: tuple[float, float]
    map: np.ndarray = field(repr=False)
    heatmap: np.ndarray = field(repr=False)
    location_density: np.ndarray = field(repr=False)
    image_size: tuple[int, int] = field(repr=False)
    _size_weights: np.ndarray = field(repr=False)
    _leeway: Any = field(repr=False)

    @classmethod
    def of(
        cls, prediction: Prediction, size: tuple[int, int], size_weights: np.ndarray, leeway: Any = (0, 0)
    ) -> "Estimate":
        """From the prediction of one class."""
        density = prediction.gridded + TINY if prediction.density is None else prediction.density
        presence, (x, y, sx, sy) = float(prediction.presence), (prediction.places * (size * 2)).tolist()
        maps = prediction.heat, presence * prediction.gridded, density / density.sum(dtype=np.float64)
        return cls(presence, (x, y), (sx, sy), *maps, size, size_weights, leeway)

    @property
    def scores(self) -> Scores:
        """What a gate reads."""
        return Scores.of(self.presence, self.map, self._leeway)

    @property
    def stride(self) -> tuple[float, float]:
        """The width and height of a cell of `map`."""
        return self.image_size[0] / self.map.shape[1], self.image_size[1] / self.map.shape[0]

    def size_at(self, x: float, y: float) -> tuple[float, float]:
        """The usual (width, height) of an object whose middle is at this point of this scene."""
        size = np.array(self.image_size)
        scores = size_scores(np.array([[x, y]]) / size, np.ravel([self.center, self.spread] / size))
        width, height = np.exp(np.minimum(apply_linear(scores, self._size_weights), 0)) * size
        return float(width), float(height)

    def heat_in(self, xyxy: Any) -> np.ndarray:
        """The mean of the map in each box."""
        return mean_under(self.map, np.asarray(xyxy, float).reshape(-1, 4) / (self.image_size * 2))


class Estimates(dict[str, Estimate]):
    """The estimate of each class, by name, with the image's `size` and whether it is `familiar`."""

    size: tuple[int, int]
    familiar: bool

    @classmethod
    def of(
        cls, learned: Learned, classes: list[str], description: Description, size: tuple[int, int]
    ) -> "Estimates":
        estimates = cls()
        estimates.size, (prediction, estimates.familiar) = size, learned.predict(description)
        levels = description.levels
        for label, (name, usual) in enumerate(zip(classes, learned.usual, strict=True)):
            estimates[name] = Estimate.of(
                prediction.of(label), size, usual.size_weights, usual.leeway(levels)
            )
        return estimates

    def __missing__(self, name: str) -> Estimate:
        raise UnknownClass(f"This prior knows {', '.join(map(repr, self))}, and not {name!r}.")


class UnknownClass(FovealError, KeyError):
    __str__ = FovealError.__str__
