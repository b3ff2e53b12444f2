"""How large a picture is shown to the network: so that its smaller objects fill about a cell."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foveal.features.scene_map import STRIDE
from foveal.io.scenes import Scene
from foveal.numerics.stages import stage

_OBJECT = 20  # px: the side of an object at the lower quartile, once scaled
_LEAST_SIDE = 256  # Large objects still need their context. Sides are those of a square of the same area.
_MOST_CELLS = 512**2
_NEAR = 1.4  # The cells cope with objects that are off by this factor.


@stage("scene-scale")
class Scale(NamedTuple):
    """`factor` scales a picture whose side is `usual`.

    If `relative`, objects grow with the picture, as in photos of several resolutions. Otherwise a larger
    picture shows more ground, as from the air. The training pictures' sides span `sides`.
    """

    factor: float
    usual: float
    relative: bool
    sides: tuple[float, float]

    @classmethod
    def suited(cls, scenes: Sequence[Scene], classes: Sequence[str], zoom: float = 1) -> "Scale":
        sides = np.sqrt([scene.size[0] * scene.size[1] for scene in scenes])
        usual = float(np.median(sides))
        boxes = np.concatenate([scene.boxes for scene in scenes])
        labels = np.array([label for scene in scenes for label in scene.labels], object)
        objects = np.log(np.sqrt(np.abs(boxes[:, 2:] - boxes[:, :2]).prod(axis=1)).clip(1))
        pictures = np.log(sides / usual).repeat([len(scene.labels) for scene in scenes])
        having = [own for name in classes if (own := labels == name).any()]
        gain = sum(objects[own].var() - (objects - pictures)[own].var() for own in having) / len(having)
        relative = gain > np.log(_NEAR) ** 2 / 2
        small = min(np.quantile((objects - relative * pictures)[own], 0.25) for own in having)
        factor = max(min(zoom * _OBJECT / np.exp(small), 1), _LEAST_SIDE / usual)
        return cls(float(factor), usual, bool(relative), (float(sides.min()), float(sides.max())))

    @classmethod
    def following(cls, last: "Scale | None", objects: np.ndarray, size: tuple[int, int]) -> "Scale":
        """For a stream, from the sides of its latest objects as shares of their frames'. It seldom moves."""
        side = (size[0] * size[1]) ** 0.5
        small = np.quantile(objects, 0.25) * side if len(objects) else np.inf
        factor = max(min(_OBJECT / max(small, 1), 1), _LEAST_SIDE / side)
        if last and 1 / _NEAR < last.factor * last.usual / (factor * side) < _NEAR:
            return last
        return cls(float(factor), side, True, (0, np.inf))

    def shapes(self, size: tuple[int, int]) -> list[tuple[int, int]]:
        """The map's rows and columns: in two ways for a size far from those of training."""
        side = (size[0] * size[1]) ** 0.5
        same_area, same_factor = _shape(size, self.factor * self.usual / side), _shape(size, self.factor)
        usual, other = (same_area, same_factor) if self.relative else (same_factor, same_area)
        return [usual] if self.sides[0] / _NEAR <= side <= self.sides[1] * _NEAR else [usual, other]

    @property
    def stride(self) -> float:
        """In pixels of a usual picture."""
        return STRIDE / self.factor

    @property
    def usual_cells(self) -> int:
        """Along a side."""
        return max(round(self.usual / self.stride), 1)


def _shape(size: tuple[int, int], factor: float) -> tuple[int, int]:
    width, height = size
    factor = min(factor / STRIDE, (_MOST_CELLS / (width * height)) ** 0.5, _MOST_CELLS / 16 / max(size))
    return max(round(factor * height), 1), max(round(factor * width), 1)
